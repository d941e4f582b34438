//! Metrics, traces and the OpenAPI document, as their usual readers see them.

use perennial_testkit::{Script, TOKEN, call, calls, json, say, shell};

use super::python;
use crate::{harness, serve};

#[tokio::test]
async fn metrics_count_turns_calls_and_tokens() {
    let daemon = serve([calls([shell("true"), call("made_up_by_the_model", json!({}))]), say("done")]).await;
    daemon.ask("go").await;

    let read = python(&daemon, "documents.py", &[&daemon.url(""), TOKEN]).output().await;
    for sample in [
        "perennial_turn_seconds_count{agent=main,status=answered} 1",
        "perennial_model_call_seconds_count{model=mock/scripted} 2",
        "perennial_tool_call_seconds_count{tool=terminal,verdict=done} 1",
        "perennial_tool_call_seconds_count{tool=unknown,verdict=failed} 1",
        &format!(
            "perennial_tokens_total{{model=mock/scripted,kind=output}} {}",
            daemon.model().usage().output
        ),
        "perennial_live_sessions{} 1.0",
    ] {
        assert!(read.ok().lines().any(|line| line == sample), "no {sample} in {}", read.ok());
    }
}

#[tokio::test]
async fn a_turn_and_its_sub_agent_make_one_trace() {
    let parent = Script::from([call("delegate_task", json!({ "goal": "small job" })), say("done")]);
    let harness = harness(Script::by(move |request| match request.first_user().contains("small job") {
        true => say("did it"),
        false => parent.step(request),
    }));
    let collector = python(&harness, "collector.py", &[]).spawn();
    collector.wait_for("\n").await;
    let port = collector.stdout().trim().replace("port ", "");
    let settings =
        format!("[telemetry]\notlp_url = 'http://127.0.0.1:{port}'\notlp_headers.X-Team = 'observers'");
    let daemon = harness.with_config(&settings).serve().await;
    daemon.ask("go").await;

    let collected = collector.wait().await;
    let mut spans: Vec<_> = collected.ok().lines().skip(1).collect();
    spans.sort_unstable();
    assert_eq!(
        spans,
        [
            "invoke_agent main > chat mock/scripted",
            "invoke_agent main > chat mock/scripted",
            "invoke_agent main > chat mock/scripted",
            "invoke_agent main > execute_tool delegate_task",
            "invoke_agent main > invoke_agent main",
            "root > invoke_agent main",
        ]
    );
}
