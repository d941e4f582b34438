//! `perennial run` against an instant model, from the start of the process to its end.

use std::time::Instant;

use anyhow::{Result, ensure};
use perennial_testkit::say;

use crate::{Bench, Row, probe};

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (harness, runs) = (bench.harness([say("hello")]), bench.size(50, 5));
    let mut times = Vec::new();
    for _ in 0..=runs {
        let began = Instant::now();
        let output = harness.run("hi").await;
        times.push(began.elapsed());
        ensure!(output.ok() == "hello", "wrong answer: {output:?}");
    }
    let first = times.remove(0);
    Ok(vec![
        Row::millis(format!("one-shot turn, median of {runs}"), probe::median(times)).under(50.0),
        Row::millis("one-shot turn in a new home", first),
    ])
}
