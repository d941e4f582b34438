//! `[cron]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Scheduled jobs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cron {}
