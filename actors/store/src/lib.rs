//! Internal to Perennial: journals, inboxes, timers, holders and the spending ledger.
//!
//! [`Handle`] implements [`Store`](perennial_protocol::store::Store). Writes go through the `store`
//! actor, which puts all that are waiting into one commit. Reads go straight to a snapshot.
//!
//! It never looks inside an event, never trusts a process id, and never repairs or replaces a file
//! that it cannot read.

mod actor;
mod handle;
mod local;
mod node;
mod request;
mod shared;
mod watch;

pub use handle::Handle;
pub use local::{Health, check, file};

/// How many inputs may wait in one inbox. Reports, timers, stops and answers do not count.
pub const INBOX_LIMIT: usize = 1000;

/// No lock here guards a value that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Runs a call that blocks off the async threads. It goes on to its end even if this future is dropped.
async fn blocking<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(call).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}
