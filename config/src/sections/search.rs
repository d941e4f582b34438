//! `[search]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Searching.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {}
