//! Changes to a skill, worked into a draft.

use std::path::{Component, Path, PathBuf};

use perennial_config::Config;
use perennial_protocol::{
    scan,
    services::memory::{Author, Tier},
    session::Refusal,
};
use serde::{Deserialize, Serialize};

use super::{Catalog, Manifest, Origin, Package, SKILL_FILE, SKILLS, key, slug};
use crate::{
    curator::{Authored, Cause, Draft},
    disk::{self, At},
    scope,
};

const MAX_WRITTEN_CHARS: usize = 100_000;
/// Beside the skills. It is hidden, so what is in it is not offered.
const RETIRED: &str = ".retired";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    pub name: String,
    pub workspace: PathBuf,
    pub step: Step,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Create { content: String },
    Write { path: String, content: String },
    Patch { path: String, old: String, new: String, all: bool },
    RemoveFile { path: String },
    Delete,
}

/// The folder that an edit goes in, under the agent's.
struct Site {
    folder: String,
    /// The folder of the skill that it is being copied from.
    original: Option<PathBuf>,
}

fn refuse<T>(why: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Failed(why.into()))
}

impl Edit {
    pub fn plan(
        &self,
        config: &Config,
        cause: &Cause,
        authored: &Authored,
        draft: &mut Draft,
    ) -> Result<String, Refusal> {
        let name = slug(&self.name);
        let Site { folder, original } = self.site(config, cause, draft)?;
        let place = draft.root().join(&folder);
        let at = |path: &str| inside(&place, path).map(|path| format!("{folder}/{path}"));
        let spare =
            |draft: &mut Draft, path: &str| match original.is_none() && is_by_hand(draft, authored, path)? {
                true => {
                    refuse(format!("{path} is the owner's work, and is not replaced whole; patch it instead"))
                }
                false => Ok(()),
            };
        match &self.step {
            Step::Create { content } => {
                self.write(draft, &at(SKILL_FILE)?, content, content.clone())?;
                Ok(format!("create the skill {name}"))
            }
            Step::Write { path, content } => {
                spare(draft, &at(path)?)?;
                self.write(draft, &at(path)?, content, content.clone())?;
                Ok(format!("write {path} of the skill {name}"))
            }
            Step::Patch { path, old, new, all } => {
                let target = at(path)?;
                let text = match (&original, draft.file(&target)?) {
                    (_, None) => return refuse(format!("the skill {name} has no file {path}")),
                    (Some(_), Some(copy)) => {
                        copy.as_str().ok_or("it is not text").at(path.as_ref())?.replace("\r\n", "\n")
                    }
                    (None, Some(_)) => draft.text(&target)?,
                };
                match text.matches(old).count() {
                    0 => {
                        return refuse(format!(
                            "{path} does not contain `old_string`; read it as file_path {path}"
                        ));
                    }
                    2.. if !all => return refuse("`old_string` occurs more than once; give more of it"),
                    _ => self.write(draft, &target, new, text.replace(old, new))?,
                }
                Ok(format!("patch {path} of the skill {name}"))
            }
            Step::RemoveFile { path } if inside(&place, path)? == SKILL_FILE => {
                refuse("to remove a skill, use delete")
            }
            Step::RemoveFile { path } => {
                spare(draft, &at(path)?)?;
                match draft.remove(&at(path)?)? {
                    Some(_) => Ok(format!("remove {path} of the skill {name}")),
                    None => refuse(format!("the skill {name} has no file {path}")),
                }
            }
            Step::Delete if original.is_some() => {
                refuse(format!("{name} is not yours to delete; the owner can list it in `skills.disabled`"))
            }
            Step::Delete if cause.author != Author::Agent && is_touched(draft, authored, &folder)? => {
                refuse(format!("{name} is the owner's work, and a review does not delete it"))
            }
            Step::Delete => remove(&folder, draft),
        }
    }

    /// A skill that is kept elsewhere is copied among the scope's own, where the copy takes precedence.
    fn site(&self, config: &Config, cause: &Cause, draft: &mut Draft) -> Result<Site, Refusal> {
        let catalog = Catalog::load(config, draft.root(), &cause.scope, Some(&self.workspace));
        let own = scope::path(&cause.scope, SKILLS);
        let original = match (catalog.find(&self.name), &self.step) {
            (Ok(skill), Step::Create { .. }) => {
                return refuse(format!("there is a skill named {} already; patch it instead", skill.name()));
            }
            (Err(_), Step::Create { .. }) => None,
            (skill, _) => Some(skill?),
        };
        if let Some(skill) = original {
            if skill.tier == Tier::Workspace || (skill.tier == Tier::Agent && skill.folder.is_symlink()) {
                return refuse(format!(
                    "this skill is kept in {}; change the files there",
                    skill.folder.display()
                ));
            }
            if let Some(rest) = disk::within(&draft.root().join(&own), &skill.folder) {
                return Ok(Site { folder: format!("{own}/{rest}"), original: None });
            }
        }
        let folder =
            format!("{own}/{}", original.map_or_else(|| slug(&self.name), |skill| skill.name().into()));
        if draft.root().join(&folder).exists() {
            return refuse(format!("the folder {folder} is taken; choose another name"));
        }
        for (path, file) in original.map(|skill| skill.package()).transpose()?.unwrap_or_default().files {
            *draft.file(&format!("{folder}/{path}"))? = Some(file);
        }
        draft.write(&format!("{folder}/{}", Origin::FILE), Origin::Learned {}.json())?;
        Ok(Site { folder, original: original.map(|skill| skill.folder.clone()) })
    }

