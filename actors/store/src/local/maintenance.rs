//! Copying and verifying the whole file.

use std::fs::File;
use std::path::Path;

use perennial_config::Home;
use perennial_protocol::store::StoreError;
use redb::{DatabaseError, ReadableDatabase, ReadableTableMetadata};

use super::backend::Backend;
use super::database::{Database, builder, rehearse_opening};
use super::fault::{Fault, guarded};
use super::snapshot::Snapshot;
use super::tables::{CHANGES, EVENTS, FORMAT, Tables, UNFINISHED};

/// A store that has passed its [`check`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Health {
    pub format: u64,
    /// The file's length.
    pub bytes: u64,
    /// Those that have or once had events.
    pub streams: u64,
    pub events: u64,
    /// Streams that are busy or have a waiting input.
    pub unfinished: u64,
}

/// Verifies every page of a home's store, or returns nothing if it has none yet. It changes no data,
/// may run beside any node, and blocks while it reads the whole file.
pub fn check(home: &Home) -> Result<Option<Health>, StoreError> {
    let path = super::file(home);
    guarded(|| path.try_exists()?.then(|| verify(&path)).transpose()).map_err(|fault| fault.explain(&path))
}

fn verify(path: &Path) -> Result<Health, Fault> {
    rehearse_opening(path)?;
    let open = || {
        let backend = Backend::new(File::open(path)?);
        builder().set_check_integrity_on_open(true).open_read_only_with_backend(backend)
    };
    let reader = match open() {
        // A file whose last writer was killed admits a reader only beside a living one.
        Err(DatabaseError::RepairAborted) => {
            let writer = Database::open(path)?;
            writer.give_up();
            open()?
        }
        opened => opened?,
    };
    let snapshot = Snapshot(reader.begin_read()?);
    snapshot.check_format()?;
    Ok(Health {
        format: FORMAT,
        bytes: path.metadata()?.len(),
        streams: snapshot.0.open_table(CHANGES)?.len()?,
        events: snapshot.0.open_table(EVENTS)?.len()?,
        unfinished: snapshot.0.open_table(UNFINISHED)?.len()?,
    })
}

pub fn copy(snapshot: &Snapshot, to: &Path, from: &Path) -> Result<(), StoreError> {
    let copied = Database::create(to, |write| Tables::open(write)?.fill_from(&snapshot.0));
    // The copy is new, so damage can only be the original's.
    copied.map(drop).map_err(|fault| match fault.io_kind() {
        Some(kind) if kind != std::io::ErrorKind::UnexpectedEof => fault.explain(to),
        _ => fault.explain(from),
    })
}
