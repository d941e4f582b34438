//! One attempt: a request, and its response read against the clocks.

use std::time::Duration;

use bytes::BytesMut;
use perennial_net::{describe, read_capped};
use perennial_protocol::model::{Completion, Drafts};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap};
use reqwest::{Method, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::codec::{AnyDelimiterCodec, Decoder};

use crate::classify::Complaint;
use crate::draft::Draft;
use crate::fault::{Fault, Kind};
use crate::provider::Provider;
use crate::wire::{Call, Reader};

const MAX_RESPONSE_BYTES: usize = 256 << 20;
const MAX_EVENT_BYTES: usize = 16 << 20;
const MAX_ERROR_BYTES: usize = 1 << 20;

/// How long a finished reply waits for its usage.
const USAGE_WAIT: Duration = Duration::from_secs(2);
/// How long the end of a body is worth waiting for, so that its connection is used again.
const DRAIN_WAIT: Duration = Duration::from_millis(100);

pub async fn attempt(
    provider: &Provider,
    call: &Call<'_>,
    key: usize,
    drafts: Drafts<'_>,
) -> Result<Completion, Fault> {
    let clocks = provider.endpoint.clocks();
    let no_output = || Kind::Stalled.because(format!("no output for {:?}", clocks.first_token));
    let silent = || Kind::Stalled.because(format!("the connection was silent for {:?}", clocks.idle));

    let request = provider.request(Method::POST, call.url(), key).await?;
    let request = request.header(CONTENT_TYPE, "application/json").header(ACCEPT, "text/event-stream");
    let mut output_due = Instant::now() + clocks.first_token;
    let sent = timeout_at(output_due, request.body(call.body()).send()).await.map_err(|_| no_output())?;
    let mut response = accepted(provider, sent.map_err(|error| unreachable(provider, &error))?).await?;

    let mut events = Events::new(provider, call, drafts);
    loop {
        let progress = events.draft.progress();
        let limit = match &events {
            Events { closed: true, .. } => DRAIN_WAIT,
            Events { draft, .. } if draft.finished => USAGE_WAIT,
            _ => clocks.idle,
        };
        let byte_due = Instant::now() + limit;
        match timeout_at(byte_due.min(output_due), response.chunk()).await {
            Ok(Ok(Some(chunk))) => events.feed(&chunk)?,
            Ok(Ok(None)) => break,
            _ if events.draft.finished || events.closed => break,
            Ok(Err(error)) => {
                return Err(Kind::Outage.because(format!("the reply was cut: {}", describe(&error))));
            }
            Err(_) if byte_due < output_due => return Err(silent()),
            Err(_) => return Err(no_output()),
        }
        if events.draft.finished {
            output_due = output_due.min(Instant::now() + USAGE_WAIT);
        } else if events.draft.progress() > progress {
            output_due = Instant::now() + clocks.first_token;
        }
    }
    events.end()?.finish(call)
}

/// The response, if its status is a success.
pub async fn accepted(provider: &Provider, response: Response) -> Result<Response, Fault> {
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, headers) = (Some(response.status()), response.headers().clone());
    // The status says enough when the body cannot be had.
    let body = timeout(Duration::from_secs(10), read_capped(response, MAX_ERROR_BYTES)).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default();
    let complaint = Complaint { status, headers: &headers, body: &String::from_utf8_lossy(&body) };
    Err(complaint.classify(&provider.endpoint, provider.live.net().scrubber()))
}

pub fn unreachable(provider: &Provider, error: &reqwest::Error) -> Fault {
    let why = provider.live.scrub(&describe(error));
    if error.is_builder() {
        return Kind::Missing.because(format!("check the key and the address: {why}"));
    }
    let cause = why.rsplit(": ").next().unwrap_or_default();
    Kind::Outage
        .because(format!("cannot reach {}: {cause}", provider.endpoint.base.origin().ascii_serialization()))
}

