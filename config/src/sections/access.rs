//! `[access]`

use schemars::JsonSchema;
use serde::Deserialize;

/// Who may do what.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Access {}
