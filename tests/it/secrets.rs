//! No secret reaches a command, a model, a log or a transcript.

use perennial_testkit::*;

use crate::{harness, serve};

/// Everything that the user and the model were shown about the session `test`.
async fn everything_shown(daemon: &Harness) -> String {
    let mut shown = daemon.daemon().stdout() + &daemon.daemon().stderr();
    for args in [&["sessions", "export", "test", "--json"][..], &["tree"], &["status"], &["logs"]] {
        let output = daemon.cli(args).await;
        shown += &(output.stdout + &output.stderr);
    }
    daemon.model().requests().iter().fold(shown, |shown, request| shown + &request.body.to_string())
}

#[tokio::test]
async fn a_command_gets_no_secret_in_its_environment() {
    let home = harness([shell("env > seen"), say("done")]);
    let run = home.command(&["run", "go"]).env("OPENAI_API_KEY", "sk-from-the-shell").env("MOCK_KEY", KEY);
    run.env("TEA", "green").output().await.ok();

    let seen = home.read("seen");
    assert!(seen.contains("TEA=green"));
    assert!(![KEY, TOKEN, "sk-from-the-shell"].iter().any(|secret| seen.contains(secret)), "{seen}");
}

#[tokio::test]
async fn a_secret_that_a_tool_comes_across_is_hidden() {
    let daemon =
        serve([calls([shell("cat notes"), call("read_file", json!({ "path": "notes" }))]), say("done")])
            .await;
    daemon.write("notes", format!("the key is {KEY}, and the token {TOKEN}\n"));
    daemon.ask("go").await;

    let shown = everything_shown(&daemon).await;
    assert!(shown.contains("the key is") && !shown.contains(KEY) && !shown.contains(TOKEN), "{shown}");
}

#[tokio::test]
async fn a_key_that_a_provider_repeats_in_an_error_is_hidden() {
    let body = json!({ "error": { "message": format!("no credit for {KEY}") } });
    let daemon = serve([fail(Failure::Body(400, body.to_string()))]).await;
    let output = daemon.run_in("test", "go").await;

    let shown = everything_shown(&daemon).await + output.failed(1);
    assert!(shown.contains("no credit for") && !shown.contains(KEY), "{shown}");
}

#[tokio::test]
async fn a_secret_in_a_url_is_not_shown_when_the_request_fails() {
    let home = harness([]);
    let url = format!("{}/${{MOCK_KEY}}", home.model().url());
    let daemon =
        home.with_config(&format!("providers.mock = {{ base_url = '{url}', retries = 0 }}")).serve().await;
    let output = daemon.run_in("test", "go").await;

    let shown = everything_shown(&daemon).await + output.failed(1);
    assert!(!shown.contains(KEY), "{shown}");
}
