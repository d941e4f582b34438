//! What every command is given.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use perennial::internal::Runtime;
use perennial_config::{Config, ConfigError, Home};
use perennial_env::Mode;
use perennial_gateway::Client;
use tokio::sync::OnceCell;

use super::output;
use crate::daemon::Logs;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// Use a separate home, with its own settings, memory and sessions
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// Use this model in place of the configured one
    #[arg(long, global = true, value_name = "PROVIDER/MODEL")]
    pub model: Option<String>,
    /// Download the built-in model without asking, if it is needed
    #[arg(long, short, global = true)]
    pub yes: bool,
}

pub struct Context {
    pub options: Options,
    pub home: Home,
    config: OnceLock<Arc<Config>>,
    client: OnceCell<Client>,
    embedded: OnceLock<Runtime>,
}

impl Context {
    pub fn new(options: Options) -> Result<Self> {
        let home = Home::locate(options.profile.as_deref())?;
        Ok(Self {
            options,
            home,
            config: OnceLock::new(),
            client: OnceCell::new(),
            embedded: OnceLock::new(),
        })
    }

    /// The settings, read on first use.
    pub fn config(&self) -> Result<Arc<Config>> {
        if let Some(config) = self.config.get() {
            return Ok(config.clone());
        }
        let config = self.load()?;
        config.warnings.iter().for_each(output::warn);
        Ok(self.config.get_or_init(|| Arc::new(config)).clone())
    }

    /// The settings as the files have them now, under the command line's.
    pub fn load(&self) -> Result<Config, ConfigError> {
        let mut config = Config::load(&self.home)?;
        config.model = self.options.model.clone().or(config.model);
        Ok(config)
    }

    /// The daemon's client if one runs, or else that of a tree in this process.
    pub async fn client(&self) -> Result<&Client> {
        let connect = async {
            let config = self.config()?;
            if let Some(client) = Client::connect(&config).await? {
                return Ok(client);
            }
            self.home.create()?;
            let logs = Logs::start(&config, Mode::Embedded)?;
            let runtime = Runtime::start(Config::clone(&config), Mode::Embedded).await?;
            logs.configure(&runtime.env().live)?;
            Ok(self.embedded.get_or_init(|| runtime).client())
        };
        self.client.get_or_try_init(|| connect).await
    }

    /// Whether [`client`](Self::client) has found a daemon.
    pub fn has_daemon(&self) -> bool {
        self.client.get().is_some_and(Client::is_daemon)
    }

    /// The tree in this process, if [`client`](Self::client) has started one.
    pub fn embedded(&self) -> Option<&Runtime> {
        self.embedded.get()
    }

    pub(super) async fn close(self) {
        if let Some(runtime) = self.embedded.into_inner() {
            runtime.stop().await;
        }
    }
}
