//! Schedules, the heartbeat and webhooks.

use perennial_testkit::{
    Gate, Harness, KEY, Script, Value, call, eventually, fail, json, repeat_last_result, say, shell,
};
use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{harness, serve};

/// Adds a job named `tea`.
async fn add(it: &Harness, schedule: &str, more: &[&str]) {
    it.cli(&[&["cron", "add", "--name", "tea", "--schedule", schedule], more].concat()).await.ok();
}

/// Newest first.
async fn history(it: &Harness) -> Vec<Value> {
    it.cli(&["cron", "history", "--json"]).await.json().as_array().unwrap().clone()
}

/// Waits for a run to have this status, and to wait for no receipt.
async fn run_with(it: &Harness, status: &str) -> Value {
    let mut found = None;
    eventually(&format!("a run that is {status}"), async || {
        let is_it = |run: &Value| run["status"] == status && run["delivery"]["status"] != "pending";
        found = history(it).await.into_iter().rfind(is_it);
        found.is_some()
    })
    .await;
    found.unwrap()
}

async fn wait_for_notice(it: &Harness, text: &str) {
    eventually(text, async || it.cli(&["status"]).await.stdout.contains(text)).await;
}

#[tokio::test]
async fn next_prints_times_and_opens_no_store() {
    let it = harness([]);
    let args = [
        "cron",
        "next",
        "30 2 * * *",
        "--tz",
        "Europe/Berlin",
        "--after",
        "2026-03-28T12:00:00Z",
        "--count",
        "2",
    ];
    assert_eq!(
        it.cli(&args).await.ok().trim(),
        "2026-03-29T03:00:00+02:00  Sunday\n2026-03-30T02:30:00+02:00  Monday"
    );
    assert!(it.cli(&["cron", "next", "now and then"]).await.failed(2).contains("every weekday at 9"));
    assert!(it.cli(&["cron", "next", "@daily", "--tz", "Mars"]).await.failed(2).contains("IANA"));
    assert!(!it.home().join("state").exists());
}

#[tokio::test]
async fn jobs_are_kept_and_run_without_a_daemon() {
    let it = harness([say("Steep it.")]);
    let args = [
        "cron",
        "add",
        "--schedule",
        "every weekday at 9",
        "--name",
        "tea",
        "--deliver",
        "file:out.md",
        "brew",
    ];
    let added = it.cli(&args).await;
    assert_eq!(added.ok().matches("T09:00:00").count(), 3);
    assert!(added.stderr.contains("nothing fires until"));

    assert!(it.cli(&["cron", "run", "tea"]).await.ok().contains("Steep it."));
    assert!(it.read("out.md").ends_with("\nSteep it.\n"));
    assert_eq!(it.cli(&["cron", "pause", "tea", "--json"]).await.json()["state"], "paused");
    assert_eq!(it.cli(&["cron", "resume", "tea", "--json"]).await.json()["state"], "scheduled");
    it.cli(&["cron", "remove", "tea"]).await.ok();
    assert_eq!(it.cli(&["cron", "list", "--json"]).await.json(), json!([]));
    assert!(it.cli(&["cron", "run", "tea"]).await.failed(1).contains("no job"));
}

#[tokio::test]
async fn a_script_runs_once_across_a_crash_and_feeds_the_model() {
    let mut it = serve([say("Brewed.")]).await;
    let (gate, work) = (it.fifo("gate"), it.workspace());
    it.write_home("scripts/tea.sh", format!("cd {work:?}; env > env; echo ran >> log; cat gate"));
    add(&it, "in 1s", &["--script", "tea.sh", "--skill", "brewing", "brew"]).await;
    it.wait_for_file("log").await;
    it.kill_and_restart().await;
    gate.write("the kettle is hot").await;

    assert_eq!(run_with(&it, "succeeded").await["delivery"]["status"], "stored");
    wait_for_notice(&it, "Brewed.").await;
    assert_eq!((it.read("log").as_str(), it.model().count()), ("ran\n", 1));
    assert!(!it.read("env").contains(KEY));
    assert!(
        ["the kettle is hot", "skill_view: brewing"]
            .iter()
            .all(|text| it.model().last_request().mentions(text))
    );
}

