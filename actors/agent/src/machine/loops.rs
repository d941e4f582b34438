//! Finds a model that goes round in a loop: the same calls, with the same results.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::SignedDuration;
use perennial_protocol::{message::ToolCall, tool::Output};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const WARN_AT: usize = 3;
const STOP_AT: usize = 6;
/// The longest cycle of steps that is noticed.
const PERIOD: usize = 3;
/// A step that takes this long is waiting for something, and may well do so again.
const PATIENT: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Loops {
    /// Fingerprints of the latest steps, newest first.
    steps: Vec<u64>,
}

impl Loops {
    pub fn observe(&mut self, results: &[(&ToolCall, &Output)], took: SignedDuration) {
        if took >= PATIENT {
            return self.steps.clear();
        }
        let mut hasher = DefaultHasher::new();
        for (call, output) in results {
            // Two objects hash alike whatever their spacing and the order of their keys.
            let arguments =
                serde_json::from_str(&call.arguments).unwrap_or_else(|_| Value::from(&*call.arguments));
            // A result may name a file that is named for its call.
            let text = output.content.text.replace(call.id.as_str(), "");
            (&call.name, arguments, text).hash(&mut hasher);
            output.content.images.iter().for_each(|image| image.data.hash(&mut hasher));
        }
        self.steps.insert(0, hasher.finish());
        self.steps.truncate(STOP_AT * PERIOD);
    }

    pub fn deserves_warning(&self) -> bool {
        self.rounds() >= WARN_AT
    }

    pub fn is_stuck(&self) -> bool {
        self.rounds() >= STOP_AT
    }

    /// How many times in a row the latest cycle has run.
    fn rounds(&self) -> usize {
        let rounds = |period| {
            let cycles = self.steps.chunks_exact(period);
            cycles.take_while(|cycle| self.steps.starts_with(cycle)).count()
        };
        (1..=PERIOD).map(rounds).max().unwrap_or(0)
    }
}
