//! A goal goes on over turns until it is done, blocked or out of budget.

use perennial_testkit::{Script, eventually, say, shell};

use super::{result, show, start, wait_until};
use crate::{harness, serve};

#[tokio::test]
async fn the_check_and_not_the_model_decides_that_a_goal_is_done() {
    let home = harness([say("JOB DONE"), shell("touch built"), say("Built.")]);
    let check = "test -e built || { echo \"no $((6 * 7))\"; exit 3; }";
    let output = home.cli(&["jobs", "start", "--watch", "--check", check, "build it"]).await;

    assert_eq!(output.ok(), "Built.");
    assert!(home.model().last_request().last_user().contains("The check failed (exit code 3).\nno 42"));
}

#[tokio::test]
async fn with_no_daemon_a_job_is_stored_and_only_its_own_watcher_runs_it() {
    let home = harness([say("JOB DONE")]);
    let started = home.cli(&["jobs", "start", "first"]).await;
    assert!(started.stderr.contains("No daemon runs"), "{}", started.stderr);

    home.cli(&["jobs", "start", "--watch", "second"]).await.ok();
    assert_eq!(show(&home, started.ok()).await["state"], "queued");
    assert_eq!(home.model().count(), 1);

    let daemon = home.serve().await;
    wait_until(&daemon, started.ok(), "done").await;
}

#[tokio::test]
async fn a_model_that_only_talks_is_stopped() {
    let home = harness(Script::each_turn([say("Working on it!")]));
    let output = home.cli(&["jobs", "start", "--watch", "anything"]).await;
    assert!(output.failed(1).contains("nothing but talk for 3 turns"));
    assert_eq!(home.model().count(), 3);
}

#[tokio::test]
async fn a_goal_halts_after_its_turns_and_resume_gives_as_many_again() {
    let home = harness(Script::each_turn([shell("echo x >> log; wc -l < log"), say("More to do.")]));
    let id = start(&home, &["--max-turns", "2", "never ends"]).await;
    assert!(home.cli(&["jobs", "watch", &id]).await.failed(1).contains("out of budget"));
    assert_eq!(home.read("log"), "x\nx\n");

    home.cli(&["jobs", "resume", &id]).await.ok();
    home.cli(&["jobs", "watch", &id]).await.failed(1);
    assert_eq!(home.read("log"), "x\nx\nx\nx\n");
}

#[tokio::test]
async fn a_token_budget_spans_the_turns() {
    let home = harness(Script::each_turn([say("Thinking.").billing(30_000)]));
    let output = home.cli(&["jobs", "start", "--watch", "--max-tokens", "75000", "spend"]).await;
    assert!(output.failed(1).contains("Its budget is used up."));
    assert_eq!(home.model().count(), 2);
}

#[tokio::test]
async fn an_answer_unblocks_a_goal() {
    let daemon = serve([say("Which port?\nJOB BLOCKED"), say("Listening.\nJOB DONE")]).await;
    let id = start(&daemon, &["serve it"]).await;
    assert_eq!(wait_until(&daemon, &id, "blocked").await["result"], "Which port?");

    daemon.cli(&["jobs", "answer", &id, "8080"]).await.ok();
    assert_eq!(result(&daemon, &id).await, "Listening.");
    assert!(daemon.model().last_request().last_user().contains("The user says: 8080"));
}

#[tokio::test]
async fn a_pause_lets_the_command_finish_and_holds_the_next_model_call() {
    let daemon = serve([shell("touch began; cat gate"), say("JOB DONE")]).await;
    let gate = daemon.fifo("gate");
    let id = start(&daemon, &["go"]).await;
    daemon.wait_for_file("began").await;

    daemon.cli(&["jobs", "pause", &id]).await.ok();
    gate.write("through").await;
    let watcher = daemon.command(&["jobs", "watch", &id]).spawn();
    watcher.wait_for("is paused").await;
    assert_eq!(daemon.model().count(), 1);

    daemon.cli(&["jobs", "resume", &id]).await.ok();
    watcher.wait().await.ok();
    assert!(daemon.model().last_request().last_result().contains("through"));
}

#[tokio::test]
async fn cancelling_with_no_daemon_ends_the_turn_and_its_command() {
    let mut home = serve([shell("touch began; sleep 600")]).await;
    let id = start(&home, &["go"]).await;
    home.wait_for_file("began").await;
    home.kill().await;

    assert!(home.cli(&["jobs", "cancel", &id]).await.ok().ends_with("cancelled"));
    eventually("the command to end", async || home.processes().is_empty()).await;
    assert!(home.cli(&["jobs", "resume", &id]).await.failed(1).contains("is cancelled"));
}

#[tokio::test]
async fn a_job_from_a_chat_has_the_chats_tools_and_reports_to_it() {
    let daemon = serve(Script::each_turn([say("Forty-two.")])).await;
    daemon.cli(&["run", "--session", "talk", "--tools", "read_file", "hello"]).await.ok();
    assert!(daemon.run_in("talk", "/background work it out").await.ok().starts_with("Started job"));

    let transcript = async || daemon.cli(&["sessions", "show", "talk"]).await.ok().to_owned();
    eventually("the result", async || transcript().await.contains("(work it out): done")).await;
    assert_eq!(daemon.model().last_request().tools, ["read_file"]);
    assert!(daemon.run_in("talk", "/tasks").await.ok().contains("(work it out): done"));
    daemon.run_in("talk", "and?").await.ok();
    assert!(daemon.model().last_request().mentions("done.\n\nForty-two."));
}

#[tokio::test]
async fn a_chat_is_asked_for_its_goals_approval_and_can_give_it() {
    let daemon = serve([shell("rm -rf old"), say("JOB DONE")]).await;
    daemon.write("old/file", "");
    daemon.run_in("talk", "/goal clear out").await.ok();
    let id = daemon.cli(&["jobs", "list", "--json"]).await.json()[0]["id"].as_str().unwrap().to_owned();

    let transcript = async || daemon.cli(&["sessions", "show", "talk"]).await.ok().to_owned();
    eventually("the question", async || transcript().await.contains(&format!("/jobs approve {id}"))).await;
    daemon.run_in("talk", &format!("/jobs approve {id}")).await.ok();
    result(&daemon, &id).await;
    assert!(!daemon.exists("old"));
}

#[tokio::test]
async fn a_job_that_could_not_run_is_refused() {
    let home = harness([]).with_config("jobs.max_active = 1");
    assert!(home.cli(&["jobs", "start", " "]).await.failed(2).contains("the goal is empty"));
    assert!(home.cli(&["jobs", "start", "--agent", "nobody", "go"]).await.failed(2).contains("no agent"));
    assert!(home.cli(&["jobs", "show", "nothing"]).await.failed(1).contains("there is no job nothing"));
    start(&home, &["one"]).await;
    assert!(home.cli(&["jobs", "start", "two"]).await.failed(1).contains("jobs.max_active"));
}
