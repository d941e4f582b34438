//! The agent loop, with a model that does well and one that does not.

use perennial_testkit::*;

use crate::{harness, serve};

fn write(path: &str, content: &str) -> Step {
    call("write_file", json!({ "path": path, "content": content }))
}

#[tokio::test]
async fn a_tool_is_called_and_its_result_answered_in_every_format() {
    for format in Format::ALL {
        let read = call("read_file", json!({ "path": "a.txt" })).thinking("a private thought");
        let home = harness([read, repeat_last_result()]).with_format(format);
        home.write("a.txt", "the port is 8080\n");

        let output = home.run("which port?").await;
        assert!(output.ok().contains("the port is 8080") && !output.ok().contains("private"), "{output:?}");
        assert!(home.model().requests().iter().all(|request| request.stream && request.format == format));
    }
}

#[tokio::test]
async fn after_ninety_steps_one_more_call_sums_up_without_tools() {
    let home = harness(Script::by(|request| match request.tools_disabled {
        true => say("so far, so good"),
        false => call("read_file", json!({ "path": request.step().to_string() })),
    }));
    let outcome = home.cli(&["run", "--json", "never stop"]).await.json();
    assert_eq!((&outcome["status"], &outcome["text"]), (&json!("out_of_steps"), &json!("so far, so good")));

    let requests = home.model().requests();
    assert_eq!(requests.len(), 91);
    assert_eq!(requests[90].body["tools"], requests[0].body["tools"], "the cached prefix is kept");
}

#[tokio::test]
async fn a_model_that_repeats_itself_is_warned_and_then_stopped() {
    let home = harness(Script::by(|_| shell("echo the same")));
    let output = home.run("go").await;
    assert!(output.failed(1).contains("loop"), "{output:?}");
    assert!(home.model().count() < 10);
    assert!(home.model().last_request().last_result().contains("same result"));
}

#[tokio::test]
async fn a_poll_whose_result_changes_goes_on() {
    let mut steps = vec![shell("echo x >> ticks; wc -l < ticks"); 10];
    steps.push(repeat_last_result());
    assert_eq!(harness(steps).run("poll").await.ok().trim(), "10");
}

#[tokio::test]
async fn calls_in_one_reply_run_side_by_side() {
    // Each call's hook waits until the other's has begun.
    let meet = "cat > /dev/null; touch met/$$; until [ $(ls met | wc -l) -ge 2 ]; do sleep 0.02; done";
    let reads = calls(["a", "b"].map(|path| call("read_file", json!({ "path": path }))));
    let home = harness([reads, say("done")]);
    home.configure(&format!("hooks = {{ timeout = '30s', after_tool = [{{ command = '{meet}' }}] }}"));
    std::fs::create_dir(home.home().join("met")).unwrap();
    home.write("a", "apple");
    home.write("b", "banana");

    home.run("read both").await.ok();
    let request = home.model().last_request();
    let results = request.results();
    assert!(results[0].contains("apple") && results[1].contains("banana"), "{results:?}");
    assert!(!results.concat().contains("hook"), "{results:?}");
}

#[tokio::test]
async fn calls_that_conflict_run_in_order() {
    let reply = calls([
        shell("sleep 0.2; echo first >> log"),
        shell("echo second >> log"),
        write("note", "one"),
        call("patch", json!({ "path": "./note", "old_string": "one", "new_string": "two" })),
        call("read_file", json!({ "path": "note" })),
    ]);
    let home = harness([reply, repeat_last_result()]);
    assert!(home.run("go").await.ok().contains("two"));
    assert_eq!(home.read("log"), "first\nsecond\n");
}

#[tokio::test]
async fn passing_failures_are_retried_and_leave_no_trace() {
    let flaky = say("a whole sentence").failing(500).failing(Failure::Cut);
    let home = harness([flaky, say("another").failing(Failure::EndEarly)]);
    assert_eq!(home.run_in("s", "one").await.ok(), "a whole sentence");
    assert_eq!(home.run_in("s", "two").await.ok(), "another");
    assert_eq!(home.model().count(), 5);
    assert_eq!(home.model().last_request().texts(Role::Assistant), ["a whole sentence"]);
}

