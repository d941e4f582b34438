//! What the model is to do.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

use super::Request;
use crate::in_time;

/// Chooses a step from the request alone, so a client that crashes and asks again gets the same one.
///
/// A list of steps is a script: it plays the step whose index is the number of replies in the history.
#[derive(Clone)]
pub struct Script(Arc<dyn Fn(&Request) -> Step + Send + Sync>);

impl Script {
    pub fn by(choose: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Self {
        Self(Arc::new(choose))
    }

    /// Starts from the first step again after each user message.
    pub fn each_turn(steps: impl Into<Vec<Step>>) -> Self {
        Self::indexed(steps.into(), Request::step_in_turn)
    }

    /// The step for `request`. Lets one script hand some requests to another.
    pub fn step(&self, request: &Request) -> Step {
        self.0(request)
    }

    fn indexed(steps: Vec<Step>, index: fn(&Request) -> usize) -> Self {
        Self::by(move |request| steps.get(index(request)).cloned().unwrap_or_else(|| say("(script ended)")))
    }
}

impl From<Vec<Step>> for Script {
    fn from(steps: Vec<Step>) -> Self {
        Self::indexed(steps, Request::step)
    }
}

impl<const N: usize> From<[Step; N]> for Script {
    fn from(steps: [Step; N]) -> Self {
        Vec::from(steps).into()
    }
}

/// One reply, and how it arrives.
#[derive(Clone, Default)]
pub struct Step {
    pub(super) text: String,
    pub(super) repeats_last_result: bool,
    pub(super) thinking: Option<String>,
    /// Names and argument texts.
    pub(super) calls: Vec<(String, String)>,
    pub(super) truncated: bool,
    pub(super) prompt_tokens: Option<u64>,
    pub(super) cached_tokens: u64,
    pub(super) delay: Duration,
    pub(super) pace: Duration,
    pub(super) gate: Option<Gate>,
    pub(super) midway: Option<Gate>,
    pub(super) failures: Vec<Failure>,
    pub(super) always: Option<Failure>,
}

pub fn say(text: impl Into<String>) -> Step {
    Step { text: text.into(), ..Step::default() }
}

/// Answers with the text of the newest tool result.
pub fn repeat_last_result() -> Step {
    Step { repeats_last_result: true, ..Step::default() }
}

pub fn call(tool: &str, arguments: Value) -> Step {
    call_raw(tool, &arguments.to_string())
}

/// A call whose arguments are sent as they are, JSON or not.
pub fn call_raw(tool: &str, arguments: &str) -> Step {
    Step { calls: vec![(tool.into(), arguments.into())], ..Step::default() }
}

pub fn shell(command: impl AsRef<str>) -> Step {
    call("terminal", json!({ "command": command.as_ref() }))
}

/// The calls of several steps in one reply.
pub fn calls(steps: impl IntoIterator<Item = Step>) -> Step {
    Step { calls: steps.into_iter().flat_map(|step| step.calls).collect(), ..Step::default() }
}

/// Fails at every attempt.
pub fn fail(failure: impl Into<Failure>) -> Step {
    Step { always: Some(failure.into()), ..say("This reply never arrives whole.") }
}

impl Step {
    /// Adds text to a step that calls tools.
    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// Reasons first, in the way of the format.
    pub fn thinking(self, thought: impl Into<String>) -> Self {
        Self { thinking: Some(thought.into()), ..self }
    }

    /// Ends as a reply does that reached the limit on output tokens.
    pub fn truncated(self) -> Self {
        Self { truncated: true, ..self }
    }

    /// Bills this many tokens of input, whatever the request's size.
    pub fn billing(self, prompt_tokens: u64) -> Self {
        Self { prompt_tokens: Some(prompt_tokens), ..self }
    }

    /// Reports this much of the input as read from the cache.
    pub fn cached(self, cached_tokens: u64) -> Self {
        Self { cached_tokens, ..self }
    }

    /// Waits this long before the first byte.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Waits this long between the events of a stream.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Sends nothing until the gate opens.
    pub fn behind(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// Streams the first half of the reply, and the rest when the gate opens.
    pub fn pausing_at(self, gate: &Gate) -> Self {
        Self { midway: Some(gate.clone()), ..self }
    }

    /// Fails once more before it succeeds: `say("hi").failing(429).failing(Failure::Cut)`.
    pub fn failing(mut self, failure: impl Into<Failure>) -> Self {
        self.failures.push(failure.into());
        self
    }
}

/// How an attempt goes wrong.
#[derive(Clone, Debug)]
pub enum Failure {
    /// This status, with the format's usual error body.
    Status(u16),
    /// 429, with this many seconds in `Retry-After`.
    RetryAfter(u64),
    /// This status and exactly this body.
    Body(u16, String),
    /// The connection breaks halfway through the reply.
    Cut,
    /// The body ends in good order halfway through the reply.
    EndEarly,
    /// The format's error event follows half of the reply.
    ErrorEvent,
}

impl From<u16> for Failure {
    fn from(status: u16) -> Self {
        Self::Status(status)
    }
}

/// Holds replies back until the test opens it. It then stays open.
#[derive(Clone, Default)]
pub struct Gate {
    open: watch::Sender<bool>,
    arrivals: watch::Sender<usize>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.open.send_replace(true);
    }

    /// Waits until a request has come to the gate.
    pub async fn reached(&self) {
        self.reached_by(1).await;
    }

    /// Waits until so many requests, in all, have come to the gate.
    pub async fn reached_by(&self, requests: usize) {
        let mut arrivals = self.arrivals.subscribe();
        let what = format!("{requests} request(s) at the gate");
        in_time(&what, arrivals.wait_for(|count| *count >= requests)).await.expect("the gate exists");
    }

    pub(super) async fn pass(&self) {
        self.arrivals.send_modify(|count| *count += 1);
        self.open.subscribe().wait_for(|open| *open).await.expect("the gate exists");
    }
}
