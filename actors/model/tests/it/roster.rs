//! Finding providers, and following the config.

use perennial_protocol::model::{Choice, Model, ModelError, Request};
use serde_json::json;

use crate::rig::*;
use crate::server::{Server, status};

#[tokio::test]
async fn a_usual_key_is_all_that_is_needed() {
    let rig = Rig::with("", &[("ANTHROPIC_API_KEY", "sk-ant-secret")], None).await;
    let info = rig.model.describe(&Choice::Default).await.unwrap();
    assert_eq!(
        (&*info.name, info.context_tokens, info.small),
        ("anthropic/claude-sonnet-5", 1_000_000, false)
    );
}

#[tokio::test]
async fn a_local_ollama_is_found_with_its_loaded_model_and_window() {
    let ollama = Server::playing([
        status(200, json!({ "data": [{ "id": "nomic-embed-text" }, { "id": "idle" }, { "id": "busy" }] })),
        status(200, json!({ "models": [{ "name": "busy", "context_length": 8192 }] })),
        say("fine"),
    ])
    .await;
    let rig = Rig::with("", &[("OLLAMA_HOST", ollama.url.trim_start_matches("http://"))], None).await;
    let info = rig.model.describe(&Choice::Default).await.unwrap();
    assert_eq!((&*info.name, info.context_tokens, info.small), ("ollama/busy", 8192, true));
    assert_eq!(rig.ask().await.unwrap().reply.text, "fine");
    let lines: Vec<_> = ollama.seen().into_iter().map(|seen| seen.line).collect();
    assert_eq!(lines, ["GET /v1/models", "GET /api/ps", "POST /v1/chat/completions"]);
}

#[tokio::test]
async fn with_nothing_to_be_found_it_says_what_to_do() {
    let other = Server::playing([]).await;
    let rig = Rig::with("", &[("OLLAMA_HOST", &other.url)], None).await;
    let Err(ModelError::Unconfigured(advice)) = rig.ask().await else { panic!("a model was found") };
    assert!(advice.contains("OPENAI_API_KEY") && advice.lines().count() <= 5, "{advice}");
}

#[tokio::test]
async fn a_reload_adds_a_provider_and_restarts_only_the_one_that_changed() {
    let server = Server::playing(vec![say("fine"); 3]).await;
    let config = |key: &str, more: &str| table("a", &server, "") + &table("b", &server, key) + more;
    let rig = Rig::new(&config("api_keys = ['old']", "")).await;
    rig.tree.kill("provider/a").await.unwrap();
    let named = |name: &str| Request { model: Choice::Named(name.into()), ..request([user("hi")]) };
    rig.send(named("a/m")).await.unwrap();

    rig.live.replace(load(&rig.home, &config("api_keys = ['new']", &table("c", &server, "")), &[]));
    rig.send(named("b/m")).await.unwrap();
    rig.send(named("c/m")).await.unwrap();
    assert_eq!(server.seen()[1].headers["authorization"], "Bearer new");
    let nodes = rig.tree.snapshot().await;
    let providers =
        nodes.iter().filter_map(|node| Some((node.path.strip_prefix("provider/")?, node.restarts)));
    let providers: Vec<_> = providers.collect();
    assert_eq!(providers[0], ("a", 1), "a new actor would have no restart on record");
    assert_eq!(providers.iter().map(|(name, _)| *name).collect::<Vec<_>>(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_request_repeats_the_one_before_it_byte_for_byte() {
    let (rig, server) = Rig::playing("", [say("one"), say("two")]).await;
    let mut history = after(&rig.ask().await.unwrap());
    history.push(user("more"));
    rig.send(request(history)).await.unwrap();
    let seen = server.seen();
    assert!(seen[1].text.starts_with(seen[0].text.trim_end_matches("]}")));
}
