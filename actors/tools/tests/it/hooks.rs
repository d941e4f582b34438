use perennial_protocol::event::{Cause, Event, Outcome, Status};
use perennial_protocol::extension::Extension;
use perennial_protocol::store::Entry;
use perennial_protocol::tool::Output;
use perennial_tools::Hooks;
use serde_json::{Value, json};

use crate::desk::Desk;

async fn before(desk: &Desk, tool: &str, mut args: Value) -> Result<Value, String> {
    let call = desk.begin(tool, &args);
    Hooks::from_parts(&desk.live).before_call(tool, &mut args, &call).await.map(|()| args)
}

fn hook(event: &str, command: &str) -> String {
    format!("[[hooks.{event}]]\ncommand = '''{command} '''\n")
}

fn heard(desk: &Desk) -> Vec<Value> {
    desk.read("../.perennial/heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

crate::stories![
    each_hook_sees_the_rewrite_of_the_one_before,
    a_hook_that_objects_or_breaks_blocks_the_call,
    a_slow_hook_is_ended_with_its_children,
    a_hook_after_a_call_may_rewrite_its_result,
    events_are_heard_in_order,
];

async fn each_hook_sees_the_rewrite_of_the_one_before(desk: &mut Desk) {
    let rewrite = hook("before_tool", r#"echo '{"args": {"command": "ls"}}'"#) + "tools = ['terminal']\n";
    desk.configure(&(rewrite + &hook("before_tool", "cat >> heard")));
    assert_eq!(before(desk, "terminal", json!({"command": "$(x)"})).await, Ok(json!({"command": "ls"})));
    assert_eq!(before(desk, "read_file", json!({"path": "a"})).await, Ok(json!({"path": "a"})));
    let first = &heard(desk)[0];
    assert_eq!(
        [&first["event"], &first["session"], &first["tool"], &first["args"]["command"]],
        ["before_tool", "test", "terminal", "ls"]
    );
}

async fn a_hook_that_objects_or_breaks_blocks_the_call(desk: &mut Desk) {
    desk.write("../.perennial/.env", "KEY=a-long-secret-value");
    desk.variables.push(("KEY".into(), "a-long-secret-value".into()));
    for (command, why) in [
        (r#"echo '{"block": "not on Fridays"}'"#, "Blocked by a hook: not on Fridays"),
        ("echo no$KEY! >&2; exit 2", "failed (exit status: 2) no!"),
        ("cat .env; false", "KEY=[redacted]"),
        (r#"echo '{"blok": "x"}'"#, "unknown field `blok`"),
        ("echo fine", "gave a bad answer"),
        ("yes", "more than 1 MiB"),
    ] {
        desk.configure(&hook("before_tool", command));
        let large = json!({"path": "a", "content": "中".repeat(100_000)});
        let error = before(desk, "write_file", large).await.unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

async fn a_slow_hook_is_ended_with_its_children(desk: &mut Desk) {
    desk.sh("mkfifo ../.perennial/held").await;
    desk.configure(&format!("hooks.timeout = 2\n{}", hook("before_tool", "sleep 600 > held & wait")));
    let fifo = desk.path("../.perennial/held");
    let until_closed = tokio::task::spawn_blocking(move || std::fs::read(fifo));
    assert!(
        before(desk, "todo", json!({})).await.unwrap_err().ends_with("took longer than hooks.timeout (2s)")
    );
    until_closed.await.unwrap().unwrap();
}

async fn a_hook_after_a_call_may_rewrite_its_result(desk: &mut Desk) {
    let rewrite = r#"cat > heard; printf '\357\273\277{"result": "new"}\r\n'"#;
    desk.configure(&(hook("after_tool", rewrite) + &hook("after_tool", "echo lint failed; exit 1")));
    let mut output = Output::error("old");
    Hooks::from_parts(&desk.live)
        .after_call("todo", &json!({}), &mut output, &desk.begin("todo", &json!({})))
        .await;
    assert_eq!(
        output,
        Output::error("new\n[hook 2 of hooks.after_tool failed (exit status: 1) lint failed]")
    );
    assert_eq!([&heard(desk)[0]["result"], &heard(desk)[0]["verdict"]], ["old", "failed"]);
}

async fn events_are_heard_in_order(desk: &mut Desk) {
    let config =
        [("turn_resume", "sleep 0.1; cat >> heard"), ("turn_end", "false"), ("turn_end", "cat >> heard")];
    desk.configure(&config.map(|(event, command)| hook(event, command)).concat());
    let hooks = Hooks::from_parts(&desk.live);
    let ended = Event::Ended(Box::new(Outcome::new(Status::Answered, "hi")));
    for event in [Event::Resumed { cause: Cause::Kill }, Event::Woke, ended] {
        hooks.happened(&desk.facts, &Entry { seq: 1, at: jiff::Timestamp::now(), event });
    }
    hooks.flush().await;
    let heard = heard(desk);
    assert_eq!(heard.iter().map(|event| &event["event"]).collect::<Vec<_>>(), ["turn_resume", "turn_end"]);
    assert_eq!([&heard[1]["status"], &heard[1]["text"]], ["answered", "hi"]);
}
