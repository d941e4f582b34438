//! Signals all that a command started.

use std::collections::BTreeSet;
use std::fs;

use rustix::process::{Pid, Signal, getpid, kill_process_group};

/// Signals the shell's group, and the groups that programs such as `timeout` made for themselves in the
/// keeper's session. Only a process that has left the session, as a daemon does, is spared.
pub fn signal(shell: Pid, signal: Signal) {
    let session = getpid().as_raw_pid();
    let mut groups = BTreeSet::from([shell.as_raw_pid()]);
    // Where there is no /proc, the shell's group is all that can be found.
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let stat = fs::read(process.path().join("stat")).unwrap_or_default();
        if let Some((group, its_session)) = group_and_session(&String::from_utf8_lossy(&stat))
            && its_session == session
            && group != session
        {
            groups.insert(group);
        }
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        // A group that is gone needs no signal.
        kill_process_group(group, signal).ok();
    }
}

fn group_and_session(stat: &str) -> Option<(i32, i32)> {
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(2);
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}
