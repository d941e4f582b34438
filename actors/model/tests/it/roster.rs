//! Finding providers, and following the config.

use std::sync::Arc;

use async_trait::async_trait;
use perennial_protocol::model::{Choice, Completion, Drafts, Model, ModelError, ModelInfo, Request};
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
    let named = |name| named(name, [user("hi")]);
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

struct Builtin;

#[async_trait]
impl Model for Builtin {
    async fn ask(&self, request: Request, _: Drafts<'_>) -> Result<Completion, ModelError> {
        Ok(Completion { model: format!("{:?}", request.model), ..Completion::default() })
    }

    async fn describe(&self, _: &Choice) -> Result<ModelInfo, ModelError> {
        Err(ModelError::Failed("not asked here".into()))
    }
}

#[tokio::test]
async fn the_built_in_model_is_the_last_resort_and_a_fallback_only_when_listed() {
    let down = Server::playing([]).await;
    let ask = async |toml: String| {
        let rig = Rig::with(&toml, &[("OLLAMA_HOST", &down.url)], Some(Arc::new(Builtin))).await;
        rig.ask().await.map(|completion| completion.model).ok()
    };
    let primary = format!("model = 'a/m'\n{}", table("a", &down, ""));
    assert_eq!(ask(String::new()).await.unwrap(), "Default");
    assert_eq!(ask(primary.clone()).await, None);
    assert_eq!(
        ask(format!("fallback_models = ['builtin/x']\n{primary}")).await.unwrap(),
        "Named(\"builtin/x\")"
    );
}

#[tokio::test]
async fn a_window_is_looked_up_once_and_a_setting_wins() {
    let pricing = json!({ "prompt": "0.000002", "completion": "0.00001" });
    let list =
        json!({ "data": [{ "id": "x/m", "context_length": 64000, "pricing": pricing }, { "id": "other" }] });
    let server = Server::playing([status(200, list)]).await;
    let rig = Rig::new(&format!(
        "model = 'a/x/m'\n[providers.a]\nbase_url = '{}'\nmodels.'x/m'.output_price = 7",
        server.url
    ))
    .await;
    for _ in 0..2 {
        let info = rig.model.describe(&Choice::Auxiliary).await.unwrap();
        assert_eq!(
            (info.context_tokens, info.input_price, info.output_price),
            (64_000, Some(2.0), Some(7.0))
        );
    }
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn a_name_that_cannot_work_says_what_to_set() {
    let rig = Rig::new("[providers.mine]").await;
    for (model, advice) in [
        ("gpt-5", "provider/model"),
        ("nope/m", "[providers.nope]"),
        ("mine/m", "providers.mine.base_url"),
        ("azure/m", "AZURE_OPENAI_ENDPOINT"),
        ("OpenAI/gpt-5", "OPENAI_API_KEY"),
        ("chatgpt/m", "perennial auth login chatgpt"),
        ("builtin/m", "no built-in model"),
    ] {
        let error = rig.send(named(model, [user("hi")])).await.unwrap_err();
        assert!(
            matches!(&error, ModelError::Unconfigured(why) if why.contains(advice)),
            "{model}: {error:?}"
        );
    }
}

#[tokio::test]
async fn every_usual_key_is_kept_from_commands() {
    let rig = Rig::new("").await;
    let (providers, hidden) = (rig.model.providers(), rig.live.config().secret_names());
    let exposed = providers
        .iter()
        .filter_map(|provider| provider.variable)
        .filter(|name| !hidden.contains(&name.to_string()));
    assert_eq!(exposed.collect::<Vec<_>>(), [""; 0]);
    assert!(providers.len() >= 20);
}
