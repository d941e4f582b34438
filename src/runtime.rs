//! A running tree: starting it, giving it a new config, and stopping it.

use std::time::Duration;

use anyhow::Result;
use perennial_config::Config;
use perennial_env::{Env, Live, Mode};
use perennial_gateway::Client;
use perennial_supervisor::Tree;

use crate::tree::{self, Handles};

/// How long a daemon that is told to stop waits for event hooks. A command waits for each hook's own limit.
const HOOKS_WITHIN: Duration = Duration::from_secs(1);

pub struct Runtime {
    handles: Handles,
    tree: Tree,
}

impl Runtime {
    pub async fn start(config: Config, mode: Mode) -> Result<Self> {
        config.home.create()?;
        let tree = Tree::default();
        let handles = Handles::new(Live::new(config), mode, &tree);
        if mode == Mode::Daemon {
            handles.control.claim()?;
        }
        tree::root(&handles).start_as(&tree).await?;
        Ok(Self { handles, tree })
    }

    pub fn client(&self) -> Client {
        Client::embedded(&self.handles.control)
    }

    pub fn env(&self) -> &Env {
        &self.handles.env
    }

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Actors read the config for each piece of work. One that holds something made from it, as a
    /// provider does its keys and the gateway its socket, renews that when its own table changes.
    pub fn reload(&self, config: Config) {
        self.handles.env.live.replace(config);
    }

    /// Commands that are running go on, and the next start collects them.
    pub async fn stop(&self) {
        self.tree.stop().await;
        let patience = if self.env().mode == Mode::Daemon { HOOKS_WITHIN } else { Duration::MAX };
        if tokio::time::timeout(patience, self.handles.hooks.flush()).await.is_err() {
            tracing::warn!("a hook was still running at the end");
        }
    }
}
