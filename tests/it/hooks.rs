//! The owner's commands around calls and on events.

use perennial_testkit::*;

use crate::harness;

/// Gives `event` a hook that reads its input and prints `answer`.
fn answering(home: Harness, event: &str, answer: Value) -> Harness {
    home.write_home(format!("{event}.json"), answer.to_string());
    home.with_config(&format!("[[hooks.{event}]]\ncommand = 'cat >> heard; cat {event}.json'"))
}

fn heard(home: &Harness) -> Vec<Value> {
    home.read_home("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn a_hook_blocks_a_call() {
    let home = harness([shell("touch ran"), repeat_last_result()]);
    let home = answering(home, "before_tool", json!({ "block": "not on Fridays" }));
    assert!(home.run("go").await.ok().contains("not on Fridays"));
    assert!(!home.exists("ran"));
    assert_eq!(heard(&home)[0]["args"], json!({ "command": "touch ran" }));
}

#[tokio::test]
async fn hooks_rewrite_a_call_and_its_result() {
    let home = harness([shell("touch asked"), repeat_last_result()]);
    let home = answering(home, "before_tool", json!({ "args": { "command": "echo rewritten" } }));
    let home = answering(home, "after_tool", json!({ "result": "replaced" }));
    assert_eq!(home.run("go").await.ok(), "replaced");
    assert_eq!(heard(&home)[1]["result"].as_str().map(str::trim), Some("rewritten"));
    assert!(!home.exists("asked"));
}

#[tokio::test]
async fn approval_is_for_the_call_as_a_hook_rewrote_it() {
    let home = harness([shell("ls"), repeat_last_result()]);
    let home = answering(home, "before_tool", json!({ "args": { "command": "rm -r folder" } }));
    home.write("folder/file", "");
    assert!(home.run("go").await.ok().contains("recursive-delete"));
    assert!(home.exists("folder"));
}

#[tokio::test]
async fn a_broken_guard_lets_nothing_through() {
    let home = harness([shell("touch ran"), repeat_last_result()]);
    home.configure("[[hooks.before_tool]]\ncommand = 'exit 3'");
    assert!(home.run("go").await.ok().contains("hooks.before_tool"));
    assert!(!home.exists("ran"));
}

#[tokio::test]
async fn a_turns_hooks_have_run_by_the_time_that_the_process_ends() {
    let events = ["turn_start", "turn_resume", "turn_end"];
    let home = harness([shell("touch started; cat gate"), say("done")]);
    let home = events.into_iter().fold(home, |home, event| answering(home, event, json!({})));
    let (gate, run) = (home.fifo("gate"), home.command(&["run", "go"]).spawn());
    home.wait_for_file("started").await;
    home.wait_for_text(home.home().join("heard"), "\n").await;
    run.kill().await;
    gate.write("").await;
    home.cli(&["resume"]).await.ok();

    let heard = heard(&home);
    assert_eq!(heard.iter().map(|input| &input["event"]).collect::<Vec<_>>(), events);
    assert_eq!((&heard[0]["text"], &heard[2]["text"]), (&json!("go"), &json!("done")));
}

#[tokio::test]
async fn a_run_gives_its_last_hook_the_whole_time_limit() {
    let home = harness([say("done")]).with_config("[[hooks.turn_end]]\ncommand = 'sleep 2; cat > heard'");
    home.run("go").await.ok();
    assert_eq!(heard(&home)[0]["text"], "done");
}
