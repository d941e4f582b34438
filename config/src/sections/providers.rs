//! `[providers.NAME]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{HttpUrl, Secret, range};

/// A service that runs models. For a well-known one, every key is optional.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub api: Option<Api>,
    pub base_url: Option<HttpUrl>,
    pub api_keys: Vec<Secret>,
    /// The size of the context window.
    #[serde(deserialize_with = "range::some_within::<1, 1_000_000_000, _, _>")]
    pub context_tokens: Option<u64>,
}

/// The wire format that a provider speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
}
