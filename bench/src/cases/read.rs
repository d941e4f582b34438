//! What a step that only reads adds to a turn.

use anyhow::Result;
use perennial_testkit::{call, json};

use crate::{Bench, Row, probe};

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (harness, steps) = (bench.harness([]), bench.size(200, 20));
    (0..steps).for_each(|n| harness.write(format!("{n}.txt"), format!("result {n}\n")));
    let cost = probe::step_cost(harness, steps, |n| call("read_file", json!({ "path": format!("{n}.txt") })));
    Ok(vec![Row::millis(format!("read-only step, mean of {steps}"), cost.await?).under(1.0)])
}
