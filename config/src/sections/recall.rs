//! `[recall]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Recall of past sessions.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recall {}
