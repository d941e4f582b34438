//! The built-in tools, as a model meets them.

use perennial_testkit::*;

use crate::{harness, serve};

/// Runs the steps in one turn, and gives what each returned.
async fn results(home: &Harness, steps: impl IntoIterator<Item = Step>) -> Vec<String> {
    home.model().set_script(steps.into_iter().chain([say("done")]).collect::<Vec<_>>());
    assert_eq!(home.run("go").await.ok(), "done");
    home.model().last_request().results().into_iter().map(String::from).collect()
}

fn process(action: &str) -> Step {
    call("process", json!({ "action": action }))
}

#[tokio::test]
async fn tools_have_the_names_and_arguments_that_skills_expect() {
    let home = harness([say("hi")]);
    home.run("hi").await.ok();
    let request = home.model().last_request();
    let expected = [
        ("terminal", json!(["command"])),
        ("process", json!(["action"])),
        ("read_file", json!(["path"])),
        ("write_file", json!(["path", "content"])),
        ("patch", json!(["path", "old_string", "new_string"])),
        ("search_files", json!(["pattern"])),
    ];
    for (name, required) in expected {
        let index = request.tools.iter().position(|tool| tool == name).expect(name);
        assert_eq!(request.body["tools"][index]["function"]["parameters"]["required"], required);
    }
    assert!(request.offers("todo"));
}

#[tokio::test]
async fn toolsets_compose_and_a_tool_that_is_not_offered_does_not_run() {
    let home = harness([shell("touch ran"), say("done")]);
    home.configure("toolsets = { looking = ['read_file', 'search_files'], planning = ['looking', 'todo'] }");
    home.cli(&["run", "--tools", "planning,patch", "go"]).await.ok();

    let mut offered = home.model().last_request().tools.clone();
    offered.sort();
    assert_eq!(offered, ["patch", "read_file", "search_files", "todo"]);
    assert!(!home.exists("ran"));
    assert!(home.cli(&["run", "--tools", "termnial", "go"]).await.failed(2).contains("termnial"));
}

#[tokio::test]
async fn nothing_in_a_request_names_a_tool_that_is_not_offered() {
    let daemon = serve([say("hi")]).await;
    daemon.run("hi").await.ok();
    let all = daemon.model().last_request().tools.clone();
    for only in &all {
        daemon.cli(&["run", "--tools", only, "hi"]).await.ok();
        let sent = daemon.model().last_request().body.to_string();
        // Names without an underscore are ordinary words too.
        for other in all.iter().filter(|other| *other != only && other.contains('_')) {
            assert!(!sent.contains(other), "with only {only}, the request names {other}: {sent}");
        }
    }
}

#[tokio::test]
async fn numbers_and_booleans_in_quotes_are_understood() {
    let home = harness([]);
    home.write("list", "one\ntwo\nthree\n");
    let read = call("read_file", json!({ "path": "list", "offset": "2", "limit": "1" }));
    let patch =
        call("patch", json!({ "path": "list", "old_string": "t", "new_string": "T", "replace_all": "true" }));
    let seen = &results(&home, [read, patch]).await[0];
    assert!(seen.contains("two") && !seen.contains("three"), "{seen}");
    assert_eq!(home.read("list"), "one\nTwo\nThree\n");
}

#[tokio::test]
async fn files_are_written_searched_and_patched() {
    let home = harness([]);
    let patch = |old: &str, new: &str| {
        call("patch", json!({ "path": "src/a.py", "old_string": old, "new_string": new }))
    };
    let steps = [
        call("write_file", json!({ "path": "src/a.py", "content": "def f():\n    x = 1\n    return x\n" })),
        call("search_files", json!({ "pattern": "return \\w" })),
        patch("x", "y"),
        patch("\tx  = 1\n\treturn x", "\treturn 1"),
    ];
    let results = results(&home, steps).await;
    assert!(results[1].contains("src/a.py"), "{results:?}");
    assert_eq!(home.read("src/a.py"), "def f():\n    return 1\n", "{results:?}");
}

