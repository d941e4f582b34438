//! Providers, wire formats and failover.

use perennial_testkit::{
    Format, Harness, KEY, MockModel, Request, Script, Step, Value, call, fail, json, repeat_last_result, say,
};

use crate::harness;

const FORMATS: [(Format, &str); 3] = [
    (Format::Chat, "openai-chat"),
    (Format::Responses, "openai-responses"),
    (Format::Anthropic, "anthropic"),
];

fn reading() -> Script {
    let read: Step = call("read_file", json!({ "path": "note.txt" }));
    Script::each_turn([read.thinking("A private thought.").saying("Looking."), repeat_last_result()])
}

fn with_note() -> Harness {
    let home = harness(reading());
    home.write("note.txt", "the kettle is on\n");
    home
}

fn add_provider(home: &Harness, name: &str, api: &str, model: &MockModel) {
    let url = model.url();
    home.configure(&format!(
        "[providers.{name}]\napi = '{api}'\nbase_url = '{url}'\napi_keys = ['{KEY}']\nretries = 0"
    ));
}

#[tokio::test]
async fn the_same_conversation_passes_in_each_format() {
    for (format, _) in FORMATS {
        let home = with_note().with_format(format);
        let run = home.run("What does the note say?").await;
        assert!(run.ok().contains("the kettle is on") && !run.stdout.contains("private"), "{run:?}");
        let last = home.model().last_request();
        assert_eq!((last.format, last.messages[1].thinking.as_deref()), (format, Some("A private thought.")));
    }
}

#[tokio::test]
async fn one_session_moves_between_all_three_formats() {
    let home = with_note();
    let models = FORMATS.map(|(_, api)| {
        let model = MockModel::start(reading());
        add_provider(&home, api, api, &model);
        model
    });
    for (turn, index) in [0, 1, 2, 1, 0, 2].into_iter().enumerate() {
        let (format, api) = FORMATS[index];
        let run =
            home.cli(&["run", "--session", "tour", "--model", &format!("{api}/m"), "Read it again."]).await;
        assert!(run.ok().contains("the kettle is on"), "{run:?}");
        let last = models[index].last_request();
        assert_eq!((last.format, last.results().len()), (format, turn + 1));
    }
    assert!(models.iter().all(|model| model.refusals().is_empty()));
}

/// A body without its cache markers, and without the brackets that close its list of messages.
fn prefix(request: &Request) -> String {
    let body =
        std::str::from_utf8(&request.raw).unwrap().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    body.strip_suffix("]}").unwrap().to_owned()
}

#[tokio::test]
async fn requests_recur_byte_for_byte_across_a_restart() {
    for (format, _) in FORMATS {
        let home = with_note().with_format(format);
        home.run_in("work", "What does the note say?").await.ok();
        home.run_in("work", "And now?").await.ok();
        let bodies: Vec<_> = home.model().requests().iter().map(|request| prefix(request)).collect();
        assert_eq!(bodies.len(), 4);
        for pair in bodies.windows(2) {
            assert!(pair[1].starts_with(&pair[0]), "{format:?}:\n{}\n{}", pair[0], pair[1]);
        }
    }
}

#[tokio::test]
async fn a_fallback_answers_and_the_user_is_told() {
    let (home, spare) = (harness([fail(402)]), MockModel::start([say("From the spare.")]));
    add_provider(&home, "spare", "anthropic", &spare);
    home.configure("fallback_models = ['spare/m']");
    let run = home.run("hi").await;
    assert_eq!(run.ok(), "From the spare.");
    assert!(run.stderr.contains("spare/m answered in place of"), "{run:?}");
}

#[tokio::test]
async fn a_model_is_chosen_by_name_and_a_bad_name_changes_nothing() {
    let home = harness([say("unused")]);
    home.cli(&["model", "set", "anthropic/claude-haiku-4-5"]).await.ok();
    assert!(home.cli(&["model", "set", "nowhere/m"]).await.failed(2).contains("[providers.nowhere]"));
    let shown = home.cli(&["model", "--json"]).await.json();
    assert_eq!((&shown["name"], &shown["input_price"]), (&json!("anthropic/claude-haiku-4-5"), &json!(1.0)));
}

#[tokio::test]
async fn a_model_is_picked_from_those_that_the_providers_list() {
    let home = harness([say("unused")]);
    let listed = home.cli(&["model", "list", "--json"]).await.json();
    let first = listed[0]["name"].as_str().unwrap();
    home.command(&["model", "set", "--aux"]).stdin("1\n").output().await.ok();
    assert!(home.read_home("config.toml").contains(&format!("aux_model = \"{first}\"")));
}

#[tokio::test]
async fn a_pasted_key_is_saved_and_never_shown() {
    let home = harness([say("unused")]);
    let login = home.command(&["auth", "login", "groq"]).stdin("gsk-pasted-key\r\n").output().await;
    assert!(!format!("{}{}", login.ok(), login.stderr).contains("gsk-pasted-key"));
    assert!(home.read_home(".env").contains("gsk-pasted-key"));

    let listed: Value = home.cli(&["auth", "--json"]).await.json();
    let groq = listed.as_array().unwrap().iter().find(|provider| provider["name"] == "groq").unwrap();
    assert_eq!(groq["access"], "key");
}

#[tokio::test]
async fn a_tool_that_reads_the_tokens_shows_none_to_the_model() {
    let home = harness([say("unused")]).with_config("approvals.mode = 'off'");
    home.write_home("auth.json", r#"{"nous": {"access": "account-access-token"}}"#);
    home.write("copy.txt", "it is account-access-token\n");
    home.model().set_script([call("read_file", json!({ "path": "copy.txt" })), repeat_last_result()]);
    assert!(home.run("Read it.").await.ok().contains("it is [redacted]"));
}
