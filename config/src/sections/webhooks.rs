//! `[webhooks]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Incoming webhooks.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Webhooks {}
