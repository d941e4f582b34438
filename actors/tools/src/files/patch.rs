//! `patch`
//!
//! A patch is not idempotent: `a` to `aa` would apply for ever. So its intent holds the file's digest
//! before and after, and it only ever applies to the first. After a crash the file shows which it is.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use async_trait::async_trait;
use perennial_config::MAX_TEXT_BYTES;
use perennial_env::Live;
use perennial_protocol::CallId;
use perennial_protocol::tool::{Call, OnCrash, Output, Plan, TypedTool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::replace::replace;
use super::{TOOLSET, at_path, locate, plan, require_file, write};
use crate::risk::Access;

pub struct Patch {
    live: Live,
    /// A stopped call is run once more to learn its outcome, and must not write then.
    stopped: Mutex<BTreeSet<CallId>>,
}

impl Patch {
    pub fn new(live: Live) -> Self {
        Self { live, stopped: Mutex::default() }
    }

    fn stopped(&self) -> MutexGuard<'_, BTreeSet<CallId>> {
        self.stopped.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

#[async_trait]
impl TypedTool for Patch {
    type Args = Args;
    const NAME: &'static str = "patch";
    const TOOLSET: &'static str = TOOLSET;

    fn description(&self, _: &[String]) -> String {
        "Replace a unique piece of text in a file.".into()
    }

    fn plan(&self, args: &Args, call: &Call) -> Result<Plan, String> {
        if args.old_string.is_empty() || args.old_string == args.new_string {
            return Err("old_string must hold some text, and differ from new_string.".into());
        }
        plan(&self.live.config(), &args.path, Access::Write, OnCrash::Reattach, call)
    }

    /// Null if the patch does not apply; `run` then says why.
    fn intent(&self, args: &Args, call: &Call) -> Value {
        let digests = read(&locate(&args.path, call)).and_then(|before| {
            Ok(json!({ "before": digest(&before), "after": digest(&args.apply(&before)?) }))
        });
        digests.unwrap_or_default()
    }

    async fn run(&self, args: Args, call: &Call) -> Result<Output, String> {
        let (intent, resumed) = (call.intent.clone(), call.resumed);
        let is_stopped = self.stopped().remove(&call.id);
        at_path(locate(&args.path, call), move |path| {
            let may_have_acted = resumed && !intent.is_null();
            let text = match read(path) {
                Err(_) if may_have_acted => return Ok(Output::unknown()),
                text => text?,
            };
            match digest(&text) {
                // The first run's write may still be under way.
                now if now == intent["before"] && is_stopped => return Ok(Output::unknown()),
                now if now == intent["before"] => write::save(path, args.apply(&text)?.as_bytes())?,
                now if now == intent["after"] => {}
                _ if may_have_acted => return Ok(Output::unknown()),
                _ => {
                    args.apply(&text)?;
                    return Err(io::Error::other("something else has just changed this file; try again"));
                }
            }
            Ok(Output::text(format!("Patched {}.", args.path)))
        })
        .await
    }

    async fn cancel(&self, _: Args, call: &Call) {
        self.stopped().insert(call.id.clone());
    }
}

impl Args {
    fn apply(&self, text: &str) -> io::Result<String> {
        replace(text, &self.old_string, &self.new_string, self.replace_all).map_err(io::Error::other)
    }
}

/// As saved, with any byte order mark and CRLF.
fn read(path: &Path) -> io::Result<String> {
    if require_file(path)?.len() > MAX_TEXT_BYTES {
        return Err(io::Error::other(format!("the file is over the limit of {} MiB", MAX_TEXT_BYTES >> 20)));
    }
    String::from_utf8(fs::read(path)?)
        .map_err(|_| io::Error::other("this is not UTF-8 text; convert it first"))
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
