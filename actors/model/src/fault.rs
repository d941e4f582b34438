//! Why one attempt failed.

use std::time::Duration;

use jiff::Timestamp;
use perennial_protocol::model::{ModelError, Repair};

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: Kind,
    /// One short line, which follows the model's name.
    pub why: String,
    /// When the provider said to come back.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// This key is to slow down.
    Throttled,
    /// This key has no credit, or has used up its window.
    Spent,
    /// This key is not accepted.
    Denied,
    /// The server or the connection failed.
    Outage,
    /// A clock ran out.
    Stalled,
    /// The model said nothing that can be used.
    Garbled,
    /// The request is longer than the window, whose size may be told.
    Overflow(Option<u64>),
    /// Something in the history is refused.
    Needs(Repair),
    /// The model does not take the effort that was asked for.
    NoEffort,
    /// The model takes no images at all.
    Blind,
    /// There is no such model, or no way to reach it.
    Missing,
    /// The request is refused, and would be again.
    Refused,
}

impl Kind {
    pub fn because(self, why: impl Into<String>) -> Fault {
        Fault { kind: self, why: why.into(), until: None }
    }
}

impl Fault {
    /// What is left of the wait that the provider asked for.
    pub fn wait(&self) -> Option<Duration> {
        self.until.map(|until| until.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    }

    pub fn about(self, model: &str) -> ModelError {
        let why = format!("{model}: {}", self.why);
        match self.kind {
            Kind::Throttled | Kind::Spent | Kind::Outage | Kind::Stalled => {
                ModelError::Unavailable { why, until: self.until }
            }
            Kind::Overflow(context_tokens) => ModelError::Overflow { why, context_tokens },
            Kind::Missing => ModelError::Unconfigured(why),
            Kind::Denied | Kind::Garbled | Kind::Needs(_) | Kind::NoEffort | Kind::Blind | Kind::Refused => {
                ModelError::Failed(why)
            }
        }
    }
}
