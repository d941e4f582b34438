//! Skills: finding them, loading them and changing them.

mod bundled;
mod catalog;
mod edit;
mod front_matter;
mod manage;
mod manifest;
mod package;
mod view;

pub use self::{
    catalog::{Catalog, Skill, discover},
    edit::{Edit, remove, retire},
    manage::Manage,
    manifest::Manifest,
    package::{Origin, Package},
    view::View,
};

pub const SKILL_FILE: &str = "SKILL.md";
/// The folder of skills in an agent's folder, and in each scope's.
pub const SKILLS: &str = "skills";

/// A name as a folder and a slash command can carry it.
pub fn slug(name: &str) -> String {
    let lower = name.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// What names are compared by. Some chat platforms allow only underscores in a command.
pub fn key(name: &str) -> String {
    slug(name).replace('_', "-")
}
