//! `[terminal]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Span;

/// Shell commands.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Terminal {
    /// The time limit of a foreground command that sets none.
    pub timeout: Span,
    /// Names of secret variables that commands and hooks get all the same.
    pub pass_env: Vec<String>,
}

impl Default for Terminal {
    fn default() -> Self {
        Self { timeout: Span::from_secs(180), pass_env: Vec::new() }
    }
}
