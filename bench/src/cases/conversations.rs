//! Many conversations, all in the middle of a streamed answer at the same moment.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use perennial_testkit::{DEADLINE, Gate, Harness, Script, Value, json, say};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{Bench, Row, probe};

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (count, gate) = (bench.size(1000, 50), Gate::new());
    let midway = gate.clone();
    let script = Script::by(move |request| {
        let name = request.last_user().split_whitespace().find(|word| word.starts_with("person-"));
        say(answer(name.unwrap_or_default())).pausing_at(&midway)
    });
    let daemon = bench.harness(script).serve().await;
    // Only now, because the daemon must look after its own limit.
    let usual = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: usual.maximum, ..usual })?;

    let began = Instant::now();
    let conversations = join_all((0..count).map(|n| converse(&daemon, format!("person-{n}"))));
    let (outcomes, memory) = tokio::join!(conversations, async {
        // If some never arrive, the table says how many did.
        tokio::time::timeout(DEADLINE / 2, gate.reached_by(count)).await.ok();
        let memory = probe::memory(daemon.daemon().pid());
        gate.open();
        memory
    });
    let took = began.elapsed();
    setrlimit(Resource::Nofile, usual)?;

    let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    errors.iter().take(3).for_each(|error| eprintln!("{error:#}"));
    let name = format!("{count} streaming conversations");
    Ok(vec![
        Row::count(format!("{name}: at once"), daemon.model().peak_in_flight()).exactly(count),
        Row::count(format!("{name}: errors"), errors.len()).exactly(0),
        Row::millis(format!("{name}: time for all"), took),
        Row::new(format!("{name}: memory"), memory?, "MB"),
    ])
}

fn answer(name: &str) -> String {
    format!("Good day, {name}.{}", " Here is some more of the answer.".repeat(20))
}

async fn converse(daemon: &Harness, name: String) -> Result<()> {
    let body = json!({ "model": "main", "stream": true, "messages": [{ "role": "user", "content": name }] });
    let request = daemon.post("/v1/chat/completions").header("X-Session-Id", &name).timeout(DEADLINE);
    let stream = request.json(&body).send().await?.error_for_status()?.text().await?;
    let events = stream.lines().filter_map(|line| line.strip_prefix("data:"));
    let chunks = events.filter_map(|data| serde_json::from_str::<Value>(data).ok());
    let text: String =
        chunks.filter_map(|c| c["choices"][0]["delta"]["content"].as_str().map(String::from)).collect();
    ensure!(text == answer(&name) && stream.trim_end().ends_with("[DONE]"), "{name} got {stream}");
    Ok(())
}
