//! The skills that come with Perennial. They are part of the binary, and reach the disk when first used.

use std::path::PathBuf;

use perennial_config::{Config, write_atomic};
use perennial_protocol::session::Refusal;

use super::{Package, SKILL_FILE};
use crate::disk::{At, File};

macro_rules! embed {
    ($($name:literal $(+ $file:literal)*),* $(,)?) => {
        &[$(
            ($name, SKILL_FILE, include_str!(concat!("../../skills/", $name, "/SKILL.md"))),
            $(($name, $file, include_str!(concat!("../../skills/", $name, "/", $file))),)*
        )*]
    };
}

/// A skill's name, a path in it, and the text.
const FILES: &[(&str, &str, &str)] = embed![
    "calendar" + "scripts/agenda.py",
    "code-review",
    "data-files",
    "debugging",
    "documents",
    "feeds" + "scripts/feeds.py",
    "github",
    "mailbox" + "scripts/inbox.py",
    "morning-briefing",
    "perennial",
    "research",
    "server-health",
    "sql-answers",
    "watch-page" + "scripts/changed.py",
    "weather",
    "writing-skills",
];

/// Each one's name and SKILL.md.
pub fn skills() -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter(|(_, path, _)| *path == SKILL_FILE).map(|(name, _, text)| (*name, *text))
}

pub fn folder(config: &Config, name: &str) -> PathBuf {
    config.home.state().join("skills").join(name)
}

pub fn package(name: &str) -> Package {
    let own = FILES.iter().filter(|(skill, ..)| *skill == name);
    Package {
        files: own.map(|(_, path, text)| ((*path).into(), File::text(*text))).collect(),
        links: Vec::new(),
    }
}

/// Makes the skill's folder hold this release's files.
pub fn unpack(config: &Config, name: &str) -> Result<(), Refusal> {
    for (path, file) in package(name).files {
        let path = folder(config, name).join(path);
        if File::read(&path)?.is_none_or(|found| found.data != file.data) {
            write_atomic(&path, &file.data).at(&path)?;
        }
    }
    Ok(())
}
