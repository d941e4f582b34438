//! `[skills]`

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::range;

/// Where skills come from.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Skills {
    /// More folders of the user's skills.
    pub dirs: Vec<PathBuf>,
    /// Names of skills that are switched off.
    pub disabled: Vec<String>,
    /// Whether the skills that come with Perennial are offered.
    pub bundled: bool,
    /// The most characters that the index of skills takes in a prompt.
    #[serde(deserialize_with = "range::within::<100, 1_000_000, _, _>")]
    pub index_chars: usize,
    /// By name: a server with ClawHub's API, or a git URL that ends in `.git`.
    pub hubs: BTreeMap<String, String>,
    /// Values that skills ask for, by their dotted key in quotes.
    pub settings: BTreeMap<String, serde_json::Value>,
}

impl Default for Skills {
    fn default() -> Self {
        Self {
            dirs: Vec::new(),
            disabled: Vec::new(),
            bundled: true,
            index_chars: 8000,
            hubs: [("clawhub".into(), "https://clawhub.ai".into())].into(),
            settings: BTreeMap::new(),
        }
    }
}
