//! `[builtin]`

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Home, Span, range};

/// The built-in models.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Builtin {
    /// Where they are kept. Defaults to `models` in the home.
    pub folder: Option<PathBuf>,
    /// How long they stay in memory after their last use.
    pub unload_after: Span,
    /// Defaults to one for each core.
    #[serde(deserialize_with = "range::some_within::<1, 256, _, _>")]
    pub threads: Option<usize>,
    /// Tokens of a prompt and its reply together.
    #[serde(deserialize_with = "range::within::<512, 8192, _, _>")]
    pub context_tokens: usize,
}

impl Builtin {
    pub fn folder(&self, home: &Home) -> PathBuf {
        home.resolve(self.folder.as_deref().unwrap_or(Path::new("models")))
    }
}

impl Default for Builtin {
    fn default() -> Self {
        Self { folder: None, unload_after: Span::from_secs(300), threads: None, context_tokens: 8192 }
    }
}
