//! Skills in a git repository, fetched by the user's own `git`, with the user's own logins.

use std::{
    path::{Component, Path},
    process::Stdio,
};

use perennial_config::Config;
use perennial_protocol::{session::Refusal, text};
use tokio::{process::Command, time::timeout};

use super::source::{Fetched, TIME_LIMIT};
use crate::disk::At;

/// `source` is `URL[#REF]`, `github:OWNER/REPOSITORY[#REF]`, or a folder's page: `URL/tree/REF/PATH`.
pub async fn fetch(config: &Config, source: &str) -> Result<Fetched, Refusal> {
    let source =
        source.strip_prefix("github:").map_or(source.into(), |rest| format!("https://github.com/{rest}"));
    let (url, reference) = source.split_once('#').unwrap_or((&source, "HEAD"));
    let (url, reference, path) = match url.split_once("/tree/") {
        Some((url, page)) => {
            let (reference, path) = page.split_once('/').unwrap_or((page, ""));
            (url.trim_end_matches("/-"), reference, Path::new(path))
        }
        None => (url, reference, Path::new("")),
    };
    if !path.components().all(|step| matches!(step, Component::Normal(_))) {
        return Err(Refusal::Invalid("the path must stay inside the repository".into()));
    }
    let mut fetched = Fetched::empty(url)?;
    let folder = &fetched.folder;
    tokio::fs::create_dir(folder).await.at(folder)?;
    git(config, folder, &["init", "--quiet"]).await?;
    git(config, folder, &["fetch", "--quiet", "--depth=1", "--", url, reference]).await?;
    git(config, folder, &["-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "FETCH_HEAD"]).await?;
    fetched.revision = Some(git(config, folder, &["rev-parse", "HEAD"]).await?);
    fetched.folder.extend(path);
    Ok(fetched)
}

async fn git(config: &Config, folder: &Path, arguments: &[&str]) -> Result<String, Refusal> {
    let mut command = Command::new("git");
    for name in
        config.secret_names().iter().map(String::as_str).chain(["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"])
    {
        command.env_remove(name);
    }
    command.args(arguments).current_dir(folder).env("GIT_TERMINAL_PROMPT", "0");
    let output = timeout(TIME_LIMIT, command.stdin(Stdio::null()).kill_on_drop(true).output())
        .await
        .map_err(|_| Refusal::Unavailable(format!("git took over {} seconds", TIME_LIMIT.as_secs())))?
        .map_err(|error| {
            Refusal::Failed(format!("cannot run git ({error}); install it, or use an archive"))
        })?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(Refusal::Failed(format!(
            "git: {}",
            text::line(&String::from_utf8_lossy(&output.stderr), 300)
        ))),
    }
}
