//! `[learning]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Span, range};

/// Background reviews and consolidation.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Learning {
    pub enabled: bool,
    /// A session is reviewed after this many steps that called tools.
    #[serde(deserialize_with = "range::within::<1, 10_000, _, _>")]
    pub review_steps: u64,
    /// A session is reviewed after this many turns.
    #[serde(deserialize_with = "range::within::<1, 10_000, _, _>")]
    pub review_turns: u64,
    /// Whether the agent is asked what should last before its history is summarised.
    pub flush: bool,
    /// The hour of the nightly consolidation, in `timezone`.
    #[serde(deserialize_with = "range::within::<0, 23, _, _>")]
    pub dream_hour: i8,
    /// The score at which a note is promoted to MEMORY.md.
    #[serde(deserialize_with = "range::fraction")]
    pub promote_score: f64,
    /// How long a learned skill may go unused.
    pub retire_after: Span,
}

impl Default for Learning {
    fn default() -> Self {
        Self {
            enabled: true,
            review_steps: 10,
            review_turns: 10,
            flush: true,
            dream_hour: 3,
            promote_score: 0.6,
            retire_after: Span::from_secs(90 * 86_400),
        }
    }
}
