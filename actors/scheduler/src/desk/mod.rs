//! The held journal, and every step that changes it. A step stages events together with the messages
//! that follow from them, and one commit writes both.

mod deliver;
mod heartbeat;
mod owner;
mod requests;
mod runs;
#[cfg(test)]
mod tests;
pub mod webhooks;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use perennial_env::{Live, Mode};
use perennial_protocol::{
    StreamId,
    envelope::Envelope,
    journal::Journal,
    store::{Op, Store, StoreError},
};

pub use self::requests::{Maker, Request};
use crate::machine::{Event, State};

/// A command without a daemon holds the journal for a moment only, so it is waited for.
const RETRY: Duration = Duration::from_millis(25);
const RETRIES: u32 = 200;

pub fn stream() -> StreamId {
    StreamId::new("scheduler")
}

pub struct Desk {
    store: Arc<dyn Store>,
    live: Live,
    mode: Mode,
    journal: Journal<State>,
    /// The time of the step that is being taken.
    now: Timestamp,
    /// The inboxes that have refused that step.
    full: BTreeSet<StreamId>,
}

impl Desk {
    pub async fn open(store: &Arc<dyn Store>, live: &Live, mode: Mode) -> Result<Self, StoreError> {
        let mut retries = 0..RETRIES;
        let journal = loop {
            match Journal::open(store, stream()).await {
                Err(StoreError::Held(_)) if retries.next().is_some() => tokio::time::sleep(RETRY).await,
                opened => break opened?,
            }
        };
        let (store, live) = (store.clone(), live.clone());
        Ok(Self { store, live, mode, journal, now: Timestamp::now(), full: BTreeSet::new() })
    }

    pub async fn close(&mut self) -> Result<(), StoreError> {
        self.journal.release().await
    }

    pub fn state(&self) -> &State {
        self.journal.state()
    }

    /// Takes a step and commits it. If an inbox is full, the step is taken afresh, knowing that.
    /// After an error the desk is ahead of the disk, and must be dropped.
    pub async fn step<R>(&mut self, step: impl Fn(&mut Self) -> R) -> Result<R, StoreError> {
        self.full.clear();
        loop {
            self.now = Timestamp::now();
            let result = step(self);
            match self.journal.commit().await {
                Err(StoreError::InboxFull(inbox, _)) if self.full.insert(inbox.clone()) => {
                    self.journal = Journal::open(&self.store, stream()).await?;
                }
                committed => return committed.map(|()| result),
            }
        }
    }

    pub fn stage(&mut self, operation: Op) {
        self.journal.stage(operation);
    }

    fn record(&mut self, event: Event) {
        self.journal.record(event);
    }

    fn put(&mut self, stream: StreamId, envelope: Envelope) {
        self.stage(Op::Put { stream, envelope });
    }

    fn take(&mut self, stream: StreamId, input: &Envelope) {
        self.stage(Op::Take { stream, key: input.key.clone(), after: 0 });
    }

    /// Such as `Mon 2026-03-30 09:00 CEST`.
    fn clock(&self, at: Timestamp) -> String {
        at.to_zoned_datetime(self.live.config().timezone()).strftime("%a %F %R %Z").to_string()
    }
}
