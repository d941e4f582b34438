//! A curator's events, and the little state that writing needs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use perennial_protocol::{
    journal::{Fold, OutOfOrder},
    services::memory::Author,
    store::Entry,
};
use serde::{Deserialize, Serialize};

use super::{Cause, Lesson};

const RECALLS_LAST: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_RECALLED_NOTES: usize = 256;
/// More queries, or days, than this add nothing to a score.
const MAX_DISTINCT: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// It is on disk, and so are the contents that it names, before any file changes.
    Intended(Intent),
    /// The intent has been carried out, but for these files, each with the reason.
    Settled {
        skipped: BTreeMap<String, String>,
    },
    Proposed {
        id: u64,
        cause: Cause,
        summary: String,
        files: Vec<String>,
        lesson: Lesson,
    },
    Rejected {
        id: u64,
    },
    /// The skill in this folder gets these variables, and no others.
    Consented {
        folder: String,
        variables: Vec<String>,
    },
    Heard(Vec<Signal>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub id: u64,
    pub cause: Cause,
    pub summary: String,
    pub writes: Vec<Write>,
    pub undoes: Option<u64>,
}

/// One file's change. A missing version is a missing file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Write {
    pub path: String,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    pub hash: String,
    pub executable: bool,
}

/// What others put in a curator's inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// A search returned this passage of a note.
    Recalled { file: String, text: String, query: String, score: f64 },
    /// The skill in this folder was loaded.
    Used { folder: String },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub last_id: u64,
    pub unsettled: Option<Intent>,
    pub pending: BTreeSet<u64>,
    pub authored: Authored,
    /// When each learned skill was last loaded, by its folder.
    pub used: BTreeMap<String, Timestamp>,
    /// Least recent first.
    pub recalls: Vec<Recalls>,
}

/// The hash of each skill file that the agent alone has written.
pub type Authored = BTreeMap<String, String>;

/// How one passage has fared in searches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recalls {
    pub file: String,
    pub text: String,
    pub count: u32,
    pub total_score: f64,
    pub queries: BTreeSet<String>,
    /// Counted from 1970.
    pub days: BTreeSet<i64>,
    pub last: Timestamp,
}

impl Fold for Ledger {
    type Event = Event;
    const VERSION: u32 = 1;

    fn apply(&mut self, entry: &Entry<Event>) -> Result<(), OutOfOrder> {
        match (&entry.event, self.unsettled.take()) {
            (Event::Settled { skipped }, Some(intent)) => self.settle(&intent, skipped),
            (Event::Settled { .. }, None) => return Err(OutOfOrder("no change is under way".into())),
            (_, Some(intent)) => return Err(OutOfOrder(format!("change {} is under way", intent.id))),
            (Event::Intended(intent), None) => {
                self.last_id = self.last_id.max(intent.id);
                self.pending.remove(&intent.id);
                self.unsettled = Some(intent.clone());
            }
            (Event::Proposed { id, .. }, None) => {
                self.last_id = *id;
                self.pending.insert(*id);
            }
            (Event::Rejected { id }, None) => drop(self.pending.remove(id)),
            (Event::Consented { .. }, None) => {}
            (Event::Heard(signals), None) => signals.iter().for_each(|signal| self.hear(signal, entry.at)),
        }
        Ok(())
    }
}

impl Ledger {
    fn settle(&mut self, intent: &Intent, skipped: &BTreeMap<String, String>) {
        let is_learning = !matches!(intent.cause.author, Author::Owner | Author::Consolidation);
        for Write { path, before, after } in &intent.writes {
            let was_ours = match (before, self.authored.remove(path)) {
                (Some(before), authored) => authored.as_ref() == Some(&before.hash),
                (None, _) => is_learning && path.split('/').any(|step| step == "skills"),
            };
            if let Some(after) = after.as_ref().filter(|_| was_ours && !skipped.contains_key(path)) {
                self.authored.insert(path.clone(), after.hash.clone());
            }
        }
    }

    fn hear(&mut self, signal: &Signal, at: Timestamp) {
        match signal {
            Signal::Used { folder } => drop(self.used.insert(folder.clone(), at)),
            Signal::Recalled { file, text, query, score } => {
                self.recalls.retain(|recalls| at.duration_since(recalls.last) < RECALLS_LAST);
                let known = self.recalls.iter().position(|known| known.file == *file && known.text == *text);
                let mut recalls = match known {
                    Some(index) => self.recalls.remove(index),
                    None => Recalls { file: file.clone(), text: text.clone(), ..Recalls::default() },
                };
                recalls.count = recalls.count.saturating_add(1);
                recalls.total_score += score.clamp(0.0, 1.0);
                recalls.last = at;
                recalls.days.insert(at.as_second() / 86_400);
                if recalls.days.len() > MAX_DISTINCT {
                    recalls.days.pop_first();
                }
                if recalls.queries.len() < MAX_DISTINCT {
                    recalls.queries.insert(query.to_lowercase());
                }
                if self.recalls.len() == MAX_RECALLED_NOTES {
                    self.recalls.remove(0);
                }
                self.recalls.push(recalls);
            }
        }
    }
}
