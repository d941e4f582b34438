//! Sub-agents, and the policy of their pool.

use std::time::Duration;

use perennial_testkit::*;

use crate::{connect, harness, serve};

/// The parent plays the first script. A child, whose goal begins with "task", plays the second.
fn family(parent: impl Into<Script>, child: impl Into<Script>) -> Script {
    let (parent, child) = (parent.into(), child.into());
    Script::by(move |request| if is_child(request) { child.step(request) } else { parent.step(request) })
}

fn is_child(request: &Request) -> bool {
    request.first_user().starts_with("task")
}

fn delegate(arguments: Value) -> [Step; 2] {
    [call("delegate_task", arguments), repeat_last_result()]
}

fn tasks(count: usize) -> Value {
    json!({ "tasks": (0..count).map(|n| json!({ "goal": format!("task {n}") })).collect::<Vec<_>>() })
}

/// The first sub-agent that the request names.
fn child_name(request: &Request) -> String {
    let word = request
        .results()
        .into_iter()
        .flat_map(|text| text.split([' ', ':']))
        .find(|word| word.starts_with("sub-"));
    word.unwrap().into()
}

/// Delegates at every step that it can, to whoever it can.
fn greedy() -> Script {
    Script::by(|request| match request.offers("delegate_task") && !request.tools_disabled {
        true => call("delegate_task", tasks(4)),
        false => say("leaf").after(Duration::from_millis(20)),
    })
}

#[tokio::test]
async fn a_child_starts_fresh_with_fewer_tools_and_only_its_result_comes_back() {
    let parent = [
        shell("export PARENT=yes"),
        call("delegate_task", json!({"goal": "task: look"})),
        repeat_last_result(),
    ];
    let home = harness(family(parent, [shell("echo secret-step $PARENT"), say("found it")]));

    assert!(home.run("the parent's own words").await.ok().ends_with("answered]\nfound it"));
    let (children, parents): (Vec<_>, Vec<_>) =
        home.model().requests().into_iter().partition(|it| is_child(it));
    assert_eq!(children[0].texts(Role::User), ["task: look"]);
    assert_eq!(children[1].last_result().trim(), "secret-step");
    assert!(children[0].tools.iter().all(|tool| parents[0].offers(tool)));
    for tool in ["clarify", "memory", "send_message", "cronjob", "delegate_task"] {
        assert!(!children[0].offers(tool), "{tool}");
    }
    assert!(!parents[2].mentions("secret-step"));
}

#[tokio::test]
async fn a_child_can_have_its_own_agent_model_and_tools_but_none_that_its_parent_lacks() {
    let order = json!({"goal": "task", "agent": "critic", "tools": ["read_file", "terminal"]});
    let home =
        harness(family(delegate(order), [say("ok")])).with_config("agents.critic.model = 'mock/stern'");
    home.write_home("agents/critic/SOUL.md", "You find fault.");

    home.cli(&["run", "--tools", "delegate_task,file", "go"]).await.ok();
    let child = home.model().requests()[1].clone();
    assert_eq!((child.model.as_str(), child.tools.clone()), ("stern", vec!["read_file".to_owned()]));
    assert!(child.system.contains("You find fault."));
}

#[tokio::test]
async fn tasks_beyond_the_width_queue_and_results_keep_their_order() {
    let gate = Gate::new();
    let echo = Script::by({
        let gate = gate.clone();
        move |request| say(format!("did {}", request.first_user())).behind(&gate)
    });
    let daemon = serve(family(delegate(tasks(7)), echo)).await;
    let turn = daemon.send("go").await;
    gate.reached_by(3).await;
    let delegates = daemon.tree().await.into_iter().filter(|node| node.path.contains("/delegates/delegate/"));
    assert_eq!(delegates.count(), 3);
    gate.open();

    let answer = daemon.answer(turn).await;
    let results: Vec<_> = answer.lines().filter(|line| line.starts_with("did")).collect();
    assert_eq!(results, (0..7).map(|n| format!("did task {n}")).collect::<Vec<_>>());
    assert_eq!(daemon.model().peak_in_flight(), 3);
}