#[tokio::test]
async fn a_script_can_skip_the_model_and_cannot_leave_its_folder() {
    let it = harness([]);
    it.write_home("scripts/tea.sh", "true");
    add(&it, "@daily", &["--script", "tea.sh", "brew"]).await;
    assert_eq!(it.cli(&["cron", "run", "tea", "--json"]).await.json()["last"]["status"], "silent");
    it.write_home("scripts/tea.sh", "echo no water; exit 3");
    assert_eq!(it.cli(&["cron", "run", "tea"]).await.code, Some(1));
    wait_for_notice(&it, "(exit code 3). no water").await;
    assert_eq!(it.model().count(), 0);

    it.write_home("outside.sh", "true");
    std::os::unix::fs::symlink("../outside.sh", it.home().join("scripts/link.sh")).unwrap();
    for script in ["../outside.sh", "link.sh"] {
        assert!(
            it.cli(&["cron", "add", "-s", "@daily", "--script", script])
                .await
                .failed(2)
                .contains("no script")
        );
    }
}

#[tokio::test]
async fn a_reminder_joins_its_chat_and_cannot_schedule_itself_again() {
    let create = || {
        call("cronjob", json!({ "action": "create", "schedule": "in 1s", "prompt": "remind me to stretch" }))
    };
    let script =
        Script::by(move |request| match (request.first_user().contains("This is a run"), request.step()) {
            (_, 0) => create(),
            (true, _) => say(format!("Want the details? {}", request.last_result())),
            (false, _) => say("ok"),
        });
    let it = serve(script).await;
    it.ask("remind me").await;
    run_with(&it, "succeeded").await;
    it.ask("yes").await;

    assert!(it.model().last_request().mentions("Want the details? This is a scheduled run"));
    assert_eq!(it.cli(&["cron", "list", "--json"]).await.json().as_array().unwrap().len(), 1);
    assert_eq!(history(&it).await.len(), 1);
}

#[tokio::test]
async fn a_job_never_overlaps_itself_and_outlives_its_actor() {
    let gate = Gate::new();
    let it = serve([say("[SILENT]").behind(&gate)]).await;
    add(&it, "* * * * * *", &["brew"]).await;
    gate.reached().await;
    it.kill_actor("edge/scheduler").await;
    let began: jiff::Timestamp = history(&it).await[0]["due"].as_str().unwrap().parse().unwrap();
    eventually("more occurrences", async || jiff::Timestamp::now().duration_since(began).as_secs() >= 3)
        .await;
    assert_eq!(it.model().count(), 1);
    gate.open();

    assert!(run_with(&it, "skipped").await["text"].as_str().unwrap().contains("under way"));
    assert_eq!(run_with(&it, "silent").await["delivery"]["status"], "none");
    it.model().wait_for_requests(2).await;
}

#[tokio::test]
async fn a_run_sleeps_through_an_outage() {
    let it = serve([fail(503)]).await;
    add(&it, "in 1s", &["brew"]).await;
    eventually("the run to sleep", async || it.cli(&["sessions", "list"]).await.stdout.contains("sleeping"))
        .await;
    it.model().set_script([say("Brewed.")]);
    assert_eq!(run_with(&it, "succeeded").await["text"], "Brewed.");
}

#[tokio::test]
async fn an_idle_run_is_stopped_and_the_home_chat_hears_of_it() {
    let it = harness([say("never").behind(&Gate::new())]).with_config("cron.inactivity = '1s'").serve().await;
    it.run_in("den", "/sethome").await.ok();
    assert!(it.run_in("other", "/cron add in 1s | brew").await.ok().contains("Added job"));
    run_with(&it, "failed").await;
    let den = async || it.cli(&["sessions", "show", "den"]).await.stdout.contains("showed no activity");
    eventually("the notice", den).await;
    assert!(!it.cli(&["status"]).await.ok().contains("no activity"));
}

#[tokio::test]
async fn an_approval_is_parked_until_the_home_chat_answers() {
    let it = serve([shell("rm -r leaves && echo gone"), repeat_last_result()]).await;
    it.write("leaves/old", "");
    add(&it, "in 1s", &["--session", "kitchen", "clean up"]).await;
    wait_for_notice(&it, "kitchen").await;
    assert!(it.exists("leaves"));
    it.run_in("den", "/sethome").await.ok();
    let asked = async || it.cli(&["sessions", "show", "den"]).await.stdout.contains("waits to use terminal");
    eventually("the question", asked).await;
    it.run_in("den", "/approve").await.ok();
    run_with(&it, "succeeded").await;
    assert!(!it.exists("leaves"));
    assert!(it.run_in("den", "/approve").await.ok().contains("Nothing is waiting"));
}

