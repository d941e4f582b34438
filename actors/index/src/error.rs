//! Why the index could not be used.

use std::io;

use perennial_protocol::{session::Refusal, store::StoreError};
use tantivy::TantivyError;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot use the search index in state/index: {0}; check the disk's space and permissions")]
    Disk(#[from] TantivyError),
    #[error("another Perennial process keeps the search index locked; try again, or end that process")]
    Busy,
    #[error("passages are found only by their words, since embedding failed: {0}")]
    Embedding(String),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Disk(error.into())
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Store(error) => error.into(),
            fault => Self::Unavailable(fault.to_string()),
        }
    }
}
