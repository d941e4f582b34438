//! `[cron]`

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{HttpUrl, Span, home::is_name};

/// Scheduled jobs.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cron {
    /// How late an occurrence may still run, after the daemon was down.
    pub catch_up: Span,
    /// How long a run may show no activity, and a script may take.
    #[serde(deserialize_with = "a_second_or_more")]
    pub inactivity: Span,
    /// Whether a scheduled run may add or change jobs.
    pub runs_may_schedule: bool,
}

impl Default for Cron {
    fn default() -> Self {
        Self {
            catch_up: Span::from_secs(6 * 3600),
            inactivity: Span::from_secs(600),
            runs_may_schedule: false,
        }
    }
}

pub(super) fn a_second_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    Some(Span::deserialize(deserializer)?)
        .filter(|span| *span >= Span::from_secs(1))
        .ok_or_else(|| Error::custom(r#"this is under a second; use a duration such as "10m""#))
}

/// Where an answer goes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Deliver {
    /// The chat that made the job, or else the home chat.
    #[default]
    Origin,
    Home,
    Nowhere,
    Chat {
        account: String,
        address: String,
    },
    Session(String),
    File(PathBuf),
    Url(String),
}

impl TryFrom<String> for Deliver {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const FORMS: &str = "deliver to origin, home, none, ACCOUNT:ADDRESS, session:NAME, file:PATH, or an http or https URL";
        let text = text.trim();
        if text.len() > 2048 || text.contains(char::is_control) {
            return Err("a destination is one line of up to 2,048 bytes");
        }
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        Ok(match (kind.to_lowercase().as_str(), rest) {
            ("origin", "") => Self::Origin,
            ("home", "") => Self::Home,
            ("none", "") => Self::Nowhere,
            (_, "") => return Err(FORMS),
            ("http" | "https", _) => Self::Url(HttpUrl::try_from(text.to_owned())?.as_str().into()),
            ("file", path) => Self::File(path.into()),
            ("session", name) => Self::Session(name.into()),
            (_, address) if is_name(kind) && !address.starts_with("//") => {
                Self::Chat { account: kind.into(), address: address.into() }
            }
            _ => return Err(FORMS),
        })
    }
}
