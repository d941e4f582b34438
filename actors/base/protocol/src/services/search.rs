//! Search over sessions and notes.

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Seq, SessionId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchQuery {
    /// Any text. No character has a special meaning.
    pub text: String,
    /// The most passages to return: from 1 to 50, and 10 if absent.
    #[serde(default)]
    pub limit: Option<usize>,
    /// Whose notes to search. If absent, every agent's.
    #[serde(default)]
    pub agent: Option<String>,
}

impl super::Query for SearchQuery {
    type Answer = SearchAnswer;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchAnswer {
    /// Best first.
    pub hits: Vec<SearchHit>,
    /// At most this many passages are yet to be embedded, and are found only by their words.
    pub unembedded: u64,
    /// What could not be searched, and why.
    pub notices: Vec<String>,
}

impl SearchAnswer {
    /// All that a reader should know besides the hits.
    pub fn caveats(&self) -> impl Iterator<Item = &str> {
        let waiting = "some passages are yet to be embedded, and are found only by their words";
        self.notices.iter().map(String::as_str).chain((self.unembedded > 0).then_some(waiting))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchHit {
    #[serde(flatten)]
    pub source: SearchSource,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub text: String,
    /// From 0 to 1, as a share of the best hit's.
    pub score: f64,
    /// No one has vouched for the text.
    pub tainted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SearchSource {
    Session {
        session: SessionId,
        /// The event that holds the text.
        seq: Seq,
        /// A person, `assistant` or `tool`.
        speaker: String,
    },
    Note {
        agent: String,
        /// Under the agent's folder.
        file: String,
    },
}

impl SearchHit {
    /// When and where, such as `2026-03-29 14:05, owner in session work`.
    pub fn heading(&self, zone: &TimeZone) -> String {
        let at = self.at.to_zoned_datetime(zone.clone());
        match &self.source {
            SearchSource::Session { session, speaker, .. } => {
                format!("{}, {speaker} in session {session}", at.strftime("%F %R"))
            }
            SearchSource::Note { agent, file } => format!("{}, note {file} of {agent}", at.strftime("%F")),
        }
    }
}
