//! Ctrl-C, `/stop` and a newer message: each ends the work, and leaves a history that a model accepts.

use perennial_protocol::{envelope::Prompt, event::Status};
use perennial_testkit::*;

use crate::{connect, harness, serve};

const ENDLESS: &str = "sleep 600 & touch started; sleep 600";

/// Does `work` for the first message, and answers any that says "hi".
fn then_hello(work: Step) -> Script {
    Script::by(
        move |request| if request.last_user().contains("hi there") { say("hello") } else { work.clone() },
    )
}

async fn only_the_daemon_is_left(daemon: &Harness) {
    eventually("the command's group to end", async || daemon.processes() == [daemon.daemon().pid()]).await;
}

#[tokio::test]
async fn ctrl_c_ends_the_command_and_skips_the_next() {
    let home = harness(then_hello(calls([shell(ENDLESS), shell("touch second")])));
    let run = home.command(&["run", "--session", "s", "go"]).spawn();
    home.wait_for_file("started").await;
    run.signal(Signal::INT);

    run.finish().await.failed(130);
    eventually("the command's group to end", async || home.processes().is_empty()).await;
    assert_eq!(home.run_in("s", "hi there").await.ok(), "hello");
    assert_eq!(home.model().last_request().results().len(), 2);
    assert!(!home.exists("second"));
}

#[tokio::test]
async fn ctrl_c_drops_the_daemons_stream() {
    let gate = Gate::new();
    let daemon = serve(then_hello(say("half of this").pausing_at(&gate))).await;
    let run = daemon.command(&["run", "--session", "s", "go"]).spawn();
    gate.reached().await;
    run.signal(Signal::INT);

    run.finish().await.failed(130);
    eventually("the stream to be dropped", async || daemon.model().in_flight() == 0).await;
    assert_eq!(daemon.run_in("s", "hi there").await.ok(), "hello");
}

#[tokio::test]
async fn a_new_message_interrupts_the_turn() {
    let daemon = serve(then_hello(shell(ENDLESS))).await;
    let first = daemon.command(&["run", "--json", "--session", "s", "go"]).spawn();
    daemon.wait_for_file("started").await;

    assert_eq!(daemon.run_in("s", "hi there").await.ok(), "hello");
    let first = first.finish().await;
    assert!(first.code == Some(1) && first.stdout.contains("\"interrupted\""), "{first:?}");
    only_the_daemon_is_left(&daemon).await;
}

#[tokio::test]
async fn stop_skips_the_queue_and_empties_it() {
    let daemon = harness(then_hello(shell(ENDLESS))).with_config("when_busy = 'queue'").serve().await;
    let first = daemon.command(&["run", "--session", "s", "go"]).spawn();
    daemon.wait_for_file("started").await;
    let client = connect(&daemon).await;
    let (session, prompt) = ("s".parse().unwrap(), Prompt::new("then this"));
    let queued = client.submit(&session, prompt.into()).await.unwrap();

    daemon.run_in("s", "/stop").await.ok();
    first.finish().await.failed(1);
    let queued = in_time("the queued message's outcome", client.outcome(&session, &queued)).await.unwrap();
    assert_eq!(queued.status, Status::Stopped);
    only_the_daemon_is_left(&daemon).await;
    assert_eq!(daemon.model().count(), 1);
    assert_eq!(daemon.run_in("s", "hi there").await.ok(), "hello");
}

#[tokio::test]
async fn stop_reaches_a_command_that_an_earlier_daemon_started() {
    let mut daemon = serve([shell(ENDLESS)]).await;
    let _turn = daemon.send("go").await;
    daemon.wait_for_file("started").await;
    daemon.kill_and_restart().await;

    daemon.run_in("test", "/stop").await.ok();
    only_the_daemon_is_left(&daemon).await;
    assert_eq!(daemon.model().count(), 1);
}
