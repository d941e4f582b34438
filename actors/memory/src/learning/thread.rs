//! The journal of a session's forks, and how far into the session they have read.

use std::time::Duration;

use jiff::Timestamp;
use perennial_protocol::{
    Seq, SessionId, StreamId,
    journal::{Fold, OutOfOrder},
    message::{Message, Reply, ToolCall, ToolResult},
    store::{self, Entry, Op, Order, Store, StoreError, StreamInfo},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Review,
    Flush,
}

impl Purpose {
    fn prefix(self) -> &'static str {
        match self {
            Self::Review => "review/",
            Self::Flush => "flush/",
        }
    }

    pub fn stream(self, session: &SessionId) -> StreamId {
        StreamId::new(format!("{}{session}", self.prefix()))
    }

    /// The most model calls, and the time for each. A turn waits for a flush.
    pub fn limits(self) -> (usize, Duration) {
        match self {
            Self::Review => (8, Duration::from_secs(300)),
            Self::Flush => (2, Duration::from_secs(60)),
        }
    }
}

/// How far into a session the forks have read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// Tells the session from an earlier one of the same name.
    pub created: Timestamp,
    pub seq: Seq,
}

impl Mark {
    pub fn seq_in(self, session: &StreamInfo) -> Seq {
        if self.created == session.created { self.seq } else { 0 }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// It begins, or goes on after it was cut short.
    Attempted {
        until: Mark,
    },
    Said(Message),
    Finished,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Thread {
    pub done: Mark,
    until: Option<Mark>,
    pub messages: Vec<Message>,
    pub attempts: u32,
}

impl Fold for Thread {
    type Event = Event;
    const VERSION: u32 = 1;

    fn apply(&mut self, entry: &Entry<Event>) -> Result<(), OutOfOrder> {
        match (&entry.event, self.until) {
            (Event::Attempted { until }, open) => {
                if open.is_none_or(|open| open.created != until.created) {
                    *self = Self { done: self.done, until: Some(*until), ..Self::default() };
                }
                self.attempts += 1;
            }
            (Event::Said(message), Some(_)) => {
                self.messages.push(message.clone());
                self.attempts = 0;
            }
            (Event::Finished, Some(done)) => *self = Self { done, ..Self::default() },
            (_, None) => return Err(OutOfOrder("no fork is under way".into())),
        }
        Ok(())
    }
}

impl Thread {
    fn replies(&self) -> impl DoubleEndedIterator<Item = &Reply> {
        self.messages
            .iter()
            .filter_map(|message| if let Message::Assistant(reply) = message { Some(reply) } else { None })
    }

    /// Those that follow the latest reply.
    fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.messages
            .iter()
            .rev()
            .map_while(|message| if let Message::Tool(result) = message { Some(result) } else { None })
    }

    pub fn next_call(&self) -> Option<ToolCall> {
        self.replies().next_back()?.calls.get(self.results().count()).cloned()
    }

    pub fn is_over(&self, purpose: Purpose) -> bool {
        let Some(last) = self.replies().next_back() else { return false };
        last.calls.is_empty()
            || self.replies().count() >= purpose.limits().0
            || (purpose == Purpose::Flush && !self.results().any(|result| result.is_error))
    }
}

/// How far a session's finished forks have read. It does not hold the stream.
pub async fn mark(store: &dyn Store, purpose: Purpose, session: &SessionId) -> Result<Mark, StoreError> {
    let info = store.stream(&purpose.stream(session)).await?.filter(|info| !info.summary.is_empty());
    info.map_or(Ok(Mark::default()), |info| store::decode(&info.summary))
}

pub async fn forget(store: &dyn Store, session: &SessionId) -> Result<(), StoreError> {
    for stream in [Purpose::Review, Purpose::Flush].map(|purpose| purpose.stream(session)) {
        if store.stream(&stream).await?.is_some() {
            store.commit(vec![Op::Delete { stream }]).await?;
        }
    }
    Ok(())
}

/// Forgets the forks of sessions that were deleted while no daemon was there to see it.
pub async fn forget_orphans(store: &dyn Store) -> Result<(), StoreError> {
    for prefix in [Purpose::Review, Purpose::Flush].map(Purpose::prefix) {
        let mut before = None;
        loop {
            let page = store.streams(prefix, Order::Newest { before }, 100).await?;
            let Some(last) = page.last() else { break };
            before = Some(last.position);
            let name =
                |info: &StreamInfo| info.stream.as_str().strip_prefix(prefix)?.parse::<SessionId>().ok();
            for session in page.iter().filter_map(name).collect::<Vec<_>>() {
                if store.stream(&session.stream()).await?.is_none() {
                    forget(store, &session).await?;
                }
            }
        }
    }
    Ok(())
}