#[tokio::test]
async fn half_a_call_before_an_error_is_neither_run_nor_kept() {
    let home = harness([shell("echo ran >> log").failing(Failure::ErrorEvent), say("done")]);
    assert_eq!(home.run("go").await.ok(), "done");
    assert_eq!(home.read("log"), "ran\n");

    let requests = home.model().requests();
    assert_eq!(requests[0].raw, requests[1].raw);
    assert_eq!(requests[2].results().len(), 1);
}

#[tokio::test]
async fn a_providers_error_is_shown_and_never_becomes_the_assistants_words() {
    let home = harness([fail(400)]);
    let output = home.run_in("s", "one").await;
    assert!(output.failed(1).contains("scripted failure 400") && output.stdout.is_empty(), "{output:?}");

    home.model().set_script(Script::by(|_| say("back")));
    assert_eq!(home.run_in("s", "two").await.ok(), "back");
    assert!(!home.model().last_request().mentions("scripted failure"));
}

#[tokio::test]
async fn an_empty_reply_is_retried_a_few_times_and_then_is_an_error() {
    let home = harness([say("")]);
    assert!(home.run_in("s", "one").await.failed(1).contains("empty"));
    assert!((2..=5).contains(&home.model().count()));

    home.model().set_script(Script::by(|_| say("back")));
    assert_eq!(home.run_in("s", "two").await.ok(), "back");
}

#[tokio::test]
async fn a_tool_that_prints_nothing_still_has_a_result() {
    let home = harness([calls([shell("true"), call("read_file", json!({ "path": "empty" }))]), say("done")]);
    home.write("empty", "");
    home.run("go").await.ok();
    let request = home.model().last_request();
    assert_eq!(request.results().iter().filter(|result| !result.trim().is_empty()).count(), 2, "{request:?}");
}

#[tokio::test]
async fn a_bad_call_goes_back_to_the_model_as_an_error() {
    let reply = calls([
        call_raw("write_file", r#"{"path": "a", "content": "cut sho"#),
        call("no.such tool", json!({})),
        call("terminal", json!({ "timeout": 5 })),
        write("b", "fine"),
    ]);
    let home = harness([reply, say("sorry")]);
    assert_eq!(home.run("go").await.ok(), "sorry");

    let request = home.model().last_request();
    for (result, clue) in request.results().into_iter().zip(["JSON", "no.such tool", "command"]) {
        assert!(result.contains(clue), "{result}");
    }
    assert_eq!((home.exists("a"), home.read("b")), (false, "fine".into()));
}

#[tokio::test]
async fn usage_is_what_the_provider_billed() {
    let home = harness([shell("true").billing(1000), say("done").billing(1200)]);
    let usage = home.cli(&["run", "--json", "go"]).await.json()["usage"].clone();
    assert_eq!((&usage["calls"], &usage["input_tokens"]), (&json!(2), &json!(2200)));
    assert_eq!(usage["output_tokens"], home.model().usage().output);
}

#[tokio::test]
async fn wide_characters_survive_every_cut() {
    let daemon = serve([]).await;
    for prefix in ["", "a", "ab", "abc"] {
        let wide = format!("{prefix}{}", "中".repeat(5000));
        let print = shell(format!("for n in 1 2 3 4 5 6 7; do printf {wide}; done"));
        daemon.model().set_script([calls([print, shell(format!("rm -r {wide}"))]), say(&wide)]);

        let session = format!("wide{}", prefix.len());
        let chat = daemon.command(&["chat", "--session", &session]).stdin(format!("{wide}\nno\n"));
        let output = chat.output().await;
        assert!(output.ok().contains(&wide) && output.stderr.contains("Allow terminal?"));
        assert!(!daemon.model().last_request().mentions("\u{fffd}"), "a character was cut in two");
        daemon.cli(&["sessions", "show", &session]).await.ok();
    }
    daemon.cli(&["sessions", "list"]).await.ok();
    assert!(daemon.tree().await.iter().all(|node| node.restarts == 0));
}

#[tokio::test]
async fn a_loop_is_found_even_when_its_result_overflows_to_a_new_file_each_time() {
    let home = harness(Script::by(|_| shell("seq 1 5000")))
        .with_config("limits = { result_chars = 2000, steps = 15 }");
    let output = home.run("go").await;
    assert!(output.failed(1).contains("loop"), "{output:?}");
}
