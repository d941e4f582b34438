//! `perennial run`: one turn.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context as _, Result};
use perennial_protocol::{
    SessionId,
    envelope::{Attendance, Prompt},
    event::{Outcome, Status},
};

use super::{Context, conversation, exit::usage, markdown, output, turn, weights};

#[derive(clap::Args)]
pub struct Args {
    /// What to ask; `-` reads it from standard input
    #[arg(required = true)]
    prompt: Vec<String>,
    #[command(flatten)]
    flags: conversation::Flags,
    #[command(flatten)]
    format: output::Format,
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let text = if args.prompt == ["-"] { read()? } else { args.prompt.join(" ") };
    if text.trim().is_empty() {
        return Err(usage("the prompt is empty; say what you want, as in `perennial run hello`"));
    }
    let (client, settings) = (cx.client().await?, args.flags.settings(cx)?);
    let session = args.flags.session.clone().unwrap_or_else(|| SessionId::fresh("run"));
    let attendance = if turn::can_ask() { Attendance::Present } else { Attendance::Absent };
    let prompt = conversation::prompt(&text, settings, attendance);
    if !conversation::is_command(&session, &prompt) {
        weights::prepare(cx, args.flags.session.as_ref(), &prompt.settings).await?;
    }

    let mut interrupts = turn::interrupts()?;
    let mut saying = std::pin::pin!(client.say(&session, prompt));
    let said = tokio::select! {
        said = &mut saying => said?,
        _ = interrupts.recv() => {
            // The prompt may be on its way, and must not arrive after the order to stop.
            return turn::interrupted(cx, &session, async { Ok(saying.await?.turn) }, args.format, interrupts).await;
        }
    };
    let session = said.switch_to.unwrap_or(session.clone());
    match said.turn {
        Some(key) => {
            if !said.text.is_empty() {
                output::note(said.text);
            }
            turn::finish(cx, &session, &key, args.format, interrupts).await
        }
        None if args.format.json => turn::json(&session, &Outcome::new(Status::Answered, said.text)),
        None => markdown::print(&said.text),
    }
}

fn read() -> Result<String> {
    if io::stdin().is_terminal() {
        output::note("Type the prompt, and end it with Ctrl-D.");
    }
    let mut bytes = Vec::new();
    let mut input = io::stdin().take(Prompt::MAX_TEXT_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).context("cannot read standard input")?;
    conversation::decode(bytes)
}
