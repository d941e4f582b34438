//! `[skills]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Where skills come from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Skills {}
