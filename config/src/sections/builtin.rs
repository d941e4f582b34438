//! `[builtin]`

use schemars::JsonSchema;
use serde::Deserialize;

/// The built-in models.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Builtin {}
