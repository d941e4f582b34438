//! `[channels.ACCOUNT]`

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::{HttpUrl, Secret, Span};

/// One account on a chat platform. Its name is the platform's, alone or with a suffix: `telegram-work`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Account {
    /// Telegram: the bot's token.
    pub token: Option<Secret>,
    /// Telegram: a self-hosted Bot API server.
    pub api_url: Option<HttpUrl>,
    /// Bridge: the program and its arguments.
    pub command: Vec<String>,
    /// Bridge: variables for the program.
    pub env: BTreeMap<String, Secret>,
    /// The ids of the senders who have every right. Others must pair.
    #[serde(deserialize_with = "ids")]
    pub owners: Vec<String>,
    pub groups: Activation,
    /// Of the messages that the channel itself writes.
    pub language: Language,
    /// Whether a reply is shown while it is written.
    pub stream: bool,
    /// Messages that follow each other within this time are one request.
    #[serde(deserialize_with = "seconds::<0, 10, _>")]
    pub debounce: Span,
    /// How often the platform must show that it is there.
    #[serde(deserialize_with = "seconds::<1, 50, _>")]
    pub liveness: Span,
}

impl Default for Account {
    fn default() -> Self {
        Self {
            token: None,
            api_url: None,
            command: Vec::new(),
            env: BTreeMap::new(),
            owners: Vec::new(),
            groups: Activation::default(),
            language: Language::default(),
            stream: true,
            debounce: Duration::from_millis(500).into(),
            liveness: Span::from_secs(50),
        }
    }
}

/// Which messages in a group are for the agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// Mentions, replies to it, and commands.
    #[default]
    Mention,
    /// Replies to it, and commands.
    Reply,
    Always,
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Zh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Telegram,
    Bridge,
}

/// The platform's part of an account's name, and its suffix.
pub fn split(account: &str) -> (&str, Option<&str>) {
    account.split_once('-').map_or((account, None), |(platform, suffix)| (platform, Some(suffix)))
}

impl Platform {
    /// The platform that an account's name begins with.
    pub fn of(account: &str) -> Result<Self, String> {
        let (platform, suffix) = split(account);
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
        if account.len() > 32 || !account.chars().all(is_plain) || matches!(suffix, Some("" | "default")) {
            return Err(
                "an account's name is up to 32 lower-case letters, digits, `-` and `_`, and does not \
                        end in `-default`"
                    .into(),
            );
        }
        match platform {
            "telegram" => Ok(Self::Telegram),
            "bridge" => Ok(Self::Bridge),
            _ => Err(format!(
                "the platform `{platform}` is not supported yet; name an account `telegram` or \
                 `telegram-NAME`, or reach another platform with a program of yours as `bridge-NAME`"
            )),
        }
    }

    fn check(self, account: &Account) -> Result<(), &'static str> {
        let is_token = |token: &Secret| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            let parts = token.expose().split_once(':');
            parts.is_some_and(|(bot, key)| bot.parse::<u64>().is_ok() && key.chars().all(is_plain))
        };
        match self {
            Self::Telegram if !account.token.as_ref().is_some_and(is_token) => {
                Err("needs a `token` as @BotFather gives it: digits, a colon, then letters")
            }
            Self::Telegram if !account.command.is_empty() || !account.env.is_empty() => {
                Err("takes no `command` or `env`; those are for a bridge")
            }
            Self::Telegram if account.owners.iter().any(|id| id.parse::<u64>().is_err()) => {
                Err("needs numeric user ids in `owners`, since a @username can change hands")
            }
            Self::Bridge if account.command.is_empty() => {
                Err(r#"needs a `command`, such as ["python3", "bridge.py"]"#)
            }
            Self::Bridge if account.token.is_some() || account.api_url.is_some() => {
                Err("takes no `token` or `api_url`; pass them to the program in `env`")
            }
            _ => Ok(()),
        }
    }
}

/// Read before its table, so that an unsupported platform is refused as such, whatever keys it has.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Platform::of(&name).map(|_| Self(name))
    }
}

pub(crate) fn by_name<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Account>, D::Error> {
    let check = |(Name(name), account): (Name, Account)| {
        Platform::of(&name)?.check(&account).map_err(|why| format!("the account `{name}` {why}"))?;
        Ok((name, account))
    };
    let accounts: Result<_, String> = BTreeMap::deserialize(from)?.into_iter().map(check).collect();
    accounts.map_err(de::Error::custom)
}

/// People write numeric ids with and without quotes.
fn ids<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let id = |value| match value {
        Value::String(id) => Ok(id.trim().to_owned()),
        Value::Number(id) => Ok(id.to_string()),
        _ => Err(de::Error::custom(r#"expected senders' ids, such as ["12345"]"#)),
    };
    Vec::deserialize(from)?.into_iter().map(id).collect()
}

fn seconds<'de, const MIN: u64, const MAX: u64, D: Deserializer<'de>>(from: D) -> Result<Span, D::Error> {
    let span = Some(Span::deserialize(from)?);
    span.filter(|span| (Span::from_secs(MIN)..=Span::from_secs(MAX)).contains(span))
        .ok_or_else(|| de::Error::custom(format!("out of range; use {MIN}s to {MAX}s")))
}
