//! What a platform must provide, and the words in which it and the core speak.

use std::convert::Infallible;
use std::time::Duration;

use async_trait::async_trait;
use perennial_protocol::command::CommandInfo;
use serde::{Deserialize, Serialize};

use crate::ears::Ears;
use crate::rich::Rich;

/// The largest file that is taken from a chat.
pub const MAX_DOWNLOAD_BYTES: usize = 20 << 20;

/// A chat's address is `CHAT`, or `CHAT/THREAD`. The methods with a default are for the abilities that
/// a platform may lack.
#[async_trait]
pub trait Adapter: Send + Sync {
    fn abilities(&self) -> Abilities;

    /// The time to leave between messages to this chat, once a short burst is spent.
    fn pace(&self, _chat: &str) -> Duration {
        Duration::ZERO
    }

    /// Connects, and passes on what arrives until the connection is lost. It acknowledges a message
    /// only after [`Ears::hear`] has succeeded, and gives every wait a deadline.
    async fn listen(&self, ears: &Ears) -> Result<Infallible, Failure>;

    /// Returns the platform's id for the message, which is its receipt. `key` is the same at each attempt.
    async fn send(&self, chat: &str, key: &str, piece: &Piece) -> Result<String, Failure>;

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure>;

    async fn typing(&self, chat: &str) -> Result<(), Failure>;

    async fn amend(&self, _chat: &str, _message: &str, _change: Change<'_>) -> Result<(), Failure> {
        Err(Failure::Refused("this platform cannot change a message".into()))
    }

    /// Fills the platform's own menu of commands.
    async fn register(&self, _commands: &[CommandInfo]) -> Result<(), Failure> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Abilities {
    /// The longest message, in UTF-16 units.
    pub limit: usize,
    pub edits: bool,
    pub buttons: bool,
    /// It can send while it is not listening.
    pub sends_alone: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the platform asks for a pause of {} s", .0.as_secs())]
    Wait(Duration),
    /// The same text without styles may pass.
    #[error("{0}")]
    Markup(String),
    /// Trying again would not help.
    #[error("{0}")]
    Refused(String),
    /// Nothing was sent, and the account's other chats would fare no better.
    #[error("{0}")]
    Down(String),
    /// It may have been sent.
    #[error("{0}")]
    Unsure(String),
}

/// One message to a chat.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(Rich, Vec<Button>),
    File { name: String, data: Vec<u8> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub label: String,
    /// Comes back as [`Inbound::pressed`]. It is short.
    pub data: String,
}

pub enum Change<'a> {
    Text(&'a Rich),
    RemoveButtons,
    Delete,
}

/// One message from a chat. It is stored, and is also what a bridge writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inbound {
    /// Unique within the chat, and the same if the message is delivered again.
    pub id: String,
    pub chat: String,
    /// An id that nobody else can take.
    pub sender: String,
    pub name: String,
    pub text: String,
    pub group: bool,
    pub bot: bool,
    pub mentioned: bool,
    /// It replies to one of the agent's messages.
    pub replied: bool,
    /// The text that it replies to.
    pub quote: String,
    /// Its sender did not write it.
    pub forwarded: bool,
    /// Shared by files that were sent together.
    pub album: Option<String>,
    pub files: Vec<Attachment>,
    pub pressed: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attachment {
    pub name: String,
    /// Whatever the adapter needs to fetch it.
    pub source: String,
}

impl Inbound {
    /// The name to show, on one line and without the brackets that frame it.
    pub fn speaker(&self) -> String {
        let name = if self.name.trim().is_empty() { &self.sender } else { &self.name };
        perennial_protocol::text::line(&name.replace(['[', ']'], " "), 64)
    }

    /// Whether it is a slash command. A path such as `/etc/hosts` is not.
    pub fn is_command(&self) -> bool {
        let word = self.text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        !self.forwarded && word.is_some_and(|name| !name.is_empty() && is_name(name))
    }
}

/// The chat without its thread.
pub fn room(chat: &str) -> &str {
    chat.split_once('/').map_or(chat, |(room, _)| room)
}
