//! The unit of search, and who may find it.

use jiff::Timestamp;
use perennial_protocol::{
    Seq,
    envelope::Sender,
    services::{memory::MemoryScope, search::SearchSource},
    text,
};
use serde::{Deserialize, Serialize};

/// About as much as a small embedding model reads.
pub const MAX_CHARS: usize = 800;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Passage {
    pub source: SearchSource,
    pub audience: Audience,
    pub place: Place,
    pub at: Timestamp,
    pub text: String,
    /// A tool's call or result: it counts for less than what was said, and is not embedded.
    pub is_aside: bool,
}

/// Where a passage stands among its neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// The same throughout one session or file.
    pub thread: u64,
    pub index: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Audience {
    Session { opener: Sender },
    Notes { agent: String, scope: MemoryScope },
}

impl Audience {
    /// With `only`, the notes of other agents are left out.
    pub fn includes(&self, sender: &Sender, only: Option<&str>) -> bool {
        match self {
            Self::Session { opener } => sender.may_see(opener),
            Self::Notes { agent, scope } => {
                let own = MemoryScope::of(sender);
                only.is_none_or(|only| only == agent) && (own == *scope || own == MemoryScope::Owner)
            }
        }
    }
}

impl Passage {
    /// The name of its session or file in the index.
    pub fn origin(&self) -> String {
        match &self.source {
            SearchSource::Session { session, .. } => session.stream().to_string(),
            SearchSource::Note { agent, file } => format!("agents/{agent}/{file}"),
        }
    }

    pub fn seq(&self) -> Seq {
        match self.source {
            SearchSource::Session { seq, .. } => seq,
            SearchSource::Note { .. } => 0,
        }
    }
}

/// Cuts a text to the size of passages, at the best break in the second half of each.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let most = text::head(rest, MAX_CHARS);
        let after = |mark: &&str| Some(most.rfind(mark)? + mark.len()).filter(|end| *end > most.len() / 2);
        let breaks = ["\n\n", "\n", ". ", "。", " ", "，", "、"];
        let end = if most.len() == rest.len() { None } else { breaks.iter().find_map(after) };
        let (part, later) = rest.split_at(end.unwrap_or(most.len()));
        rest = later.trim_start();
        Some(part.trim_end()).filter(|part| !part.is_empty())
    })
}
