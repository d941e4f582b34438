//! Slash commands, messages in mid-turn, and spending.

use perennial_protocol::envelope::{Attendance, Prompt, Terms};
use perennial_testkit::*;

use crate::{connect, harness, serve};

/// A prompt from someone who is there to answer questions.
pub fn attended(text: &str) -> Prompt {
    Prompt { terms: Terms { attendance: Attendance::Present, ..Terms::default() }, ..Prompt::new(text) }
}

/// Answers with the first word of each user message.
fn recite() -> Script {
    Script::by(|request| {
        let words = request.texts(Role::User).into_iter().filter_map(|text| text.split_whitespace().next());
        say(words.collect::<Vec<_>>().join(" "))
    })
}

/// A dollar for each call.
fn priced() -> Harness {
    harness(Script::by(|_| say("ok").billing(10_000).cached(0)))
        .with_config("providers.mock.models.scripted = { input_price = 100, output_price = 0 }")
}

#[tokio::test]
async fn undo_and_retry_take_back_the_last_turn() {
    let home = harness(recite());
    assert!(home.run_in("s", "/undo").await.failed(2).contains("nothing to undo"));
    for message in ["one", "two", "/undo", "three"] {
        home.run_in("s", message).await.ok();
    }
    assert_eq!(home.run_in("s", "/retry").await.ok(), "one three");
    assert_eq!(home.model().last_request().last_user().matches("[Context").count(), 1);
}

#[tokio::test]
async fn a_branch_shares_the_past_and_not_the_future() {
    let home = harness(recite());
    for message in ["one", "two", "/branch other", "three"] {
        home.run_in("s", message).await.ok();
    }
    assert_eq!(home.run_in("other", "four").await.ok(), "one two four");
    home.run_in("other", "/undo").await.ok();
    home.run_in("other", "/undo").await.ok();
    assert_eq!(home.run_in("other", "five").await.ok(), "one five");
    assert!(home.run_in("s", "/new other").await.failed(2).contains("exists"));
    assert!(home.run_in("s", "/resume").await.ok().contains("one (branch)"));
}

#[tokio::test]
async fn a_session_keeps_its_model_effort_and_tools_and_refuses_bad_ones() {
    let home = harness(recite());
    for command in ["/model mock/other", "/THINK high", "/tools read_file", "hi"] {
        home.run_in("s", command).await.ok();
    }
    let request = home.model().last_request();
    assert_eq!((request.model.as_str(), &request.body["reasoning_effort"]), ("other", &json!("high")));
    assert_eq!(request.tools, ["read_file"]);

    for (command, complaint) in [
        ("/model nowhere/x", "nowhere"),
        ("/tools raed", "read_file"),
        ("/think hard", "medium"),
        ("/frob", "/help"),
    ] {
        assert!(home.run_in("s", command).await.failed(2).contains(complaint), "{command}");
    }
    assert!(home.run_in("s", "/status").await.ok().contains("mock/other"));
}

#[tokio::test]
async fn every_listed_command_is_known() {
    let home = harness(recite());
    let help = home.run("/help").await;
    let names: Vec<_> = help.ok().split(['`', ' ', '\n']).filter(|word| word.starts_with('/')).collect();
    for name in
        "new resume stop retry undo branch status model usage approve deny help compact steer queue insights"
            .split(' ')
    {
        assert!(names.contains(&format!("/{name}").as_str()), "{name}");
        let output = home.run(&format!("/{name}")).await;
        assert!(matches!(output.code, Some(0 | 2)) && !output.stderr.contains("no command"), "{output:?}");
    }
}

#[tokio::test]
async fn a_message_in_mid_turn_interrupts_steers_or_queues() {
    let history = "first second";
    for setting in ["interrupt", "steer", "queue"] {
        let script = Script::by(|request| {
            if request.step() == 0 { shell("touch begun; cat gate") } else { recite().step(request) }
        });
        let daemon = harness(script).with_config(&format!("when_busy = '{setting}'")).serve().await;
        let gate = daemon.fifo("gate");
        let client = connect(&daemon).await;
        let session = "s".parse().unwrap();
        let say = async |text| client.say(&session, attended(text)).await.unwrap().turn.unwrap();

        let first = say("first").await;
        daemon.wait_for_file("begun").await;
        let second = say("second").await;
        if setting != "interrupt" {
            gate.write("through").await;
        }
        let (first, second) = (
            client.outcome(&session, &first).await.unwrap(),
            client.outcome(&session, &second).await.unwrap(),
        );
        let expected = match setting {
            "interrupt" => "Interrupted by a newer message.",
            "steer" => history,
            _ => "first",
        };
        assert_eq!((first.text.as_str(), second.text.as_str()), (expected, history), "{setting}");
    }
}

