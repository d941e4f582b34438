use std::fs;

use perennial_protocol::tool::{Call, Verdict};
use serde_json::json;

use crate::desk::{Desk, GATE};

crate::stories![
    a_failure_shows_its_status_and_still_moves_the_shell,
    secrets_reach_a_command_only_by_name,
    a_resumed_call_gets_the_first_runs_output,
    an_intent_from_another_boot_or_long_ago_starts_nothing,
    a_stopped_call_gives_its_output_so_far_and_starts_nothing,
    the_time_limit_is_a_setting,
    long_output_fits_the_cap_and_the_rest_can_be_paged,
    the_shell_recovers_from_losing_its_directory,
];

async fn a_failure_shows_its_status_and_still_moves_the_shell(desk: &mut Desk) {
    assert_eq!(desk.sh("mkdir sub").await, "[exit code 0]");
    let failed = desk.err("terminal", json!({"command": "cd sub; export A=1; echo oops >&2; exit 3"})).await;
    assert_eq!(failed, "oops\n[exit code 3]");
    assert_eq!(desk.sh("echo ${PWD##*/} $A").await, "sub 1");
    assert_eq!(fs::read_dir(desk.path("../.perennial/state/commands")).unwrap().count(), 0);
}

async fn secrets_reach_a_command_only_by_name(desk: &mut Desk) {
    desk.write("../.perennial/.env", "SKILL_KEY=skill\nMINE=mine");
    desk.configure("");
    desk.variables
        .extend([("OPENAI_API_KEY", "provider"), ("PLAIN", "plain")].map(|(a, b)| (a.into(), b.into())));
    let show = "echo $OPENAI_API_KEY,$SKILL_KEY,$MINE,$PLAIN";
    assert_eq!(desk.sh(show).await, ",,,plain");
    desk.configure("terminal.pass_env = ['MINE']");
    desk.slots.insert("secrets".into(), json!(["SKILL_KEY"]));
    assert_eq!(desk.sh(show).await, ",skill,mine,plain");
}

async fn a_resumed_call_gets_the_first_runs_output(desk: &mut Desk) {
    let args = json!({"command": format!("echo ran >> log; {GATE}; echo done")});
    let (terminal, call) = (desk.tool("terminal"), desk.begin("terminal", &args));
    tokio::select! {
        _ = terminal.run(&args, &call) => panic!("the gate is shut"),
        () = desk.until_exists("log") => {}
    }
    desk.restart();
    desk.write("gate", "");
    let output = desk.tool("terminal").run(&args, &Call { resumed: true, ..call }).await;
    assert_eq!((output.content.text.as_str(), desk.read("log").as_str()), ("done", "ran\n"));
}

async fn an_intent_from_another_boot_or_long_ago_starts_nothing(desk: &mut Desk) {
    let args = json!({"command": "echo > log"});
    for (field, value) in [("boot", "elsewhere"), ("at", "2020-01-01T00:00:00Z")] {
        let mut call = desk.begin("terminal", &args);
        call.intent[field] = value.into();
        assert_eq!(desk.tool("terminal").run(&args, &call).await.verdict, Verdict::Unknown);
    }
    assert!(!desk.path("log").exists());
}

async fn a_stopped_call_gives_its_output_so_far_and_starts_nothing(desk: &mut Desk) {
    let args = json!({"command": "echo early; echo > log; exec sleep 600"});
    let (terminal, call) = (desk.tool("terminal"), desk.begin("terminal", &args));
    let stop = async {
        desk.until_exists("log").await;
        terminal.cancel(&args, &call).await;
    };
    assert_eq!(tokio::join!(terminal.run(&args, &call), stop).0.content.text, "early\n[stopped]");

    let args = json!({"command": "echo > never", "background": true});
    let call = desk.begin("terminal", &args);
    terminal.cancel(&args, &call).await;
    assert_eq!(terminal.run(&args, &call).await.content.text, "[stopped]");
}

async fn the_time_limit_is_a_setting(desk: &mut Desk) {
    desk.configure("terminal.timeout = 0.2");
    assert!(desk.err("terminal", json!({"command": "sleep 600"})).await.contains("[timed out]"));
    assert_eq!(desk.ok("terminal", json!({"command": "sleep 0.4; echo ok", "timeout": 60})).await, "ok");
}

async fn long_output_fits_the_cap_and_the_rest_can_be_paged(desk: &mut Desk) {
    let shown = desk.sh("seq 100000").await;
    assert!(shown.len() <= 30_000 && shown.starts_with("1\n2\n") && shown.ends_with("\n100000"));
    let file = shown.split_once(" are in ").unwrap().1.split_once(']').unwrap().0;
    let page = json!({"path": file, "offset": 50_000, "limit": 1});
    assert_eq!(desk.plan("read_file", &page).unwrap().risks, []);
    assert_eq!(desk.ok("read_file", page).await, "50000\n[more from offset 50001]");
}

async fn the_shell_recovers_from_losing_its_directory(desk: &mut Desk) {
    desk.sh("mkdir sub; cd sub; rmdir ../sub").await;
    assert!(desk.err("terminal", json!({"command": "echo ran"})).await.contains("sub does not exist"));
    assert_eq!(desk.sh("echo ${PWD##*/}").await, "work");
}
