//! `auth.json`: the tokens of the accounts that are signed in to. Only its owner can read it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use perennial_config::{read_text, write_atomic};
use perennial_env::Live;
use serde::{Deserialize, Serialize};

use crate::fault::{Fault, Kind};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    pub expires: Option<Timestamp>,
    /// The ChatGPT workspace that they are for.
    pub account: Option<String>,
}

impl Tokens {
    pub fn are_due(&self) -> bool {
        self.expires.is_some_and(|end| end.duration_since(Timestamp::now()) < SignedDuration::from_mins(2))
    }
}

pub struct Vault {
    live: Live,
    file: PathBuf,
}

/// The right to change the vault, which one task of one process has at a time.
pub struct Locked {
    pub vault: Vault,
    _lock: File,
}

impl Vault {
    pub fn new(live: &Live) -> Self {
        Self { live: live.clone(), file: live.config().home.root().join("auth.json") }
    }

    /// The scrubber learns every token that is read.
    pub fn read(&self) -> Result<BTreeMap<String, Tokens>, Fault> {
        let Some(text) = read_text(&self.file).map_err(|error| self.trouble(&error))? else {
            return Ok(BTreeMap::new());
        };
        // The parser's own message may quote a token.
        let accounts: BTreeMap<String, Tokens> = serde_json::from_str(&text).map_err(|error| {
            let (file, line) = (self.file.display(), error.line());
            Kind::Missing.because(format!("{file} is damaged at line {line}: delete it, and sign in again"))
        })?;
        accounts.values().for_each(|tokens| self.hide(tokens));
        Ok(accounts)
    }

    pub fn get(&self, provider: &str) -> Result<Option<Tokens>, Fault> {
        Ok(self.read()?.remove(provider))
    }

    pub async fn lock(self) -> Result<Locked, Fault> {
        let home = self.live.config().home.clone();
        let lock = tokio::task::spawn_blocking(move || {
            home.create()?;
            let lock = File::create(home.state().join("auth.lock"))?;
            lock.lock().map(|()| lock)
        });
        match lock.await.map_err(io::Error::other).flatten() {
            Ok(lock) => Ok(Locked { vault: self, _lock: lock }),
            Err(error) => Err(self.trouble(&error)),
        }
    }

    fn hide(&self, tokens: &Tokens) {
        let net = self.live.net();
        tokens.refresh.iter().chain([&tokens.access]).for_each(|token| net.scrubber().add(token));
    }

    fn trouble(&self, error: &io::Error) -> Fault {
        Kind::Missing.because(format!("cannot use {}: {error}", self.file.display()))
    }
}

impl Locked {
    /// Returns what was there.
    pub fn set(&self, provider: &str, tokens: Option<Tokens>) -> Result<Option<Tokens>, Fault> {
        let mut accounts = self.vault.read()?;
        let old = match tokens {
            Some(tokens) => {
                self.vault.hide(&tokens);
                accounts.insert(provider.to_owned(), tokens)
            }
            None => accounts.remove(provider),
        };
        let text = serde_json::to_vec_pretty(&accounts).expect("tokens are plain data");
        write_atomic(&self.vault.file, text).map_err(|error| self.vault.trouble(&error))?;
        Ok(old)
    }
}
