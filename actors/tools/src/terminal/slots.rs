//! What a session remembers of its shell.

use std::collections::BTreeMap;
use std::path::PathBuf;

use perennial_protocol::CallId;
use perennial_protocol::tool::{Call, Output};
use perennial_shell::State;
use serde::{Deserialize, Serialize};

const SHELL: &str = "shell";
pub const JOBS: &str = "processes";

/// The agent clears it when the session's workspace changes.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ShellSlot {
    dir: Option<PathBuf>,
    exports: BTreeMap<String, Option<String>>,
}

/// The directory and exports that the next command starts with.
pub fn shell_state(call: &Call) -> State {
    let ShellSlot { dir, exports } = call.slot(SHELL).unwrap_or_default();
    State { cwd: dir.unwrap_or_else(|| call.facts.workspace.clone()), exports }
}

pub fn with_shell_state(output: Output, state: Option<State>, call: &Call) -> Output {
    match state.filter(|state| *state != shell_state(call) && state.cwd.to_str().is_some()) {
        Some(State { cwd, exports }) => output.with_slot(SHELL, ShellSlot { dir: Some(cwd), exports }),
        None => output,
    }
}

/// A background job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// Counts up within the session.
    pub id: u32,
    pub call: CallId,
    /// Cut short.
    pub command: String,
}

/// Oldest first.
pub fn jobs(call: &Call) -> Vec<Job> {
    call.slot(JOBS).unwrap_or_default()
}
