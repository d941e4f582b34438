//! What models write into their text when no server takes it out: thoughts, and calls.

use perennial_protocol::message::Message;
use perennial_protocol::model::{Delta, Drafts, Request};
use serde_json::{Map, Value};

use crate::draft::PartialCall;
use crate::fault::{Fault, Kind};

const THOUGHTS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];
const MAX_INDENT: usize = 256;
const CALL: &str = "<tool_call>";
const CALL_END: &str = "</tool_call>";

/// Splits streamed text into reasoning and the answer, and shows neither tags nor calls.
pub struct Speech<'a> {
    drafts: Drafts<'a>,
    mode: Mode,
    /// What has arrived and is not yet known to be one or the other.
    held: String,
    pub text: String,
    pub reasoning: String,
}

#[derive(Clone, Copy)]
enum Mode {
    Opening,
    /// Until this tag.
    Thinking(&'static str),
    Speaking,
    /// Only the whole reply can tell whether this is a call.
    Calling,
}

impl<'a> Speech<'a> {
    pub fn new(drafts: Drafts<'a>) -> Self {
        Self {
            drafts,
            mode: Mode::Opening,
            held: String::new(),
            text: String::new(),
            reasoning: String::new(),
        }
    }

    pub fn think(&mut self, thought: &str) {
        if !thought.is_empty() {
            self.reasoning.push_str(thought);
            (self.drafts)(Delta::Reasoning(thought.to_owned()));
        }
    }

    fn show(&mut self, text: &str) {
        if !text.is_empty() {
            self.text.push_str(text);
            (self.drafts)(Delta::Text(text.to_owned()));
        }
    }

    pub fn say(&mut self, piece: &str) {
        self.held.push_str(piece);
        loop {
            self.mode = match self.mode {
                Mode::Opening => {
                    let start = self.held.trim_start();
                    // A model may loop on white space, which would be read again for each piece.
                    if start.is_empty() && self.held.len() > MAX_INDENT {
                        return self.held.clear();
                    }
                    let opened =
                        THOUGHTS.iter().find_map(|(open, close)| Some((start.strip_prefix(open)?, *close)));
                    let (rest, next) = match opened {
                        Some((rest, close)) => (rest, Mode::Thinking(close)),
                        None if THOUGHTS.iter().any(|(open, _)| open.starts_with(start)) => return,
                        None => (self.held.trim_start_matches(['\r', '\n']), Mode::Speaking),
                    };
                    self.held = rest.to_owned();
                    next
                }
                Mode::Thinking(close) => {
                    let thought = self.take_before(close);
                    self.think(&thought);
                    let Some(rest) = self.held.strip_prefix(close) else { return };
                    self.held = rest.to_owned();
                    Mode::Opening
                }
                Mode::Speaking => {
                    let text = self.take_before(CALL);
                    self.show(&text);
                    if !self.held.starts_with(CALL) {
                        return;
                    }
                    Mode::Calling
                }
                Mode::Calling => return,
            }
        }
    }

    /// Takes what is held, as far as `tag` or what may be the start of it.
    fn take_before(&mut self, tag: &str) -> String {
        let begun = || self.held.rfind('<').filter(|at| tag.starts_with(self.held.split_at(*at).1));
        let rest = self.held.split_off(self.held.find(tag).or_else(begun).unwrap_or(self.held.len()));
        std::mem::replace(&mut self.held, rest)
    }

    /// Settles what is held. With a request, calls to its tools are taken out of the text.
    pub fn end(&mut self, request: Option<&Request>) -> Result<Vec<PartialCall>, Fault> {
        let (held, mut calls) = (std::mem::take(&mut self.held), Vec::new());
        match (self.mode, request) {
            (Mode::Thinking(_), _) => self.think(&held),
            (Mode::Calling, Some(request)) => calls = self.recover(&held, request)?,
            _ => self.show(&held),
        }
        // Some templates open the thought themselves, so only its end is in the reply.
        if let Some((thought, answer)) = self.text.split_once("\n</think>")
            && self.reasoning.is_empty()
            && !thought.contains("<think>")
            && !Code::default().after(thought)
        {
            (self.reasoning, self.text) = (thought.to_owned(), answer.trim_start().to_owned());
        }
        Ok(calls)
    }

    fn recover(&mut self, mut rest: &str, request: &Request) -> Result<Vec<PartialCall>, Fault> {
        let (mut calls, mut code) = (Vec::new(), Code::default());
        code.after(&self.text);
        while let Some((before, after)) = rest.split_once(CALL) {
            self.show(before);
            let is_attempt =
                ["{", "[", "<function="].iter().any(|start| after.trim_start().starts_with(start));
            if code.after(before) || !is_attempt {
                self.show(CALL);
                rest = after;
                continue;
            }
            let (written, after) = after.split_once(CALL_END).unwrap_or((after, ""));
            let offered = |call: &PartialCall| request.epoch.tools.iter().any(|tool| tool.name == call.name);
            match parse(written.trim()).filter(|found| !found.is_empty() && found.iter().all(offered)) {
                _ if is_quoted(written, request) => self.show(&format!("{CALL}{written}{CALL_END}")),
                Some(found) => calls.extend(found),
                None => return Err(Kind::Garbled.because("the model wrote a call that cannot be run")),
            }
            rest = after;
        }
        self.show(rest);
        Ok(calls)
    }
}

/// Follows Markdown's fences and inline code.
#[derive(Default)]
struct Code {
    /// The mark that opened it, and how many.
    open: Option<(u8, usize)>,
}

impl Code {
    /// Whether what follows `text` is code.
    fn after(&mut self, text: &str) -> bool {
        for run in text.as_bytes().chunk_by(PartialEq::eq) {
            self.open = match (self.open, run[0], run.len()) {
                (None, b'`', _) | (None, b'~', 3..) => Some((run[0], run.len())),
                (Some((_, ..3)), b'\n', _) => None,
                (Some((mark, length)), ..) if mark == run[0] && run.len() >= length => None,
                (open, ..) => open,
            };
        }
        self.open.is_some()
    }
}

/// A model that repeats what a tool gave it is not making a call.
fn is_quoted(written: &str, request: &Request) -> bool {
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\\', "");
    let results = request.messages.iter().filter(|message| matches!(****message, Message::Tool(_)));
    let written = bare(written);
    results.map(|result| result.text()).any(|text| text.contains(CALL) && bare(text).contains(&written))
}

/// One JSON call, a list of them, or `<function=NAME><parameter=KEY>VALUE</parameter></function>`.
fn parse(written: &str) -> Option<Vec<PartialCall>> {
    let call = |name: &str, arguments| PartialCall { name: name.to_owned(), arguments, opaque: None };
    if let Some(function) = written.strip_prefix("<function=") {
        let (name, parameters) = function.strip_suffix("</function>")?.split_once('>')?;
        let parameter = |text: &str| {
            let (key, value) = text.trim_end().strip_suffix("</parameter>")?.split_once('>')?;
            let value = value.strip_prefix('\n').unwrap_or(value);
            Some((key.to_owned(), value.strip_suffix('\n').unwrap_or(value).into()))
        };
        let arguments: Map<_, _> =
            parameters.split("<parameter=").skip(1).map(parameter).collect::<Option<_>>()?;
        return Some(vec![call(name, Value::from(arguments).to_string())]);
    }
    let json: Value = serde_json::from_str(written).ok()?;
    let one = |json: &Value| {
        let arguments = match json.get("arguments").or(json.get("parameters")) {
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        };
        Some(call(json["name"].as_str()?, arguments))
    };
    json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice).iter().map(one).collect()
}