    /// Writes `whole`, of which `added` is new, unless it would do harm or break the skill.
    fn write(&self, draft: &mut Draft, path: &str, added: &str, whole: String) -> Result<(), Refusal> {
        if added.chars().count() > MAX_WRITTEN_CHARS {
            return refuse(format!(
                "write up to {MAX_WRITTEN_CHARS} characters at once; split it into files"
            ));
        }
        if let Some(finding) = scan::injection(added) {
            return refuse(format!("this looks like prompt injection, and was not saved: {finding}"));
        }
        let whole = whole.trim_start_matches('\u{feff}');
        if path.ends_with(&format!("/{SKILL_FILE}")) {
            match Manifest::parse(whole, &self.name) {
                Err(why) => return refuse(format!("the skill would not load: {why}")),
                Ok((manifest, _)) if key(&manifest.name) != key(&self.name) => {
                    return refuse(format!("its front matter must say `name: {}`", slug(&self.name)));
                }
                Ok(_) => {}
            }
        }
        draft.write(path, whole.into())
    }
}

/// A path that stays within a skill, and names nothing hidden.
fn inside(skill: &Path, path: &str) -> Result<String, Refusal> {
    let steps =
        Path::new(path).components().filter(|step| *step != Component::CurDir).map(|step| match step {
            Component::Normal(name) => name.to_str().filter(|name| !name.starts_with('.')),
            _ => None,
        });
    let is_linked = |path: PathBuf| path.ancestors().take_while(|step| *step != skill).any(Path::is_symlink);
    match steps.collect::<Option<Vec<_>>>() {
        Some(steps) if is_linked(skill.join(steps.join("/"))) => {
            refuse(format!("{path} is behind a symbolic link; change the file where it is kept"))
        }
        Some(steps) if !steps.is_empty() => Ok(steps.join("/")),
        _ => refuse("`file_path` is a path inside the skill, such as scripts/run.sh, with no hidden part"),
    }
}

fn is_by_hand(draft: &mut Draft, authored: &Authored, path: &str) -> Result<bool, Refusal> {
    Ok(draft.file(path)?.as_ref().is_some_and(|file| authored.get(path) != Some(&disk::hash(&file.data))))
}

/// Whether anyone but the agent has written in a skill's folder.
fn is_touched(draft: &mut Draft, authored: &Authored, folder: &str) -> Result<bool, Refusal> {
    for path in paths(draft, folder)? {
        if is_by_hand(draft, authored, &format!("{folder}/{path}"))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn paths(draft: &Draft, folder: &str) -> Result<Vec<String>, Refusal> {
    let folder = draft.root().join(folder);
    let package = Package::read(&folder)?;
    if folder.is_symlink() || package.links.iter().any(|link| link == SKILL_FILE) {
        return Err("this skill is a symbolic link; remove the link yourself").at(&folder);
    }
    Ok(package.files.into_keys().chain([Origin::FILE.into()]).collect())
}

pub fn remove(folder: &str, draft: &mut Draft) -> Result<String, Refusal> {
    for path in paths(draft, folder)? {
        draft.remove(&format!("{folder}/{path}"))?;
    }
    Ok(format!("remove the skill {}", disk::name(folder.as_ref())))
}

/// Moves a skill out of sight, unless the owner has had a hand in it.
pub fn retire(folder: &str, authored: &Authored, draft: &mut Draft) -> Result<String, Refusal> {
    let (parent, name) = folder.rsplit_once('/').unwrap_or((SKILLS, folder));
    let is_free = |shelf: &String| !draft.root().join(shelf).exists();
    let first = format!("{parent}/{RETIRED}/{name}");
    let shelf = [first.clone()].into_iter().chain((2..).map(|n| format!("{first}-{n}"))).find(is_free);
    let shelf = shelf.unwrap_or(first);
    if !is_touched(draft, authored, folder)? {
        for path in paths(draft, folder)? {
            let file = draft.remove(&format!("{folder}/{path}"))?;
            *draft.file(&format!("{shelf}/{path}"))? = file;
        }
    }
    Ok(format!("retire the unused skill {name} to {shelf}"))
}
