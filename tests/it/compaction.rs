//! Long conversations in small windows.

use std::sync::Arc;

use perennial_testkit::*;

use crate::harness;

const WINDOW: u64 = 16_000;
const REQUEST: &str = "Read every file, and say nothing until the last.";

/// Reads the files `0`, `1`, … up to `last`. The summariser is a model of its own.
fn job(last: usize, summariser: impl Into<Script>) -> Harness {
    let summariser = summariser.into();
    let script = Script::by(move |request| {
        let newest = request.messages.iter().rev().find_map(|message| message.calls.last());
        match newest
            .map(|call| call.arguments.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().ok())
        {
            _ if request.model == "summary" => summariser.step(request),
            None => call("todo", json!({"todos": [{"content": "Count the zebras", "status": "pending"}]})),
            Some(Some(done)) if done == last => say("done"),
            Some(done) => call("read_file", json!({"path": done.map_or(0, |done| done + 1).to_string()})),
        }
    });
    let harness =
        harness(script).with_context(WINDOW).with_config("aux_model = 'mock/summary'\nlimits.steps = 5000");
    (0..=last)
        .for_each(|n| harness.write(n.to_string(), format!("This is a line of file {n}.\n").repeat(12)));
    harness
}

fn summaries(harness: &Harness) -> Vec<Arc<Request>> {
    harness.model().requests().into_iter().filter(|request| request.model == "summary").collect()
}

#[tokio::test]
async fn two_thousand_steps_fit_a_small_window_across_a_kill_in_mid_compression() {
    let gate = Gate::new();
    let mut daemon = job(1999, [say("## Progress\nReading in order.").behind(&gate)]).serve().await;
    let turn = daemon.send(REQUEST).await;
    gate.reached().await;
    daemon.kill_and_restart().await;
    gate.open();
    for steps in (200..2000).step_by(200) {
        daemon.model().wait_for_requests(steps).await;
    }

    assert_eq!(daemon.answer(turn).await, "done");
    assert_eq!(daemon.model().refusals(), []);
    let last = daemon.model().requests().into_iter().rfind(|request| request.model != "summary").unwrap();
    let [summary, request] = last.texts(Role::User)[..] else { panic!("summaries were stacked") };
    assert!(summary.contains("Reading in order.") && summary.contains("Count the zebras"), "{summary}");
    assert!(request.starts_with(REQUEST));
    assert!(summaries(&daemon).last().unwrap().first_user().contains("Reading in order."));
}

#[tokio::test]
async fn the_turn_goes_on_while_the_compressor_works() {
    let gate = Gate::new();
    let daemon = job(120, [say("So far, so good.").behind(&gate)]).serve().await;
    let turn = daemon.send(REQUEST).await;
    gate.reached().await;
    let asked = summaries(&daemon)[0].received;
    eventually("more steps", async || {
        daemon.model().requests().iter().filter(|it| it.received > asked).count() > 5
    })
    .await;
    daemon.kill_actor("sessions/session/test/compressor").await;
    gate.open();

    assert_eq!(daemon.answer(turn).await, "done");
    assert_eq!(daemon.model().refusals(), []);
}

#[tokio::test]
async fn a_summariser_that_fails_or_rambles_does_not_stop_the_job() {
    let broken = job(150, [fail(Failure::Status(400))]);
    let output = broken.run(REQUEST).await;
    assert_eq!(output.ok(), "done");
    assert!(output.stderr.contains("a plain digest"), "{output:?}");

    let rambling = job(150, Script::by(|request| say(request.first_user())));
    assert_eq!(rambling.run(REQUEST).await.ok(), "done");
    assert!(summaries(&rambling).len() < 15);
    assert_eq!((broken.model().refusals(), rambling.model().refusals()), (vec![], vec![]));
}

#[tokio::test]
async fn an_overflow_compresses_and_retries_and_the_real_window_is_remembered() {
    let home = job(200, [say("So far, so good.")]).with_config("providers.mock.context_tokens = 200000");
    assert_eq!(home.run(REQUEST).await.ok(), "done");
    assert_eq!(home.model().refusals().len(), 1);
}

#[tokio::test]
async fn old_tool_output_is_pruned_before_any_summary() {
    let home = job(9, [say("unneeded")]);
    (0..10).for_each(|n| home.write(n.to_string(), format!("{n}: {}\n", "long ".repeat(20)).repeat(40)));
    assert_eq!(home.run(REQUEST).await.ok(), "done");

    let last = home.model().last_request();
    assert!(last.results()[1].len() < 300 && last.last_result().len() > 4000);
    assert!(summaries(&home).is_empty());
}

#[tokio::test]
async fn a_history_larger_than_the_summariser_s_window_is_summarised_in_pieces() {
    let home =
        harness(Script::by(|request| say(if request.model == "summary" { "A long chat." } else { "ok" })));
    home.configure("aux_model = 'mock/summary'");
    for n in 0..8 {
        home.run_in("long", &format!("message {n}: {}", "word ".repeat(700))).await.ok();
    }
    home.model().limit_context(3000);

    assert!(home.run_in("long", "/compact").await.ok().starts_with("Compacted from about"));
    let pieces = summaries(&home);
    assert!(
        pieces.len() > 1
            && (1..7).all(|n| pieces.iter().any(|piece| piece.mentions(&format!("message {n}:"))))
    );
}

#[tokio::test]
async fn the_agent_reads_back_what_was_summarised() {
    let home = harness(Script::by(|request| {
        match (request.tools_disabled, request.last_user(), request.step_in_turn()) {
            (true, ..) => say("They chatted."),
            (_, text, 0) if text.starts_with("look") => {
                call("sessions", json!({"action": "history", "from": 1}))
            }
            (_, _, 0) => say("ok"),
            _ => repeat_last_result(),
        }
    }));
    for message in ["hello", "the code is 4711", "thanks", "/compact", "next"] {
        home.run_in("chat", message).await.ok();
    }
    let request = home.model().last_request();
    assert!(!request.mentions("4711") && request.mentions("They chatted.") && request.mentions("thanks"));
    assert!(home.run_in("chat", "look it up").await.ok().contains("the code is 4711"));
}

#[tokio::test]
async fn a_message_that_can_never_fit_fails_clearly_and_the_session_goes_on() {
    let home = harness(Script::by(|_| say("ok"))).with_context(8000);
    let giant = home.command(&["run", "--session", "s", "-"]).stdin("中".repeat(30_000)).output().await;
    assert!(giant.failed(1).contains("does not fit"), "{giant:?}");
    assert_eq!(home.run_in("s", "hi").await.ok(), "ok");
}
