//! `[jobs]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Span, range};

/// Long jobs and flows. A job keeps the values that it was started under.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Jobs {
    /// Turns for one goal.
    #[serde(deserialize_with = "range::within::<1, 1_000_000, _, _>")]
    pub max_turns: u32,
    /// A job's budget in tokens.
    #[serde(deserialize_with = "range::some_within::<1, 1_000_000_000_000, _, _>")]
    pub max_tokens: Option<u64>,
    /// A job's budget in dollars.
    #[serde(deserialize_with = "range::dollars")]
    pub max_cost: Option<f64>,
    /// Turns and commands of one flow that run at once.
    #[serde(deserialize_with = "range::within::<1, 256, _, _>")]
    pub max_parallel: usize,
    /// Jobs that may be under way, asleep, waiting or paused.
    #[serde(deserialize_with = "range::within::<1, 100_000, _, _>")]
    pub max_active: usize,
    /// The time limit of a check, or of a flow's command that sets none.
    pub command_timeout: Span,
}

impl Default for Jobs {
    fn default() -> Self {
        Self {
            max_turns: 50,
            max_tokens: None,
            max_cost: None,
            max_parallel: 3,
            max_active: 100,
            command_timeout: Span::from_secs(3600),
        }
    }
}
