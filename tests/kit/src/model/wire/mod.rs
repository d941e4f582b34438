//! The wire formats: each reads a request strictly, and writes a reply.

mod anthropic;
mod chat;
mod check;
mod responses;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use axum::body::Bytes;
use axum::http::HeaderMap;
use serde_json::{Value, json};

use self::check::{Checked, ensure};
use super::{Call, Message, Request, Step, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Chat,
    Responses,
    Anthropic,
}

/// Why a request was turned away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It broke a rule of its format.
    Invalid(String),
    /// It came with this key.
    Key(String),
    TooLong {
        tokens: u64,
        limit: u64,
    },
}

impl Refusal {
    pub(super) fn status(&self) -> u16 {
        if matches!(self, Self::Key(_)) { 401 } else { 400 }
    }
}

/// What a format finds in a body.
struct Conversation {
    system: String,
    tools: Vec<String>,
    tools_forbidden: bool,
    messages: Vec<Message>,
}

/// The events of a stream, up to the middle of what it says, and from there on.
type Halves = (Vec<Bytes>, Vec<Bytes>);

impl Format {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Anthropic];

    /// Its name as a provider's `api`.
    pub fn api(self) -> &'static str {
        match self {
            Self::Chat => "openai-chat",
            Self::Responses => "openai-responses",
            Self::Anthropic => "anthropic",
        }
    }

    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Anthropic => "/v1/messages",
        }
    }

    pub(super) fn key(self, headers: &HeaderMap) -> String {
        match self {
            Self::Anthropic if headers.contains_key("x-api-key") => header(headers, "x-api-key").into(),
            _ => header(headers, "authorization").strip_prefix("Bearer ").unwrap_or_default().into(),
        }
    }

    pub(super) fn read(self, key: String, headers: HeaderMap, raw: Bytes) -> Checked<Request> {
        let received = Instant::now();
        ensure!(header(&headers, "content-type").starts_with("application/json"), "the body must be JSON");
        let body: Value = serde_json::from_slice(&raw).map_err(|error| format!("invalid JSON: {error}"))?;
        let Conversation { system, tools, tools_forbidden, messages } = match self {
            Self::Chat => chat::read(&body)?,
            Self::Responses => responses::read(&headers, &body)?,
            Self::Anthropic => anthropic::read(&headers, &body)?,
        };
        check::tool_names(&tools)?;
        check::pairing(&messages)?;
        Ok(Request {
            format: self,
            model: check::filled(&body, "model")?.into(),
            tools_disabled: tools_forbidden || tools.is_empty(),
            stream: body["stream"] == true,
            system,
            tools,
            messages,
            key,
            headers,
            body,
            raw,
            received,
        })
    }

    pub(super) fn whole(self, request: &Request, reply: &Reply) -> Value {
        match self {
            Self::Chat => chat::whole(request, reply),
            Self::Responses => responses::whole(request, reply),
            Self::Anthropic => anthropic::whole(request, reply),
        }
    }

    pub(super) fn events(self, request: &Request, reply: &Reply) -> Halves {
        match self {
            Self::Chat => chat::events(request, reply),
            Self::Responses => responses::events(request, reply),
            Self::Anthropic => anthropic::events(request, reply),
        }
    }

    pub(super) fn error_event(self) -> Bytes {
        let mut events = Events::default();
        match self {
            Self::Chat => events.data(self.failure(500)),
            Self::Responses => events.named(json!({
                "type": "error", "code": "server_error", "message": "scripted failure 500", "param": null,
            })),
            Self::Anthropic => events.named(self.failure(529)),
        }
        events.all.concat().into()
    }

    pub(super) fn refusal(self, refusal: &Refusal) -> Value {
        let (tokens, limit) = match refusal {
            Refusal::Invalid(why) => return self.error(400, why, None),
            Refusal::Key(_) => {
                return self.error(401, "Incorrect API key provided.", Some("invalid_api_key"));
            }
            Refusal::TooLong { tokens, limit } => (tokens, limit),
        };
        // Clients recognise an overflow by these words.
        let message = match self {
            Self::Chat => format!(
                "This model's maximum context length is {limit} tokens. \
                 However, your messages resulted in {tokens} tokens."
            ),
            Self::Responses => "Your input exceeds the context window of this model.".into(),
            Self::Anthropic => format!("prompt is too long: {tokens} tokens > {limit} maximum"),
        };
        self.error(400, &message, Some("context_length_exceeded"))
    }

    pub(super) fn failure(self, status: u16) -> Value {
        self.error(
            status,
            &format!("scripted failure {status}"),
            (status == 429).then_some("rate_limit_exceeded"),
        )
    }

    fn error(self, status: u16, message: &str, code: Option<&str>) -> Value {
        let kind = match status {
            _ if self == Self::Anthropic => return anthropic::error(status, message),
            429 => "requests",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
    }
}

/// A step, made definite for one request.
pub(super) struct Reply {
    id: String,
    text: String,
    thinking: Option<String>,
    calls: Vec<Call>,
    truncated: bool,
    cached: u64,
    pub usage: Usage,
}

impl Reply {
    pub fn new(request: &Request, step: &Step) -> Self {
        let mut text = if step.repeats_last_result { request.last_result() } else { &step.text };
        let mut wanted = step.calls.as_slice();
        if request.tools_disabled && !wanted.is_empty() {
            (text, wanted) = ("(tools are disabled)", &[]);
        }
        let prefix = if request.format == Format::Anthropic { "toolu" } else { "call" };
        let call = |(name, arguments): &(String, String)| Call {
            id: format!("{prefix}_{}", fresh_id()),
            name: name.clone(),
            arguments: arguments.clone(),
        };
        let input = step.prompt_tokens.unwrap_or_else(|| request.tokens());
        let written = text.len() + wanted.iter().map(|(_, arguments)| arguments.len()).sum::<usize>();
        Self {
            id: fresh_id(),
            text: text.into(),
            thinking: step.thinking.clone(),
            calls: wanted.iter().map(call).collect(),
            truncated: step.truncated,
            cached: step.cached_tokens.min(input),
            usage: Usage { input, output: written as u64 / 4 + 1 },
        }
    }
}

fn fresh_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(24).collect()
}

/// Signs a thought. Each server has its own address, so none accepts another's signature.
fn seal(headers: &HeaderMap, thought: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (header(headers, "host"), thought).hash(&mut hasher);
    format!("sealed+{:016x}==", hasher.finish())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Collects the events of a stream, and notes where its middle is.
#[derive(Default)]
struct Events {
    all: Vec<Bytes>,
    middle: Option<usize>,
}

impl Events {
    fn data(&mut self, data: impl std::fmt::Display) {
        self.all.push(format!("data: {data}\n\n").into());
    }

    /// An event named after its `type`.
    fn named(&mut self, data: Value) {
        self.all
            .push(format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default()).into());
    }

    /// Sends `text` in two pieces. The middle of the stream is inside the first text sent so.
    fn in_pieces(&mut self, text: &str, mut send: impl FnMut(&mut Self, &str)) {
        let (first, second) = text.split_at(text.ceil_char_boundary(text.len() / 2));
        for piece in [first, second].into_iter().filter(|piece| !piece.is_empty()) {
            send(self, piece);
            self.middle.get_or_insert(self.all.len());
        }
    }

    fn halves(mut self) -> Halves {
        let second = self.all.split_off(self.middle.unwrap_or(1));
        (self.all, second)
    }
}
