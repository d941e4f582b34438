//! The binary, end to end, against the mock model of `perennial-testkit`.
#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod chat;
mod commands;
mod compaction;
mod control;
mod cron;
mod delegation;
mod jobs;
mod learning;
mod life;
mod providers;
mod search;

use perennial_testkit::{Harness, Script};

const BINARY: &str = env!("CARGO_BIN_EXE_perennial");

/// A fresh home with no daemon.
fn harness(script: impl Into<Script>) -> Harness {
    Harness::new(BINARY, script)
}

/// A fresh home with a healthy daemon.
#[allow(dead_code)]
async fn serve(script: impl Into<Script>) -> Harness {
    harness(script).serve().await
}
