//! Opening and creating the file.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use redb::{Builder, ConcurrencyMode, ReadableDatabase, WriteTransaction};

use super::backend::{Backend, SEALED};
use super::fault::{Fault, guarded};
use super::snapshot::Snapshot;
use super::tables::{FORMAT, FORMAT_KEY, Tables};

const CACHE_BYTES: usize = 4 << 20;

pub struct Database {
    redb: redb::Database,
    sealed: Arc<AtomicBool>,
    given_up: AtomicBool,
}

pub fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::MultiWriter);
    builder
}

fn existing(path: &Path) -> Result<File, Fault> {
    let file = File::options().read(true).write(true).open(path)?;
    // redb would take it for a new store.
    if file.metadata()?.len() == 0 {
        return Err(Fault::Damaged("the file is empty".into()));
    }
    Ok(file)
}

/// Opens the file as far as a writer gets before its first write. Only a writer minds a truncated file
/// whose missing pages were free.
pub fn rehearse_opening(path: &Path) -> Result<(), Fault> {
    let backend = Backend::new(existing(path)?);
    backend.sealed.store(true, Ordering::Release);
    match builder().create_with_backend(backend).map_err(Fault::from) {
        Err(fault) if fault.io_kind() != Some(SEALED) => Err(fault),
        _ => Ok(()),
    }
}

impl Database {
    pub fn open_or_create(path: &Path) -> Result<Self, Fault> {
        if path.try_exists()? {
            return Self::open(path);
        }
        let stamp = |write: &WriteTransaction| {
            Tables::open(write)?.meta.insert(FORMAT_KEY, FORMAT)?;
            Ok(())
        };
        match Self::create(path, stamp) {
            // Another process made it first.
            Err(fault) if fault.io_kind() == Some(ErrorKind::AlreadyExists) => Self::open(path),
            created => created,
        }
    }

    pub fn open(path: &Path) -> Result<Self, Fault> {
        let database = Self::on(existing(path)?)?;
        guarded(|| database.snapshot()?.check_format()).inspect_err(|_| database.give_up())?;
        Ok(database)
    }

    /// The file gets its name only when it is whole, and never another file's.
    pub fn create(
        path: &Path,
        fill: impl FnOnce(&WriteTransaction) -> Result<(), Fault>,
    ) -> Result<Self, Fault> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        let (file, draft) = tempfile::Builder::new().prefix(".store-").tempfile_in(folder)?.into_parts();
        let database = Self::on(file)?;
        let write = database.begin()?;
        fill(&write)?;
        write.commit()?;
        draft.persist_noclobber(&path).map_err(|failure| failure.error)?;
        File::open(folder)?.sync_all()?;
        Ok(database)
    }

    fn on(file: File) -> Result<Self, Fault> {
        let backend = Backend::new(file);
        let sealed = backend.sealed.clone();
        Ok(Self { redb: builder().create_with_backend(backend)?, sealed, given_up: AtomicBool::new(false) })
    }

    pub fn snapshot(&self) -> Result<Snapshot, Fault> {
        Ok(Snapshot(self.redb.begin_read()?))
    }

    pub fn begin(&self) -> Result<WriteTransaction, Fault> {
        self.redb.begin_write().map_err(|error| match Fault::from(error) {
            fault if fault.io_kind() == Some(ErrorKind::ResourceBusy) => Fault::Locked,
            fault => fault,
        })
    }

    /// Closing tidies the file. After this it will not, since the file may be damaged or not ours.
    pub fn give_up(&self) {
        self.given_up.store(true, Ordering::Release);
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.sealed.store(*self.given_up.get_mut(), Ordering::Release);
    }
}
