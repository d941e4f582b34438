//! Many sub-agents at once, each waiting a second for its model.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use perennial_testkit::{Script, call, json, repeat_last_result, say};

use crate::{Bench, Row, probe};

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let children = bench.size(1000, 50);
    let tasks: Vec<_> = (0..children).map(|n| json!({ "goal": format!("task {n}") })).collect();
    let parent = Script::from([call("delegate_task", json!({ "tasks": tasks })), repeat_last_result()]);
    let script = Script::by(move |request| match request.first_user().starts_with("task ") {
        true => say("finished").after(Duration::from_secs(1)),
        false => parent.step(request),
    });
    let config = format!("delegation.max_parallel = {children}\nlimits.result_chars = 1000000");
    let daemon = bench.harness(script).with_context(1_000_000).with_config(&config).serve().await;
    daemon.model().stop_recording();

    let began = Instant::now();
    let answer = daemon.ask("Fan out.").await;
    let took = began.elapsed();
    ensure!(answer.matches("finished").count() == children, "a result is missing");

    let name = format!("{children} sub-agents with a 1 s model");
    Ok(vec![
        Row::count(format!("{name}: most calls in flight"), daemon.model().peak_in_flight()),
        Row::new(format!("{name}: all done in"), took.as_secs_f64(), "s").at_most(3.0),
        Row::new(format!("{name}: peak memory"), probe::peak_memory(daemon.daemon().pid())?, "MB")
            .at_most(150.0),
    ])
}
