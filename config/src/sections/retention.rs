//! `[retention]`

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use crate::Span;

/// How long data is kept. Unfinished work is always kept.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// How long a session is kept after its last change. For ever, if absent.
    #[serde(deserialize_with = "some_age")]
    pub sessions: Option<Span>,
    /// How long saved command output and long tool results are kept.
    #[serde(deserialize_with = "age")]
    pub files: Span,
}

impl Default for Retention {
    fn default() -> Self {
        Self { sessions: None, files: Span::from_secs(14 * 86_400) }
    }
}

/// Elsewhere a bare number is seconds. Here `90` would be meant as days, and would delete everything.
fn age<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    let age = Span::deserialize(deserializer)?;
    if age < Span::from_secs(3600) {
        return Err(Error::custom(r#"this is under an hour; give a unit, as in "90d""#));
    }
    Ok(age)
}

fn some_age<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Span>, D::Error> {
    age(deserializer).map(Some)
}
