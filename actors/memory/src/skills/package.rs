//! All of one skill's files, and the note of where they came from.

use std::{collections::BTreeMap, path::Path};

use perennial_protocol::session::Refusal;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::disk::{self, At, File};

const MAX_FILES: usize = 2000;
const MAX_BYTES: usize = 32 << 20;

/// What tools leave in a folder, and is no part of a skill.
const LITTER: &[&str] = &[".git", ".venv", ".DS_Store", "__MACOSX", "__pycache__", "node_modules"];

/// Kept as a file beside SKILL.md, so that it moves, is backed up and is undone with the skill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// From a conversation, so it may hold what is private.
    Learned {},
    Installed {
        source: String,
        revision: Option<String>,
        hash: String,
    },
}

impl Origin {
    pub const FILE: &str = ".origin.json";

    pub fn read(folder: &Path) -> Result<Option<Self>, Refusal> {
        let path = folder.join(Self::FILE);
        let text = disk::text(&path)?;
        if text.is_empty() { Ok(None) } else { serde_json::from_str(&text).at(&path) }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("an origin is plain data") + "\n"
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Package {
    pub files: BTreeMap<String, File>,
    /// Symbolic links, which are never followed.
    pub links: Vec<String>,
}

impl Package {
    pub fn read(folder: &Path) -> Result<Self, Refusal> {
        let (mut package, mut bytes) = (Self::default(), 0);
        for entry in Self::walk(folder) {
            let (name, entry) = entry?;
            if entry.path_is_symlink() {
                package.links.push(name);
            } else if let Some(file) = File::read(entry.path())? {
                bytes += file.data.len();
                package.files.insert(name, file);
            }
            if package.files.len() > MAX_FILES || bytes > MAX_BYTES {
                return Err(format!("a skill has up to {MAX_FILES} files and {} MiB", MAX_BYTES >> 20))
                    .at(folder);
            }
        }
        Ok(package)
    }

    /// Its files and links, each with its path in the skill.
    pub fn walk(folder: &Path) -> impl Iterator<Item = Result<(String, DirEntry), Refusal>> {
        let belongs = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            // A write that is cut short leaves its draft under such a name.
            !(LITTER.contains(&&*name) || name == Origin::FILE || name.starts_with(".tmp"))
        };
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(belongs);
        entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir())).map(
            move |entry| {
                let entry = entry.at(folder)?;
                Ok((
                    disk::within(folder, entry.path()).ok_or("its name is not UTF-8").at(entry.path())?,
                    entry,
                ))
            },
        )
    }

    /// The SHA-256 of what `sha256sum` prints for its files, in the order of their paths.
    pub fn hash(&self) -> String {
        let line = |(path, file): (&String, &File)| format!("{}  {path}\n", disk::hash(&file.data));
        disk::hash(self.files.iter().map(line).collect::<String>())
    }
}
