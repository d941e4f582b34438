//! How accounts, identities, chats and workspaces are written.

use perennial_protocol::{
    services::access::{ChatAddress, ChatSender},
    session::Refusal,
    text,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The person whom every account's own owners are.
pub const OWNER: &str = "owner";

const DEFAULT_ACCOUNT: &str = "default";
const MAX_NAME_BYTES: usize = 32;
const MAX_ID_BYTES: usize = 512;
const MAX_DISPLAY_CHARS: usize = 64;

/// Perennial's own ways in, and the words that begin an address which is not an identity.
const RESERVED: [&str; 11] = [
    "agent",
    "api",
    "chat",
    "cli",
    "cron",
    "device",
    "heartbeat",
    "job",
    "perennial",
    "webhook",
    "workspace",
];

/// A checked chat address.
pub struct Chat {
    pub channel: String,
    pub account: String,
    pub workspace: Option<String>,
    pub id: String,
    pub thread: Option<String>,
    pub is_group: bool,
}

/// A checked sender.
pub struct Speaker {
    pub id: String,
    pub identity: String,
    /// One short line.
    pub name: String,
    pub is_owner: bool,
}

/// The addresses by which a role can be given to everyone in a chat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub chat: String,
    pub workspace: Option<String>,
}

impl Chat {
    pub fn new(
        ChatAddress { channel, account, workspace, id, thread, group }: ChatAddress,
    ) -> Result<Self, Refusal> {
        let (channel, account) = check_account(&channel, account.as_deref())?;
        [Some(&id), workspace.as_ref(), thread.as_ref()]
            .into_iter()
            .flatten()
            .try_for_each(|id| check_id(id))?;
        Ok(Self { channel, account, workspace, id, thread, is_group: group })
    }

    pub fn speaker(&self, ChatSender { id, name, owner }: ChatSender) -> Result<Speaker, Refusal> {
        check_id(&id)?;
        Ok(Speaker {
            identity: self.qualify(&id),
            id,
            name: text::line(&name, MAX_DISPLAY_CHARS),
            is_owner: owner,
        })
    }

    /// What every identity on this chat's account begins with.
    pub fn prefix(&self) -> String {
        prefix(&self.channel, &self.account)
    }

    /// Without its thread. For a group, this is `Sender::group`.
    pub fn address(&self) -> String {
        self.qualify(&self.id)
    }

    pub fn place(&self) -> Place {
        let workspace = self.workspace.as_ref().map(|id| format!("workspace:{}", self.qualify(id)));
        Place { chat: whole_chat(&self.address()), workspace }
    }

    fn qualify(&self, id: &str) -> String {
        self.prefix() + id
    }
}

pub fn whole_chat(address: &str) -> String {
    format!("chat:{address}")
}

/// What the owner can name.
pub enum Subject {
    Code(String),
    Identity(String),
    /// A whole chat or workspace.
    Place(String),
}

impl Subject {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let text = text.trim();
        Ok(match text.split_once(':').map(|(kind, rest)| (kind.to_lowercase(), rest)) {
            None => Self::Code(text.to_uppercase()),
            Some((kind, rest)) if kind == "chat" || kind == "workspace" => {
                Self::Place(format!("{kind}:{}", qualified(rest)?))
            }
            Some(_) => Self::Identity(qualified(text)?),
        })
    }
}

/// A short name for these parts, that no other parts have.
pub fn digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part.as_bytes());
    }
    hex::encode(&hash.finalize().as_slice()[..16])
}

pub fn check_id(id: &str) -> Result<(), Refusal> {
    if (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control) {
        return Ok(());
    }
    Err(Refusal::Invalid(format!(
        "{:?} cannot be an id or a key: use 1 to {MAX_ID_BYTES} bytes, with no control characters",
        text::clip(id, 60)
    )))
}

fn qualified(text: &str) -> Result<String, Refusal> {
    let usage = || Refusal::Invalid("name the channel too, as in chat:telegram:12345".into());
    let (via, id) = text.split_once(':').ok_or_else(usage)?;
    let (channel, account) =
        via.split_once('@').map_or((via, None), |(channel, account)| (channel, Some(account)));
    let (channel, account) = check_account(channel, account)?;
    check_id(id)?;
    Ok(prefix(&channel, &account) + id)
}

fn prefix(channel: &str, account: &str) -> String {
    if account == DEFAULT_ACCOUNT { format!("{channel}:") } else { format!("{channel}@{account}:") }
}

fn check_account(channel: &str, account: Option<&str>) -> Result<(String, String), Refusal> {
    let (channel, account) = (check_name(channel)?, check_name(account.unwrap_or(DEFAULT_ACCOUNT))?);
    if RESERVED.contains(&channel.as_str()) {
        return Err(Refusal::Invalid(format!(
            "`{channel}` is a name of Perennial's own, and cannot be a channel's"
        )));
    }
    Ok((channel, account))
}

fn check_name(name: &str) -> Result<String, Refusal> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(name.to_lowercase());
    }
    Err(Refusal::Invalid(format!(
        "{:?} cannot name a channel or an account: use up to {MAX_NAME_BYTES} letters, digits, - and _",
        text::clip(name, 60)
    )))
}