/// Server-sent events, read liberally: servers leave out blank lines and event names, and some ignore
/// `stream` and send one JSON document.
struct Events<'a> {
    provider: &'a Provider,
    reader: Reader,
    draft: Draft<'a>,
    lines: AnyDelimiterCodec,
    buffer: BytesMut,
    received: usize,
    /// The last event's name was `error`.
    failing: bool,
    /// Lines that are not yet a JSON document.
    pending: String,
    /// The end marker has come.
    closed: bool,
}

impl<'a> Events<'a> {
    fn new(provider: &'a Provider, call: &Call, drafts: Drafts<'a>) -> Self {
        Self {
            provider,
            reader: call.reader(),
            draft: Draft::new(drafts),
            lines: AnyDelimiterCodec::new_with_max_length(b"\r\n".into(), Vec::new(), MAX_EVENT_BYTES),
            buffer: BytesMut::new(),
            received: 0,
            failing: false,
            pending: String::new(),
            closed: false,
        }
    }

    fn feed(&mut self, chunk: &[u8]) -> Result<(), Fault> {
        let too_large =
            |what, limit: usize| Kind::Refused.because(format!("{what} is over {} MB", limit >> 20));
        self.received += chunk.len();
        if self.received > MAX_RESPONSE_BYTES {
            return Err(too_large("the response", MAX_RESPONSE_BYTES));
        }
        self.buffer.extend_from_slice(chunk);
        loop {
            match self.lines.decode(&mut self.buffer) {
                Ok(None) => return Ok(()),
                Ok(Some(line)) if self.pending.len() <= MAX_EVENT_BYTES => {
                    self.line(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}'))?;
                }
                _ => return Err(too_large("an event", MAX_EVENT_BYTES)),
            }
        }
    }

    fn line(&mut self, line: &str) -> Result<(), Fault> {
        match line.split_once(':').map(|(field, value)| (field, value.trim())) {
            _ if self.closed => {}
            Some(("" | "id" | "retry", _)) => {}
            Some(("event", name)) => self.failing = name == "error",
            Some(("data", "[DONE]")) => self.closed = true,
            Some(("data", data)) if self.failing => return Err(self.complaint(data)),
            Some(("error", data)) => return Err(self.complaint(data)),
            Some(("data", data)) => match serde_json::from_str(data) {
                Ok(event @ Value::Object(_)) => self.event(&event)?,
                _ if self.pending.is_empty() && !data.starts_with('{') => {}
                _ => self.pending.push_str(data),
            },
            _ => self.pending.push_str(line),
        }
        Ok(())
    }

    fn event(&mut self, event: &Value) -> Result<(), Fault> {
        let inner = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        match inner
            .into_iter()
            .find(|error| error.is_object() || error.as_str().is_some_and(|e| !e.is_empty()))
        {
            Some(error) => Err(self.complaint(&error.to_string())),
            None if event["object"] == "error" || event["type"] == "error" => {
                Err(self.complaint(&event.to_string()))
            }
            None => {
                self.reader.read(event, &mut self.draft);
                Ok(())
            }
        }
    }

    fn complaint(&self, body: &str) -> Fault {
        let complaint = Complaint { status: None, headers: &HeaderMap::new(), body };
        complaint.classify(&self.provider.endpoint, self.provider.live.net().scrubber())
    }

    fn end(mut self) -> Result<Draft<'a>, Fault> {
        self.feed(b"\n")?;
        match serde_json::from_str(&std::mem::take(&mut self.pending)) {
            Ok(document) => self.event(&document)?,
            // Text with a piece missing must not pass for the answer.
            Err(error) if !error.is_eof() || error.column() > 0 => {
                return Err(
                    Kind::Outage.because("the response is cut, or not in the format that `api` names")
                );
            }
            Err(_) => {}
        }
        if self.draft.finished || self.closed {
            Ok(self.draft)
        } else {
            Err(Kind::Outage.because("the reply was cut before its end"))
        }
    }
}
