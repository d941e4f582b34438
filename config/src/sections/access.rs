//! `[access]`

use jiff::civil::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use crate::home::{NAME_RULE, is_name};
use crate::{Span, range};

/// Who may do what, and where their messages go.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub pairing: Pairing,
    pub member: Rights,
    pub guest: Rights,
    pub reset: Reset,
    pub bindings: Vec<Binding>,
}

/// What an unknown sender gets.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pairing {
    /// How long a code is good for.
    pub expire_after: Span,
    /// How many codes may be open on one account. With 0, no one gets one.
    #[serde(deserialize_with = "range::within::<0, 100, _, _>")]
    pub max_open: usize,
}

impl Default for Pairing {
    fn default() -> Self {
        Self { expire_after: Span::from_secs(3600), max_open: 10 }
    }
}

/// What a role may do.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rights {
    /// Tools and toolsets, in place of the role's usual ones.
    pub tools: Option<Vec<String>>,
    /// Slash commands, in place of the role's usual ones.
    pub commands: Option<Vec<String>>,
    /// Dollars a day, for each person.
    #[serde(deserialize_with = "range::dollars")]
    pub daily: Option<f64>,
    /// Dollars a month, for each person.
    #[serde(deserialize_with = "range::dollars")]
    pub monthly: Option<f64>,
}

/// When a chat gets a fresh session.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reset {
    /// Each day at this time, such as "04:00".
    #[serde(deserialize_with = "time_of_day")]
    #[schemars(with = "Option<String>")]
    pub daily_at: Option<Time>,
    /// After so long with nothing said.
    pub idle: Option<Span>,
}

/// Sends to an agent the messages that match all of its other keys.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    #[serde(deserialize_with = "agent")]
    pub agent: String,
    pub channel: Option<String>,
    pub account: Option<String>,
    #[serde(default, deserialize_with = "id")]
    pub workspace: Option<String>,
    #[serde(default, deserialize_with = "id")]
    pub chat: Option<String>,
    #[serde(default, deserialize_with = "id")]
    pub sender: Option<String>,
}

fn time_of_day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let time = Time::strptime("%H:%M", text.trim()).or_else(|_| text.trim().parse());
    time.map(Some).map_err(|_| Error::custom(r#"expected a time of day, such as "04:00""#))
}

fn agent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match String::deserialize(deserializer)? {
        name if is_name(&name) => Ok(name),
        name => Err(Error::custom(format!("{name:?} cannot name an agent; {NAME_RULE}"))),
    }
}

/// Many platforms' ids are numbers, and people write them without quotes.
fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(id) => Ok(Some(id)),
        Value::Number(id) if !id.is_f64() => Ok(Some(id.to_string())),
        _ => Err(Error::custom(r#"expected the platform's id, such as "12345""#)),
    }
}
