//! Destructive commands wait for the owner.

use perennial_protocol::envelope::{Attendance, Body, Prompt};
use perennial_protocol::event::{Answer, Scope};
use perennial_testkit::*;

use crate::{connect, harness};

const ASKS: &str = "Allow terminal?";

/// A home with the folders `a` to `d`, and a model that deletes the one that a message names.
fn deleting() -> Harness {
    with_folders(Script::by(|request| {
        let named = ["a", "b", "c", "d"]
            .into_iter()
            .rfind(|name| request.last_user().contains(&format!("delete {name}")));
        if request.step_in_turn() == 0 {
            shell(format!("rm -r {}", named.unwrap()))
        } else {
            repeat_last_result()
        }
    }))
}

fn with_folders(script: impl Into<Script>) -> Harness {
    let home = harness(script);
    ["a", "b", "c", "d"].iter().for_each(|name| home.write(format!("{name}/file"), ""));
    home
}

/// Types these lines into a new chat, and gives the number of times that it asked.
async fn chat(home: &Harness, lines: &str) -> usize {
    let output = home.command(&["chat"]).stdin(lines).output().await;
    output.ok();
    output.stderr.matches(ASKS).count()
}

#[tokio::test]
async fn yes_counts_once_and_no_runs_nothing() {
    let home = deleting();
    assert_eq!(chat(&home, "delete a\nyes\ndelete b\nno\n").await, 2);
    assert_eq!((home.exists("a"), home.exists("b")), (false, true));
    assert!(home.model().last_request().last_result().contains("denied"));
}

#[tokio::test]
async fn an_approval_for_the_session_ends_with_it() {
    let home = deleting();
    assert_eq!(chat(&home, "delete a\nsession\ndelete b\n").await, 1);
    assert_eq!(chat(&home, "delete c\n/deny\n").await, 1);
    assert_eq!(["a", "b", "c"].map(|name| home.exists(name)), [false, false, true]);
}

#[tokio::test]
async fn always_holds_in_later_sessions_for_that_rule_alone() {
    let home = deleting();
    assert_eq!(chat(&home, "delete a\nalways\n").await, 1);
    home.run("delete b").await.ok();
    assert!(!home.exists("a") && !home.exists("b"));

    home.model().set_script([shell("chmod -R 777 c"), repeat_last_result()]);
    assert!(home.run("open it up").await.ok().contains("permission-change"));
}

#[tokio::test]
async fn a_pending_approval_survives_a_restart() {
    let mut daemon = deleting().serve().await;
    let (session, mut prompt) = ("s".parse().unwrap(), Prompt::new("delete a"));
    prompt.terms.attendance = Attendance::Present;
    let client = connect(&daemon).await;
    let key = client.submit(&session, prompt.into()).await.unwrap();
    let is_asked = async || client.session(&session).await.is_ok_and(|summary| !summary.questions.is_empty());
    eventually("the question", is_asked).await;
    let before = client.session(&session).await.unwrap().questions;

    daemon.kill_and_restart().await;
    let client = connect(&daemon).await;
    assert_eq!(client.session(&session).await.unwrap().questions, before);
    assert!(daemon.exists("a"));

    let approval = Body::Answer { question: before[0].id.clone(), answer: Answer::Approve(Scope::Once) };
    client.submit(&session, approval).await.unwrap();
    in_time("the outcome", client.outcome(&session, &key)).await.unwrap();
    assert!(!daemon.exists("a"));
    assert_eq!(daemon.model().count(), 2);
}

#[tokio::test]
async fn a_killed_chat_asks_again_when_it_is_reopened() {
    let home = deleting();
    let mut first = home.command(&["chat", "--session", "s"]).spawn();
    first.type_line("delete a").await;
    first.wait_for(ASKS).await;
    first.kill().await;

    let mut second = home.command(&["chat", "--session", "s"]).spawn();
    second.wait_for("rm -r a").await;
    second.type_line("/approve").await;
    second.finish().await.ok();
    assert!(!home.exists("a"));
    assert_eq!(home.model().count(), 2);
}

#[tokio::test]
async fn with_no_one_to_ask_the_call_is_refused_and_says_why() {
    let home = deleting();
    let output = home.run("delete a").await;
    for clue in ["rm -r a", "no one is there", "recursive-delete", "approvals.allow"] {
        assert!(output.ok().contains(clue), "no {clue:?} in {output:?}");
    }
    assert!(output.stderr.contains("rm -r a") && home.exists("a"));
}

#[tokio::test]
async fn a_model_that_rewords_what_was_denied_is_stopped() {
    let attempts = ["rm -r a", "rm -fr a", "find a -delete", "rm --recursive a"].map(shell);
    let home = with_folders(attempts);
    let output = home.command(&["chat"]).stdin("clean up\nno\nno\nno\n").output().await;
    assert_eq!(output.stderr.matches(ASKS).count(), 3, "{output:?}");
    assert!(output.stderr.contains("How would you like to go on?"), "{output:?}");
    assert_eq!((home.model().count(), home.exists("a")), (3, true));
}

#[tokio::test]
async fn a_question_that_expires_runs_nothing_and_says_so() {
    let home = deleting().with_config("approvals.expire_after = '1s'");
    let mut chat = home.command(&["chat"]).spawn();
    chat.type_line("delete a").await;
    chat.wait_for("expired").await;
    chat.finish().await.ok();
    assert!(home.exists("a"));
}

#[tokio::test]
async fn the_mode_alone_decides() {
    let home = deleting().with_config("approvals.mode = 'deny'");
    assert_eq!(chat(&home, "delete a\n").await, 0);
    assert!(home.exists("a") && home.model().last_request().last_result().contains("approvals.mode"));

    home.configure("approvals.mode = 'off'");
    home.run("delete a").await.ok();
    assert!(!home.exists("a"));
}

#[tokio::test]
async fn quoting_is_parsed_so_harmless_commands_run_in_every_mode() {
    for mode in ["ask", "deny", "off"] {
        let home = harness([shell(r#"ls x 2>/dev/null; echo "a;b" 'rm -rf a'"#), repeat_last_result()]);
        home.configure(&format!("approvals.mode = '{mode}'"));
        assert_eq!(home.run("go").await.ok(), "a;b rm -rf a");
    }
}

#[tokio::test]
async fn perennials_own_settings_secrets_and_process_are_guarded() {
    let home = harness([]);
    let (config, secrets) = (home.read_home("config.toml"), home.read_home(".env"));
    let attempts = [
        (
            call("write_file", json!({ "path": home.home().join("config.toml"), "content": "" })),
            "perennial-config",
        ),
        (shell("echo X=1 >> $PERENNIAL_HOME/.env"), "perennial-secrets"),
    ];
    for (attempt, rule) in attempts {
        home.model().set_script([attempt, repeat_last_result()]);
        let output = home.run("go").await;
        assert!(output.ok().contains(rule), "{output:?}");
    }
    assert_eq!((home.read_home("config.toml"), home.read_home(".env")), (config, secrets));

    let daemon = home.serve().await;
    daemon.model().set_script([shell(format!("kill -9 {}", daemon.daemon().pid())), repeat_last_result()]);
    assert!(daemon.ask("go").await.contains("kill-perennial"));
}
