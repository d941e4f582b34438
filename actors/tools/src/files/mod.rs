//! `read_file`, `write_file`, `patch` and `search_files`.

mod image;
mod patch;
mod read;
mod replace;
mod search;
mod write;

use std::io;
use std::path::{Path, PathBuf};

use perennial_config::Config;
use perennial_protocol::tool::{Call, Claim, OnCrash, Output, Plan};

pub use self::patch::Patch;
pub use self::read::ReadFile;
pub use self::search::SearchFiles;
pub use self::write::WriteFile;
use crate::paths;
use crate::risk::{Access, Guarded, Rule};
use crate::terminal::shell_state;

const TOOLSET: &str = "file";
const MAX_PATH_BYTES: usize = 4096;

/// Where `path` leads from the session's shell directory.
fn locate(path: &str, call: &Call) -> PathBuf {
    paths::resolve(&paths::expand(&shell_state(call).cwd, path))
}

/// The plan of a call that reads or writes one path.
fn plan(config: &Config, path: &str, access: Access, on_crash: OnCrash, call: &Call) -> Result<Plan, String> {
    let real =
        Some(path).filter(|path| (1..=MAX_PATH_BYTES).contains(&path.len())).map(|path| locate(path, call));
    let real = real.filter(|real| real.to_str().is_some());
    let real = real.ok_or_else(|| format!("path must be UTF-8 text of 1 to {MAX_PATH_BYTES} bytes."))?;
    let guarded = Guarded::new(&config.home);
    let curated = (access == Access::Write && guarded.is_curated(&real)).then_some(Rule::Curated);
    let risks: Vec<_> = guarded.check(&real, access).into_iter().chain(curated).map(Into::into).collect();
    // An approval must show what a link points at.
    let label = if risks.is_empty() { path.to_owned() } else { real.display().to_string() };
    let claim = if access == Access::Read { Claim::Read(real) } else { Claim::Write(real) };
    Ok(Plan { risks, ..Plan::new(label, on_crash).claim(claim) })
}

/// Runs `work` on the path, off the async threads. An error names the path.
async fn at_path(
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<Output> + Send + 'static,
) -> Result<Output, String> {
    let work = move || work(&path).map_err(|error| format!("{}: {error}", path.display()));
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping. The next start carries on with the call.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// A pipe or a device could hold a call up for ever.
fn require_file(path: &Path) -> io::Result<std::fs::Metadata> {
    match path.metadata()? {
        found if found.is_file() => Ok(found),
        found if found.is_dir() => Err(io::Error::other("this is a directory")),
        _ => Err(io::Error::other("this is not a regular file")),
    }
}

/// How many bytes a result may hold, leaving room for a note under the cap on results.
fn budget(config: &Config) -> usize {
    let cap = config.limits.result_chars;
    cap.saturating_sub(200).max(cap / 2)
}
