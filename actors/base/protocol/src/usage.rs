//! Tokens, money, and limits on them.

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What one or more model calls used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    pub calls: u64,
    /// All prompt tokens, cached or not.
    pub input_tokens: u64,
    /// Those of the input tokens that were read from the provider's cache.
    pub cached_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
    /// In US dollars; 0 where the price is not known.
    pub cost: f64,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost += more.cost;
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut sum, part| {
            sum += part;
            sum
        })
    }
}

/// How much may be used. An absent figure is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    pub tokens: Option<u64>,
    /// In US dollars.
    pub cost: Option<f64>,
}

impl Budget {
    /// What is left after `used`.
    pub fn less(self, used: Usage) -> Self {
        Self {
            tokens: self.tokens.map(|tokens| tokens.saturating_sub(used.tokens())),
            cost: self.cost.map(|cost| (cost - used.cost).max(0.0)),
        }
    }

    pub fn is_spent(self) -> bool {
        self.tokens == Some(0) || self.cost.is_some_and(|cost| cost <= 0.0)
    }

    /// The tighter of each limit.
    pub fn min(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.into_iter().chain(other.tokens).min(),
            cost: self.cost.into_iter().chain(other.cost).reduce(f64::min),
        }
    }
}

/// A row of the spending ledger. The store adds up rows that differ only in `usage`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    /// In the owner's time zone.
    #[schemars(with = "String")]
    pub day: jiff::civil::Date,
    pub session: crate::SessionId,
    pub agent: String,
    pub person: String,
    pub job: Option<String>,
    /// As `provider/model`.
    pub model: String,
    pub usage: Usage,
}
