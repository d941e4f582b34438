//! What a run does, and where its answer goes. All of it is fixed when the job is made.

use std::{fmt, path::PathBuf};

use perennial_config::{Config, cron::Deliver};
use perennial_protocol::{
    SessionId, StreamId,
    envelope::{Kind, ReplyTo, Sender, Settings},
    usage::Budget,
};
use serde::{Deserialize, Serialize};

/// What the names of channel accounts' outboxes begin with.
const CHANNEL: &str = "channel/";

/// An answer whose first or last line is one of these is not delivered.
const SILENCE: [&str; 3] = ["[SILENT]", "NO_REPLY", "HEARTBEAT_OK"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub kind: Kind,
    /// For people: `job tea`, `webhook github`.
    pub label: String,
    pub prompt: String,
    /// Its maker, who lends it their rights.
    pub sender: Sender,
    pub ceiling: Option<Vec<String>>,
    pub tainted: bool,
    pub session: Option<SessionId>,
    pub settings: Settings,
    pub skills: Vec<String>,
    pub script: Option<String>,
    pub budget: Budget,
    pub target: Target,
}

impl Task {
    pub fn new(kind: Kind, label: String, sender: Sender, prompt: String, target: Target) -> Self {
        let (ceiling, tainted, session, settings, skills, script, budget) = Default::default();
        Self {
            kind,
            label,
            prompt,
            sender,
            ceiling,
            tainted,
            session,
            settings,
            skills,
            script,
            budget,
            target,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The home chat as it is at the time, or else the owner's notices.
    Home,
    Nowhere,
    Chat(Chat),
    File(PathBuf),
    Url(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chat {
    /// Where its history is, if that is known.
    pub session: Option<SessionId>,
    /// A channel account's outbox, and the chat's address.
    pub outbox: Option<ReplyTo>,
}

impl Chat {
    pub fn of(session: &SessionId, reply_to: Option<&ReplyTo>) -> Self {
        let outbox = reply_to.filter(|to| to.inbox.as_str().starts_with(CHANNEL)).cloned();
        Self { session: Some(session.clone()), outbox }
    }
}

impl Target {
    pub fn new(deliver: &Deliver, origin: Option<&Chat>, config: &Config) -> Result<Self, String> {
        Ok(match deliver {
            Deliver::Origin => origin.cloned().map_or(Self::Home, Self::Chat),
            Deliver::Home => Self::Home,
            Deliver::Nowhere => Self::Nowhere,
            Deliver::Chat { account, .. } if !config.channels.contains_key(account) => {
                return Err(format!(
                    "there is no channel account `{account}`; `perennial channels status` lists them"
                ));
            }
            Deliver::Chat { account, address } => {
                let inbox = StreamId::new(format!("{CHANNEL}{account}"));
                Self::Chat(Chat { session: None, outbox: Some(ReplyTo { inbox, tag: address.clone() }) })
            }
            Deliver::Session(name) => {
                Self::Chat(Chat::of(&name.parse::<SessionId>().map_err(|error| error.to_string())?, None))
            }
            Deliver::File(path) => Self::File(config.home.resolve(path)),
            Deliver::Url(url) => Self::Url(url.clone()),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Home => f.write_str("home"),
            Self::Nowhere | Self::Chat(Chat { session: None, outbox: None }) => f.write_str("none"),
            Self::Chat(Chat { outbox: Some(to), .. }) => {
                write!(f, "{}:{}", to.inbox.as_str().trim_start_matches(CHANNEL), to.tag)
            }
            Self::Chat(Chat { session: Some(session), .. }) => write!(f, "session:{session}"),
            Self::File(path) => write!(f, "file:{}", path.display()),
            // The rest of a URL may be a credential.
            Self::Url(url) => {
                f.write_str(&reqwest::Url::parse(url).map_err(|_| fmt::Error)?.origin().ascii_serialization())
            }
        }
    }
}

/// Whether an answer says that there is nothing to say. A mark in the middle of it is only a word.
pub fn is_silent(answer: &str) -> bool {
    let lines = [answer.trim().lines().next(), answer.trim().lines().next_back()];
    lines.into_iter().all(|line| line.is_none())
        || lines.into_iter().flatten().any(|line| {
            let line = line.trim().trim_matches(['*', '`', '"', '.']);
            SILENCE.iter().any(|mark| line.eq_ignore_ascii_case(mark))
        })
}
