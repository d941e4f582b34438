//! Finding a model when none is named.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use perennial_config::Config;
use perennial_protocol::model::ModelError;

use crate::auth::{self, Access};
use crate::catalog::KNOWN;
use crate::provider::Provider;
use crate::roster::{Roster, Target};

/// A provider that has a table, else one that has a key or an account, else a local server.
pub async fn find(roster: &Roster, config: &Config) -> Option<Target> {
    let providers = |names: Vec<&str>| -> Vec<_> {
        names.into_iter().filter_map(|name| roster.provider(name).ok()).collect()
    };
    let tables = providers(config.providers.keys().map(String::as_str).collect());
    if let Some(target) = first_served(tables).await {
        return Some(target);
    }
    let keyed = KNOWN
        .iter()
        .filter(|known| known.login.is_some() || known.keys.iter().any(|key| config.var(key).is_some()));
    match providers(keyed.map(|known| known.name).collect()).iter().find_map(usual_model) {
        Some(target) => Some(target),
        None => first_served(providers(local_servers(config))).await,
    }
}

/// Those whose address is set or, if none is, all at their usual ports.
pub fn local_servers(config: &Config) -> Vec<&'static str> {
    let all = KNOWN.iter().filter_map(|known| Some((known.name, config.var(known.host?).is_some())));
    let any_set = all.clone().any(|(_, set)| set);
    all.filter(|(_, set)| *set == any_set).map(|(name, _)| name).collect()
}

fn usual_model(provider: &Arc<Provider>) -> Option<Target> {
    let model = provider.endpoint.known.model.filter(|_| auth::access(provider) != Access::None)?;
    Some(Target::Served(provider.clone(), model.to_owned()))
}

async fn first_served(providers: Vec<Arc<Provider>>) -> Option<Target> {
    let mut answers: FuturesOrdered<_> = providers.into_iter().map(served).collect();
    loop {
        if let Some(target) = answers.next().await? {
            return Some(target);
        }
    }
}

async fn served(provider: Arc<Provider>) -> Option<Target> {
    if let Some(target) = usual_model(&provider) {
        return Some(target);
    }
    let models = provider.listing.models(&provider).await.ok()?;
    let (model, _) = models.iter().find(|(id, _)| !id.to_lowercase().contains("embed"))?;
    Some(Target::Served(provider.clone(), model.clone()))
}

pub fn advice(config: &Config) -> ModelError {
    ModelError::Unconfigured(format!(
        "No model is set up. Do one of these:\n  \
         set a key, such as ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY\n  \
         sign in with `perennial auth login`\n  \
         start Ollama, llama.cpp or LM Studio\n  \
         write model = \"provider/model\" in {}",
        config.home.config_file().display()
    ))
}
