//! Files in the workspace and the home.

use std::fs;
use std::path::{Path, PathBuf};

use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use super::Harness;
use crate::eventually;

/// A relative path starts at the workspace, except where the name says `home`.
impl Harness {
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace().join(path)
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Replaces the file in one move, making the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let (path, draft) = (self.path(path), self.root.join(format!("draft-{}", self.next_serial())));
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("a folder");
        fs::write(&draft, content).and_then(|()| fs::rename(draft, path)).expect("a writable file");
    }

    pub fn read_home(&self, path: impl AsRef<Path>) -> String {
        self.read(self.home().join(path))
    }

    pub fn write_home(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.write(self.home().join(path), content);
    }

    pub async fn wait_for_file(&self, path: impl AsRef<Path>) {
        let path = self.path(path);
        eventually(&path.display().to_string(), async || path.exists()).await;
    }

    pub async fn wait_for_text(&self, path: impl AsRef<Path>, wanted: &str) {
        let path = self.path(path);
        eventually(&format!("{wanted:?} in {}", path.display()), async || text(&path).contains(wanted)).await;
    }

    /// Makes a named pipe, at which `cat NAME` waits until the test writes to it.
    pub fn fifo(&self, name: &str) -> Fifo {
        let path = self.path(name);
        let made = std::process::Command::new("mkfifo").arg(&path).status();
        assert!(made.expect("mkfifo is installed").success(), "cannot make {}", path.display());
        Fifo(path)
    }
}

/// A gate for a shell command.
pub struct Fifo(PathBuf);

impl Fifo {
    /// Waits for a reader, and gives it `text` and then the end of the file.
    pub async fn write(&self, text: &str) {
        let mut sender = None;
        eventually(&format!("a reader of {}", self.0.display()), async || {
            sender = pipe::OpenOptions::new().open_sender(&self.0).ok();
            sender.is_some()
        })
        .await;
        sender.expect("it is open").write_all(text.as_bytes()).await.expect("the reader stays");
    }
}

/// What a file holds so far; nothing, if it is missing.
pub(super) fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
