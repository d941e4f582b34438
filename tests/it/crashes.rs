//! The promise: whatever dies, no input is lost and no effect repeats.

use std::time::Duration;

use perennial_testkit::*;

use crate::{harness, serve};

const LINES: usize = 30;

/// Appends the numbers from 1 to a file, a step for each.
fn counting() -> Vec<Step> {
    (1..=LINES).map(|n| shell(format!("echo {n} >> lines"))).chain([say("counted")]).collect()
}

fn counted() -> String {
    (1..=LINES).map(|n| format!("{n}\n")).collect()
}

/// `PERENNIAL_TEST_SEED` chooses other moments to crash at.
fn dice() -> fastrand::Rng {
    let seed = std::env::var("PERENNIAL_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("seed {seed}");
    fastrand::Rng::with_seed(seed)
}

/// Lets the job take a few steps, and part of another. False if it is near its end instead.
async fn some_moment(model: &MockModel, dice: &mut fastrand::Rng) -> bool {
    let reached = model.requests().last().map_or(0, |request| request.step());
    let target = reached + dice.usize(1..4);
    if target >= LINES {
        return false;
    }
    eventually("a later step", async || model.requests().iter().any(|request| request.step() >= target))
        .await;
    tokio::time::sleep(Duration::from_micros(dice.u64(..20_000))).await;
    true
}

#[tokio::test]
async fn a_daemon_killed_at_random_moments_does_each_step_once() {
    let (mut daemon, mut dice, mut kills) = (serve(counting()).await, dice(), 0);
    let turn = daemon.send("count").await;
    while some_moment(daemon.model(), &mut dice).await {
        daemon.kill_and_restart().await;
        kills += 1;
    }
    assert_eq!(daemon.answer(turn).await, "counted");
    assert_eq!(daemon.read("lines"), counted());
    assert!(kills > 1, "only {kills} kills");
    assert!(daemon.model().count() <= LINES + 1 + 2 * kills, "a crash costs two model calls at most");
    assert!(!daemon.model().last_request().mentions("unknown"), "{:?}", daemon.model().last_request());
}

#[tokio::test]
async fn a_run_killed_at_random_moments_does_each_step_once() {
    let (home, mut dice) = (harness(counting()), dice());
    let mut process = home.command(&["run", "--session", "job", "count"]).spawn();
    while some_moment(home.model(), &mut dice).await {
        process.kill().await;
        process = home.command(&["resume", "job"]).spawn();
    }
    assert_eq!(process.finish().await.ok(), "counted");
    assert_eq!(home.read("lines"), counted());
}

#[tokio::test]
async fn a_run_killed_during_a_sleep_resumes_with_its_output() {
    let home = harness([shell("echo ran >> log; sleep 3; echo done"), repeat_last_result()]);
    let run = home.command(&["run", "go"]).spawn();
    home.wait_for_file("log").await;
    run.kill().await;

    let resumed = home.cli(&["resume"]).await;
    assert_eq!(resumed.ok(), "done");
    assert!(resumed.stderr.contains("resumed"), "{resumed:?}");
    assert_eq!(home.read("log"), "ran\n");
    assert_eq!(home.model().count(), 2);
}

#[tokio::test]
async fn a_command_that_ends_while_the_daemon_is_down_is_collected_unasked() {
    let mut daemon = serve([shell("echo ran >> log; cat gate; exit 7"), repeat_last_result()]).await;
    let (gate, turn) = (daemon.fifo("gate"), daemon.send("go").await);
    daemon.wait_for_file("log").await;
    daemon.kill().await;
    gate.write("the real output").await;
    eventually("the keeper to end", async || daemon.processes().is_empty()).await;

    daemon.start().await;
    daemon.model().wait_for_requests(2).await;
    let answer = daemon.answer(turn).await;
    assert!(answer.contains("the real output") && answer.contains('7'), "{answer}");
    assert_eq!(daemon.read("log"), "ran\n");
    assert_eq!(daemon.model().count(), 2);
}

#[tokio::test]
async fn a_command_lost_with_its_keeper_is_unknown_and_is_not_repeated_unasked() {
    let command = || shell("echo ran >> log; sleep 600");
    let mut daemon = serve([command(), command(), say("I cannot tell")]).await;
    let turn = daemon.send("go").await;
    daemon.wait_for_text("log", "ran").await;
    daemon.kill_everything();
    daemon.start().await;

    assert_eq!(daemon.answer(turn).await, "I cannot tell");
    let request = daemon.model().last_request();
    assert!(request.results()[0].contains("unknown"), "{request:?}");
    assert!(request.results()[1].contains("repeat-unknown"), "{request:?}");
    assert_eq!(daemon.read("log"), "ran\n");
}

#[tokio::test]
async fn a_new_message_after_a_kill_settles_the_open_call_and_is_answered() {
    let home = harness([shell("echo ran >> log; sleep 600"), say("hello")]);
    let run = home.command(&["run", "--session", "s", "go"]).spawn();
    home.wait_for_text("log", "ran").await;
    run.kill().await;

    assert_eq!(home.run_in("s", "hi").await.ok(), "hello");
    assert_eq!(home.model().last_request().results().len(), 1);
    assert_eq!(home.read("log"), "ran\n");
    eventually("the old command to end", async || home.processes().is_empty()).await;
}

#[tokio::test]
async fn the_daemon_finishes_a_run_that_was_killed_in_mid_stream() {
    let gate = Gate::new();
    let mut home = harness([say("the whole answer").pausing_at(&gate)]);
    let run = home.command(&["run", "--session", "s", "go"]).spawn();
    gate.reached().await;
    run.kill().await;
    gate.open();

    home.start().await;
    home.model().wait_for_requests(2).await;
    let outcome = home.cli(&["resume", "s", "--json"]).await.json();
    assert_eq!((&outcome["text"], &outcome["resumed"]), (&json!("the whole answer"), &json!(true)));
}

#[tokio::test]
async fn a_run_rides_out_a_restart_of_its_daemon() {
    let mut daemon = serve([shell("echo ran >> log; cat gate"), repeat_last_result()]).await;
    let (gate, run) = (daemon.fifo("gate"), daemon.command(&["run", "go"]).spawn());
    daemon.wait_for_file("log").await;
    daemon.kill_and_restart().await;
    gate.write("done").await;

    assert_eq!(run.finish().await.ok(), "done");
    assert_eq!(daemon.read("log"), "ran\n");
}

#[tokio::test]
async fn a_turn_that_dies_ten_times_without_progress_is_set_aside() {
    let gate = Gate::new();
    let mut daemon = serve([shell("true"), say("never").behind(&gate)]).await;
    let turn = daemon.send("go").await;
    for deaths in 1..=10 {
        gate.reached_by(deaths).await;
        // A model call overlaps the commit before it, and only what is on disk counts.
        let is_stored = async || {
            let journal = daemon.cli(&["sessions", "export", "test", "--json"]).await.json();
            let count = |name| {
                journal["events"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|e| e["event"].get(name).is_some())
                    .count()
            };
            (count("returned"), count("resumed")) == (1, deaths - 1)
        };
        eventually("the journal to catch up", is_stored).await;
        daemon.kill_and_restart().await;
    }
    let (status, body) = daemon.outcome(turn).await;
    assert!(!status.is_success() && body.to_string().contains("set aside"), "{status} {body}");

    daemon.model().set_script(Script::by(|_| say("hello")));
    assert_eq!(daemon.ask("hi").await, "hello");
}

#[tokio::test]
async fn killing_each_actor_during_a_command_loses_nothing() {
    let daemon = serve([shell("echo ran >> log; cat gate"), repeat_last_result()]).await;
    let (gate, turn) = (daemon.fifo("gate"), daemon.send("go").await);
    daemon.wait_for_file("log").await;

    kill_each_actor(&daemon).await;
    gate.write("done").await;
    assert_eq!(daemon.answer(turn).await, "done");
    assert_eq!(daemon.read("log"), "ran\n");
    assert_eq!(daemon.model().count(), 2);
}

#[tokio::test]
async fn killing_each_actor_during_a_stream_loses_nothing() {
    let gate = Gate::new();
    let daemon = serve([shell("echo ran >> log"), say("the whole answer").pausing_at(&gate)]).await;
    let turn = daemon.send("go").await;
    gate.reached().await;

    kill_each_actor(&daemon).await;
    gate.open();
    assert_eq!(daemon.answer(turn).await, "the whole answer");
    assert_eq!(daemon.read("log"), "ran\n");
}

#[tokio::test]
async fn killing_actors_at_random_moments_does_each_step_once() {
    let steps = counting().into_iter().map(|step| step.after(Duration::from_millis(20)));
    let (daemon, mut dice) = (serve(steps.collect::<Vec<_>>()).await, dice());
    let turn = daemon.send("count").await;
    let mut victims = ["store", "sessions/session/test/turn", "sessions/session/test"].into_iter().cycle();
    let mut kills = 0;
    while some_moment(daemon.model(), &mut dice).await {
        // The turn may have ended by now, and its actor with it.
        kills += usize::from(daemon.cli(&["tree", "kill", victims.next().unwrap()]).await.code == Some(0));
    }
    assert_eq!(daemon.answer(turn).await, "counted");
    assert_eq!(daemon.read("lines"), counted());
    assert!(kills > 0);
}

/// Supervisors too, each once it is running again.
async fn kill_each_actor(daemon: &Harness) {
    let paths: Vec<_> = daemon.tree().await.into_iter().map(|node| node.path).collect();
    for expected in ["store", "sessions/session/test", "sessions/session/test/turn", "edge/gateway"] {
        assert!(paths.iter().any(|path| path == expected), "no {expected} in {paths:?}");
    }
    for path in paths {
        let is_up = |node: &Node| node.path == path && node.state == "running";
        let running = async || daemon.tree().await.iter().any(is_up);
        eventually(&format!("{path} to run"), &running).await;
        daemon.kill_actor(&path).await;
        eventually(&format!("{path} to come back"), &running).await;
    }
}