#[tokio::test]
async fn endless_fan_out_stays_within_depth_and_width() {
    let home = harness(greedy())
        .with_config("limits.steps = 1\ndelegation = { max_depth = 2, max_parallel = 2, steps = 1 }");
    home.run("go").await.ok();

    let leaves =
        home.model().requests().into_iter().filter(|request| !request.offers("delegate_task")).count();
    // The root and its 4 children each delegate and sum up; their 16 children only answer.
    assert_eq!((home.model().count(), leaves), (5 * 2 + 16, 16));
    assert!(home.model().peak_in_flight() <= 4);
}

#[tokio::test]
async fn endless_fan_out_stays_within_the_budget() {
    const BUDGET: u64 = 60_000;
    let home = harness(greedy())
        .with_config(&format!("limits.steps = 4\ndelegation = {{ max_depth = 9, max_tokens = {BUDGET} }}"));
    home.run("go").await;

    let children: Vec<_> = home.model().requests().into_iter().filter(|request| is_child(request)).collect();
    let spent: u64 = children.iter().map(|request| request.tokens()).sum();
    assert!((BUDGET / 4..=BUDGET).contains(&spent), "the children used {spent}");
    assert!(home.model().requests().iter().any(|request| request.last_result().contains("out of budget")));
}

#[tokio::test]
async fn one_model_call_at_a_time_does_not_deadlock_a_waiting_parent() {
    let home = harness(family(delegate(tasks(3)), [say("ok").after(Duration::from_millis(20))]))
        .with_config("limits.model_calls = 1");
    assert_eq!(home.run("go").await.ok().matches("answered").count(), 3);
    assert_eq!(home.model().peak_in_flight(), 1);
}

#[tokio::test]
async fn a_result_must_satisfy_its_schema() {
    let order = json!({"goal": "task", "schema": {"type": "object", "required": ["count"]}});
    let home =
        harness(family(delegate(order), [say("three"), say("{}"), say("```json\n{\"count\": 3}\n```")]));
    assert!(home.run("go").await.ok().ends_with("answered]\n{\"count\":3}"));

    home.model().set_script(family(
        delegate(json!({"goal": "task", "schema": {"type": "number"}})),
        Script::by(|_| say("no")),
    ));
    assert!(home.run("go").await.ok().contains("did not satisfy its JSON Schema"));
}

#[tokio::test]
async fn a_child_that_ran_out_of_steps_can_be_continued() {
    let parent = Script::by(|request| match request.step() {
        0 => call("delegate_task", json!({"goal": "task"})),
        1 => call("delegate_task", json!({"goal": "go on", "resume": child_name(request)})),
        _ => say(request.results().join("\n")),
    });
    let home = harness(family(parent, [shell("echo 1"), say("halfway"), say("all done")]))
        .with_config("delegation.steps = 1");
    let answer = home.run("go").await;
    assert!(answer.ok().contains("out of steps; `resume` continues it]\nhalfway"));
    assert!(answer.ok().ends_with("answered]\nall done"));
}

