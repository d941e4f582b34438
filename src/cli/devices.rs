//! `perennial devices`.

use anyhow::{Result, bail};

use super::Context;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_args: Args, _cx: &Context) -> Result<()> {
    bail!("this build has no `devices` command")
}
