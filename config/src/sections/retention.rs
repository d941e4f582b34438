//! `[retention]`

use schemars::JsonSchema;
use serde::Deserialize;

/// How long data is kept.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {}
