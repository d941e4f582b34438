//! A long job in a small window: its steps and its memory must not grow with its length.

use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, ensure};
use perennial_testkit::{Gate, Request, Script, call, json, say};

use crate::{Bench, Row, probe};

const WINDOW: u64 = 16_000;

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (early, late) = bench.size((200, 2000), (60, 180));
    let checks = [(early, Gate::new()), (late, Gate::new())];
    let (arrive, arrivals) = mpsc::channel();
    let gates = checks.clone();
    let script = Script::by(move |request| {
        if request.model == "summary" {
            return say("## Progress\nThe files are being read in order.");
        }
        let done = steps_done(request);
        arrive.send((done, Instant::now())).ok();
        let step =
            if done < late { call("read_file", json!({ "path": done.to_string() })) } else { say("done") };
        gates.iter().filter(|(at, _)| *at == done).fold(step, |step, (_, gate)| step.behind(gate))
    });
    let harness = bench.harness(script).with_context(WINDOW);
    harness.configure(&format!("aux_model = 'mock/summary'\nlimits.steps = {}", late + 1));
    (0..late).for_each(|n| harness.write(n.to_string(), format!("This is a line of file {n}.\n").repeat(20)));
    let daemon = harness.serve().await;

    let (turn, mut memory) = (daemon.send("Read every file.").await, Vec::new());
    for (_, gate) in &checks {
        gate.reached().await;
        memory.push(probe::memory(daemon.daemon().pid())?);
        gate.open();
    }
    ensure!(daemon.answer(turn).await == "done", "the job went wrong");
    let (steps, times): (Vec<_>, Vec<_>) = arrivals.try_iter().unzip();
    ensure!(steps.into_iter().eq(0..=late), "a step was skipped or repeated");

    // The span holds several compactions, and they count.
    let span = early / 2;
    let [first, last] = [early, late].map(|at| (times[at] - times[at - span]) / span as u32);
    let name = format!("job in a {WINDOW}-token window");
    Ok(vec![
        Row::count(format!("{name}: requests refused"), daemon.model().refusals().len()).exactly(0),
        Row::count(format!("{name}: summaries"), daemon.model().count() - times.len()),
        Row::millis(format!("{name}: a step near {early}"), first),
        Row::new(format!("{name}: a step near {late}, against that"), last.div_duration_f64(first), "×")
            .at_most(1.5),
        Row::new(format!("{name}: memory at step {early}"), memory[0], "MB"),
        Row::new(format!("{name}: memory at step {late}, against that"), memory[1] / memory[0], "×")
            .at_most(1.5),
    ])
}

/// Compaction drops old replies, so the count comes from the newest call.
fn steps_done(request: &Request) -> usize {
    let newest = request.messages.iter().rev().find_map(|message| message.calls.last());
    let number =
        |arguments: &str| arguments.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().ok();
    newest.and_then(|call| number(&call.arguments)).map_or(0, |n| n + 1)
}
