//! `[memory]`

use schemars::JsonSchema;
use serde::Deserialize;

/// What an agent remembers.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {}
