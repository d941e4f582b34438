//! Where each scope's files are, and whose word is taken for what goes in them.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
pub use perennial_protocol::services::memory::MemoryScope as Scope;
use perennial_protocol::{
    envelope::Role,
    event::Event,
    journal::{self, Fold, OutOfOrder},
    session::{Facts, Refusal},
    store::{Entry, Store},
};
use serde::{Deserialize, Serialize};

use crate::disk;

/// Dots are escaped too, so that no name is hidden or leads upwards.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// The path of one of a scope's files, under the agent's folder.
pub fn path(scope: &Scope, file: &str) -> String {
    match scope {
        Scope::Owner => file.into(),
        Scope::Person(name) => format!("people/{}/{file}", utf8_percent_encode(name, ESCAPED)),
        Scope::Group(name) => format!("groups/{}/{file}", utf8_percent_encode(name, ESCAPED)),
    }
}

/// Every scope that has a folder.
pub fn all(agent: &Path) -> Result<Vec<Scope>, Refusal> {
    let names = |kind: &str| {
        let decode = |folder: std::path::PathBuf| {
            percent_decode_str(&disk::name(&folder)).decode_utf8_lossy().into_owned()
        };
        disk::list(&agent.join(kind)).map(|folders| folders.into_iter().map(decode))
    };
    let (people, groups) = (names("people")?.map(Scope::Person), names("groups")?.map(Scope::Group));
    Ok([Scope::Owner].into_iter().chain(people).chain(groups).collect())
}

/// Whether a session may write its scope's memory without asking the owner.
///
/// Anyone but the owner taints a session by speaking. That alone does not hold up a person's own memory,
/// which reaches no one else, nor that of a group in which no guest has spoken.
pub async fn is_trusted(store: &dyn Store, facts: &Facts) -> Result<bool, Refusal> {
    let scope = Scope::of(&facts.sender);
    if scope == Scope::Owner {
        return Ok(!facts.tainted);
    }
    let mut voices = Voices::default();
    journal::catch_up(store, &facts.session.stream(), &mut voices, 0).await?;
    Ok(!voices.outside && (!voices.guest || matches!(scope, Scope::Person(_))))
}

/// Who has been heard in a session.
#[derive(Default, Serialize, Deserialize)]
struct Voices {
    guest: bool,
    outside: bool,
}

impl Fold for Voices {
    type Event = Event;
    const VERSION: u32 = 1;

    fn apply(&mut self, entry: &Entry<Event>) -> Result<(), OutOfOrder> {
        match &entry.event {
            Event::Began { sender, prompt, .. } | Event::Steered { sender, prompt, .. } => {
                self.guest |= sender.role == Role::Guest;
                self.outside |= prompt.tainted;
            }
            Event::Noted { sender, .. } => self.guest |= sender.role == Role::Guest,
            Event::Returned { output, .. } => self.outside |= output.tainted,
            Event::Reported { outcome, .. } => self.outside |= outcome.tainted,
            Event::Seeded { seed, .. } => self.outside |= seed.tainted,
            _ => {}
        }
        Ok(())
    }
}
