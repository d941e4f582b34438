//! Paired devices, and the tools that nodes lend.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use perennial_protocol::{CallId, SessionId, tool::ToolSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Credential;

/// What a token is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenScope {
    /// Sees every session, the tree, spending and metrics.
    Read,
    /// Talks as a member, in sessions of its own.
    Chat,
    /// Lends tools.
    Node,
    /// Does all that the owner can.
    Owner,
}

pub type Scopes = BTreeSet<TokenScope>;

impl TokenScope {
    pub const ALL: [Self; 4] = [Self::Read, Self::Chat, Self::Node, Self::Owner];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Chat => "chat",
            Self::Node => "node",
            Self::Owner => "owner",
        }
    }
}

impl fmt::Display for TokenScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub name: String,
    pub scopes: Scopes,
    /// Absent while its code waits to be used.
    #[schemars(with = "Option<String>")]
    pub paired: Option<Timestamp>,
    pub connected: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    /// Good for one `pair`.
    pub code: Credential,
    #[schemars(with = "String")]
    pub expires: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Paired {
    pub name: String,
    pub scopes: Scopes,
    /// It is shown this once.
    pub token: Credential,
}

/// A node's tools.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    /// Random, and the same for as long as the node remembers the calls that it was given.
    pub instance: String,
    pub tools: Vec<ToolSpec>,
}

/// What a node is told to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Its offer is taken.
    Ready,
    /// Run this, and `deliver` the output. After a lost connection it comes again: do not run it
    /// twice, but deliver again.
    Run(Box<Errand>),
    /// End this call, and forget it.
    Cancel(CallId),
    /// The output is on disk, so forget this call.
    Settled(CallId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Errand {
    pub call: CallId,
    pub session: SessionId,
    /// The name in the offer.
    pub tool: String,
    pub args: Value,
    /// Text that cannot be trusted has entered the session.
    pub tainted: bool,
}
