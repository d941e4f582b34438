//! This binary is also the keeper, and a caller that tests can kill.

#![allow(clippy::unwrap_used)]

mod crashes;
mod jobs;
mod running;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use perennial_shell::{Command, Finished, Outcome, Shell, boot_id, keeper};
use tempfile::TempDir;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.first().map(String::as_str) {
        Some(keeper::ARG) => keeper::main(args),
        Some(crashes::CALLER) => block_on(crashes::caller(&args[1], &args[2])),
        _ => {
            let trials = [running::trials(), crashes::trials(), jobs::trials()].into_iter().flatten();
            libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
        }
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), future).await.unwrap() })
}

/// Lists a module's tests as `trials()`. One that is left out shows as dead code.
#[macro_export]
macro_rules! stories {
    ($($name:ident),* $(,)?) => {
        pub fn trials() -> Vec<$crate::Trial> {
            vec![$($crate::Trial::test(stringify!($name), || {
                $crate::block_on($name($crate::Place::new()));
                Ok(())
            })),*]
        }
    };
}

struct Place {
    dir: PathBuf,
    shell: Shell,
    boot: String,
    _temporary: TempDir,
}

impl Place {
    fn new() -> Self {
        let temporary = TempDir::new().unwrap();
        let dir = temporary.path().canonicalize().unwrap();
        Self { shell: Shell::new(dir.join("spools")), dir, boot: boot_id().unwrap(), _temporary: temporary }
    }

    fn command(&self, script: &str) -> Command {
        command(script, self.dir.clone())
    }

    async fn run(&self, id: &str, command: &Command) -> Finished {
        finished(self.shell.run(id, &self.boot, command).await.unwrap())
    }

    async fn start(&self, id: &str, command: &Command) {
        assert_eq!(self.shell.start(id, &self.boot, command).await.unwrap(), None);
    }

    /// Waits until the file holds a whole line.
    async fn line(&self, name: &str) -> String {
        let read = || std::fs::read_to_string(self.dir.join(name)).unwrap_or_default();
        until(|| read().ends_with('\n')).await;
        read().trim_end().to_owned()
    }

    fn touch(&self, name: &str) {
        std::fs::write(self.dir.join(name), "").unwrap();
    }
}

/// Waits for `Place::touch("gate")`.
const GATE: &str = "until [ -e gate ]; do sleep 0.02; done";

fn command(script: &str, dir: PathBuf) -> Command {
    let mut command = Command::new(script, dir);
    command.env.insert("PATH".into(), std::env::var("PATH").unwrap());
    command.timeout = Some(Duration::from_secs(60));
    command
}

fn finished(outcome: Outcome) -> Finished {
    match outcome {
        Outcome::Finished(finished) => finished,
        Outcome::Unknown => panic!("the outcome is unknown"),
    }
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// The process's state as `ps` gives it, such as `S` or `Z`; empty if there is no such process.
fn process_state(pid: &str) -> String {
    let ps = std::process::Command::new("ps").args(["-o", "state=", "-p", pid]).output().unwrap();
    String::from_utf8(ps.stdout).unwrap().trim().to_owned()
}

fn is_dead(pid: &str) -> bool {
    matches!(process_state(pid).as_str(), "" | "Z")
}
