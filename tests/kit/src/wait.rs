//! Waiting on conditions, under a deadline.

use std::time::{Duration, Instant};

/// How long anything may take, on a busy machine, before its test fails.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Awaits `work`, or fails the test with "timed out waiting for {what}".
pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(DEADLINE, work).await;
    outcome.unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// Asks `holds` again and again until it does: `eventually("the lock", async || path.exists()).await`.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    in_time(what, async {
        let began = Instant::now();
        while !holds().await {
            // Late by a twentieth at most, so that a wait can be timed.
            tokio::time::sleep((began.elapsed() / 20).min(Duration::from_millis(50))).await;
        }
    })
    .await;
}
