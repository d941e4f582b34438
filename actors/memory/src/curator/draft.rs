//! A change to an agent's files, worked out in memory, and then carried out file by file.
//!
//! Contents are kept by their hash under `.history`, so that the journal stays small.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use perennial_config::write_atomic;
use perennial_protocol::session::Refusal;
use similar::TextDiff;

use super::ledger::{Version, Write};
use crate::{
    disk::{self, At, File},
    skills::SKILL_FILE,
};

const HISTORY: &str = ".history";

pub struct Draft {
    root: PathBuf,
    /// Each file as it was first read, and as it should be.
    files: BTreeMap<String, (Option<File>, Option<File>)>,
}

impl Draft {
    pub fn new(root: PathBuf) -> Self {
        Self { root, files: BTreeMap::new() }
    }

    /// A change that was made, as a draft again.
    pub fn of(root: PathBuf, writes: &[Write]) -> Result<Self, Refusal> {
        let mut draft = Self::new(root);
        for write in writes {
            let versions = (load(&draft.root, &write.before)?, load(&draft.root, &write.after)?);
            draft.files.insert(write.path.clone(), versions);
        }
        Ok(draft)
    }

    /// The agent's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The file as it should be, which starts out as it is.
    pub fn file(&mut self, path: &str) -> Result<&mut Option<File>, Refusal> {
        if !self.files.contains_key(path) {
            let found = File::read(&self.root.join(path))?;
            self.files.insert(path.into(), (found.clone(), found));
        }
        Ok(&mut self.files.entry(path.into()).or_default().1)
    }

    /// The text on disk. Its bytes are noted first, so an edit between the two reads is seen as a conflict.
    pub fn text(&mut self, path: &str) -> Result<String, Refusal> {
        self.file(path)?;
        disk::text(&self.root.join(path))
    }

    pub fn write(&mut self, path: &str, text: String) -> Result<(), Refusal> {
        let file = self.file(path)?;
        let executable = file.as_ref().map_or_else(|| text.starts_with("#!"), |old| old.executable);
        *file = Some(File { executable, ..File::text(text) });
        Ok(())
    }

    pub fn remove(&mut self, path: &str) -> Result<Option<File>, Refusal> {
        Ok(self.file(path)?.take())
    }

    /// Each file that differs, before and after.
    pub fn changed(&self) -> impl Iterator<Item = (&String, &Option<File>, &Option<File>)> {
        self.files
            .iter()
            .map(|(path, (before, after))| (path, before, after))
            .filter(|(_, old, new)| old != new)
    }

    pub fn diff(&self) -> String {
        let side = |prefix: &str, path: &str, file: &Option<File>| match file {
            Some(file) => (format!("{prefix}/{path}"), file.as_str().map(str::to_owned)),
            None => ("/dev/null".into(), Some(String::new())),
        };
        let diff = |(path, before, after): (&String, _, _)| match (
            side("a", path, before),
            side("b", path, after),
        ) {
            ((a, Some(old)), (b, Some(new))) => {
                TextDiff::from_lines(&old, &new).unified_diff().header(&a, &b).to_string()
            }
            ((a, _), (b, _)) => format!("Binary files {a} and {b} differ\n"),
        };
        self.changed().map(diff).collect()
    }

    /// Saves the contents, and lists the writes so that a skill never shows without its files.
    pub fn keep(&self) -> Result<Vec<Write>, Refusal> {
        let mut writes = Vec::new();
        for (path, before, after) in self.changed() {
            let (before, after) = (save(&self.root, before)?, save(&self.root, after)?);
            writes.push(Write { path: path.clone(), before, after });
        }
        writes.sort_by_key(|write| match (write.path.ends_with(SKILL_FILE), &write.after) {
            (true, None) => 0,
            (false, _) => 1,
            (true, Some(_)) => 2,
        });
        Ok(writes)
    }
}

/// Carries out what is left of the writes, and says why each that it skipped was.
pub fn apply(root: &Path, writes: &[Write]) -> BTreeMap<String, String> {
    let skipped = |write: &Write| Some((write.path.clone(), apply_one(root, write).err()?.to_string()));
    writes.iter().filter_map(skipped).collect()
}

fn apply_one(root: &Path, write: &Write) -> Result<(), Refusal> {
    let path = root.join(&write.path);
    let after = load(root, &write.after)?;
    let found = File::read(&path)?.map(|file| disk::hash(&file.data));
    let is = |version: &Option<Version>| found.as_ref() == version.as_ref().map(|version| &version.hash);
    if !is(&write.after) {
        if !is(&write.before) {
            return Err("it was edited by hand meanwhile, and has been left as it is").at(&path);
        }
        match &after {
            Some(file) => write_atomic(&path, &file.data).at(&path)?,
            None => remove(root, &path).at(&path)?,
        }
    }
    if after.is_some_and(|file| file.executable) {
        let mode = fs::metadata(&path).at(&path)?.permissions().mode();
        fs::set_permissions(&path, Permissions::from_mode(mode | 0o100)).at(&path)?;
    }
    Ok(())
}

/// Removes a file durably, with the folders that it leaves empty.
fn remove(root: &Path, path: &Path) -> std::io::Result<()> {
    fs::remove_file(path)?;
    let mut folders = path.ancestors().skip(1);
    let left = folders.find(|folder| *folder == root || fs::remove_dir(folder).is_err());
    fs::File::open(left.unwrap_or(root))?.sync_all()
}

fn save(root: &Path, file: &Option<File>) -> Result<Option<Version>, Refusal> {
    let Some(File { data, executable }) = file else { return Ok(None) };
    let hash = disk::hash(data);
    let path = root.join(HISTORY).join(&hash);
    if !path.exists() {
        write_atomic(&path, data).at(&path)?;
    }
    Ok(Some(Version { hash, executable: *executable }))
}

fn load(root: &Path, version: &Option<Version>) -> Result<Option<File>, Refusal> {
    let Some(Version { hash, executable }) = version else { return Ok(None) };
    let path = root.join(HISTORY).join(hash);
    Ok(Some(File { data: fs::read(&path).at(&path)?.into(), executable: *executable }))
}
