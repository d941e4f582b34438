//! `[heartbeat]`

use schemars::JsonSchema;
use serde::Deserialize;

/// The periodic check-in.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Heartbeat {}
