//! Who a token belongs to.

use std::{io, sync::OnceLock};

use perennial_config::{Secret, edit};
use perennial_env::Env;
use perennial_protocol::{id, session::Refusal};
use subtle::ConstantTimeEq;

pub(crate) struct Auth {
    env: Env,
    /// What this process wrote to `.env`, which its config has not read.
    generated: OnceLock<Secret>,
}

impl Auth {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), generated: OnceLock::new() }
    }

    fn token(&self) -> Option<Secret> {
        let configured = self.env.config().gateway.token.clone().filter(|token| !token.expose().is_empty());
        configured.or_else(|| self.generated.get().cloned())
    }

    /// Writes a token to `.env` if there is none.
    pub fn provide_token(&self) -> io::Result<()> {
        if self.token().is_none() {
            let token = id::token(48);
            self.env.live.net().scrubber().add(&token);
            edit::set_var(&self.env.config().home, "PERENNIAL_TOKEN", &token).map_err(io::Error::other)?;
            self.generated.get_or_init(|| Secret::new(token));
        }
        Ok(())
    }

    pub fn check(&self, offered: &str) -> Result<(), Refusal> {
        let is_right =
            self.token().is_some_and(|token| token.expose().as_bytes().ct_eq(offered.as_bytes()).into());
        is_right.then_some(()).ok_or_else(|| {
            Refusal::Forbidden("wrong token; use PERENNIAL_TOKEN from the daemon's .env".into())
        })
    }
}
