//! Routing and access: from a chat message to a session, and who may send one.
//!
//! An identity is written `channel:id`, or `channel@account:id`. A whole chat is `chat:channel:id`,
//! and a whole workspace `workspace:channel:id`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    SessionId,
    command::Said,
    envelope::{ReplyTo, Role},
    message::Content,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum AccessQuery {
    /// Routes a message, and submits it or runs its slash command. The answer is `routed`, `pairing`
    /// or `ignored`.
    Message(Box<ChatMessage>),
    /// The session that a chat has now, after any reset that is due.
    Session {
        chat: ChatAddress,
        /// For whom. By default, for whoever wrote there last.
        #[serde(default)]
        from: Option<ChatSender>,
    },
    List,
    /// Gives a role to a pairing code's sender, an identity's person, a chat or a workspace.
    Approve {
        who: String,
        role: Role,
    },
    /// Shuts a person out, or takes the role from a chat or a workspace.
    Revoke {
        who: String,
    },
    /// Makes a pairing code's sender, or an identity, the same person as `to`: an identity, or `owner`.
    Link {
        who: String,
        to: String,
    },
    /// Makes a linked identity unknown again.
    Unlink {
        who: String,
    },
}

/// A message from a chat platform.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChatMessage {
    pub chat: ChatAddress,
    pub from: ChatSender,
    /// The idempotency key, such as the platform's id for the message. It need only be unique in its chat.
    pub key: String,
    pub content: Content,
    /// Gets the turn's questions and outcome, or word that the sender's pairing was approved.
    #[serde(default)]
    pub reply_to: Option<ReplyTo>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChatAddress {
    /// The platform, such as `telegram`.
    pub channel: String,
    /// Which of several accounts on the platform.
    #[serde(default)]
    pub account: Option<String>,
    /// The platform's id for the team, server or tenant that the chat is in.
    #[serde(default)]
    pub workspace: Option<String>,
    /// The platform's id for the chat.
    pub id: String,
    #[serde(default)]
    pub thread: Option<String>,
    /// Whether anyone but the sender can read it.
    pub group: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChatSender {
    /// The platform's id, which the sender cannot choose.
    pub id: String,
    /// As they call themselves. It gives no rights.
    #[serde(default)]
    pub name: String,
    /// The account's own settings name them as an owner.
    #[serde(default)]
    pub owner: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AccessAnswer {
    /// Show the text, if there is any, and follow the turn, if there is one, in this session.
    Routed {
        session: SessionId,
        said: Said,
    },
    /// The sender is unknown. Send them the text, which holds the code.
    Pairing {
        code: String,
        text: String,
    },
    /// Send nothing.
    Ignored,
    /// Nothing, where it is not known whose chat this is.
    Session(Option<SessionId>),
    List(AccessList),
    /// What was changed, for a person to read.
    Changed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccessList {
    pub requests: Vec<PairingRequest>,
    pub grants: Vec<AccessGrant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PairingRequest {
    pub code: String,
    pub identity: String,
    pub name: String,
    #[schemars(with = "String")]
    pub expires: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccessGrant {
    /// An identity, a chat or a workspace.
    pub who: String,
    pub name: String,
    /// Nothing, for a person who is revoked.
    pub role: Option<Role>,
    /// The person that this identity is linked to.
    pub linked_to: Option<String>,
}

/// A role's name, as [`role_named`] reads it.
pub fn role_name(role: Role) -> &'static str {
    match role {
        Role::Guest => "guest",
        Role::Member => "member",
        Role::Owner => "owner",
    }
}

pub fn role_named(name: &str) -> Result<Role, &'static str> {
    let mut roles = [Role::Guest, Role::Member, Role::Owner].into_iter();
    roles.find(|role| role_name(*role).eq_ignore_ascii_case(name)).ok_or("a role is owner, member or guest")
}

impl super::Query for AccessQuery {
    type Answer = AccessAnswer;
}
