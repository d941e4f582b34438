//! Memory and skills.

use std::{fmt, path::PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    SessionId,
    envelope::{Role, Sender},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryQuery {
    pub agent: String,
    pub action: MemoryAction,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryAction {
    /// Answered with `books`. Without a scope, the sender's own.
    Show { scope: Option<MemoryScope> },
    /// Answered with `changes`, newest first.
    Log { limit: usize },
    /// Answered with `changes`, oldest first.
    Pending,
    /// Answered with `diff`. Without an id, of the latest change.
    Diff { id: Option<u64> },
    /// Answered with `changes`. Without an id, the latest change that still stands is undone.
    Undo { id: Option<u64> },
    /// Answered with `changes`.
    Approve { id: u64 },
    /// Answered with `changes`.
    Reject { id: u64 },
    /// Runs every review that is due. Answered with `reviewed`.
    Review,
    /// Consolidates now. Answered with `dreamt`.
    Dream,
    /// Answered with `skills`.
    Skills { workspace: Option<PathBuf> },
    /// Searches the hubs. Answered with `listings`.
    Search { query: String },
    /// Fetches and scans the skills at a source, or only those named. Answered with `offers`.
    Inspect { source: String, names: Vec<String> },
    /// Installs exactly what was inspected. Answered with `changes`.
    Install { hash: String },
    /// Answered with `changes`.
    Remove { name: String },
    /// Gives a skill the secrets that it declares, or takes them back. Answered with `secrets`.
    Consent { name: String, workspace: Option<PathBuf>, granted: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryAnswer {
    Books(Vec<Book>),
    Changes(Vec<Change>),
    /// In the unified format.
    Diff(String),
    Reviewed(Vec<SessionId>),
    Dreamt(Dream),
    Skills(Vec<SkillInfo>),
    Listings {
        found: Vec<Listing>,
        /// Why a hub gave no answer.
        failures: Vec<String>,
    },
    Offers {
        offers: Vec<Offer>,
        /// Why a skill at the source cannot be installed.
        failures: Vec<String>,
    },
    /// The variables that the skill now gets.
    Secrets(Vec<String>),
}

impl super::Query for MemoryQuery {
    type Answer = MemoryAnswer;
}

/// Whose memory. Nothing passes from one scope to another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryScope {
    #[default]
    Owner,
    Person(String),
    Group(String),
}

impl MemoryScope {
    pub fn of(sender: &Sender) -> Self {
        match (&sender.group, sender.role) {
            (Some(group), _) => Self::Group(group.clone()),
            (None, Role::Owner) => Self::Owner,
            (None, _) => Self::Person(sender.person.clone()),
        }
    }
}

/// MEMORY.md or USER.md.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Book {
    /// Under the agent's folder.
    pub file: String,
    pub entries: Vec<String>,
    pub characters: usize,
    pub limit: usize,
}

/// One change to an agent's memory or skills.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub id: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub author: Author,
    /// The session that caused it.
    pub session: Option<SessionId>,
    pub scope: MemoryScope,
    pub summary: String,
    /// Under the agent's folder.
    pub files: Vec<String>,
    pub state: ChangeState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// A tool call in a turn.
    Agent,
    Review,
    Flush,
    Consolidation,
    Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeState {
    /// It waits for the owner.
    Pending,
    Rejected,
    Applied,
    /// A file could not be written, or was edited by hand meanwhile, and was left as it was.
    Skipped,
    Undone,
}

/// What one consolidation found and did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dream {
    /// How many notes it weighed.
    pub staged: usize,
    /// Best first.
    pub themes: Vec<Theme>,
    pub changes: Vec<Change>,
    /// What it could not do, and why.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Theme {
    /// The note that stands for it.
    pub text: String,
    pub notes: usize,
    pub recalls: u32,
    pub score: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillInfo {
    pub name: String,
    pub description: String,
    pub tier: Tier,
    pub path: PathBuf,
    pub state: SkillState,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// The agent wrote it.
    pub learned: bool,
    /// Where it was installed from, and the hash that it was pinned at.
    pub source: Option<String>,
    pub hash: Option<String>,
    /// The variables that it declares.
    pub secrets: Vec<String>,
    /// Skills of the same name that it hides.
    pub shadows: Vec<PathBuf>,
}

/// Where a skill is kept. The earlier wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Workspace,
    Agent,
    User,
    Bundled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkillState {
    Ready,
    /// It loads, but is switched off or needs what this machine lacks.
    Unavailable,
    Broken,
}

/// A skill on a hub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// What to install.
    pub source: String,
    pub version: Option<String>,
    pub description: String,
}

/// A skill that has been fetched and scanned, and not yet installed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    pub name: String,
    pub description: String,
    /// A commit or a version.
    pub revision: Option<String>,
    /// SHA-256 over its files.
    pub hash: String,
    pub files: Vec<String>,
    pub secrets: Vec<String>,
    pub findings: Vec<String>,
}

macro_rules! displayed_in_lower_case {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{self:?}").to_lowercase())
            }
        }
    )*};
}

displayed_in_lower_case!(Author, ChangeState, Tier, SkillState);
