//! A write on its way to the disk.

use std::sync::OnceLock;

use perennial_protocol::StreamId;
use perennial_protocol::store::{Change, Held, Op, StoreError};

pub enum Work {
    Commit(Vec<Op>),
    Hold(StreamId),
    /// Delivers the timers that are due.
    Fire,
    /// A commit that changes nothing, such as to learn whether the disk takes writes again.
    Probe,
}

/// Only a hold has a value.
pub type Outcome = Result<Option<Held>, StoreError>;

/// Every sending of a write shares one request, and a request with an outcome is not carried out.
/// That is what makes it harmless to send it again to a restarted actor.
pub struct Request {
    pub work: Work,
    pub outcome: OnceLock<Outcome>,
}

/// What a commit did.
#[derive(Default)]
pub struct Committed {
    /// One for each piece of work, in order. The work beyond them was left for the next commit.
    pub outcomes: Vec<Outcome>,
    pub changes: Vec<Change>,
    pub wrote: bool,
    pub set_timer: bool,
}
