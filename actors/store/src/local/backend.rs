//! The file as redb sees it: no wait for a lock is endless, and writing can be cut off.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

/// How long another process may keep the store to itself.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// How a write to a sealed file fails.
pub const SEALED: ErrorKind = ErrorKind::ReadOnlyFilesystem;

const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

type Result<T = ()> = std::result::Result<T, BackendError>;

#[derive(Debug)]
pub struct Backend {
    file: FileBackend,
    pub sealed: Arc<AtomicBool>,
}

impl Backend {
    pub fn new(file: File) -> Self {
        Self { file: FileBackend::new(file), sealed: Arc::default() }
    }

    fn writable(&self) -> Result<&FileBackend> {
        if self.sealed.load(Ordering::Acquire) {
            return Err(io::Error::from(SEALED).into());
        }
        Ok(&self.file)
    }
}

/// It counts its own pauses and not the clock, so time that this process spent stopped is not held
/// against another.
fn patiently(try_lock: impl Fn() -> Result<bool>) -> Result {
    let (mut waited, mut pause) = (Duration::ZERO, FIRST_PAUSE);
    while !try_lock()? {
        if waited >= PATIENCE {
            return Err(io::Error::from(ErrorKind::ResourceBusy).into());
        }
        std::thread::sleep(pause);
        waited += pause;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Ok(())
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64> {
        self.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result {
        self.file.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result {
        self.writable()?.set_len(len)
    }

    fn sync_data(&self) -> Result {
        self.file.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result {
        self.writable()?.write(offset, data)
    }

    fn close(&self) -> Result {
        self.file.close()
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        self.file.try_lock_range(start, end)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        self.file.try_lock_shared_range(start, end)
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result {
        patiently(|| self.try_lock_range(start, end))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result {
        patiently(|| self.try_lock_shared_range(start, end))
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result {
        self.file.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        self.file.query_lock_range(start, end)
    }
}
