//! A job waits instead of failing, and a restart changes nothing about that.

use perennial_testkit::{Script, call, eventually, fail, json, say, shell};

use super::{result, show, start, wait_until};
use crate::{harness, serve};

#[tokio::test]
async fn an_approval_is_parked_with_the_owner_and_outlives_the_daemon() {
    let mut daemon = serve([shell("rm -rf old"), say("Cleared.\nJOB DONE")]).await;
    daemon.write("old/file", "");
    let id = start(&daemon, &["clear out"]).await;
    wait_until(&daemon, &id, "waiting").await;

    daemon.kill_and_restart().await;
    assert!(daemon.cli(&["jobs", "show", &id]).await.ok().contains("rm -rf old"));
    assert!(daemon.cli(&["status", "--json"]).await.ok().contains("rm -rf old"));
    assert!(daemon.exists("old/file"));
    daemon.cli(&["jobs", "approve", &id]).await.ok();

    assert_eq!(result(&daemon, &id).await, "Cleared.");
    assert!(!daemon.exists("old"));
    assert_eq!(daemon.model().count(), 2);
    let status = daemon.cli(&["status", "--json"]).await;
    assert!(status.ok().contains("Cleared.") && !status.ok().contains("rm -rf old"), "{}", status.ok());
}

#[tokio::test]
async fn a_denied_call_does_not_run_and_a_granted_one_does_not_ask() {
    let daemon = serve([shell("rm -rf old"), say("JOB DONE")]).await;
    daemon.write("old/file", "");
    let id = start(&daemon, &["clear out"]).await;
    let job = wait_until(&daemon, &id, "waiting").await;
    daemon.cli(&["jobs", "deny", &id]).await.ok();
    result(&daemon, &id).await;
    assert!(daemon.exists("old/file"));

    let rule = job["questions"][0]["about"]["approval"]["risks"][0]["rule"].as_str().unwrap();
    daemon.cli(&["jobs", "start", "--watch", "--grant", rule, "clear out"]).await.ok();
    assert!(!daemon.exists("old"));
}

#[tokio::test]
async fn a_sleep_that_ends_while_the_daemon_is_dead_is_caught_up() {
    let mut daemon = serve([say("JOB SLEEP 8s"), say("Rested.\nJOB DONE")]).await;
    let id = start(&daemon, &["wait a while"]).await;
    let wakes: jiff::Timestamp =
        wait_until(&daemon, &id, "sleeping").await["wakes"].as_str().unwrap().parse().unwrap();
    daemon.kill().await;
    eventually("the sleep's end", async || jiff::Timestamp::now() > wakes).await;
    assert_eq!(daemon.model().count(), 1);
    daemon.start().await;

    assert_eq!(result(&daemon, &id).await, "Rested.");
    assert_eq!(daemon.model().count(), 2);
}

#[tokio::test]
async fn a_long_sleep_holds_no_actor_and_resume_ends_it() {
    let mut daemon = serve([say("JOB SLEEP 6h"), say("Up.\nJOB DONE")]).await;
    let id = start(&daemon, &["wait for morning"]).await;
    let before = wait_until(&daemon, &id, "sleeping").await;
    eventually("its actors to stop", async || !daemon.tree().await.iter().any(|it| it.path.contains(&id)))
        .await;

    daemon.kill_and_restart().await;
    assert_eq!(show(&daemon, &id).await, before);
    daemon.cli(&["jobs", "resume", &id]).await.ok();
    assert_eq!(result(&daemon, &id).await, "Up.");
}

#[tokio::test]
async fn a_job_sleeps_through_an_outage_and_a_restart() {
    let mut daemon = serve([fail(503)]).await;
    let id = start(&daemon, &["carry on"]).await;
    wait_until(&daemon, &id, "sleeping").await;

    daemon.kill().await;
    daemon.model().set_script([say("Back.\nJOB DONE")]);
    daemon.start().await;

    assert_eq!(result(&daemon, &id).await, "Back.");
    assert_eq!(show(&daemon, &id).await["turns"], 1);
}

#[tokio::test]
async fn a_sub_agents_approval_reaches_the_job() {
    let script = Script::by(|request| match (request.first_user().contains("JOB DONE"), request.step()) {
        (true, 0) => call("delegate_task", json!({ "goal": "tidy" })),
        (false, 0) => shell("rm -rf old"),
        _ => say("JOB DONE"),
    });
    let daemon = serve(script).await;
    daemon.write("old/file", "");
    let id = start(&daemon, &["have it cleared"]).await;
    wait_until(&daemon, &id, "waiting").await;
    daemon.cli(&["jobs", "approve", &id]).await.ok();
    result(&daemon, &id).await;
    assert!(!daemon.exists("old"));
}

#[tokio::test]
async fn with_no_daemon_one_process_approves_what_another_watches() {
    let home = harness([shell("rm -rf old"), say("Cleared.\nJOB DONE")]);
    home.write("old/file", "");
    let id = start(&home, &["clear out"]).await;
    let watcher = home.command(&["jobs", "watch", &id]).spawn();
    watcher.wait_for("perennial jobs approve").await;

    home.cli(&["jobs", "approve", &id]).await.ok();
    assert_eq!(watcher.wait().await.ok(), "Cleared.");
    assert!(!home.exists("old"));
}
