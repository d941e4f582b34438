//! `perennial status`.

use anyhow::Result;
use perennial_config::Config;
use perennial_gateway::{Client, wire::DaemonStatus};

use super::{Context, output};

#[derive(clap::Args)]
pub struct Args {
    /// Mark the notices that are shown as read
    #[arg(long)]
    dismiss: bool,
    #[command(flatten)]
    format: output::Format,
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let client = match cx.config() {
        Ok(_) => cx.client().await?.clone(),
        // A daemon that refused this config runs on, and this is when its owner asks after it.
        Err(error) => daemon_of_a_bad_config(cx).await.ok_or(error)?,
    };
    let status = client.status().await?;
    args.format.print(&status, describe)?;
    if args.dismiss {
        client.dismiss(status.notices.into_iter().map(|notice| notice.key).collect()).await?;
    } else if !status.notices.is_empty() && !args.format.json {
        output::note("`perennial status --dismiss` marks the notices as read.");
    }
    Ok(())
}

async fn daemon_of_a_bad_config(cx: &Context) -> Option<Client> {
    Client::connect(&Config::parse(&cx.home, "").ok()?).await.ok()?
}

fn describe(status: &DaemonStatus) -> String {
    let DaemonStatus { version, pid, counts, .. } = status;
    let mut lines = Vec::new();
    if status.daemon {
        lines.push(format!("daemon    running for {}", output::duration(status.uptime_seconds)));
        lines.push(format!("version   {version}, pid {pid}"));
        lines.extend(status.listen.as_ref().map(|address| format!("address   http://{address}")));
        lines.push(format!(
            "actors    {}, with {}",
            counts.actors,
            output::count(counts.restarts, "restart")
        ));
        lines.push(format!(
            "sessions  {} in memory, {} at work",
            counts.live_sessions, counts.unfinished_sessions
        ));
    } else {
        lines.push("daemon    not running; `perennial serve` starts it".into());
        lines.push(format!("sessions  {} unfinished", counts.unfinished_sessions));
    }
    lines.extend(status.degraded.iter().map(|actor| {
        format!(
            "{:9} {}: {}",
            actor.state,
            actor.path,
            actor.last_failure.as_deref().unwrap_or("no reason given")
        )
    }));
    lines.extend(
        status
            .notices
            .iter()
            .map(|notice| format!("notice    {}", notice.text.replace('\n', "\n          "))),
    );
    lines.join("\n")
}
