//! A reply as it arrives, whatever its wire format.

use perennial_protocol::CallId;
use perennial_protocol::message::{Message, Opaque, Reply, ToolCall};
use perennial_protocol::model::{Completion, Drafts};
use perennial_protocol::usage::Usage;
use serde_json::{Map, Value};

use crate::fault::{Fault, Kind};
use crate::inline::Speech;
use crate::wire::Call;

pub struct Draft<'a> {
    speech: Speech<'a>,
    /// Bytes of output so far.
    progress: usize,
    pub calls: Vec<PartialCall>,
    /// What the provider wants back with this message.
    pub opaque: Map<String, Value>,
    pub tokens: Tokens,
    /// The provider has said why the reply ended.
    pub finished: bool,
    pub truncated: bool,
    /// It ended in a way that leaves the reply unusable.
    pub fault: Option<Fault>,
}

#[derive(Default)]
pub struct PartialCall {
    pub name: String,
    pub arguments: String,
    pub opaque: Option<Value>,
}

#[derive(Default)]
pub struct Tokens {
    /// Cached or not.
    pub input: u64,
    pub cached: u64,
    pub cache_written: u64,
    pub output: u64,
    /// What the provider says that it charged.
    pub billed: Option<f64>,
}

impl<'a> Draft<'a> {
    pub fn new(drafts: Drafts<'a>) -> Self {
        let (progress, calls, opaque, tokens, finished, truncated, fault) = Default::default();
        Self { speech: Speech::new(drafts), progress, calls, opaque, tokens, finished, truncated, fault }
    }

    pub fn progress(&self) -> usize {
        self.progress + self.calls.len()
    }

    pub fn has_spoken(&self) -> bool {
        !self.speech.text.is_empty()
    }

    pub fn say(&mut self, text: &str) {
        self.progress += text.len();
        self.speech.say(text);
    }

    pub fn think(&mut self, thought: &str) {
        self.progress += thought.len();
        self.speech.think(thought);
    }

    /// Adds to a call's arguments, which some servers send as an object.
    pub fn argue(&mut self, call: usize, arguments: &Value) {
        let piece = match arguments {
            Value::Null => return,
            Value::String(piece) => piece,
            whole => &whole.to_string(),
        };
        self.progress += piece.len();
        self.calls[call].arguments.push_str(piece);
    }

    pub fn finish(self, call: &Call) -> Result<Completion, Fault> {
        let Self { mut speech, mut calls, opaque, mut tokens, truncated, fault, .. } = self;
        if let Some(fault) = fault {
            return Err(fault);
        }
        let may_call =
            calls.is_empty() && call.request.may_call_tools && !call.request.epoch.tools.is_empty();
        calls.extend(speech.end(may_call.then_some(&call.request))?);
        let Speech { text, reasoning, .. } = speech;
        let text = if text.trim().is_empty() { String::new() } else { text };
        let own = |data| Opaque { provider: call.endpoint.name.clone(), data };
        let whole = |PartialCall { name, arguments, opaque }| {
            // A call with no arguments differs from one whose arguments were cut off.
            let arguments = if arguments.trim().is_empty() && !truncated { "{}".into() } else { arguments };
            ToolCall { id: CallId::fresh(), name, arguments, opaque: opaque.map(own) }
        };
        let calls: Vec<_> = calls.into_iter().filter(|call| !call.name.is_empty()).map(whole).collect();
        if text.is_empty() && calls.is_empty() {
            let why =
                if truncated { "the output limit came before any answer" } else { "the reply was empty" };
            return Err(Kind::Garbled.because(why));
        }
        let reply =
            Reply { text, reasoning, calls, opaque: (!opaque.is_empty()).then(|| own(opaque.into())) };
        if tokens.input == 0 {
            let history = call.request.messages.iter().map(|message| message.tokens());
            tokens.input = call.request.epoch.tokens() + history.sum::<u64>();
        }
        if tokens.output == 0 {
            tokens.output = Message::Assistant(reply.clone()).tokens();
        }
        let usage = Usage {
            calls: 1,
            input_tokens: tokens.input,
            cached_tokens: tokens.cached,
            output_tokens: tokens.output,
            cost: call.facts.cost(&tokens),
        };
        let model = format!("{}/{}", call.endpoint.name, call.model);
        Ok(Completion { reply, model, usage, truncated, ..Completion::default() })
    }
}
