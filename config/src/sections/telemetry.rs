//! `[telemetry]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Logs and metrics.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Telemetry {}
