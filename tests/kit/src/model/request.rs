//! A request, seen apart from its wire format.

use std::time::Instant;

use axum::body::Bytes;
use axum::http::HeaderMap;
use serde_json::Value;

use super::Format;

/// What the model was sent.
#[derive(Clone)]
pub struct Request {
    pub format: Format,
    pub model: String,
    pub system: String,
    /// The names of the tools that it defines.
    pub tools: Vec<String>,
    /// There are no tools, or their use is forbidden.
    pub tools_disabled: bool,
    /// Without the system prompt. Each tool result is one message.
    pub messages: Vec<Message>,
    pub stream: bool,
    pub key: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub raw: Bytes,
    pub received: Instant,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Message {
    pub role: Role,
    pub text: String,
    pub images: usize,
    /// Reasoning that came back with a reply.
    pub thinking: Option<String>,
    pub calls: Vec<Call>,
    /// The id of the call whose result this is.
    pub answers: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    User,
    Assistant,
    Tool,
    /// Instructions after the start of the conversation.
    System,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl Request {
    /// The number of replies in the history.
    pub fn step(&self) -> usize {
        self.texts(Role::Assistant).len()
    }

    /// The number of replies since the newest user message.
    pub fn step_in_turn(&self) -> usize {
        let turn = self.messages.iter().rev().take_while(|message| message.role != Role::User);
        turn.filter(|message| message.role == Role::Assistant).count()
    }

    /// The text of each message of one role, oldest first.
    pub fn texts(&self, role: Role) -> Vec<&str> {
        self.messages.iter().filter(|message| message.role == role).map(|message| &*message.text).collect()
    }

    pub fn first_user(&self) -> &str {
        self.texts(Role::User).first().unwrap_or(&"")
    }

    pub fn last_user(&self) -> &str {
        self.texts(Role::User).last().unwrap_or(&"")
    }

    pub fn results(&self) -> Vec<&str> {
        self.texts(Role::Tool)
    }

    /// The newest tool result; empty if there is none.
    pub fn last_result(&self) -> &str {
        self.results().last().unwrap_or(&"")
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// Whether `text` is in the system prompt, in a message or in a call's arguments.
    pub fn mentions(&self, text: &str) -> bool {
        let within = |message: &Message| {
            message.text.contains(text) || message.calls.iter().any(|call| call.arguments.contains(text))
        };
        self.system.contains(text) || self.messages.iter().any(within)
    }

    /// Its size, at four bytes to a token.
    pub fn tokens(&self) -> u64 {
        self.raw.len() as u64 / 4
    }
}

impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Request");
        fields.field("model", &self.model).field("messages", &self.messages).finish_non_exhaustive()
    }
}
