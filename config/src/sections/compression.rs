//! `[compression]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::range;

/// When a long conversation is summarised.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Compression {
    /// The share of the context window at which it starts.
    #[serde(deserialize_with = "range::fraction")]
    pub threshold: f64,
    /// Tokens of the newest messages that stay word for word.
    #[serde(deserialize_with = "range::within::<0, 100_000_000, _, _>")]
    pub keep_tokens: u64,
}

impl Default for Compression {
    fn default() -> Self {
        Self { threshold: 0.5, keep_tokens: 20_000 }
    }
}
