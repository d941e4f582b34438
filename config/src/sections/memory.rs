//! `[memory]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::range;

/// What an agent remembers.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    /// The most characters that the agent may keep in a MEMORY.md.
    #[serde(deserialize_with = "range::within::<1, 100_000, _, _>")]
    pub memory_chars: usize,
    /// The most characters that the agent may keep in a USER.md.
    #[serde(deserialize_with = "range::within::<1, 100_000, _, _>")]
    pub user_chars: usize,
}

impl Default for Memory {
    fn default() -> Self {
        Self { memory_chars: 2200, user_chars: 1375 }
    }
}
