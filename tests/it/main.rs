//! The binary, end to end, against the mock model of `perennial-testkit`.
#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod approvals;
mod channels;
mod chat;
mod commands;
mod compaction;
mod control;
mod crashes;
mod cron;
mod delegation;
mod hooks;
mod jobs;
mod learning;
mod life;
mod prompt;
mod providers;
mod running;
mod search;
mod secrets;
mod stopping;
mod tools;
mod turns;

use perennial_config::{Config, Home};
use perennial_gateway::Client;
use perennial_testkit::{Harness, Script, TOKEN};

const BINARY: &str = env!("CARGO_BIN_EXE_perennial");

/// A fresh home with no daemon.
fn harness(script: impl Into<Script>) -> Harness {
    Harness::new(BINARY, script)
}

/// A fresh home with a healthy daemon.
async fn serve(script: impl Into<Script>) -> Harness {
    harness(script).serve().await
}

/// A client of the control protocol, on the daemon's local socket.
async fn connect(daemon: &Harness) -> Client {
    let config = Config::load_with(&Home::at(daemon.home()), [("PERENNIAL_TOKEN", TOKEN)]).unwrap();
    Client::connect(&config).await.unwrap().expect("the daemon is running")
}
