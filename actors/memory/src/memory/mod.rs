//! MEMORY.md, USER.md, IDENTITY.md and the dated notes: what is in them, and how it changes.

mod entries;
mod tool;

use std::path::Path;

use jiff::civil::Date;
use perennial_config::Config;
use perennial_protocol::{scan, services::memory::Book, session::Refusal, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{entries::Layout, tool::Remember};
use crate::{
    curator::Draft,
    disk,
    scope::{self, Scope},
};

pub const BOOTSTRAP: &str = "BOOTSTRAP.md";
pub const IDENTITY: &str = "IDENTITY.md";
pub const MEMORY: &str = "MEMORY.md";
pub const USER: &str = "USER.md";
const NOTES: &str = "memory";

const IDENTITY_CHARS: usize = 2000;
const MAX_NOTE_CHARS: usize = 20_000;
/// Promotions leave this much of MEMORY.md, in hundredths, for what is learned by day.
const HEADROOM: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Replace,
    Remove,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    #[default]
    Memory,
    User,
    Notes,
    Identity,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub action: Action,
    pub target: Target,
    pub content: String,
    pub old_text: String,
    /// The day whose note an addition goes in.
    pub day: Date,
}

impl Edit {
    pub fn plan(&self, config: &Config, scope: &Scope, draft: &mut Draft) -> Result<String, Refusal> {
        self.check(scope)?;
        let (path, limit) = self.place(config, scope, draft.root())?;
        let layout = Layout::of(&path).unwrap_or(Layout::Paragraphs);
        let old = layout.split(&draft.text(&path)?);
        let mut new = old.clone();
        let quoted = |entry: &str| format!("\"{}\"", text::line(entry, 120));
        let summary = match self.action {
            Action::Add => {
                let added = layout.split(&self.content).into_iter();
                new.extend(added.filter(|entry| !old.contains(entry)));
                format!("add {} to {path}", quoted(&self.content))
            }
            Action::Replace => {
                let gone = entries::replace(&mut new, &self.old_text, &self.content)?;
                format!("replace {} with {} in {path}", quoted(&gone), quoted(&self.content))
            }
            Action::Remove => {
                format!("remove {} from {path}", quoted(&entries::replace(&mut new, &self.old_text, "")?))
            }
        };
        // A file that its owner has made longer than the limit can still be shortened.
        let (was, size) = (layout.size(&old), layout.size(&new));
        if size > limit && size > was {
            return Err(Refusal::Failed(format!(
                "{path} is full: it holds {was} of {limit} characters, and this would make {size}. Consolidate \
                 first: merge or shorten entries with replace, drop stale ones with remove, or put detail in \
                 notes. Then try again. It now holds:\n{}",
                text::clip(&layout.join(&old), limit)
            )));
        }
        if new != old {
            draft.write(&path, layout.join(&new))?;
            if *scope == Scope::Owner && matches!(self.target, Target::User | Target::Identity) {
                end_bootstrap(draft)?;
            }
        }
        Ok(summary)
    }

    fn check(&self, scope: &Scope) -> Result<(), Refusal> {
        let why = if self.action != Action::Remove && self.content.trim().is_empty() {
            "give the entry's text as `content`".into()
        } else if self.action != Action::Add && self.old_text.trim().is_empty() {
            "give a few words of the entry as `old_text`".into()
        } else if self.target == Target::Identity && *scope != Scope::Owner {
            "only the owner, in private, can change who you are".into()
        } else if self.target == Target::Notes && self.content.chars().count() > MAX_NOTE_CHARS {
            format!("a note takes up to {MAX_NOTE_CHARS} characters; split it")
        } else if let Some(finding) = scan::injection(&self.content) {
            format!("this looks like prompt injection, and was not saved: {finding}")
        } else {
            return Ok(());
        };
        Err(Refusal::Invalid(why))
    }

    /// The file to change, and its limit.
    fn place(&self, config: &Config, scope: &Scope, root: &Path) -> Result<(String, usize), Refusal> {
        Ok(match (self.target, self.action) {
            (Target::Memory, _) => (scope::path(scope, MEMORY), config.memory.memory_chars),
            (Target::User, _) => (scope::path(scope, USER), config.memory.user_chars),
            (Target::Identity, _) => (IDENTITY.into(), IDENTITY_CHARS),
            (Target::Notes, Action::Add) => {
                (scope::path(scope, &format!("{NOTES}/{}.md", self.day)), usize::MAX)
            }
            (Target::Notes, _) => {
                for path in notes(root, scope)?.into_iter().rev() {
                    if disk::text(&root.join(&path))?.contains(self.old_text.trim()) {
                        return Ok((path, usize::MAX));
                    }
                }
                return Err(Refusal::NotFound("no note contains that text".into()));
            }
        })
    }
}

/// The first meeting is over once the agent knows who it is and whom it serves.
fn end_bootstrap(draft: &mut Draft) -> Result<(), Refusal> {
    let mut is_written =
        |path| draft.file(path).map(|file| file.as_ref().is_some_and(|file| !file.data.is_empty()));
    if is_written(IDENTITY)? && is_written(USER)? {
        draft.remove(BOOTSTRAP)?;
    }
    Ok(())
}

pub fn promote(config: &Config, scope: &Scope, note: &str, draft: &mut Draft) -> Result<String, Refusal> {
    let path = scope::path(scope, MEMORY);
    let mut entries = Layout::Sections.split(&draft.text(&path)?);
    entries.push(note.into());
    let note = text::line(note, 120);
    if Layout::Sections.size(&entries) * 100 > config.memory.memory_chars * (100 - HEADROOM) {
        return Err(Refusal::Failed(format!("{path} has no room for \"{note}\"")));
    }
    draft.write(&path, Layout::Sections.join(&entries))?;
    Ok(format!("promote \"{note}\" to {path}"))
}

/// A scope's MEMORY.md and USER.md, each of which may fail to be read.
pub fn books(config: &Config, agent: &str, scope: &Scope) -> [Result<Book, Refusal>; 2] {
    [(MEMORY, config.memory.memory_chars), (USER, config.memory.user_chars)].map(|(name, limit)| {
        let file = scope::path(scope, name);
        let entries = Layout::Sections.split(&disk::text(&config.home.agent(agent).join(&file))?);
        Ok(Book { file, characters: Layout::Sections.size(&entries), entries, limit })
    })
}

/// A scope's files of notes, under the agent's folder. Dated ones come oldest first.
pub fn notes(root: &Path, scope: &Scope) -> Result<Vec<String>, Refusal> {
    let files = disk::list(&root.join(scope::path(scope, NOTES)))?.into_iter();
    let is_note =
        |path: &std::path::PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
    Ok(files.filter(is_note).filter_map(|path| disk::within(root, &path)).collect())
}
