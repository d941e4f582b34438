//! Getting a model onto the disk: ask, download, quantise, and keep only the result.
//!
//! All work is done under a file lock, in a scratch folder that the next attempt takes over. The model's
//! file appears by a rename, so a kill at any point leaves it whole or absent.

mod convert;
mod download;

use std::{
    fs::{self, File, TryLockError},
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use perennial_env::Live;
use tokio::task::spawn_blocking;

use crate::{Kind, Source};

/// Each displays as a whole message for the user.
#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("{0}")]
    Unknown(String),
    #[error("{0} was not downloaded; pass --yes to download it, or choose another with `perennial model`")]
    Declined(String),
    #[error("cannot download {model}: {cause:#}")]
    Failed { model: String, cause: anyhow::Error },
}

/// Makes sure that a model is on disk, and tells the user on stderr what it is for.
///
/// A download needs `yes`, or consent given on a terminal.
pub async fn prepare(live: &Live, model: &str, yes: bool) -> Result<(), PrepareError> {
    let source = Source::find(model).map_err(PrepareError::Unknown)?;
    let (model, file) = (source.model(), source.path(&live.config()));
    if source.kind != Kind::Embedding {
        eprintln!(
            "{model} is a small model for trying Perennial. Choose a better one with `perennial model`."
        );
    }
    if !file.exists() {
        eprintln!(
            "{model} needs one download of {} from Hugging Face, of which {} is kept in {}.",
            DecimalBytes(source.download_bytes()),
            DecimalBytes(source.kept_bytes),
            file.display(),
        );
        if !yes && !spawn_blocking(agrees).await.is_ok_and(|agrees| agrees) {
            return Err(PrepareError::Declined(model));
        }
    }
    install(live, source).await
}

fn agrees() -> bool {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return false;
    }
    eprint!("Download it now? [Y/n] ");
    let answer = io::stdin().lines().next().and_then(Result::ok);
    answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes"))
}

/// Puts a model on disk if it is not there, without asking. Progress goes to stderr.
pub async fn install(live: &Live, source: &Source) -> Result<(), PrepareError> {
    let file = source.path(&live.config());
    let scratch = file.with_extension("partial");
    if file.exists() && !scratch.exists() {
        return Ok(());
    }
    let outcome = complete(live, *source, file, scratch).await;
    outcome.map_err(|cause| PrepareError::Failed { model: source.model(), cause })
}

async fn complete(live: &Live, source: Source, file: PathBuf, scratch: PathBuf) -> Result<()> {
    let lock_file = file.with_extension("lock");
    let lock = spawn_blocking(move || lock(&lock_file)).await??;
    fs::create_dir_all(&scratch).with_context(|| unwritable(&scratch))?;
    if !file.exists() {
        let bar = bar("Downloading", source.download_bytes(), "{decimal_bytes}/{decimal_total_bytes}");
        let outcome = download::all(live, &source, &scratch, &bar).await;
        bar.finish_and_clear();
        outcome?;
    }
    spawn_blocking(move || {
        let _held_to_the_end = lock;
        if !file.exists() {
            let draft = scratch.join("model.gguf");
            let bar = bar("Quantising", 0, "{percent}%");
            let outcome = convert::quantise(&source, &scratch, &draft, &bar);
            bar.finish_and_clear();
            outcome?;
            fs::rename(&draft, &file).with_context(|| unwritable(&file))?;
        }
        fs::remove_dir_all(&scratch).with_context(|| unwritable(&scratch))
    })
    .await?
}

fn lock(path: &Path) -> Result<File> {
    let create = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create(path)
    };
    let file = create().with_context(|| unwritable(path))?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        eprintln!("Waiting for another process that is downloading it.");
    }
    file.lock().with_context(|| unwritable(path))?;
    Ok(file)
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {} (`folder` under [builtin] chooses another place)", path.display())
}

/// Where stderr is no terminal, one line stands in for the bar.
fn bar(stage: &str, length: u64, amount: &str) -> ProgressBar {
    let template = format!("{stage} {{wide_bar}} {amount}, {{eta}} left");
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    let bar = ProgressBar::new(length).with_style(style);
    if bar.is_hidden() {
        eprintln!("{stage}...");
    }
    bar
}
