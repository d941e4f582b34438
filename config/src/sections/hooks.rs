//! `[hooks]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Commands that run on events.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {}
