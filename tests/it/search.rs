//! Search, for people and for the model.

use perennial_testkit::{Harness, Script, call, json, repeat_last_result, say};

use crate::{harness, serve};

/// The session and the text of each hit.
async fn found(harness: &Harness, query: &str) -> Vec<[String; 2]> {
    let hits = harness.cli(&["sessions", "search", "--json", "--", query]).await.json();
    let pair =
        |hit: &serde_json::Value| ["session", "text"].map(|field| hit[field].as_str().unwrap().to_owned());
    hits.as_array().unwrap().iter().map(pair).collect()
}

#[tokio::test]
async fn a_run_leaves_the_index_alone_and_a_search_then_finds_it() {
    let harness = harness([say("Your flight to Oslo leaves at nine.")]);
    harness.run_in("trip", "When do I leave?").await.ok();
    assert!(!harness.home().join("state/index").exists());

    assert_eq!(found(&harness, "-\"flights (").await, [["trip", "Your flight to Oslo leaves at nine."]]);
    let text = harness.cli(&["sessions", "search", "oslo", "nine"]).await;
    assert!(text.ok().ends_with("assistant in session trip\n  Your flight to Oslo leaves at nine."));
    assert!(
        harness.cli(&["sessions", "search", "-n", "51", "oslo"]).await.failed(2).contains("from 1 to 50")
    );

    harness.cli(&["sessions", "delete", "trip"]).await.ok();
    assert!(found(&harness, "oslo").await.is_empty());
}

#[tokio::test]
async fn a_daemon_finds_each_message_once_across_kills() {
    let mut daemon = serve(Script::each_turn([say("Noted.")])).await;
    daemon.ask("The walrus is called Wally.").await;
    assert_eq!(found(&daemon, "walrus").await.len(), 1);
    daemon.ask("The walrus likes clams.").await;
    daemon.kill_and_restart().await;
    assert_eq!(found(&daemon, "walrus").await.len(), 2);
    daemon.kill_actor("services/index").await;
    assert_eq!(found(&daemon, "clam").await, [["test", "The walrus likes clams."]]);
}

#[tokio::test]
async fn the_model_finds_earlier_turns_but_not_its_own_question() {
    let harness =
        harness([say("Noted."), call("session_search", json!({"query": "locker"})), repeat_last_result()]);
    harness.run_in("gym", "My locker is number 412.").await.ok();
    let output = harness.run_in("gym", "Which locker is mine?").await;
    let (heading, passage) = output.ok().split_once('\n').unwrap();
    assert!(heading.starts_with("[20") && heading.ends_with("owner in session gym]"), "{heading}");
    assert_eq!(passage, " My locker is number 412.");
}

#[tokio::test]
async fn a_summary_comes_from_the_auxiliary_model_and_is_paid_for() {
    let script = Script::by(|request| match request.step() {
        _ if request.model == "small" && request.mentions("number 412") => say("It is 412."),
        0 => call("session_search", json!({"query": "locker", "summarize": true})),
        _ => repeat_last_result(),
    });
    let harness = harness(script)
        .with_config("aux_model = 'mock/small'")
        .with_agent_file("memory/2026-03-29.md", "The locker is number 412.");
    let output = harness.run("Which is mine?").await;
    assert!(output.ok().starts_with("Summary: It is 412.\n\n[2026-03-29, note"), "{}", output.stdout);
    assert!(harness.cli(&["usage", "--json"]).await.ok().contains("mock/small"));
}

#[tokio::test]
async fn the_slash_command_quotes_text_as_text() {
    let harness = harness([say("Noted.")]);
    harness.run_in("a", "See ![the walrus](x.png)").await.ok();
    let output = harness.run("/search walrus").await;
    assert!(
        output.ok().ends_with("owner in session a**\n> See !\\[the walrus\\](x.png)"),
        "{}",
        output.stdout
    );
    assert_eq!(harness.model().count(), 1);
}

#[tokio::test]
async fn search_can_be_switched_off() {
    let harness = harness([say("Hello.")]).with_config("search.enabled = false");
    harness.run("Hi.").await.ok();
    assert!(!harness.model().last_request().offers("session_search"));
    assert!(harness.cli(&["sessions", "search", "hello"]).await.failed(2).contains("search.enabled"));
}