#[tokio::test]
async fn a_url_is_tried_again_and_its_refusal_is_kept_apart_from_the_run() {
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let it = serve([say("Brewed.")]).await;
    add(&it, "in 1s", &["--deliver", &format!("http://{}/private", server.local_addr().unwrap()), "brew"])
        .await;
    for status in ["503 Busy", "403 Forbidden"] {
        let (mut peer, _) = perennial_testkit::in_time("a delivery", server.accept()).await.unwrap();
        let mut request = Vec::new();
        while !request.ends_with(br#""text":"Brewed."}"#) {
            request.push(peer.read_u8().await.unwrap());
        }
        peer.write_all(format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n").as_bytes()).await.unwrap();
    }
    let delivery = json!({ "status": "failed", "reason": "the server answered 403 Forbidden" });
    assert_eq!(run_with(&it, "succeeded").await["delivery"], delivery);
    wait_for_notice(&it, "was not delivered").await;
    assert!(!it.cli(&["cron", "list", "--json"]).await.ok().contains("private"));
}

#[tokio::test]
async fn each_heartbeat_starts_afresh_and_says_nothing_if_all_is_well() {
    let it = harness([say("HEARTBEAT_OK")]).with_agent_file("HEARTBEAT.md", "- check the kettle");
    let it = it.with_config("heartbeat.every = '1s'").serve().await;
    it.model().wait_for_requests(2).await;
    let request = it.model().last_request();
    assert!(
        request.messages.len() == 1 && request.mentions("check the kettle") && !request.offers("clarify")
    );
    assert_eq!(run_with(&it, "silent").await["job"], "heartbeat:main");
    assert_eq!(it.cli(&["status", "--json"]).await.json()["notices"], json!([]));
}

#[tokio::test]
async fn a_signed_webhook_runs_once_and_without_tools() {
    const BODY: &str = r#"{"issue":"tea is cold"}"#;
    // From `openssl dgst -sha256 -hmac`.
    const SIGNATURE: &str = "sha256=3c13f0498fc0bb0e9c765db3fd6f3a8c73c66bca7ff6f65e0742831ebce460be";
    let post = async |it: &Harness, path: &str, id: &str, body: &'static str| {
        let request = it.anonymous(Method::POST, path).header("X-Hub-Signature-256", SIGNATURE);
        request.header("X-GitHub-Delivery", id).body(body).send().await.unwrap().status().as_u16()
    };
    let config = "[webhooks.git]\nsecret = 'hook-secret-0123456789'\nprompt = 'Triage it.'";
    let mut it = harness([say("Triaged.")]).with_config(config).serve().await;
    assert_eq!(post(&it, "/hooks/git", "1", "{}").await, 401);
    assert_eq!(post(&it, "/hooks/other", "1", BODY).await, 404);
    assert_eq!(post(&it, "/hooks/git", "1", BODY).await, 202);
    let run = run_with(&it, "succeeded").await;
    let request = it.model().last_request();
    assert!(request.tools.is_empty() && request.mentions("Triage it.") && request.mentions("tea is cold"));
    assert_eq!(
        it.cli(&["sessions", "show", run["session"].as_str().unwrap(), "--json"]).await.json()["tainted"],
        true
    );

    it.kill_and_restart().await;
    it.model().set_script([say("[SILENT]")]);
    for id in ["1", "2"] {
        assert_eq!(post(&it, "/hooks/git", id, BODY).await, 202);
    }
    run_with(&it, "silent").await;
    it.cli(&["cron", "list"]).await.ok();
    assert_eq!(history(&it).await.len(), 2);
}

#[tokio::test]
async fn a_delivery_to_an_account_that_does_not_exist_is_refused() {
    let args = ["cron", "add", "--schedule", "@daily", "--deliver", "telegram:42", "brew"];
    assert!(harness([]).cli(&args).await.failed(2).contains("no channel account `telegram`"));
}
