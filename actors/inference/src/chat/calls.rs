//! Reading calls out of what the model wrote: `<tool_call>[{"name": …, "arguments": {…}}]</tool_call>`,
//! or as near to that as it got.

use perennial_protocol::{
    CallId,
    message::{Message, ToolCall},
};
use serde_json::{Deserializer, Value};

use crate::wire::Chat;

pub const OPEN: &str = "<tool_call>";
pub const CLOSE: &str = "</tool_call>";
/// The tool that stands for none.
pub const CHAT: &str = "chat";

/// The talk, and after it whatever is a call or may yet become one.
pub fn split(said: &str) -> (&str, &str) {
    let may_open = |text: &str, opening: &str| text.starts_with(opening) || opening.starts_with(text);
    let said = said.trim_start();
    let is_bare = ["[{", "[\n", "{", "```json"].iter().any(|opening| may_open(said, opening));
    let mut tags = said.match_indices('<').map(|(at, _)| at);
    let tag = tags.find(|at| may_open(said.split_at(*at).1, OPEN));
    said.split_at(if is_bare { 0 } else { tag.unwrap_or(said.len()) })
}

/// Whether nothing of use can follow.
pub fn are_over(calls: &str) -> bool {
    calls.contains(CLOSE) || calls.contains(&format!(r#""name": "{CHAT}""#))
}

/// Every whole call to a tool on offer, whatever surrounds it.
///
/// A call that was already made for the latest request is left out: the model would repeat it for ever.
pub fn recover(said: &str, chat: &Chat) -> Vec<ToolCall> {
    let this_turn = chat.messages.iter().rev().take_while(|message| !matches!(message, Message::User(_)));
    let made: Vec<_> = this_turn
        .flat_map(|message| match message {
            Message::Assistant(reply) => reply.calls.as_slice(),
            Message::User(_) | Message::Tool(_) => &[],
        })
        .collect();

    let said = escape_raw_controls(said);
    let mut calls: Vec<ToolCall> = Vec::new();
    let mut rest = said.as_slice();
    while let Some(start) = rest.iter().position(|byte| *byte == b'{') {
        let mut values = Deserializer::from_slice(&rest[start..]).into_iter();
        let Some(call) = values.next().and_then(|value| call(&value.ok()?, chat)) else {
            rest = &rest[start + 1..];
            continue;
        };
        rest = &rest[start + values.byte_offset()..];
        let is_same = |other: &ToolCall| (&other.name, &other.arguments) == (&call.name, &call.arguments);
        if !calls.iter().chain(made.iter().copied()).any(is_same) {
            calls.push(call);
        }
    }
    calls
}

fn call(value: &Value, chat: &Chat) -> Option<ToolCall> {
    let name = value.get("name")?.as_str()?.trim();
    let tool = chat.tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(name))?;
    let arguments = match value.get("arguments").or_else(|| value.get("parameters")) {
        Some(Value::String(encoded)) => encoded.clone(),
        None | Some(Value::Null) => "{}".into(),
        Some(arguments) => arguments.to_string(),
    };
    Some(ToolCall { id: CallId::fresh(), name: tool.name.clone(), arguments, opaque: None })
}

/// The model writes a file's lines as they are, where JSON wants `\n`.
fn escape_raw_controls(said: &str) -> Vec<u8> {
    let (mut json, mut in_string, mut is_escaped) = (Vec::new(), false, false);
    for byte in said.bytes() {
        match byte {
            ..b' ' if in_string => json.extend(format!("\\u{byte:04x}").bytes()),
            _ => json.push(byte),
        }
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
    }
    json
}
