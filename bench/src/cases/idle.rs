//! What the daemon uses while nothing happens.

use std::time::Duration;

use anyhow::{Result, ensure};
use perennial_testkit::{repeat_last_result, shell};

use crate::{Bench, Row, probe};

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let harness = bench.harness([shell("echo hello"), repeat_last_result()]);
    let daemon = harness.with_config("learning.enabled = true").serve().await;
    let pid = daemon.daemon().pid();
    probe::settle(pid).await?;
    let fresh = probe::memory(pid)?;

    ensure!(daemon.ask("hi").await.contains("hello"), "the turn went wrong");
    probe::settle(pid).await?;
    let (before, seconds) = (probe::cpu(pid)?, bench.size(60, 2));
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    Ok(vec![
        Row::new("idle daemon's memory", fresh, "MB").under(20.0),
        Row::new("idle daemon's memory after a turn", probe::memory(pid)?, "MB").under(20.0),
        // What was used earlier can round the kernel's count up by one tick.
        Row::millis(format!("idle daemon's CPU time in {seconds} s"), probe::cpu(pid)? - before)
            .at_most(10.0),
    ])
}
