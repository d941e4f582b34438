//! `perennial sessions`.

use anyhow::Result;

use super::{Context, search};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Search everything that was said
    Search(search::Args),
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    match args.action {
        Action::Search(args) => search::run(args, cx).await,
    }
}
