//! `[search]`

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{HttpUrl, Secret};

const BUILTIN: &str = "builtin/all-MiniLM-L6-v2";

/// Search over sessions and notes.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub enabled: bool,
    /// With this table, passages are found by their meaning as well as by their words.
    #[serde(deserialize_with = "reachable")]
    pub embeddings: Option<Embeddings>,
}

/// The model that turns passages into vectors.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Embeddings {
    /// `builtin`, or a model at `base_url`.
    pub model: String,
    /// An OpenAI-compatible API, such as `http://127.0.0.1:11434/v1`.
    pub base_url: Option<HttpUrl>,
    pub api_key: Option<Secret>,
}

impl Search {
    /// The built-in model that search needs on disk, if any.
    pub fn builtin_model(&self) -> Option<&'static str> {
        let embeddings = self.embeddings.as_ref().filter(|_| self.enabled)?;
        embeddings.base_url.is_none().then_some(BUILTIN)
    }
}

impl Default for Search {
    fn default() -> Self {
        Self { enabled: true, embeddings: None }
    }
}

fn reachable<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Embeddings>, D::Error> {
    let embeddings = Embeddings::deserialize(deserializer)?;
    let is_builtin = ["builtin", BUILTIN].iter().any(|name| name.eq_ignore_ascii_case(&embeddings.model));
    if is_builtin == embeddings.base_url.is_some() {
        return Err(Error::custom(
            r#"use either model = "builtin" alone, or another model and its base_url"#,
        ));
    }
    Ok(Some(embeddings))
}
