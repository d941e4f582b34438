//! `[limits]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::range;

/// Bounds on a turn and on the daemon.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Model calls in one turn.
    #[serde(deserialize_with = "range::within::<1, 1_000_000, _, _>")]
    pub steps: u32,
    /// Model calls in flight, across the daemon.
    #[serde(deserialize_with = "range::within::<1, 1_000_000, _, _>")]
    pub model_calls: usize,
    /// Characters of one tool result that the model sees.
    #[serde(deserialize_with = "range::within::<100, 100_000_000, _, _>")]
    pub result_chars: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 90, model_calls: 1024, result_chars: 30_000 }
    }
}
