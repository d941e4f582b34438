//! A sub-agent's git worktree. It exists only while the child works; its branch stays until the
//! parent merges or discards it, and only if it has commits. Every step can be run again.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use perennial_config::Home;
use perennial_protocol::{SessionId, text};
use tokio::process::Command;

const TIME_LIMIT: Duration = Duration::from_secs(300);
/// All that git and a repository's hooks get of our environment.
const PASSED: [&str; 5] = ["PATH", "HOME", "XDG_CONFIG_HOME", "LANG", "TMPDIR"];

pub fn folder(home: &Home, child: &SessionId) -> PathBuf {
    home.root().join("worktrees").join(child.as_str())
}

fn branch(child: &SessionId) -> String {
    format!("perennial/{child}")
}

/// The top of the repository that holds `directory`.
pub async fn repository(directory: &Path) -> Result<PathBuf, String> {
    let unfit = |_| {
        format!("A worktree needs a git repository with a commit, and {} is not in one.", directory.display())
    };
    git(directory, &["rev-parse", "--verify", "HEAD"]).await.map_err(unfit)?;
    git(directory, &["rev-parse", "--show-toplevel"]).await.map(PathBuf::from)
}

pub async fn check_out(repository: &Path, folder: &Path, child: &SessionId) -> Result<(), String> {
    let (branch, path) = (branch(child), folder.to_string_lossy());
    if is_whole(folder).await {
        return Ok(());
    }
    remove(repository, folder).await?;
    if !exists(repository, &branch).await {
        git(repository, &["branch", "--no-track", &branch, "HEAD"]).await?;
    }
    git(repository, &["worktree", "add", "--force", "--force", &path, &branch]).await.map(drop)
}

/// Commits what the child left, removes the worktree, and tells the parent what there is.
pub async fn put_away(repository: &Path, folder: &Path, child: &SessionId) -> Result<String, String> {
    let kept = |why| format!("Its work is still in {}: {why}", folder.display());
    let is_whole = is_whole(folder).await;
    if is_whole && !git(folder, &["status", "--porcelain"]).await.map_err(kept)?.is_empty() {
        git(folder, &["add", "--all"]).await.map_err(kept)?;
        author(folder, &["commit", "--no-verify", "--message", "Keep a sub-agent's uncommitted work"])
            .await
            .map_err(kept)?;
    }
    let branch = branch(child);
    if is_whole {
        // The child may have moved to another branch, or to none.
        git(folder, &["checkout", "-B", &branch]).await.map_err(kept)?;
    }
    remove(repository, folder).await.map_err(kept)?;
    let commits = match exists(repository, &branch).await {
        true => git(repository, &["log", "--oneline", "--max-count=50", &format!("HEAD..{branch}")]).await?,
        false => String::new(),
    };
    if commits.is_empty() {
        return discard(repository, child).await.map(|_| "It changed nothing.".into());
    }
    Ok(format!("Its work is on branch {branch}, to merge or discard:\n{commits}"))
}

pub async fn merge(repository: &Path, child: &SessionId) -> Result<String, String> {
    let branch = branch(child);
    if !exists(repository, &branch).await {
        return Ok(format!("There is no branch {branch}: it is merged or discarded, or had no commits."));
    }
    if git(repository, &["rev-parse", "--verify", "--quiet", "MERGE_HEAD"]).await.is_ok() {
        return Err("Another merge is under way in the repository. Finish or abort it first.".into());
    }
    if let Err(why) = author(repository, &["merge", "--no-edit", &branch]).await {
        // This fails where the merge was refused before it began, which needs no undoing.
        git(repository, &["merge", "--abort"]).await.ok();
        return Err(format!("Not merged, and nothing has changed; {branch} is kept. {why}"));
    }
    discard(repository, child).await.map(|_| format!("Merged {branch}."))
}

pub async fn discard(repository: &Path, child: &SessionId) -> Result<String, String> {
    let branch = branch(child);
    if exists(repository, &branch).await {
        git(repository, &["branch", "--delete", "--force", &branch]).await?;
    }
    Ok(format!("Discarded {branch}."))
}

async fn exists(repository: &Path, branch: &str) -> bool {
    git(repository, &["show-ref", "--verify", "--quiet", &format!("refs/heads/{branch}")]).await.is_ok()
}

/// git keeps a worktree locked until it is complete, and [`remove`] takes `.git` away first.
async fn is_whole(folder: &Path) -> bool {
    let is_unlocked = |admin: String| !Path::new(&admin).join("locked").exists();
    folder.join(".git").is_file()
        && git(folder, &["rev-parse", "--absolute-git-dir"]).await.is_ok_and(is_unlocked)
}

async fn remove(repository: &Path, folder: &Path) -> Result<(), String> {
    let is_gone = |result: io::Result<()>| match result {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.to_string()),
        _ => Ok(()),
    };
    is_gone(tokio::fs::remove_file(folder.join(".git")).await)?;
    is_gone(tokio::fs::remove_dir_all(folder).await)?;
    // This fails where git has no record of the worktree.
    git(repository, &["worktree", "remove", "--force", "--force", &folder.to_string_lossy()]).await.ok();
    Ok(())
}

/// Runs a command that commits, in Perennial's name if the user has set none.
async fn author(directory: &Path, arguments: &[&str]) -> Result<String, String> {
    let stand_in: &[&str] = match git(directory, &["config", "user.email"]).await {
        Ok(_) => &[],
        Err(_) => &["-c", "user.name=Perennial", "-c", "user.email=perennial@localhost"],
    };
    git(directory, &[stand_in, arguments].concat()).await
}

async fn git(directory: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    command.arg("-C").arg(directory).args(arguments).stdin(Stdio::null()).kill_on_drop(true);
    command.env_clear().envs(PASSED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    let output = tokio::time::timeout(TIME_LIMIT, command.output())
        .await
        .map_err(|_| format!("git took more than {TIME_LIMIT:?}."))?
        .map_err(|error| format!("Cannot run git: {error}."))?;
    let (out, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    match output.status.success() {
        true => Ok(out.trim().into()),
        false => Err(format!("git says: {}", text::clip(format!("{out}{errors}").trim(), 2000))),
    }
}
