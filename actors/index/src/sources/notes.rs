//! Following the notes' files, which people edit too. Each look compares them with what was seen before.

use std::{
    fs::{self, Metadata},
    io::{self, ErrorKind},
    path::Path,
};

use jiff::{Timestamp, civil::Date};
use percent_encoding::percent_decode_str;
use perennial_config::{Config, read_text};
use perennial_env::Live;
use perennial_protocol::{
    services::{memory::MemoryScope, search::SearchSource},
    text,
};
use serde::{Deserialize, Serialize};

use crate::{
    passage::{self, Audience, Passage},
    shelf::{Batch, Edit, Stamp},
};

/// A file as it was last read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    stamp: Stamp,
    /// Why it could not be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

struct Note {
    agent: String,
    scope: MemoryScope,
    /// Under the agent's folder.
    file: String,
    metadata: Metadata,
}

/// Returns whether the batch holds every change. It blocks.
pub fn gather(live: &Live, batch: &mut Batch) -> io::Result<bool> {
    let config = live.config();
    let mut earlier = std::mem::take(&mut batch.progress.notes);
    let mut is_all = true;
    for note in list(&config)? {
        let (path, stamp) = (format!("agents/{}/{}", note.agent, note.file), Stamp::of(&note.metadata));
        let seen = match earlier.remove(&path) {
            Some(seen) if seen.stamp == stamp => seen,
            outdated => {
                batch.edits.extend(outdated.map(|_| Edit::Remove(path.clone())));
                if batch.is_full() {
                    is_all = false;
                    continue;
                }
                let read = read_text(config.home.root().join(&path));
                let added = read.map(|text| note.add(&config, &live.scrub(&text.unwrap_or_default()), batch));
                Seen { stamp, fault: added.err().map(|error| error.to_string()) }
            }
        };
        batch.progress.notes.insert(path, seen);
    }
    batch.edits.extend(earlier.into_keys().map(Edit::Remove));
    Ok(is_all)
}

impl Note {
    fn add(&self, config: &Config, text: &str, batch: &mut Batch) {
        let (at, mut place) = (self.date(config).unwrap_or_default(), batch.thread());
        for paragraph in paragraphs(text) {
            for part in passage::split(&paragraph) {
                batch.add(Passage {
                    source: SearchSource::Note { agent: self.agent.clone(), file: self.file.clone() },
                    audience: Audience::Notes { agent: self.agent.clone(), scope: self.scope.clone() },
                    place,
                    at,
                    text: part.into(),
                    is_aside: false,
                });
                place.index += 1;
            }
        }
    }

    /// The day that its name begins with, or else when it was last changed.
    fn date(&self, config: &Config) -> Option<Timestamp> {
        match text::head(self.file.rsplit('/').next()?, "2026-03-29".len()).parse::<Date>() {
            Ok(day) => config.timezone().to_timestamp(day.at(12, 0, 0, 0)).ok(),
            Err(_) => self.metadata.modified().ok()?.try_into().ok(),
        }
    }
}

/// A heading stays with the paragraph below it.
fn paragraphs(text: &str) -> Vec<String> {
    let lines: Vec<_> = text.lines().collect();
    let blocks: Vec<_> =
        lines.split(|line| line.trim().is_empty()).filter(|block| !block.is_empty()).collect();
    let paragraphs = blocks.split_inclusive(|block| !block.iter().all(|line| line.starts_with('#')));
    paragraphs.map(|blocks| blocks.concat().join("\n")).collect()
}

fn list(config: &Config) -> io::Result<Vec<Note>> {
    let mut notes = Vec::new();
    for agent in config.home.agents()? {
        let root = config.home.agent(&agent);
        let mut folders = vec![("memory".to_owned(), MemoryScope::Owner)];
        for (kind, scope) in [("people", MemoryScope::Person as fn(_) -> _), ("groups", MemoryScope::Group)] {
            for name in names(&root.join(kind))? {
                let decoded = percent_decode_str(&name).decode_utf8_lossy().into_owned();
                folders.push((format!("{kind}/{name}/memory"), scope(decoded)));
            }
        }
        for (folder, scope) in folders {
            for name in names(&root.join(&folder))? {
                let file = format!("{folder}/{name}");
                // A link that leads nowhere, or a file that has just gone, is no note.
                if name.to_lowercase().ends_with(".md")
                    && let Ok(metadata) = fs::metadata(root.join(&file))
                {
                    notes.push(Note { agent: agent.clone(), scope: scope.clone(), file, metadata });
                }
            }
        }
    }
    Ok(notes)
}

/// Without hidden files, which editors leave behind.
fn names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries.collect::<io::Result<Vec<_>>>()?,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        Err(error) => return Err(io::Error::new(error.kind(), format!("{}: {error}", folder.display()))),
    };
    let names = entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}
