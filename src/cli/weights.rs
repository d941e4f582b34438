//! Making sure, before a turn, that its model can be used: a built-in one is downloaded first.

use anyhow::Result;
use perennial_config::{Config, MAIN_AGENT};
use perennial_protocol::{
    SessionId,
    envelope::Settings,
    model::{Choice, ModelError},
};

use super::{Context, conversation, exit::usage, output};

/// Returns the model's name, unless a daemon is left to choose it.
pub async fn prepare(cx: &Context, session: Option<&SessionId>, asked: &Settings) -> Result<Option<String>> {
    let config = cx.config()?;
    let mut settings = match session {
        Some(session) => {
            conversation::find(cx, session).await?.map(|summary| summary.settings).unwrap_or_default()
        }
        None => Settings::default(),
    };
    settings.merge(asked.clone());
    let mut model = settings.model.or(config.agent(settings.agent.as_deref().unwrap_or(MAIN_AGENT)).model);
    if let Some(runtime) = cx.embedded() {
        match runtime.env().model.describe(&model.clone().map_or(Choice::Default, Choice::Named)).await {
            Ok(info) => model = Some(info.name),
            Err(ModelError::Unconfigured(advice)) => return Err(usage(advice)),
            // The turn meets the same trouble, and has retries and fallbacks for it.
            Err(_) => {}
        }
    }
    prepare_all(cx, &config, model.as_deref()).await?;
    Ok(model)
}

/// Only the main model is a must: without the others, there is a warning.
pub async fn prepare_all(cx: &Context, config: &Config, model: Option<&str>) -> Result<()> {
    if let Some(model) = model.filter(|model| is_builtin(model)) {
        download(cx, config, model).await?;
    }
    for spare in missing(config) {
        download(cx, config, &spare).await.unwrap_or_else(output::warn);
    }
    Ok(())
}

/// The built-in models that the settings name besides the main one, and that are not on disk.
fn missing(config: &Config) -> Vec<String> {
    let named = config.aux_model.iter().chain(&config.fallback_models);
    let named = named.map(String::as_str).chain(config.search.builtin_model());
    named.filter(|model| is_missing(config, model)).map(str::to_owned).collect()
}

pub fn is_builtin(model: &str) -> bool {
    model.trim().split('/').next() == Some("builtin")
}

#[cfg(feature = "builtin")]
pub fn is_missing(config: &Config, model: &str) -> bool {
    is_builtin(model)
        && perennial_inference::Source::find(model).is_ok_and(|source| !source.path(config).exists())
}

#[cfg(feature = "builtin")]
async fn download(cx: &Context, config: &Config, model: &str) -> Result<()> {
    use perennial_inference::{PrepareError, prepare};

    prepare(&perennial_env::Live::new(config.clone()), model, cx.options.yes).await.map_err(|error| {
        match error {
            PrepareError::Unknown(advice) => usage(advice),
            error => error.into(),
        }
    })
}

#[cfg(not(feature = "builtin"))]
pub fn is_missing(_: &Config, _: &str) -> bool {
    false
}

#[cfg(not(feature = "builtin"))]
async fn download(_: &Context, _: &Config, _: &str) -> Result<()> {
    Err(usage("this build has no built-in model; choose another with `perennial model`"))
}
