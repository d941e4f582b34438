//! Fetching a model's files: from where the last attempt stopped, and checked against the catalog.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use perennial_env::Live;
use perennial_net::describe;
use reqwest::{Client, StatusCode, header::RANGE};
use sha2::{Digest, Sha256};
use tokio::{io::AsyncWriteExt, task::spawn_blocking};

use super::unwritable;
use crate::{Artifact, Source};

const HUB: &str = "https://huggingface.co";
const SILENCE: Duration = Duration::from_secs(120);

pub async fn all(live: &Live, source: &Source, folder: &Path, bar: &ProgressBar) -> Result<()> {
    let client = live.net().http_with(|client| client.read_timeout(SILENCE))?;
    let mirror = live.config().var("HF_ENDPOINT");
    let hub = mirror.as_ref().map_or(HUB, |mirror| mirror.expose().trim().trim_end_matches('/'));
    let Source { publisher, name, revision, .. } = source;
    let mut done = 0;
    for (file, artifact) in source.artifacts() {
        let url = format!("{hub}/{publisher}/{name}/resolve/{revision}/{file}");
        let path = folder.join(file);
        let progress = |bytes| bar.set_position(done + bytes);
        Download { client: &client, url: &url, path: &path, artifact }
            .finish(&progress)
            .await
            .context(file)?;
        spawn_blocking(move || verify(&path, artifact)).await?.context(file)?;
        done += artifact.bytes;
    }
    Ok(())
}

struct Download<'a> {
    client: &'a Client,
    url: &'a str,
    path: &'a Path,
    artifact: Artifact,
}

impl Download<'_> {
    /// Asks again for as long as each attempt gets further.
    async fn finish(&self, progress: &(impl Fn(u64) + Sync)) -> Result<()> {
        let size = || fs::metadata(self.path).map_or(0, |file| file.len());
        while size() < self.artifact.bytes {
            let before = size();
            let outcome = self.resume(before, progress).await;
            if size() <= before {
                outcome?;
                bail!("the hub sent less than the whole file");
            }
        }
        Ok(())
    }

    async fn resume(&self, from: u64, progress: &(impl Fn(u64) + Sync)) -> Result<()> {
        let lost = |error| anyhow!("{}; run this again to resume, or set HF_ENDPOINT", describe(&error));
        let request = self.client.get(self.url).header(RANGE, format!("bytes={from}-"));
        let mut response = request.send().await.map_err(lost)?;
        let mut size = match response.status() {
            StatusCode::PARTIAL_CONTENT => from,
            StatusCode::OK => 0,
            status => bail!("the hub answered {status}; try again later, or set HF_ENDPOINT to a mirror"),
        };
        let unwritable = || unwritable(self.path);
        let mut file = tokio::fs::File::options()
            .create(true)
            .append(true)
            .open(self.path)
            .await
            .with_context(unwritable)?;
        file.set_len(size).await.with_context(unwritable)?;
        let copy = async {
            while let Some(chunk) = response.chunk().await.map_err(lost)? {
                size += chunk.len() as u64;
                ensure!(size <= self.artifact.bytes, "the hub sent more than the published file holds");
                file.write_all(&chunk).await.with_context(unwritable)?;
                progress(size);
            }
            Ok(())
        };
        let outcome = copy.await;
        file.flush().await.with_context(unwritable)?;
        outcome
    }
}

fn verify(path: &Path, artifact: Artifact) -> Result<()> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut hash = Sha256::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hash.update(bytes);
        let read = bytes.len();
        file.consume(read);
    }
    if hex::encode(hash.finalize()) != artifact.sha256 {
        fs::remove_file(path)?;
        bail!("its checksum is not the published one, so it was discarded; run this again");
    }
    Ok(())
}
