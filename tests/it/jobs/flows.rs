//! Flows: steps with needs, lists, retries and approvals.

use perennial_testkit::{Harness, KEY, Output, Script, eventually, say};

use super::{result, start, wait_until};
use crate::{harness, serve};

async fn run(home: &Harness, flow: &str) -> Output {
    home.write("flow.toml", flow);
    home.cli(&["jobs", "start", "--watch", "--flow", "flow.toml"]).await
}

async fn begin(home: &Harness, flow: &str) -> String {
    home.write("flow.toml", flow);
    start(home, &["--flow", "flow.toml"]).await
}

#[tokio::test]
async fn no_step_runs_twice_across_kills() {
    let mut daemon = serve([say("Notes.")]).await;
    let gate = daemon.fifo("gate");
    let flow = r#"
        steps.first = { command = "echo first >> log" }
        steps.slow = { needs = ["first"], command = "echo slow >> log; cat gate" }
        steps.write = { needs = ["slow"], prompt = "Describe {{slow}}." }
        steps.sign = { needs = ["write"], approval = "Publish {{write}}?" }
        steps.last = { needs = ["sign", "write"], command = 'echo last >> log; echo "$RESULT_WRITE"' }
    "#;
    let id = begin(&daemon, flow).await;
    daemon.wait_for_text("log", "slow").await;
    daemon.kill_actor(&format!("services/jobs/{id}")).await;
    daemon.kill_and_restart().await;
    gate.write("v2").await;

    let job = wait_until(&daemon, &id, "waiting").await;
    assert_eq!(job["questions"][0]["about"]["approval"]["preview"], "Publish Notes.?");
    daemon.kill_and_restart().await;
    assert_eq!(daemon.read("log"), "first\nslow\n");
    daemon.cli(&["jobs", "approve", &id]).await.ok();

    assert_eq!(result(&daemon, &id).await, "Notes.");
    assert_eq!(daemon.read("log"), "first\nslow\nlast\n");
    assert!(daemon.model().last_request().first_user().contains("Describe v2."));
    assert_eq!(daemon.model().count(), 1);
}

#[tokio::test]
async fn items_from_a_model_stay_text_in_a_command() {
    let home = harness([say(r#"["a b", "$(touch made)", "'; touch made; '", "*"]"#)]);
    let flow = r#"
        steps.list = { prompt = "List them." }
        steps.each = { for_each = "list", command = 'printf "<%s>" "$ITEM"' }
    "#;
    assert_eq!(run(&home, flow).await.ok(), "<a b>\n<$(touch made)>\n<'; touch made; '>\n<*>");
    assert!(!home.exists("made"));
}

#[tokio::test]
async fn a_fan_out_keeps_to_its_width() {
    let gate = perennial_testkit::Gate::new();
    let daemon = serve(Script::each_turn([say("ok").behind(&gate)])).await;
    let id = begin(&daemon, "parallel = 2\nsteps.each = { for_each = [1, 2, 3, 4, 5], prompt = '{{item}}' }")
        .await;
    gate.reached_by(2).await;
    assert_eq!(super::show(&daemon, &id).await["running"].as_array().unwrap().len(), 2);
    gate.open();
    assert_eq!(result(&daemon, &id).await, "ok\nok\nok\nok\nok");
    assert_eq!(daemon.model().peak_in_flight(), 2);
}

#[tokio::test]
async fn a_step_is_retried_and_resume_runs_only_what_failed() {
    let home = harness([]);
    let flow = r#"
        steps.fine = { command = "echo fine >> other" }
        steps.flaky = { command = "echo try >> log; test -e fixed", retries = 2, retry_after = 0 }
        steps.last = { needs = ["fine", "flaky"], command = "echo end" }
    "#;
    let id = begin(&home, flow).await;
    let failed = home.cli(&["jobs", "watch", &id]).await;
    assert!(failed.failed(1).contains("Step flaky: The command failed (exit code 1)."));
    assert_eq!(home.read("log"), "try\n".repeat(3));

    home.write("fixed", "");
    home.cli(&["jobs", "resume", &id]).await.ok();
    assert_eq!(result(&home, &id).await, "end");
    assert_eq!((home.read("log"), home.read("other")), ("try\n".repeat(4), "fine\n".into()));
}

#[tokio::test]
async fn a_denied_step_holds_back_what_needs_it() {
    let home = harness([]);
    let id = begin(&home, "steps.ok.approval = 'Go?'\nsteps.go = { needs = ['ok'], command = 'touch went' }")
        .await;
    home.cli(&["jobs", "deny", &id]).await.ok();
    assert!(home.cli(&["jobs", "watch", &id]).await.failed(1).contains("Step ok: Denied."));
    assert!(!home.exists("went"));
}

#[tokio::test]
async fn cancel_ends_a_flows_command() {
    let daemon = serve([]).await;
    let id = begin(&daemon, "steps.long = { command = 'touch began; sleep 600', retries = 3 }").await;
    daemon.wait_for_file("began").await;
    assert!(daemon.cli(&["jobs", "cancel", &id]).await.ok().ends_with("cancelled"));
    eventually("only the daemon to be left", async || daemon.processes().len() == 1).await;
}

#[tokio::test]
async fn a_command_gets_no_provider_key() {
    let home = harness([]);
    home.write("flow.toml", "steps.dump.command = 'env > seen'");
    let command = home.command(&["jobs", "start", "--watch", "--flow", "flow.toml"]);
    command.env("OPENAI_API_KEY", KEY).env("PLAIN", "kept").output().await.ok();
    assert!(home.read("seen").contains("PLAIN=kept") && !home.read("seen").contains(KEY));
}

#[tokio::test]
async fn a_file_saved_on_windows_runs_and_a_bad_one_is_explained() {
    let home = harness([]);
    assert_eq!(
        run(&home, "\u{feff}[steps.a]\r\ncommand = '''\r\necho one\r\necho two\r\n'''\r\n").await.ok(),
        "one\ntwo"
    );
    let refused = run(&home, "[steps.a]\r\ncommand = 'true'\r\nneeds = ['b']\r\n").await;
    assert!(refused.failed(2).contains("flow.toml:3: step `a`: there is no step `b`"));
}
