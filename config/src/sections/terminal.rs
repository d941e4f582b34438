//! `[terminal]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Shell commands.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Terminal {}
