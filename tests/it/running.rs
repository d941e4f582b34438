//! `run`, `resume`, `sessions` and `tree`.

use futures_util::future::join_all;
use perennial_testkit::*;

use crate::{harness, serve};

#[tokio::test]
async fn the_answer_alone_goes_to_stdout_and_progress_to_stderr() {
    let output = harness([shell("echo working").saying("Let me look."), say("**42**")]).run("go").await;
    assert_eq!((output.code, output.stdout.as_str()), (Some(0), "**42**\n"));
    assert!(output.stderr.contains("echo working"), "{output:?}");
}

#[tokio::test]
async fn a_dash_reads_the_prompt_from_stdin() {
    let home = harness([say("read")]);
    assert_eq!(home.command(&["run", "-"]).stdin("line one\n$(line two)\n").output().await.ok(), "read");
    assert!(home.model().last_request().last_user().contains("line one\n$(line two)"));
    assert!(home.command(&["run", "-"]).stdin("\n").output().await.failed(2).contains("empty"));
}

#[tokio::test]
async fn only_a_named_session_remembers() {
    let home = harness([say("first"), say("second")]);
    assert_eq!(home.run_in("s", "one").await.ok(), "first");
    assert_eq!(home.run("two").await.ok(), "first");
    assert_eq!(home.run_in("s", "three").await.ok(), "second");
    assert!(home.model().last_request().first_user().contains("one"));
}

#[tokio::test]
async fn a_run_leaves_no_process_behind() {
    let home = harness([shell("echo hi"), say("done")]);
    home.run("go").await.ok();
    eventually("every process to end", async || home.processes().is_empty()).await;
}

#[tokio::test]
async fn a_run_through_the_daemon_has_its_own_directory_and_environment() {
    let daemon = serve([shell("echo $TEA $PWD"), repeat_last_result()]).await;
    daemon.write("sub/file", "");
    let run = daemon.command(&["run", "--session", "s", "go"]).dir(daemon.path("sub"));
    let output = run.env("TEA", "green").env("UNUSED", "not-for-the-journal").output().await;
    assert_eq!(output.ok(), format!("green {}", daemon.path("sub").display()));
    assert!(!daemon.cli(&["sessions", "export", "s", "--json"]).await.ok().contains("not-for-the-journal"));
    assert_eq!(daemon.ask("go").await, daemon.workspace().display().to_string());
}

#[tokio::test]
async fn the_flag_and_the_variable_choose_the_model() {
    let home = harness(Script::by(|request| say(&request.model)));
    let run = async |args| home.command(args).env("PERENNIAL_MODEL", "mock/by-variable").output().await;
    assert_eq!(run(&["run", "hi"]).await.ok(), "by-variable");
    assert_eq!(run(&["run", "--model", "mock/by-flag", "hi"]).await.ok(), "by-flag");
}

/// The model answers none of them until it has heard from all.
async fn ten_at_once(home: Harness) {
    let gate = Gate::new();
    home.model().set_script([shell("echo ran >> log").behind(&gate), say("done")]);
    let runs: Vec<_> = (0..10).map(|n| home.command(&["run", &format!("task {n}")]).spawn()).collect();
    gate.reached_by(10).await;
    gate.open();

    for output in join_all(runs.into_iter().map(Process::finish)).await {
        assert_eq!(output.ok(), "done");
    }
    assert_eq!(home.read("log"), "ran\n".repeat(10));
    assert_eq!(home.cli(&["sessions", "list", "--json"]).await.json().as_array().unwrap().len(), 10);
}

#[tokio::test]
async fn ten_runs_share_a_home_without_a_daemon() {
    ten_at_once(harness([])).await;
}

#[tokio::test]
async fn ten_runs_share_a_home_with_a_daemon() {
    ten_at_once(serve([]).await).await;
}

#[tokio::test]
async fn a_run_leaves_other_unfinished_turns_to_resume() {
    let gate = Gate::new();
    let home = harness([say("finished").behind(&gate)]);
    for (count, session) in [(1, "older"), (2, "newer")] {
        let run = home.command(&["run", "--session", session, "go"]).spawn();
        gate.reached_by(count).await;
        let is_stored = async || home.cli(&["sessions", "show", session]).await.code == Some(0);
        eventually("the turn to be on disk", is_stored).await;
        run.kill().await;
    }
    gate.open();
    home.run("something else").await.ok();
    assert_eq!(home.model().count(), 3);

    for session in ["newer", "older"] {
        let outcome = home.cli(&["resume", "--json"]).await.json();
        assert_eq!((&outcome["session"], &outcome["text"]), (&json!(session), &json!("finished")));
    }
    assert!(home.cli(&["resume"]).await.failed(1).contains("nothing to resume"));
}

#[tokio::test]
async fn sessions_are_listed_shown_and_exported() {
    let home = harness([shell("echo forty-two"), say("It is 42.")]);
    assert_eq!(home.cli(&["sessions", "list", "--json"]).await.json(), json!([]));
    home.run_in("sums", "What is six times seven?").await.ok();

    assert!(home.cli(&["sessions", "list"]).await.ok().contains("sums"));
    for verb in ["show", "export"] {
        let page = home.cli(&["sessions", verb, "sums"]).await;
        assert!(
            ["six times seven", "forty-two", "It is 42."].iter().all(|text| page.ok().contains(text)),
            "{page:?}"
        );
        let whole = home.cli(&["sessions", verb, "sums", "--json"]).await.json();
        let roles: Vec<_> =
            whole["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
        assert_eq!(roles, ["user", "assistant", "tool", "assistant"]);
    }
    assert!(home.cli(&["sessions", "show", "nope"]).await.failed(1).contains("nope"));
}

#[tokio::test]
async fn the_tree_shows_a_killed_actors_restart_and_failure() {
    let daemon = serve([say("hello")]).await;
    daemon.kill_actor("store").await;
    let restarted = Node { path: "store".into(), state: "running".into(), restarts: 1 };
    eventually("the store to restart", async || daemon.tree().await.contains(&restarted)).await;

    let drawn = daemon.cli(&["tree"]).await;
    let line = drawn.ok().lines().find(|line| line.contains("store")).unwrap();
    assert!(line.contains("1 restart") && line.contains("last failure"), "{drawn:?}");
    assert!(daemon.cli(&["tree", "kill", "nope"]).await.failed(1).contains("nope"));
    assert_eq!(daemon.ask("hi").await, "hello");
}

#[tokio::test]
async fn a_config_error_names_file_line_and_key() {
    let home = harness([]);
    home.write_home("config.toml", "model = 'mock/scripted'\n\n[limits]\nstepz = 3\n");
    let output = home.run("hi").await;
    assert!(["config.toml:4", "stepz"].iter().all(|clue| output.failed(2).contains(clue)), "{output:?}");
}

#[tokio::test]
async fn a_damaged_store_is_reported_and_left_as_it_is() {
    let home = harness([say("hello")]);
    home.run("hi").await.ok();
    let file = perennial_store::file(&perennial_config::Home::at(home.home()));
    let rubbish = "not a database\n".repeat(1000);
    home.write(&file, &rubbish);

    let output = home.run("hi").await;
    assert!(
        output.failed(1).contains(file.to_str().unwrap()) && !output.stderr.contains("panicked"),
        "{output:?}"
    );
    assert_eq!(home.read(&file), rubbish);
}
