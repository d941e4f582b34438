//! `[spend]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::range;

/// Caps on the cost of model calls.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Spend {
    /// Dollars a day.
    #[serde(deserialize_with = "range::dollars")]
    pub daily: Option<f64>,
    /// Dollars a month.
    #[serde(deserialize_with = "range::dollars")]
    pub monthly: Option<f64>,
    /// The share of a cap at which the owner is warned.
    #[serde(deserialize_with = "range::fraction")]
    pub warn_at: f64,
}

impl Default for Spend {
    fn default() -> Self {
        Self { daily: None, monthly: None, warn_at: 0.8 }
    }
}
