//! What a shell step costs beyond the shell itself.

use std::time::Instant;

use anyhow::{Result, ensure};
use perennial_testkit::shell;

use crate::{Bench, Row, probe};

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (harness, steps) = (bench.harness([]), bench.size(200, 10));
    let began = Instant::now();
    for n in 0..steps {
        let output = harness.program("bash", &["-c", &command(n)]).into_inner().output().await?;
        ensure!(output.status.success(), "bash failed: {output:?}");
    }
    let bare = began.elapsed() / steps as u32;
    let step = probe::step_cost(harness, steps, |n| shell(command(n))).await?;
    Ok(vec![
        Row::millis(format!("bare `bash -c`, mean of {steps}"), bare),
        Row::millis("shell step, beyond that", step.saturating_sub(bare)).at_most(10.0),
    ])
}

fn command(n: usize) -> String {
    format!("echo result {n}")
}
