//! A three-level tree of sub-agents, each doing numbered side effects, under seeded faults.
//!
//! Faults keep pace with the work: each waits for its share of the steps, and the model holds later
//! steps back until it has struck. So all of them fall within the run, however fast the machine is.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use fastrand::Rng;
use perennial_testkit::{
    Failure, Gate, Harness, Request, Script, Step, call, eventually, fail, json, say, shell,
};

use crate::{Bench, Row};

const SEED: u64 = 7;
const EFFECTS: usize = 3;

/// The children of a node at each level.
#[derive(Clone, Copy)]
struct Shape([usize; 3]);

/// What the model has seen, and the faults that it is to play.
#[derive(Default)]
struct Seen {
    steps: HashSet<(String, usize)>,
    failures: VecDeque<Failure>,
    played: usize,
}

pub async fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (shape, faults) = bench.size((Shape([4, 4, 5]), 200), (Shape([2, 2, 2]), 24));
    let nodes = shape.below("n");
    let steps = nodes.len() * (EFFECTS + 1);
    let gates: Arc<Vec<_>> = Arc::new((0..faults).map(|_| Gate::new()).collect());
    let seen = Arc::new(Mutex::new(Seen::default()));

    let script = Script::by({
        let (gates, seen) = (gates.clone(), seen.clone());
        move |request| {
            let mut seen = lock(&seen);
            let is_new = seen.steps.insert((name(request).into(), request.step()));
            if let Some(failure) = seen.failures.pop_front_if(|_| is_new) {
                seen.played += 1;
                return fail(failure);
            }
            let struck = (seen.steps.len() * faults / steps).min(faults).checked_sub(2);
            struck
                .into_iter()
                .filter(|_| is_new)
                .fold(shape.step(request), |step, at| step.behind(&gates[at]))
        }
    });
    let mut daemon = bench.harness(script).with_config("delegation.max_depth = 3").serve().await;
    let turn = daemon.send("node n").await;

    let (mut rng, mut kills) = (Rng::with_seed(SEED), [0, 0]);
    for (number, gate) in gates.iter().enumerate() {
        eventually("the next step", async || lock(&seen).steps.len() > number * steps / faults).await;
        tokio::time::sleep(Duration::from_millis(rng.u64(..25))).await;
        // The last faults are kills, since a failure needs a later request to strike.
        match rng.usize(..if number + 4 < faults { 4 } else { 2 }) {
            kind @ (0 | 1) => {
                if kind == 0 {
                    daemon.kill_and_restart().await
                } else {
                    kill_an_actor(&daemon, &mut rng).await
                }
                kills[kind] += 1;
            }
            2 => lock(&seen).failures.push_back(rng.choice([500, 502, 503]).unwrap_or(500).into()),
            _ => lock(&seen).failures.push_back(Failure::Cut),
        }
        gate.open();
    }
    let answer = daemon.answer(turn).await;
    daemon.stop().await;

    let effects = daemon.read("effects");
    let in_order = |node: &&String| {
        let own =
            effects.lines().filter_map(|line| line.strip_prefix(&format!("{node} "))?.parse::<usize>().ok());
        own.eq(0..EFFECTS)
    };
    let mut results = BTreeMap::<_, usize>::new();
    answer
        .lines()
        .filter_map(|line| line.strip_prefix("done "))
        .for_each(|node| *results.entry(node).or_default() += 1);
    let (sound, delivered) =
        (nodes.iter().filter(in_order).count(), results.values().filter(|times| **times == 1).count());
    let (left, played) = (daemon.processes().len(), lock(&seen).played);

    Ok(vec![
        Row::count("chaos: sub-agents, on three levels", nodes.len() - 1),
        Row::count("chaos: process kills", kills[0]),
        Row::count("chaos: actor kills", kills[1]),
        Row::count("chaos: provider errors and cut streams", played),
        Row::count("chaos: effects in all", effects.lines().count()).exactly(nodes.len() * EFFECTS),
        Row::count("chaos: effects done once, in order", sound * EFFECTS).exactly(nodes.len() * EFFECTS),
        Row::count("chaos: results delivered once", delivered).exactly(nodes.len()),
        Row::count("chaos: processes left behind", left).exactly(0),
    ])
}

impl Shape {
    /// A node is named for its path, like `n.2.0`.
    fn children(self, node: &str) -> Vec<String> {
        let count = self.0.get(node.matches('.').count()).copied().unwrap_or(0);
        (0..count).map(|number| format!("{node}.{number}")).collect()
    }

    /// The node and all below it.
    fn below(self, node: &str) -> Vec<String> {
        [node.to_owned()]
            .into_iter()
            .chain(self.children(node).iter().flat_map(|child| self.below(child)))
            .collect()
    }

    /// Its effects, then its children, then an answer that carries theirs.
    fn step(self, request: &Request) -> Step {
        let (node, step) = (name(request), request.step());
        let tasks: Vec<_> =
            self.children(node).iter().map(|child| json!({ "goal": format!("node {child}") })).collect();
        match step {
            ..EFFECTS => shell(format!("sleep 0.01; echo {node} {step} >> effects; sleep 0.01")),
            EFFECTS if !tasks.is_empty() => call("delegate_task", json!({ "tasks": tasks })),
            _ => say(format!("done {node}\n{}", request.results()[EFFECTS..].concat())),
        }
    }
}

fn name(request: &Request) -> &str {
    request.first_user().split_whitespace().nth(1).unwrap_or_default()
}

/// An actor may end by itself between the look and the kill.
async fn kill_an_actor(daemon: &Harness, rng: &mut Rng) {
    loop {
        let Some(actor) = rng.choice(daemon.tree().await) else { continue };
        if daemon.cli(&["tree", "kill", &actor.path]).await.code == Some(0) {
            return;
        }
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}
