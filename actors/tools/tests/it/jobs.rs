use perennial_env::Mode;
use perennial_protocol::StreamId;
use perennial_protocol::envelope::{Body, WhenBusy};
use perennial_protocol::tool::Call;
use perennial_supervisor::{Supervisor, Tree};
use serde_json::json;

use crate::desk::{Desk, GATE};

async fn watch(desk: &Desk) -> Tree {
    Supervisor::one_for_one("root").child(desk.builtins.child()).start().await.unwrap()
}

/// Waits until no notice is owed, and returns those that the session got.
async fn notices(desk: &Desk) -> Vec<String> {
    while !desk.store.inbox(&StreamId::new("processes")).await.unwrap().is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    let inbox = desk.store.inbox(&desk.facts.session.stream()).await.unwrap();
    let text = |body| match body {
        Body::Prompt(prompt) if prompt.when_busy == Some(WhenBusy::Queue) => prompt.content.text,
        other => panic!("{other:?}"),
    };
    inbox.into_iter().map(|envelope| text(envelope.body)).collect()
}

crate::stories![
    a_job_takes_input_across_a_restart,
    the_list_keeps_running_jobs_and_drops_the_oldest_ended_one,
    the_notice_arrives_once_whatever_restarts,
    there_is_no_notice_unasked_or_of_a_kill,
    what_is_typed_into_a_shell_is_checked_like_a_command,
];

async fn a_job_takes_input_across_a_restart(desk: &mut Desk) {
    let start = json!({"command": "read a; echo got $a; cat", "background": true});
    assert_eq!(desk.ok("terminal", start).await, "Started job 1.");
    assert_eq!(desk.ok("process", json!({"action": "wait", "timeout": 0})).await, "[running]");
    desk.restart();
    desk.ok("process", json!({"action": "submit", "data": "one"})).await;
    desk.ok("process", json!({"action": "write", "data": "two", "id": 1})).await;
    desk.ok("process", json!({"action": "close"})).await;
    for action in ["wait", "poll", "log"] {
        assert_eq!(desk.ok("process", json!({"action": action})).await, "got one\ntwo\n[exit code 0]");
    }
    assert!(desk.err("process", json!({"action": "poll", "id": 2})).await.contains("no such job"));
}

async fn the_list_keeps_running_jobs_and_drops_the_oldest_ended_one(desk: &mut Desk) {
    desk.ok("terminal", json!({"command": "exec sleep 100", "background": true})).await;
    for _ in 0..32 {
        desk.ok("terminal", json!({"command": "test -t 0", "background": true, "pty": true})).await;
        desk.ok("process", json!({"action": "wait"})).await;
    }
    let list = desk.ok("process", json!({"action": "list"})).await;
    assert!(list.starts_with("1 [running] exec sleep 100\n3 [exit code 0] test -t 0\n"), "{list}");
    assert_eq!(desk.ok("process", json!({"action": "kill", "id": 1})).await, "[stopped]");
}

async fn the_notice_arrives_once_whatever_restarts(desk: &mut Desk) {
    let first = watch(desk).await;
    let args = json!({"command": format!("{GATE}; exit 4"), "background": true, "notify": true});
    let call = desk.begin("terminal", &args);
    desk.tool("terminal").run(&args, &call).await;
    first.kill("processes").await.unwrap();
    first.stop().await;
    desk.write("gate", "");

    desk.mode = Mode::Daemon;
    desk.restart();
    let _two_at_once = (watch(desk).await, watch(desk).await);
    let expected = [format!("[Background job 1 has ended (exit code 4): {GATE}; exit 4]")];
    assert_eq!(notices(desk).await, expected);
    desk.tool("terminal").run(&args, &Call { resumed: true, ..call }).await;
    assert_eq!(notices(desk).await, expected);
}

async fn there_is_no_notice_unasked_or_of_a_kill(desk: &mut Desk) {
    let _tree = watch(desk).await;
    desk.ok("terminal", json!({"command": "true", "background": true})).await;
    desk.ok("terminal", json!({"command": "sleep 100", "background": true, "notify": true})).await;
    desk.ok("process", json!({"action": "kill"})).await;
    desk.ok("terminal", json!({"command": "false", "background": true, "notify": true})).await;
    assert_eq!(notices(desk).await, ["[Background job 3 has ended (exit code 1): false]"]);
}

async fn what_is_typed_into_a_shell_is_checked_like_a_command(desk: &mut Desk) {
    for (command, risks) in [("bash", 1), ("cat", 0)] {
        desk.ok("terminal", json!({"command": command, "background": true})).await;
        let plan = desk.plan("process", &json!({"action": "submit", "data": "rm -r 'a b'"})).unwrap();
        assert_eq!(plan.risks.len(), risks);
        desk.ok("process", json!({"action": "kill"})).await;
    }
}
