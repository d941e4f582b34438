//! Seeing one turn to its end, for `run` and `resume`.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context as _, Result};
use futures_util::StreamExt;
use perennial_gateway::Client;
use perennial_protocol::{
    SessionId,
    envelope::Body,
    event::{Answer, Event, Outcome, Question, Status},
};
use rustix::termios::{QueueSelector, tcflush};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Context, conversation, exit::Exit, markdown, output, progress::Reporter, question};

/// How long a turn that was told to stop is waited for.
pub const STOP_WITHIN: Duration = Duration::from_secs(3);
/// A question that is answered as soon as it is asked was answered earlier, and is only being replayed.
const SETTLE: Duration = Duration::from_millis(50);

/// From now on, Ctrl-C is heard instead of ending the process.
pub fn interrupts() -> io::Result<Signal> {
    signal(SignalKind::interrupt())
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub async fn finish(
    cx: &Context,
    session: &SessionId,
    key: &str,
    format: output::Format,
    mut interrupts: Signal,
) -> Result<()> {
    let client = cx.client().await?;
    let outcome = tokio::select! {
        outcome = watch(client, session, key) => outcome?,
        _ = interrupts.recv() => {
            return interrupted(cx, session, async { Ok(Some(key.into())) }, format, interrupts).await;
        }
    };
    conversation::leave(cx, session).await?;
    if format.json {
        json(session, &outcome)?;
    } else if outcome.status.has_answer() {
        markdown::print(&outcome.text)?;
    }
    match outcome.status {
        Status::Answered => {}
        status if status.has_answer() => {
            output::warn(format_args!("the turn ran {status}, and may be unfinished"))
        }
        _ => output::error(explain(&outcome)),
    }
    if outcome.status.has_answer() { Ok(()) } else { Err(Exit::Failed.into()) }
}

/// Why a turn has no answer.
pub fn explain(outcome: &Outcome) -> String {
    if outcome.text.is_empty() {
        format!("The turn ended: {}.", outcome.status)
    } else {
        outcome.text.clone()
    }
}

pub fn json(session: &SessionId, outcome: &Outcome) -> Result<()> {
    let Outcome { status, text, steps, usage, resumed, .. } = outcome;
    output::json(&json!({
        "session": session, "status": status, "text": text, "steps": steps, "usage": usage, "resumed": resumed,
    }))
}

/// Stops the turn whose key `begun` gives, and waits briefly for its end or for a second Ctrl-C.
pub async fn interrupted(
    cx: &Context,
    session: &SessionId,
    begun: impl Future<Output = Result<Option<String>>>,
    format: output::Format,
    mut interrupts: Signal,
) -> Result<()> {
    let stop = async {
        let Some(key) = begun.await? else { return Err(Exit::Interrupted.into()) };
        let client = cx.client().await?;
        client.submit(session, Body::Stop).await?;
        anyhow::Ok(client.outcome(session, &key).await?)
    };
    let stopped = tokio::select! {
        outcome = timeout(STOP_WITHIN, stop) => outcome.ok().transpose()?,
        _ = interrupts.recv() => None,
    };
    match stopped {
        Some(outcome) if format.json => json(session, &outcome)?,
        Some(_) => output::note("Stopped."),
        None => output::warn(format_args!("the turn has not stopped yet; see `perennial resume {session}`")),
    }
    Err(Exit::Interrupted.into())
}

async fn watch(client: &Client, session: &SessionId, key: &str) -> Result<Outcome> {
    let (mut updates, mut reporter) = (client.turn(session, key), Reporter::new());
    let mut typed = BufReader::new(tokio::io::stdin()).lines();
    let mut open = VecDeque::<Question>::new();
    // Whether the first open question is on the screen, and else when to put it there.
    let (mut is_asking, mut ask_at) = (false, Instant::now());
    loop {
        let mut answer = None;
        tokio::select! {
            update = updates.next() => {
                let update = update.context("Perennial is stopping; `perennial resume` finishes the turn")??;
                if let Some(outcome) = update.outcome(key) {
                    return Ok(outcome.clone());
                }
                match update.event() {
                    Some(Event::Asked { question, .. }) => {
                        open.push_back(*question.clone());
                        ask_at = Instant::now() + SETTLE;
                    }
                    Some(Event::Answered { question, .. }) => {
                        is_asking &= open.front().is_some_and(|first| first.id != *question);
                        open.retain(|other| other.id != *question);
                    }
                    _ => {}
                }
                reporter.hide(is_asking);
                reporter.show(&update);
            }
            () = sleep_until(ask_at), if !is_asking && !open.is_empty() => {
                reporter.hide(true);
                output::aside(question::describe(&open[0]));
                if can_ask() {
                    // What was typed before the question is no answer to it.
                    tcflush(io::stdin(), QueueSelector::IFlush)?;
                    output::ask(question::hint(&open[0]));
                    is_asking = true;
                } else {
                    output::note("There is no terminal to ask on.");
                    answer = Some(Answer::Expired);
                }
            }
            line = typed.next_line(), if is_asking => {
                answer = line?.map_or(Some(Answer::Deny), |line| question::understand(&open[0], &line));
                if answer.is_none() {
                    output::ask(question::hint(&open[0]));
                }
            }
            () = sleep(Reporter::TICK), if reporter.is_drawn() => reporter.redraw(),
        }
        if let Some(answer) = answer
            && let Some(question) = open.pop_front()
        {
            is_asking = false;
            client.submit(&question.session, Body::Answer { question: question.id, answer }).await?;
        }
    }
}
