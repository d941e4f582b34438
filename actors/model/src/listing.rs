//! Asking a provider what it serves.

use std::time::Duration;

use perennial_net::{describe, read_capped};
use reqwest::Method;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::catalog::Quirk;
use crate::facts::Facts;
use crate::fault::{Fault, Kind};
use crate::provider::Provider;
use crate::stream;

const MAX_BYTES: usize = 16 << 20;

/// How long a turn may be kept waiting for an answer that it can do without.
pub const QUICK: Duration = Duration::from_secs(2);

pub type Models = Vec<(String, Facts)>;

/// The one look-up that a provider gets. Its failure is kept too.
#[derive(Default)]
pub struct Listing(OnceCell<Models>);

impl Listing {
    pub async fn facts(&self, provider: &Provider, model: &str) -> Facts {
        let look_up = async || {
            fetch(provider, QUICK).await.unwrap_or_else(|fault| {
                tracing::debug!(provider = provider.endpoint.name, fault.why, "lists no models");
                Models::new()
            })
        };
        let models = self.0.get_or_init(look_up).await;
        let named = models.iter().find(|(id, _)| id == model || id.strip_suffix(":latest") == Some(model));
        // A local server with one model answers to any name.
        let only = models.first().filter(|_| models.len() == 1 && provider.endpoint.local);
        named.or(only).map(|(_, facts)| *facts).unwrap_or_default()
    }

    /// Unlike [`facts`](Self::facts), it asks again after a failure.
    pub async fn models(&self, provider: &Provider) -> Result<&Models, Fault> {
        self.0.get_or_try_init(|| fetch(provider, QUICK)).await
    }
}

pub async fn fetch(provider: &Provider, limit: Duration) -> Result<Models, Fault> {
    let endpoint = &provider.endpoint;
    let both = async {
        let list = get(provider, endpoint.url("models")).await?;
        let entries = [&list["data"], &list["models"], &list].into_iter().find_map(Value::as_array);
        let entries = entries.ok_or_else(|| Kind::Garbled.because("the answer is not a list of models"))?;
        let mut models: Models = entries.iter().filter_map(entry).collect();
        let is_llama = entries.iter().any(|entry| entry["owned_by"] == "llamacpp");
        let native = match () {
            () if endpoint.has(Quirk::LlamaProps) || is_llama => "props",
            () if endpoint.has(Quirk::OllamaPs) => "api/ps",
            () if endpoint.has(Quirk::StudioModels) => "api/v0/models",
            () => return Ok(models),
        };
        match get(provider, endpoint.native_url(native)).await {
            Ok(loaded) => add_loaded(&mut models, &loaded),
            Err(fault) => tracing::debug!(provider = endpoint.name, fault.why, "tells no context size"),
        }
        Ok(models)
    };
    let late = |_| Kind::Stalled.because(format!("no answer in {limit:?}"));
    tokio::time::timeout(limit, both).await.map_err(late)?
}

async fn get(provider: &Provider, url: Url) -> Result<Value, Fault> {
    let sent = provider.request(Method::GET, url, 0).await?.send().await;
    let response = stream::accepted(provider, sent.map_err(|error| Kind::Outage.because(describe(&error)))?);
    let body = read_capped(response.await?, MAX_BYTES).await;
    let body = body.map_err(|error| Kind::Outage.because(error.to_string()))?;
    serde_json::from_slice(&body).map_err(|_| Kind::Garbled.because("the answer is not JSON"))
}

/// Each provider has its own names for the same few facts.
fn entry(entry: &Value) -> Option<(String, Facts)> {
    let at = |paths: &'static str| paths.split(' ').filter_map(|path| entry.pointer(path));
    let size = |paths| at(paths).find_map(Value::as_u64).filter(|size| *size > 0);
    let per_token = |paths| at(paths).find_map(|price| price.as_str()?.parse::<f64>().ok());
    let price = |routed, direct| {
        let price = per_token(routed).map(|price| price * 1e6).or(at(direct).find_map(Value::as_f64));
        price.filter(|price| price.is_finite() && *price >= 0.0)
    };
    let inputs = at("/architecture/input_modalities /input_modalities").find_map(Value::as_array);
    let facts = Facts {
        context_tokens: size(
            "/context_length /context_window /max_model_len /max_input_tokens /max_context_length \
             /meta/n_ctx /capabilities/limits/max_prompt_tokens",
        ),
        max_output_tokens: size("/top_provider/max_completion_tokens /max_tokens"),
        sees_images: (inputs.map(|inputs| inputs.iter().any(|input| input == "image")))
            .or(at("/capabilities/vision /capabilities/supports/vision").find_map(Value::as_bool)),
        takes_effort: None,
        input_price: price("/pricing/prompt", "/pricing/input"),
        cached_price: price("/pricing/input_cache_read", "/pricing/cached_input"),
        output_price: price("/pricing/completion", "/pricing/output"),
    };
    let id = at("/id /slug /name").find_map(Value::as_str)?;
    Some((id.strip_prefix("models/").unwrap_or(id).to_owned(), facts))
}

/// Takes the windows that are in force, and puts the models that are loaded first.
fn add_loaded(models: &mut Models, loaded: &Value) {
    let running = [&loaded["models"], &loaded["data"]].into_iter().find_map(Value::as_array);
    for (id, facts) in models.iter_mut() {
        let own = running.into_iter().flatten().find(|model| model["name"] == **id || model["id"] == **id);
        let own = own.unwrap_or(loaded);
        let windows = ["/default_generation_settings/n_ctx", "/context_length", "/loaded_context_length"];
        let window = windows.iter().find_map(|path| own.pointer(path)?.as_u64()).filter(|size| *size > 0);
        facts.context_tokens = window.or(facts.context_tokens);
        facts.sees_images =
            own["modalities"]["vision"].as_bool().or(own["type"].as_str().map(|t| t == "vlm"));
    }
    models.sort_by_key(|(_, facts)| facts.context_tokens.is_none());
}