#[tokio::test]
async fn what_overflows_a_result_can_be_read_from_a_file() {
    let read_the_middle = Script::by(|request| match request.step() {
        0 => shell("seq 1 20000"),
        1 => {
            let word = request.last_result().split_whitespace().find(|word| word.starts_with('/'));
            let path = word.unwrap_or_default().trim_end_matches([']', '.', ',', ';']);
            call("read_file", json!({ "path": path, "offset": 12345, "limit": 1 }))
        }
        _ => repeat_last_result(),
    });
    let home = harness(read_the_middle).with_config("limits.result_chars = 2000");
    assert!(home.run("go").await.ok().contains("12345"), "{:?}", home.model().last_request());

    let request = home.model().last_request();
    let capped = request.results()[0];
    assert!(
        capped.chars().count() <= 2000 && capped.starts_with("1\n2\n") && capped.contains("20000"),
        "{capped}"
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn floods_of_output_cost_no_memory_and_hold_nobody_up() {
    let floods = [
        shell("printf start; head -c 100000000 /dev/zero | tr '\\0' x; cat gate"),
        call("terminal", json!({ "command": "yes", "timeout": 1 })),
        say("done"),
    ];
    let floods = Script::from(floods);
    let script =
        Script::by(move |r| if r.first_user().contains("flood") { floods.step(r) } else { say("hello") });
    let daemon = serve(script).await;
    let peak_kb = || {
        let status = daemon.read(format!("/proc/{}/status", daemon.daemon().pid()));
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap()
    };
    daemon.ask("warm up").await;
    daemon.cli(&["sessions", "search", "warm"]).await.ok();
    let before = peak_kb();
    let (gate, turn) = (daemon.fifo("gate"), daemon.send_to("loud", "flood").await);
    daemon.model().wait_for_requests(2).await;
    assert_eq!(daemon.ask("hi").await, "hello");
    gate.write("end").await;
    assert_eq!(daemon.answer(turn).await, "done");

    let request = daemon.model().last_request();
    assert!(request.results()[0].starts_with("startxxx") && request.results()[0].ends_with("xxxend"));
    assert!(request.results().iter().all(|result| result.len() <= 30_000));

    assert!(peak_kb() - before < 40_000, "from {before} to {} kB", peak_kb());
}

#[tokio::test]
async fn a_session_keeps_its_directory_and_exports_between_runs() {
    let script = [
        shell("mkdir sub; cd sub; export TEA=green"),
        say("ok"),
        shell("echo $TEA $PWD"),
        repeat_last_result(),
    ];
    let home = harness(script);
    home.run_in("s", "one").await.ok();
    assert_eq!(home.run_in("s", "two").await.ok(), format!("green {}", home.path("sub").display()));
}

#[tokio::test]
async fn a_background_job_takes_input_and_a_command_can_have_a_terminal() {
    let steps = [
        call("terminal", json!({ "command": "read name; echo hello $name", "background": true })),
        call("process", json!({ "action": "submit", "data": "world" })),
        process("wait"),
        call("terminal", json!({ "command": "test -t 0 && echo tty || echo none", "pty": true })),
        shell("test -t 0 && echo tty || echo none"),
    ];
    let results = results(&harness([]), steps).await;
    assert!(results[2].contains("hello world"), "{results:?}");
    assert_eq!([results[3].trim(), results[4].trim()], ["tty", "none"]);
}

#[tokio::test]
async fn a_job_that_ends_after_a_restart_gives_notice_once() {
    let job = call("terminal", json!({ "command": "cat gate", "background": true, "notify": true }));
    let mut daemon = serve([job, say("started"), say("it has ended"), say("nothing new")]).await;
    let gate = daemon.fifo("gate");
    assert_eq!(daemon.ask("build it").await, "started");
    daemon.kill_and_restart().await;
    gate.write("build passed").await;

    let told = async || daemon.cli(&["sessions", "show", "test"]).await.ok().contains("it has ended");
    eventually("the notice to be answered", told).await;
    assert!(daemon.model().last_request().last_user().contains("cat gate"));
    daemon.kill_and_restart().await;
    assert_eq!(daemon.ask("any news?").await, "nothing new");
    assert_eq!(daemon.model().count(), 4);
}

#[tokio::test]
async fn the_todo_list_outlasts_the_process() {
    let plan = call("todo", json!({ "todos": [{ "content": "water the plants" }] }));
    let home = harness([plan, say("noted"), call("todo", json!({})), repeat_last_result()]);
    home.run_in("s", "plan").await.ok();
    assert!(home.run_in("s", "what is left?").await.ok().contains("water the plants"));
}

#[tokio::test]
async fn clarify_brings_the_users_choice_and_never_waits_for_nobody() {
    let ask = call("clarify", json!({ "question": "Which tea?", "choices": ["green", "black"] }));
    let home = harness([ask, repeat_last_result()]);
    let chat = home.command(&["chat"]).stdin("make tea\n2\n").output().await;
    assert!(chat.stderr.contains("Which tea?"), "{chat:?}");
    assert_eq!(chat.ok().trim(), "black");

    home.run("make tea").await.ok();
    assert_eq!(home.model().count(), 4);
}