#[tokio::test]
async fn stop_drops_what_was_queued() {
    let daemon = serve([shell("touch begun; sleep 600")]).await;
    let client = connect(&daemon).await;
    let session = "s".parse().unwrap();
    let mut keys = Vec::new();
    for text in ["first", "/queue second", "/queue third"] {
        keys.push(client.say(&session, attended(text)).await.unwrap().turn.unwrap());
        daemon.wait_for_file("begun").await;
    }
    daemon.run_in("s", "/stop").await.ok();

    for key in keys {
        assert_eq!(client.outcome(&session, &key).await.unwrap().status.to_string(), "stopped");
    }
    assert_eq!(daemon.model().count(), 1);
}

#[tokio::test]
async fn a_daily_cap_warns_once_and_then_stops() {
    let home = priced().with_config("spend = { daily = 4, warn_at = 0.5 }");
    let mut warned = Vec::new();
    for _ in 0..4 {
        warned.push(home.run("hi").await.stderr.contains("of the daily cap of $4.00"));
    }
    assert_eq!(warned, [false, false, true, false]);
    assert!(home.run("hi").await.failed(1).contains("Raise spend.daily"));
    assert_eq!(home.model().count(), 4);

    home.configure("spend = { daily = 100, monthly = 4 }");
    assert!(home.run("hi").await.failed(1).contains("Raise spend.monthly"));
}

#[tokio::test]
async fn usage_shows_cost_and_cache_hits() {
    let home = priced();
    home.run_in("s", "hi").await.ok();
    assert!(home.run_in("s", "/usage").await.ok().contains("Cost: $1.00"));
    home.model().set_script(Script::by(|_| say("ok").billing(10_000).cached(8000)));
    home.run_in("s", "again").await.ok();

    assert!(home.run_in("s", "/usage").await.ok().contains("20000 tokens, 40% from the cache"));
    let insights = home.run("/insights 7").await;
    for part in ["2 model calls", "█", "mock/scripted", "main"] {
        assert!(insights.ok().contains(part), "{part} is not in {insights:?}");
    }
}

#[tokio::test]
async fn the_auxiliary_model_names_a_chat() {
    let script =
        Script::by(|request| say(if request.model == "namer" { "\"A Friendly Greeting\"" } else { "hi" }));
    let daemon = harness(script).with_config("aux_model = 'mock/namer'").serve().await;
    let client = connect(&daemon).await;
    let session = "s".parse().unwrap();
    client.say(&session, attended("hello there")).await.unwrap();
    eventually("the title", async || {
        client.session(&session).await.is_ok_and(|it| it.title == "A Friendly Greeting")
    })
    .await;
}

#[tokio::test]
async fn undo_stops_at_a_summary() {
    let home =
        harness(Script::by(
            |request| if request.tools_disabled { say("summary") } else { recite().step(request) },
        ));
    for message in ["one", "two", "three", "/compact", "/undo"] {
        home.run_in("s", message).await.ok();
    }
    assert!(home.run_in("s", "/undo").await.failed(2).contains("nothing to undo"));
    assert_eq!(home.run_in("s", "four").await.ok(), "one [A four");
}

#[tokio::test]
async fn a_message_from_before_a_question_is_not_its_answer() {
    let gate = Gate::new();
    let script =
        [call("clarify", json!({"question": "Delete it?"})).behind(&gate), repeat_last_result(), say("next")];
    let mut daemon = harness(script).with_config("when_busy = 'queue'").serve().await;
    let (client, session) = (connect(&daemon).await, "s".parse().unwrap());
    let first = client.say(&session, attended("go")).await.unwrap().turn.unwrap();
    gate.reached().await;
    client.say(&session, attended("yes, and add tests")).await.unwrap();
    gate.open();
    eventually("the question", async || {
        client.session(&session).await.is_ok_and(|it| !it.questions.is_empty())
    })
    .await;
    daemon.kill_and_restart().await;

    client.say(&session, attended("no")).await.unwrap();
    assert_eq!(client.outcome(&session, &first).await.unwrap().text, "no");
}