#[tokio::test]
async fn a_failure_cancels_siblings_only_where_the_policy_says() {
    for (policy, fate) in [("continue", "answered"), ("cancel", "stopped")] {
        let never = Gate::new();
        let child = Script::by(move |request| match request.first_user() {
            "task 0" => fail(Failure::Body(400, r#"{"error":{"message":"no such luck"}}"#.into())),
            _ if policy == "cancel" => say("late").behind(&never),
            _ => say("fine"),
        });
        let home = harness(family(delegate(tasks(4)), child))
            .with_config(&format!("delegation.on_failure = '{policy}'"));
        let answer = home.run("go").await;
        assert!(answer.ok().contains("no such luck"), "{answer:?}");
        assert_eq!(answer.ok().matches(&format!(": {fate}]")).count(), 3, "{answer:?}");
    }
}

#[tokio::test]
async fn a_deadline_ends_a_child_and_its_command() {
    let home =
        harness(family(delegate(tasks(1)), [shell("sleep 600")])).with_config("delegation.deadline = '1s'");
    assert!(home.run("go").await.ok().contains(": out of time]"));
    eventually("the command to end", async || home.processes().is_empty()).await;
}

#[tokio::test]
async fn stop_ends_the_whole_subtree() {
    let child = Script::by(|request| match request.offers("delegate_task") {
        true => call("delegate_task", tasks(2)),
        false => shell("echo up >> log; sleep 600"),
    });
    let daemon = harness(child).with_config("delegation.max_depth = 2").serve().await;
    let _turn = daemon.send("go").await;
    daemon.wait_for_text("log", "up\nup\nup\nup\n").await;

    assert_eq!(daemon.run_in("test", "/stop").await.ok(), "Stopped.");
    eventually("only the daemon to be left", async || daemon.processes().len() == 1).await;
    eventually("every session to be idle", async || {
        let sessions = daemon.cli(&["sessions", "list", "--json"]).await.json();
        sessions.as_array().unwrap().iter().filter(|session| session["state"] == "idle").count() == 7
    })
    .await;
    assert_eq!(daemon.model().count(), 7);
}

#[tokio::test]
async fn a_tree_goes_on_from_its_last_step_with_or_without_a_daemon() {
    let home =
        harness(family(delegate(tasks(1)), [shell("echo ran >> log; cat gate"), repeat_last_result()]));
    let gate = home.fifo("gate");
    let run = home.command(&["run", "go"]).spawn();
    home.wait_for_file("log").await;
    run.kill().await;
    gate.write("through").await;

    assert!(home.cli(&["resume"]).await.ok().ends_with("answered]\nthrough"));
    assert_eq!((home.read("log").as_str(), home.model().count()), ("ran\n", 4));
}

#[tokio::test]
async fn a_detached_result_waits_out_a_long_turn_and_a_kill_and_arrives_once() {
    let (child_gate, parent_gate) = (Gate::new(), Gate::new());
    let parent = [
        call("delegate_task", json!({"goal": "task", "background": true})),
        say("started").behind(&parent_gate),
        say("noted"),
    ];
    let mut daemon = serve(family(parent, [say("the findings").behind(&child_gate)])).await;
    let turn = daemon.send("go").await;
    parent_gate.reached().await;
    child_gate.reached().await;
    daemon.kill_and_restart().await;
    child_gate.open();
    eventually("the child to report", async || {
        !daemon.run_in("test", "/status").await.ok().contains("Sub-agent")
    })
    .await;
    daemon.kill_and_restart().await;
    parent_gate.open();

    assert_eq!(daemon.answer(turn).await, "started");
    eventually("the result's turn", async || daemon.model().last_request().mentions("the findings")).await;
    daemon.run_in("test", "/queue anything else?").await;
    let heard = daemon.model().last_request();
    assert_eq!(heard.texts(Role::User).iter().filter(|text| text.contains("the findings")).count(), 1);
}

#[tokio::test]
async fn a_parent_steers_and_cancels_a_detached_child() {
    let (steered, child_gate) = (Gate::new(), Gate::new());
    let parent = Script::by({
        let steered = steered.clone();
        move |request| match request.step() {
            0 => call("delegate_task", json!({"goal": "task", "background": true})),
            1 => shell("while [ ! -e begun ]; do sleep 0.05; done"),
            2 => call(
                "sessions",
                json!({"action": "steer", "session": child_name(request), "message": "look left"}),
            ),
            3 => shell("echo > gate"),
            4 => {
                call("sessions", json!({"action": "cancel", "session": child_name(request)})).behind(&steered)
            }
            _ => say("ok"),
        }
    });
    let daemon =
        serve(family(parent, [shell("touch begun; cat gate"), say("never").behind(&child_gate)])).await;
    let _gate = daemon.fifo("gate");
    let turn = daemon.send("go").await;
    child_gate.reached().await;
    assert!(
        daemon
            .model()
            .requests()
            .iter()
            .any(|request| is_child(request) && request.last_user().ends_with("look left"))
    );
    steered.open();

    daemon.answer(turn).await;
    eventually("the parent to hear", async || {
        daemon.model().last_request().last_user().contains(": stopped]")
    })
    .await;
}

#[tokio::test]
async fn a_child_sees_no_session_but_its_own() {
    let child = [
        calls([
            call("sessions", json!({"action": "list"})),
            call("sessions", json!({"action": "history", "session": "diary"})),
        ]),
        say("ok"),
    ];
    let reader = [call("sessions", json!({"action": "history", "session": "diary"})), repeat_last_result()];
    let home = harness([say("noted")]);
    home.run_in("diary", "my private thought").await.ok();

    home.model().set_script(reader);
    assert!(home.run("read it").await.ok().contains("user: my private thought"));
    home.model().set_script(family(delegate(tasks(1)), child));
    home.run("go").await.ok();
    assert!(
        !home
            .model()
            .requests()
            .iter()
            .any(|request| is_child(request) && request.mentions("private thought"))
    );
}

#[tokio::test]
async fn agents_that_message_each_other_come_to_a_stop() {
    let daemon = serve([say("hello")]).await;
    for name in ["ping", "pong"] {
        daemon.run_in(name, name).await.ok();
    }
    daemon.model().set_script(Script::by(|request| {
        let other = if request.first_user().starts_with("ping") { "pong" } else { "ping" };
        match request.step_in_turn() {
            0 => call("sessions", json!({"action": "send", "session": other, "message": "your turn"})),
            _ => repeat_last_result(),
        }
    }));
    daemon.run_in("ping", "begin").await.ok();

    let results = |text: &str| {
        daemon
            .model()
            .requests()
            .iter()
            .filter(|it| it.step_in_turn() == 1 && it.last_result().starts_with(text))
            .count()
    };
    eventually("the cap", async || (results("Sent"), results("Not sent")) == (8, 1)).await;
}

#[tokio::test]
async fn an_approval_from_a_child_is_asked_in_the_chat_and_settles_only_itself() {
    let child = Script::by(|request| match request.step() {
        0 => shell(format!("rm -r {}", request.first_user().replace(' ', ""))),
        _ => repeat_last_result(),
    });
    let daemon = serve(family(delegate(tasks(2)), child)).await;
    ["task0/file", "task1/file"].iter().for_each(|path| daemon.write(path, ""));
    let client = connect(&daemon).await;
    let session = "test".parse().unwrap();
    let key = client.say(&session, crate::commands::attended("go")).await.unwrap().turn.unwrap();
    eventually("both questions", async || {
        client.session(&session).await.is_ok_and(|it| it.questions.len() == 2)
    })
    .await;

    let questions = client.session(&session).await.unwrap().questions;
    let id =
        |folder| questions.iter().find(|it| format!("{:?}", it.about).contains(folder)).unwrap().id.clone();
    assert!(daemon.run_in("test", "/approve").await.failed(2).contains("several"));
    daemon.run_in("test", &format!("/approve {}", id("task1"))).await.ok();
    assert!(
        daemon.run_in("test", &format!("/deny {}", id("task1"))).await.failed(2).contains("was answered")
    );
    daemon.run_in("test", &format!("/deny {}", id("task0"))).await.ok();

    assert!(client.outcome(&session, &key).await.unwrap().text.contains("denied"));
    assert_eq!((daemon.exists("task0"), daemon.exists("task1")), (true, false));
}

#[tokio::test]
async fn a_worktree_s_branch_is_merged_or_discarded_and_nothing_is_left() {
    for (action, command, merged) in [
        ("merge", "echo new > added", true),
        ("discard", "echo new > added", false),
        ("merge", "true", false),
    ] {
        let parent = Script::by(move |request| match request.step() {
            0 => call("delegate_task", json!({"goal": "task", "worktree": true})),
            1 => call("sessions", json!({"action": action, "session": child_name(request)})),
            _ => say(request.results().join("\n")),
        });
        let home = harness(family(parent, [shell(command), say("done")]));
        let git = async |script: &str| home.program("sh", &["-c", script]).output().await.ok().to_owned();
        git("git init -q -b main && git -c user.name=test -c user.email=test@localhost commit -q --allow-empty -m first").await;

        let answer = home.run("go").await;
        assert_eq!(
            answer.ok().contains("Its work is on branch perennial/sub-"),
            command != "true",
            "{answer:?}"
        );
        assert_eq!(home.exists("added"), merged, "{answer:?}");
        assert_eq!(git("git branch; git worktree list | wc -l; git status --porcelain").await, "* main\n1");
        assert_eq!(home.home().join("worktrees").read_dir().unwrap().count(), 0);
    }
}

#[tokio::test]
async fn an_exit_notice_does_not_renew_the_budget() {
    let parent = Script::by(|request| match (request.texts(Role::User).len(), request.step_in_turn()) {
        (_, 0) => call("delegate_task", tasks(1)),
        (1, 1) => call("terminal", json!({"command": "true", "background": true, "notify": true})),
        _ => say("over"),
    });
    let daemon = harness(family(parent, [say("spent").billing(6000)]))
        .with_config("delegation.max_tokens = 6000")
        .serve()
        .await;
    daemon.ask("go").await;
    eventually("the second task's end", async || {
        daemon.model().last_request().last_result().contains("out of budget")
    })
    .await;
    assert_eq!(daemon.model().requests().iter().filter(|request| is_child(request)).count(), 1);
}
