//! Taking up a changed config, or refusing it.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use anyhow::Result;
use perennial::internal::Runtime;
use perennial_config::{Config, ConfigError, Home};
use perennial_env::tell_owner;
use perennial_protocol::id;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;
use tracing::{error, info, warn};

use super::{Logs, Watcher};

/// An editor saves in several steps, and the file is read when they are over.
const QUIET: Duration = Duration::from_millis(200);

pub struct Reloader {
    hangups: Signal,
    watcher: Option<Watcher>,
}

impl Reloader {
    pub fn new(home: &Home) -> io::Result<Self> {
        let watcher = Watcher::new(&[home.config_file(), home.env_file()])
            .inspect_err(|error| warn!("{error:#}; send SIGHUP after you change the config"));
        Ok(Self { hangups: signal(SignalKind::hangup())?, watcher: watcher.ok() })
    }

    pub async fn run(
        mut self,
        runtime: &Runtime,
        logs: &Logs,
        load: impl Fn() -> Result<Config, ConfigError>,
    ) -> Infallible {
        let (env, mut last_refusal) = (runtime.env(), None);
        loop {
            self.wanted().await;
            let Err(why) = reload(runtime, logs, load()).await else {
                last_refusal = None;
                continue;
            };
            let refusal =
                env.live.scrub(&format!("The new config was refused, and the old one stays: {why:#}"));
            error!("{refusal}");
            if last_refusal.as_ref() != Some(&refusal) {
                let notice = tell_owner(format!("config-{}", id::token(10)), &refusal);
                match env.store.commit(vec![notice]).await {
                    Ok(()) => last_refusal = Some(refusal),
                    Err(error) => error!(%error, "cannot tell the owner of the refused config"),
                }
            }
        }
    }

    async fn wanted(&mut self) {
        let Some(watcher) = &mut self.watcher else { return self.hangups.recv().await.unwrap_or_default() };
        tokio::select! {
            _ = self.hangups.recv() => {}
            () = watcher.changed() => while timeout(QUIET, watcher.changed()).await.is_ok() {},
        }
    }
}

async fn reload(runtime: &Runtime, logs: &Logs, config: Result<Config, ConfigError>) -> Result<()> {
    let (config, live) = (config?, &runtime.env().live);
    if config == *live.config() {
        return Ok(());
    }
    config.warnings.iter().for_each(|warning| warn!("{warning}"));
    runtime.reload(config).await?;
    logs.configure(live)?;
    info!("reloaded the config");
    Ok(())
}
