//! What the daemon tells systemd. Without systemd, nothing happens.

use std::convert::Infallible;

use perennial_supervisor::Tree;
use sd_notify::NotifyState;

pub fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "cannot reach systemd");
    }
}

/// Feeds the watchdog for as long as tasks get to run and the tree answers.
pub async fn reassure(tree: &Tree) -> Infallible {
    let Some(patience) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(patience / 3).await;
        let tree = tree.clone();
        if tokio::spawn(async move { tree.snapshot().await }).await.is_ok() {
            notify(NotifyState::Watchdog);
        }
    }
}
