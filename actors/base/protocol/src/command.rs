//! Slash commands: one registry for every front end.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    SessionId,
    envelope::{Prompt, Role, Sender},
    session::Refusal,
};

#[async_trait]
pub trait Command: Send + Sync {
    fn info(&self) -> CommandInfo;

    async fn run(&self, invocation: &Invocation) -> Result<Said, Refusal>;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommandInfo {
    /// Without the slash.
    pub name: String,
    /// Such as `[NAME]`.
    pub arguments: String,
    pub summary: String,
    /// The least role that may use it, unless the config says otherwise.
    pub role: Role,
}

impl CommandInfo {
    pub fn new(name: &str, arguments: &str, summary: &str, role: Role) -> Self {
        Self { name: name.into(), arguments: arguments.into(), summary: summary.into(), role }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub session: SessionId,
    pub sender: Sender,
    /// The same if the front end sends the command again: derive other keys from it.
    pub key: String,
    /// In lower case, without the slash.
    pub name: String,
    pub arguments: String,
    /// What the line would have been as an ordinary message. A command that starts a turn
    /// changes its content and keeps the rest.
    pub prompt: Prompt,
}

impl Invocation {
    /// The command in `prompt`, if it is one. A path such as `/etc/hosts` is not.
    pub fn parse(session: &SessionId, sender: &Sender, key: &str, prompt: &Prompt) -> Option<Self> {
        let line = prompt.content.text.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        is_name.then(|| Self {
            session: session.clone(),
            sender: sender.clone(),
            key: key.into(),
            name: name.to_lowercase(),
            arguments: arguments.trim().into(),
            prompt: prompt.clone(),
        })
    }

    /// The agent that the session talks to.
    pub fn agent<'a>(&'a self, summary: Option<&'a crate::session::Summary>) -> &'a str {
        let stored = summary.and_then(|summary| summary.settings.agent.as_deref());
        self.prompt.settings.agent.as_deref().or(stored).unwrap_or("main")
    }
}

/// What a command answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Said {
    /// Markdown.
    pub text: String,
    /// The conversation goes on in this session.
    pub switch_to: Option<SessionId>,
    /// The key of a turn to follow.
    pub turn: Option<String>,
}

impl Said {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
