//! `[providers.NAME]`

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{HttpUrl, Secret, Span, range};

/// A service that runs models. For a well-known one, every key is optional.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    /// The well-known provider whose defaults and quirks apply. Defaults to the table's name.
    pub like: Option<String>,
    pub api: Option<Api>,
    pub base_url: Option<HttpUrl>,
    /// Where signing in happens, for a provider that has accounts.
    pub auth_url: Option<HttpUrl>,
    /// The OAuth app to sign in through.
    pub client_id: Option<String>,
    /// Used in order: the next one serves while a key is throttled or refused.
    pub api_keys: Vec<Secret>,
    /// Sent with every request.
    pub headers: BTreeMap<String, Secret>,
    /// The size of the context window.
    #[serde(deserialize_with = "range::some_within::<1, 1_000_000_000, _, _>")]
    pub context_tokens: Option<u64>,
    /// Further attempts after a failure that may pass.
    #[serde(deserialize_with = "range::some_within::<0, 100, _, _>")]
    pub retries: Option<u32>,
    pub connect_timeout: Option<Span>,
    /// The longest wait for output, however many keep-alives arrive.
    pub first_token_timeout: Option<Span>,
    /// The longest silence, once the response has begun.
    pub idle_timeout: Option<Span>,
    pub models: BTreeMap<String, Model>,
}

/// What the provider does not tell of a model, or tells wrongly.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    #[serde(deserialize_with = "range::some_within::<1, 1_000_000_000, _, _>")]
    pub context_tokens: Option<u64>,
    #[serde(deserialize_with = "range::some_within::<1, 1_000_000_000, _, _>")]
    pub max_output_tokens: Option<u64>,
    pub sees_images: Option<bool>,
    /// US dollars for a million tokens.
    #[serde(deserialize_with = "range::dollars")]
    pub input_price: Option<f64>,
    /// For input that is read from the provider's cache.
    #[serde(deserialize_with = "range::dollars")]
    pub cached_price: Option<f64>,
    #[serde(deserialize_with = "range::dollars")]
    pub output_price: Option<f64>,
}

/// The wire format that a provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
}
