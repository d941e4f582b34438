//! What can go wrong with the file, and what to tell the user.

use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use perennial_protocol::store::StoreError;
use redb::Error;

use super::backend::PATIENCE;
use super::tables::FORMAT;

pub enum Fault {
    /// It concerns one request, and the file is none the worse.
    Refused(StoreError),
    Damaged(String),
    Newer(u64),
    /// A write could not begin, because another process is in the middle of one.
    Locked,
    Redb(Box<Error>),
}

impl Fault {
    pub fn io_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Redb(error) if let Error::Io(error) = &**error => Some(error.kind()),
            _ => None,
        }
    }

    pub fn explain(self, path: &Path) -> StoreError {
        let path = path.display();
        let damaged = |cause: &dyn std::fmt::Display| {
            StoreError::Damaged(format!(
                "{path} is damaged: {cause}; bring back a backup with `perennial restore`, \
                 or move the file away to start afresh"
            ))
        };
        let error = match self {
            Self::Refused(error) => return error,
            Self::Damaged(cause) => return damaged(&cause),
            Self::Newer(format) => {
                return StoreError::Unavailable(format!(
                    "{path} is from a newer Perennial (format {format}; this one reads up to {FORMAT}); \
                     upgrade Perennial"
                ));
            }
            Self::Locked => Error::Io(ErrorKind::ResourceBusy.into()),
            Self::Redb(error) => *error,
        };
        StoreError::Unavailable(match error {
            Error::Io(error) => match error.kind() {
                ErrorKind::InvalidData | ErrorKind::UnexpectedEof => return damaged(&error),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => format!(
                    "the disk is full, so {path} cannot be written ({error}); free some space, \
                     and nothing that was stored is lost"
                ),
                ErrorKind::ResourceBusy => format!(
                    "another Perennial process has kept {path} locked for {} s; if it is suspended, \
                     resume it (`fg`) or end it",
                    PATIENCE.as_secs()
                ),
                ErrorKind::AlreadyExists => format!("{path} exists already; choose another name"),
                _ => format!("cannot use {path}: {error}; check its folder, its permissions and the disk"),
            },
            Error::DatabaseAlreadyOpen | Error::LockProtocolMismatch => {
                format!("{path} is open in another program or another release of Perennial; stop that first")
            }
            Error::Corrupted(cause) => return damaged(&cause),
            Error::TableDoesNotExist(_) | Error::TableTypeMismatch(_) | Error::UpgradeRequired(_) => {
                return damaged(&error);
            }
            error => format!("cannot use {path}: {error}; try again"),
        })
    }
}

/// redb trusts its file, and may panic on a page that something else has changed.
pub fn guarded<T>(call: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(Fault::Damaged("a page makes no sense".into())))
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Refused(error)
    }
}

macro_rules! from_redb {
    ($($error:ty),*) => {$(
        impl From<$error> for Fault {
            fn from(error: $error) -> Self {
                Self::Redb(Box::new(error.into()))
            }
        }
    )*};
}

from_redb!(
    io::Error,
    redb::CommitError,
    redb::DatabaseError,
    redb::StorageError,
    redb::TableError,
    redb::TransactionError
);
