//! `[learning]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Background reviews and consolidation.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Learning {
    pub enabled: bool,
}

impl Default for Learning {
    fn default() -> Self {
        Self { enabled: true }
    }
}
