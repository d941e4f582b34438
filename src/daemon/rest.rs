//! Gives memory back when the daemon has nothing to do.
//!
//! That is the heap that a burst of work left behind, and the pages of its own code: the kernel maps far
//! more of those than ever ran. They stay in the page cache, where any other use may take them, and the
//! next piece of work maps what it needs again.

use std::convert::Infallible;
use std::time::Duration;

use perennial::internal::Runtime;
use perennial_protocol::SessionId;
use tokio::time::sleep;

/// How long after the last sign of work it rests. The second time catches what follows work, such as indexing.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];

pub async fn run(runtime: &Runtime) -> Infallible {
    let store = &runtime.env().store;
    loop {
        let (mut commits, mut actors) = (store.changes(), runtime.tree().events());

        let rest = async {
            for pause in PAUSES {
                sleep(pause).await;
                if store.unfinished(SessionId::PREFIX).await.is_ok_and(|busy| busy.is_empty()) {
                    give_back();
                }
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            _ = commits.recv() => {}
            _ = actors.recv() => {}
            () = rest => {}
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn give_back() {
    // SAFETY: it takes no pointer, and holds the allocator's locks.
    unsafe { libc::malloc_trim(0) };
    let Ok(maps) = std::fs::read_to_string("/proc/self/maps") else { return };
    for code in code_ranges(&maps) {
        // SAFETY: the range is mapped from a file and never written, so each page reads back the same.
        unsafe { libc::madvise(code.start as *mut _, code.len(), libc::MADV_DONTNEED) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn give_back() {}

/// This program's code and constants, but not the read-only data that the loader has relocated.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn code_ranges(maps: &str) -> Vec<std::ops::Range<usize>> {
    let parse = |line: &str| {
        let [range, access, offset, _, inode] = line.split_whitespace().take(5).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let is_pristine = access == "r-xp" || (access == "r--p" && offset == "00000000");
        Some((range, inode.to_owned())).filter(|_| is_pristine && inode != "0")
    };
    let mappings: Vec<_> = maps.lines().filter_map(parse).collect();
    let here = give_back as fn() as usize;
    let own = mappings.iter().find(|(range, _)| range.contains(&here)).map(|(_, inode)| inode);
    mappings.iter().filter(|(_, inode)| Some(inode) == own).map(|(range, _)| range.clone()).collect()
}
