//! What `run` and `chat` share: the flags that choose a session, and the prompts that they send to it.

use std::env;

use anyhow::{Context as _, Result};
use perennial_protocol::{
    SessionId, StreamId,
    command::Invocation,
    envelope::{Attendance, Body, Envelope, Prompt, Sender, Settings},
    session::{Refusal, Summary},
};

use super::{Context, exit::usage, output};

#[derive(Default, clap::Args)]
pub struct Flags {
    /// Continue this session, or begin one with this name
    #[arg(long, short, value_name = "NAME")]
    pub session: Option<SessionId>,
    /// Talk to this agent in place of `main`
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Offer only these tools and toolsets
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
}

impl Flags {
    /// What this command line changes in a session.
    pub fn settings(&self, cx: &Context) -> Result<Settings> {
        let tools = self.tools.as_ref().map(|tools| {
            tools.iter().map(|tool| tool.trim().to_owned()).filter(|tool| !tool.is_empty()).collect()
        });
        // A daemon has its own environment, so the variable travels as the flag does.
        let variable = || env::var("PERENNIAL_MODEL").ok().filter(|model| !model.is_empty());
        let workspace = env::current_dir().context("cannot find the current directory; `cd` to another")?;
        Ok(Settings {
            agent: self.agent.clone(),
            model: cx.options.model.clone().or_else(variable),
            tools,
            workspace: Some(workspace),
            ..Settings::default()
        })
    }
}

pub fn prompt(text: &str, settings: Settings, attendance: Attendance) -> Prompt {
    let mut prompt = Prompt { settings, ..Prompt::new(text) };
    prompt.terms.attendance = attendance;
    prompt
}

pub fn is_command(session: &SessionId, prompt: &Prompt) -> bool {
    Invocation::parse(session, &Sender::owner("cli"), "", prompt).is_some()
}

/// A message as it came from standard input, where up to one byte past the limit was read.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    if bytes.len() > Prompt::MAX_TEXT_BYTES {
        let limit = Prompt::MAX_TEXT_BYTES >> 20;
        return Err(usage(format!("the message is over {limit} MiB; save it to a file, and name that")));
    }
    let text = String::from_utf8(bytes).map_err(|_| usage("standard input is not UTF-8 text; convert it"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n').to_owned())
}

/// The session, unless nothing has been said in it yet.
pub async fn find(cx: &Context, session: &SessionId) -> Result<Option<Summary>> {
    match cx.client().await?.session(session).await {
        Err(Refusal::NotFound(_)) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Says what this process leaves undone as it ends.
pub async fn leave(cx: &Context, session: &SessionId) -> Result<()> {
    let Some(runtime) = cx.embedded() else { return Ok(()) };
    let children = find(cx, session).await?.map_or(0, |summary| summary.children.len());
    let is_ours =
        |waiting: &&Envelope| matches!(&waiting.body, Body::Other(job) if job["session"] == session.as_str());
    let commands =
        runtime.env().store.inbox(&StreamId::new("processes")).await?.iter().filter(is_ours).count();
    for (count, work) in [(children, "sub-agent"), (commands, "background command")] {
        if count > 0 {
            let work = output::count(count as u64, work);
            output::warn(format_args!(
                "{work} left unfinished, as no daemon runs; `perennial serve` takes over"
            ));
        }
    }
    Ok(())
}
