//! `[jobs]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Background jobs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Jobs {}
