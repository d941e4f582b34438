//! All that a curator has done: a view of its journal, read without holding the stream.

use std::collections::BTreeMap;

use jiff::Timestamp;
use perennial_protocol::{
    journal::{self, Fold, OutOfOrder},
    services::memory::{Change, ChangeState},
    session::Refusal,
    store::{Entry, Store},
};
use serde::{Deserialize, Serialize};

use super::{
    Cause, Lesson,
    ledger::{Event, Write},
};

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// In the order in which they were proposed or, since then, applied.
    pub items: Vec<Item>,
    /// The variables that each skill gets, by its folder.
    pub consents: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub change: Change,
    /// Those that took effect.
    pub writes: Vec<Write>,
    pub skipped: BTreeMap<String, String>,
    /// While it waits for the owner.
    pub lesson: Option<Lesson>,
    pub undoes: Option<u64>,
}

impl Item {
    fn new(id: u64, at: Timestamp, cause: &Cause, summary: &str, files: Vec<String>) -> Self {
        let Cause { author, session, scope } = cause.clone();
        let state = ChangeState::Applied;
        let change = Change { id, at, author, session, scope, summary: summary.into(), files, state };
        Self { change, writes: Vec::new(), skipped: BTreeMap::new(), lesson: None, undoes: None }
    }

    pub fn cause(&self) -> Cause {
        let Change { author, session, scope, .. } = self.change.clone();
        Cause { author, session, scope }
    }
}

impl History {
    pub async fn read(store: &dyn Store, agent: &str) -> Result<Self, Refusal> {
        let mut history = Self::default();
        journal::catch_up(store, &super::stream(agent), &mut history, 0).await?;
        Ok(history)
    }

    pub fn get(&self, id: u64) -> Result<&Item, Refusal> {
        self.items.iter().rfind(|item| item.change.id == id).ok_or_else(|| Self::missing(id))
    }

    pub fn missing(id: u64) -> Refusal {
        Refusal::NotFound(format!("there is no change {id}; `memory log` lists them"))
    }

    /// Undoing an undo brings back what it took away.
    fn mark(&mut self, id: u64, state: ChangeState) {
        let Some(item) = self.items.iter_mut().rfind(|item| item.change.id == id) else { return };
        item.change.state = state;
        item.lesson = None;
        if let Some(earlier) = item.undoes {
            let is_undone = state == ChangeState::Undone;
            self.mark(earlier, if is_undone { ChangeState::Applied } else { ChangeState::Undone });
        }
    }
}

impl Fold for History {
    type Event = Event;
    const VERSION: u32 = 1;

    fn apply(&mut self, entry: &Entry<Event>) -> Result<(), OutOfOrder> {
        match &entry.event {
            Event::Intended(intent) => {
                // Ids count the items, so one that is not new is that of a proposal.
                if intent.id <= self.items.len() as u64 {
                    self.items.retain(|proposed| proposed.change.id != intent.id);
                }
                let files = intent.writes.iter().map(|write| write.path.clone()).collect();
                let item = Item::new(intent.id, entry.at, &intent.cause, &intent.summary, files);
                self.items.push(Item { writes: intent.writes.clone(), undoes: intent.undoes, ..item });
            }
            Event::Settled { skipped } => {
                let item =
                    self.items.last_mut().ok_or_else(|| OutOfOrder("no change is under way".into()))?;
                item.writes.retain(|write| !skipped.contains_key(&write.path));
                item.skipped.clone_from(skipped);
                match (item.writes.is_empty() && !skipped.is_empty(), item.undoes) {
                    (true, _) => item.change.state = ChangeState::Skipped,
                    (false, Some(undone)) => self.mark(undone, ChangeState::Undone),
                    (false, None) => {}
                }
            }
            Event::Proposed { id, cause, summary, files, lesson } => {
                let mut item = Item::new(*id, entry.at, cause, summary, files.clone());
                item.change.state = ChangeState::Pending;
                self.items.push(Item { lesson: Some(lesson.clone()), ..item });
            }
            Event::Rejected { id } => self.mark(*id, ChangeState::Rejected),
            Event::Consented { folder, variables } => {
                self.consents.insert(folder.clone(), variables.clone());
            }
            Event::Heard(_) => {}
        }
        Ok(())
    }
}
