//! `perennial send`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use perennial::internal::Runtime;
use perennial_channels::{Post, Target};
use perennial_config::Config;
use perennial_env::Mode;
use perennial_protocol::{envelope::Sender, id};
use tokio::io::AsyncReadExt;

use super::Context;
use super::output::Format;

#[derive(clap::Args)]
pub struct Args {
    /// ACCOUNT:CHAT, or ACCOUNT for the chat with its first owner
    to: String,
    /// Markdown. `-` reads it from stdin
    #[arg(required_unless_present = "files")]
    message: Option<String>,
    /// Attach a file
    #[arg(long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(Args { to, message, files, format }: Args, cx: &Context) -> Result<()> {
    let to = Target::parse(&*cx.config()?, &to)?;
    let mut text = message.unwrap_or_default();
    if text == "-" {
        let mut bytes = Vec::new();
        tokio::io::stdin().take(Post::MAX_TEXT_BYTES as u64 + 4).read_to_end(&mut bytes).await?;
        text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into();
    }
    // Before the text, which may leave a code block open.
    for file in files.iter().rev() {
        let path = file.canonicalize().with_context(|| format!("cannot attach {}", file.display()))?;
        text.insert_str(0, &format!("MEDIA:{}\n", path.display()));
    }
    let key = id::token(20);
    with_post(cx, async |post| Ok(post.send(&to, &key, Sender::owner("cli"), None, &text).await?)).await?;
    format.print(&serde_json::json!({ "delivered": to.to_string() }), |_| format!("Delivered to {to}."))
}

/// An outbox is in the store, which this process shares with the daemon, if one runs.
pub async fn with_post(cx: &Context, work: impl AsyncFnOnce(&Post) -> Result<()>) -> Result<()> {
    let runtime = Runtime::start(Config::clone(&*cx.config()?), Mode::Embedded).await?;
    let rights = Arc::new(perennial_access::Handle::new(runtime.env()));
    let result = work(&Post::new(runtime.env(), rights)).await;
    runtime.stop().await;
    result
}
