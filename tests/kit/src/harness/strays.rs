//! Finds the processes that a harness caused, however far they detached themselves.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// Holds the harness's folder, in the environment of all that it starts.
pub const MARK: &str = "TEST_HARNESS_ROOT";

pub fn find(root: &Path) -> Vec<u32> {
    let mark = [MARK.as_bytes(), b"=", root.as_os_str().as_bytes()].concat();
    let state = root.join("home/state");
    let is_ours = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        // A keeper has no environment, and works in its spool.
        let in_spool = || fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(&state));
        environment.split(|byte| *byte == 0).any(|entry| entry == mark)
            || (environment.is_empty() && in_spool())
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_ours).collect()
}

/// Goes round again, since a process may fork as it is found.
pub fn end(root: &Path) {
    for _ in 0..200 {
        let found = find(root);
        if found.is_empty() {
            return;
        }
        // Frozen first, so that none sees another die.
        for each in [Signal::STOP, Signal::KILL] {
            found.iter().for_each(|pid| signal(*pid, each));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Does nothing to a process that has ended.
pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).expect("a process id"), signal).ok();
}
