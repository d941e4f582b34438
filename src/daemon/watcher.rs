//! Hearing that files have changed.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;

pub struct Watcher {
    changes: Arc<Notify>,
    _watching: RecommendedWatcher,
}

impl Watcher {
    /// The files need not exist yet, and may be replaced or be links: their folders are what is watched.
    pub fn new(files: &[PathBuf]) -> Result<Self> {
        let targets = files.iter().filter_map(|file| file.canonicalize().ok());
        let files: Vec<_> = files.iter().cloned().chain(targets).collect();
        let names: Vec<_> = files.iter().filter_map(|file| file.file_name().map(ToOwned::to_owned)).collect();
        let changes = Arc::new(Notify::new());
        let tell = changes.clone();
        let mut watching = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let is_ours = |path: &PathBuf| names.iter().any(|name| path.ends_with(name));
            let is_change = |event: Event| {
                event.need_rescan() || (!event.kind.is_access() && event.paths.iter().any(is_ours))
            };
            // After an error, anything may have changed.
            if event.map_or(true, is_change) {
                tell.notify_one();
            }
        })
        .context("cannot watch files")?;
        for folder in files.iter().filter_map(|file| file.parent()) {
            watching
                .watch(folder, RecursiveMode::NonRecursive)
                .with_context(|| format!("cannot watch {}", folder.display()))?;
        }
        Ok(Self { changes, _watching: watching })
    }

    /// Returns at once if there has been a change since the last call.
    pub async fn changed(&mut self) {
        self.changes.notified().await;
    }
}
