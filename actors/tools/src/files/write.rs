//! `write_file`

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;

use async_trait::async_trait;
use perennial_config::write_atomic;
use perennial_env::Live;
use perennial_protocol::tool::{Call, OnCrash, Output, Plan, TypedTool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{TOOLSET, at_path, locate, plan, require_file};
use crate::risk::Access;

pub struct WriteFile(pub Live);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    content: String,
}

#[async_trait]
impl TypedTool for WriteFile {
    type Args = Args;
    const NAME: &'static str = "write_file";
    const TOOLSET: &'static str = TOOLSET;

    fn description(&self, _: &[String]) -> String {
        "Create or overwrite a file.".into()
    }

    fn plan(&self, args: &Args, call: &Call) -> Result<Plan, String> {
        plan(&self.0.config(), &args.path, Access::Write, OnCrash::RunAgain, call)
    }

    async fn run(&self, args: Args, call: &Call) -> Result<Output, String> {
        at_path(locate(&args.path, call), move |path| {
            fs::create_dir_all(path.parent().ok_or(ErrorKind::IsADirectory)?)?;
            // Made first, so that a new file gets the mode that the user's other files get.
            match File::create_new(path) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => save(path, args.content.as_bytes())?,
            }
            Ok(Output::text(format!("Wrote {} bytes to {}.", args.content.len(), args.path)))
        })
        .await
    }
}

/// Replaces a file's content in one step. It keeps its mode and, if we may give it away, its owner.
pub fn save(path: &Path, content: &[u8]) -> io::Result<()> {
    let old = require_file(path)?;
    // A rename would get past a file that is read-only.
    rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?;
    write_atomic(path, content)?;
    let new = path.metadata()?;
    if (new.uid(), new.gid()) == (old.uid(), old.gid()) {
        return Ok(());
    }
    match chown(path, Some(old.uid()), Some(old.gid())) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}
