//! From a response's bytes to events, and from those to a draft.

use bytes::BytesMut;
use perennial_protocol::model::Drafts;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio_util::codec::{AnyDelimiterCodec, Decoder};

use crate::classify::Complaint;
use crate::draft::Draft;
use crate::fault::{Fault, Kind};
use crate::provider::Provider;
use crate::wire::{Call, Reader};

const MAX_RESPONSE_BYTES: usize = 256 << 20;
const MAX_EVENT_BYTES: usize = 16 << 20;

/// Server-sent events, read liberally: servers leave out blank lines and event names, and some ignore
/// `stream` and send one JSON document.
pub struct Events<'a> {
    provider: &'a Provider,
    reader: Reader,
    pub draft: Draft<'a>,
    lines: AnyDelimiterCodec,
    buffer: BytesMut,
    received: usize,
    /// The last event's name was `error`.
    failing: bool,
    /// Lines that are not yet a JSON document.
    pending: String,
    /// The end marker has come.
    pub closed: bool,
}

impl<'a> Events<'a> {
    pub fn new(provider: &'a Provider, call: &Call, drafts: Drafts<'a>) -> Self {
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

    pub fn feed(&mut self, chunk: &[u8]) -> Result<(), Fault> {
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
                self.closed = self.reader.read(event, &mut self.draft);
                Ok(())
            }
        }
    }

    fn complaint(&self, body: &str) -> Fault {
        let complaint = Complaint { status: None, headers: &HeaderMap::new(), body };
        complaint.classify(&self.provider.endpoint, self.provider.live.net().scrubber())
    }

    pub fn end(mut self) -> Result<Draft<'a>, Fault> {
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
