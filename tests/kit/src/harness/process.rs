//! Running the binary.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::Ordering;

pub use rustix::process::Signal;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Child;

use super::{Harness, files, strays};
use crate::{eventually, in_time};

impl Harness {
    /// The binary, in the workspace, with nothing of the test's own environment but `PATH`.
    pub fn command(&self, args: &[&str]) -> Command {
        self.program(&self.binary, args)
    }

    /// Any other program, in the same surroundings. `$PERENNIAL` names the binary.
    pub fn program(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut inner = tokio::process::Command::new(program);
        inner.args(args).current_dir(self.workspace()).process_group(0).kill_on_drop(true).env_clear();
        inner
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("LANG", "C.UTF-8")
            .env("TZ", "UTC");
        inner
            .env("HOME", self.user_home())
            .env("TMPDIR", self.root.join("tmp"))
            .env(strays::MARK, &self.root);
        inner.env("PERENNIAL_HOME", self.home()).env("PERENNIAL", &self.binary);
        // With no model set, the product looks here, finds nothing, and leaves the usual ports alone.
        inner.env("OLLAMA_HOST", format!("{}/absent", self.model.url()));
        let word: String = args
            .iter()
            .take(1)
            .flat_map(|arg| arg.chars())
            .filter(char::is_ascii_alphabetic)
            .take(12)
            .collect();
        Command { inner, log: self.root.join(format!("logs/{:04}-{word}", self.next_serial())), input: None }
    }

    pub(super) fn next_serial(&self) -> usize {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }
}

/// A process that has yet to start.
pub struct Command {
    inner: tokio::process::Command,
    log: PathBuf,
    input: Option<Vec<u8>>,
}

impl Command {
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    pub fn dir(mut self, path: impl AsRef<Path>) -> Self {
        self.inner.current_dir(path);
        self
    }

    /// All of its standard input.
    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Starts it. Unless [`stdin`](Self::stdin) gave all of its input, that is a pipe which stays open.
    pub fn spawn(mut self) -> Process {
        let file = |ending| File::create(self.log.with_extension(ending)).expect("a log file");
        self.inner.stdin(Stdio::piped()).stdout(file("out")).stderr(file("err"));
        let mut child = self.inner.spawn().expect("the program starts");
        if let Some(input) = self.input {
            let mut stdin = child.stdin.take().expect("a pipe");
            // A process is free to leave its input unread.
            tokio::spawn(async move { stdin.write_all(&input).await.ok() });
        }
        Process { pid: child.id().expect("it has just started"), child, log: self.log }
    }

    pub async fn output(self) -> Output {
        self.spawn().finish().await
    }

    /// For a test that attaches a terminal or pipes of its own.
    pub fn into_inner(self) -> tokio::process::Command {
        self.inner
    }
}

/// A running process. Dropping it kills it.
pub struct Process {
    child: Child,
    pid: u32,
    log: PathBuf,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("it is our child").is_none()
    }

    pub fn signal(&self, signal: Signal) {
        strays::signal(self.child.id().expect("it is still running"), signal);
    }

    /// `kill -9`, to this process alone.
    pub async fn kill(mut self) -> Output {
        if self.is_running() {
            self.signal(Signal::KILL);
        }
        self.wait().await
    }

    pub async fn type_line(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().expect("its input is open");
        stdin.write_all(format!("{line}\n").as_bytes()).await.expect("it reads its input");
    }

    pub fn stdout(&self) -> String {
        files::text(&self.log.with_extension("out"))
    }

    pub fn stderr(&self) -> String {
        files::text(&self.log.with_extension("err"))
    }

    /// Waits until it has printed `text`, to either stream.
    pub async fn wait_for(&self, text: &str) {
        let printed = async || self.stdout().contains(text) || self.stderr().contains(text);
        eventually(&format!("{text:?} from {}", self.log.display()), printed).await;
    }

    /// Closes its input, and waits for its end.
    pub async fn finish(mut self) -> Output {
        self.child.stdin = None;
        self.wait().await
    }

    /// Waits for its end, with its input still open.
    pub async fn wait(mut self) -> Output {
        let _open = self.child.stdin.take();
        let status = in_time(&format!("the end of {}", self.log.display()), self.child.wait()).await;
        Output { code: status.expect("it is our child").code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

/// What a process left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts success, and gives standard output without the white space at its end.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.trim_end()
    }

    /// Asserts this exit code, and gives standard error.
    #[track_caller]
    pub fn failed(&self, code: i32) -> &str {
        assert_eq!(self.code, Some(code), "{self:#?}");
        &self.stderr
    }

    /// Asserts success, and parses standard output.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
