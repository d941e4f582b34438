//! `perennial resume`.

use anyhow::{Result, bail};
use perennial_protocol::{SessionId, envelope::Kind, event::Event, session::Refusal};

use super::{Context, output, turn};

#[derive(clap::Args)]
pub struct Args {
    /// The session [default: the latest that has an unfinished turn]
    name: Option<SessionId>,
    #[command(flatten)]
    format: output::Format,
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let interrupts = turn::interrupts()?;
    let (session, key) = match args.name {
        Some(session) => (session.clone(), named(cx, &session).await?),
        None => latest(cx).await?,
    };
    turn::finish(cx, &session, &key, args.format, interrupts).await
}

/// A daemon may have finished the turn already, and then its answer is what the user is after.
async fn named(cx: &Context, session: &SessionId) -> Result<String> {
    let client = cx.client().await?;
    if let Some(key) = client.resume(session).await? {
        return Ok(key);
    }
    let last = client.events(session, 0).await?.into_iter().rev().find_map(|entry| match entry.event {
        Event::Began { key, .. } => Some(key),
        _ => None,
    });
    let Some(key) = last else { bail!("{session} has had no turn, so there is nothing to resume") };
    output::note(format_args!("{session} has no unfinished turn. This is how its last one ended."));
    Ok(key)
}

async fn latest(cx: &Context) -> Result<(SessionId, String)> {
    let client = cx.client().await?;
    let mut refusal: Option<Refusal> = None;
    for summary in client.unfinished().await? {
        if summary.charter.kind == Kind::Chat {
            match client.resume(&summary.name).await {
                Ok(Some(key)) => return Ok((summary.name, key)),
                Ok(None) => {}
                // Another process may be running it, while an older one waits for us.
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
    }
    match refusal {
        Some(refusal) => Err(refusal.into()),
        None => bail!("there is nothing to resume: no turn is unfinished"),
    }
}
