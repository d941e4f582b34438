//! Anthropic Messages.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::check::{Checked, ensure, filled, is_name, list, object_schema, only, string};
use super::{Conversation, Events, Halves, Reply, header, seal};
use crate::{Call, Message, Request, Role};

const FIELDS: &str = "model messages max_tokens system tools tool_choice thinking output_config stream \
    temperature top_k top_p stop_sequences metadata cache_control container inference_geo service_tier";

const VERSIONS: [&str; 2] = ["2023-06-01", "2026-10-21"];
const MAX_BREAKPOINTS: usize = 4;
const MIN_THINKING: u64 = 1024;
const MAX_IMAGE: usize = 5 << 20;

pub fn read(headers: &HeaderMap, body: &Value) -> Checked<Conversation> {
    let version = header(headers, "anthropic-version");
    ensure!(VERSIONS.contains(&version), "anthropic-version: {version:?} is not a valid version");
    only(body, FIELDS)?;
    limits(body)?;
    let found = breakpoints(body)?;
    ensure!(
        found <= MAX_BREAKPOINTS,
        "at most {MAX_BREAKPOINTS} blocks may have cache_control; found {found}"
    );

    let tools = list(body, "tools")?.iter().map(tool).collect::<Checked<Vec<_>>>()?;
    let choice = &body["tool_choice"];
    ensure!(choice.is_null() || choice["type"].is_string(), "`tool_choice` must be an object with a `type`");
    ensure!(choice.is_null() || !tools.is_empty(), "`tool_choice` needs `tools`");

    let turns = list(body, "messages")?;
    let mut messages = Vec::new();
    for (wire, role) in turns.iter().zip(["user", "assistant"].into_iter().cycle()) {
        only(wire, "role content")?;
        ensure!(wire["role"] == role, "roles must alternate, starting with user; expected {role} in {wire}");
        let blocks = blocks(wire, "content")?;
        ensure!(!blocks.is_empty(), "a message must have content");
        match role {
            "user" => messages.extend(user(&blocks)?),
            _ => messages.push(assistant(headers, &blocks)?),
        }
    }
    ensure!(turns.len() % 2 == 1, "the conversation must end with a user message");
    let uses_tools = messages.iter().any(|message| !message.calls.is_empty());
    ensure!(!uses_tools || !tools.is_empty(), "a history with tool_use blocks needs `tools`");

    let system = blocks(body, "system")?.iter().map(text).collect::<Checked<Vec<_>>>()?.join("\n");
    Ok(Conversation { system, tools, tools_forbidden: choice["type"] == "none", messages })
}

fn limits(body: &Value) -> Checked {
    let max_tokens = body["max_tokens"].as_u64().ok_or("max_tokens: Field required")?;
    let thinking = &body["thinking"];
    match thinking["type"].as_str() {
        None if thinking.is_null() => return Ok(()),
        Some("disabled") => return only(thinking, "type"),
        Some("adaptive") => only(thinking, "type display")?,
        Some("enabled") => {
            only(thinking, "type budget_tokens display")?;
            let fits =
                thinking["budget_tokens"].as_u64().is_some_and(|n| (MIN_THINKING..max_tokens).contains(&n));
            ensure!(fits, "budget_tokens must be at least {MIN_THINKING}, and less than max_tokens");
        }
        _ => return Err(format!("unknown kind of thinking: {thinking}")),
    }
    ensure!(body["temperature"].as_f64().is_none_or(|t| t == 1.0), "temperature must be 1 with thinking");
    Ok(())
}

/// Counts the markers in the places that can hold them, which leaves out schemas and arguments.
fn breakpoints(value: &Value) -> Checked<usize> {
    let marker = &value["cache_control"];
    ensure!(marker.is_null() || marker["type"] == "ephemeral", "cache_control must be of type ephemeral");
    let lists =
        ["system", "tools", "messages", "content"].into_iter().filter_map(|name| value[name].as_array());
    Ok(lists.flatten().map(breakpoints).sum::<Checked<usize>>()? + usize::from(!marker.is_null()))
}

fn tool(tool: &Value) -> Checked<String> {
    only(tool, "name description input_schema cache_control type strict eager_input_streaming")?;
    object_schema(&tool["input_schema"])?;
    Ok(string(tool, "name")?.into())
}

/// A string stands for one text block.
fn blocks(object: &Value, field: &str) -> Checked<Vec<Value>> {
    match &object[field] {
        Value::String(text) if text.is_empty() => Ok(Vec::new()),
        Value::String(text) => Ok(vec![json!({ "type": "text", "text": text })]),
        _ => list(object, field).map(<[Value]>::to_vec),
    }
}

fn text(block: &Value) -> Checked<String> {
    ensure!(block["type"] == "text", "a block of this type cannot stand here: {block}");
    only(block, "type text cache_control citations")?;
    Ok(filled(block, "text")?.into())
}

fn user(blocks: &[Value]) -> Checked<Vec<Message>> {
    // A result after anything else is refused as content.
    let (results, rest) = blocks.split_at(blocks.iter().take_while(|b| b["type"] == "tool_result").count());
    let mut messages = results.iter().map(result).collect::<Checked<Vec<_>>>()?;
    if !rest.is_empty() {
        messages.push(content(rest)?);
    }
    Ok(messages)
}

fn result(block: &Value) -> Checked<Message> {
    only(block, "type tool_use_id content is_error cache_control")?;
    let parts = blocks(block, "content")?;
    ensure!(block["is_error"] != true || !parts.is_empty(), "content cannot be empty if is_error is true");
    Ok(Message { role: Role::Tool, answers: Some(string(block, "tool_use_id")?.into()), ..content(&parts)? })
}

fn content(blocks: &[Value]) -> Checked<Message> {
    let (images, texts): (Vec<_>, Vec<_>) = blocks.iter().partition(|block| block["type"] == "image");
    for source in images.iter().map(|image| &image["source"]).filter(|source| source["type"] != "url") {
        ensure!(source["type"] == "base64", "an image's source must be of type base64 or url");
        let kind = string(source, "media_type")?;
        let known = ["image/jpeg", "image/png", "image/gif", "image/webp"].contains(&kind);
        ensure!(known, "unsupported media_type {kind}");
        ensure!(filled(source, "data")?.len() <= MAX_IMAGE, "image exceeds 5 MB maximum");
    }
    let text = texts.into_iter().map(text).collect::<Checked<Vec<_>>>()?.join("\n");
    Ok(Message { text, images: images.len(), ..Message::default() })
}

fn assistant(headers: &HeaderMap, blocks: &[Value]) -> Checked<Message> {
    let mut message = Message { role: Role::Assistant, ..Message::default() };
    for block in blocks {
        match string(block, "type")? {
            "thinking" => {
                only(block, "type thinking signature")?;
                ensure!(blocks[0]["type"] == "thinking", "a message with thinking must start with it");
                let thought = string(block, "thinking")?;
                ensure!(
                    block["signature"] == seal(headers, thought),
                    "Invalid `signature` in `thinking` block"
                );
                message.thinking = Some(thought.into());
            }
            "tool_use" => {
                only(block, "type id name input cache_control")?;
                let (id, name) = (string(block, "id")?, string(block, "name")?);
                ensure!(is_name(id, usize::MAX), "the tool_use id {id:?} must match ^[a-zA-Z0-9_-]+$");
                ensure!(block["input"].is_object(), "the input of {id} must be an object");
                message.calls.push(Call {
                    id: id.into(),
                    name: name.into(),
                    arguments: block["input"].to_string(),
                });
            }
            _ => message.text += &text(block)?,
        }
    }
    ensure!(
        blocks.last().is_some_and(|last| last["type"] != "thinking"),
        "a message cannot end with thinking"
    );
    Ok(message)
}

pub fn whole(request: &Request, reply: &Reply) -> Value {
    let thinking =
        reply.thinking.iter().map(|thought| thinking_block(thought, &seal(&request.headers, thought)));
    let text = (!reply.text.is_empty()).then(|| json!({ "type": "text", "text": reply.text }));
    let input = |call: &Call| serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}));
    let calls = reply.calls.iter().map(|call| call_block(call, input(call)));
    let mut message = opening(request, reply);
    message["content"] = thinking.chain(text).chain(calls).collect();
    message["stop_reason"] = stop_reason(reply).into();
    message["usage"]["output_tokens"] = reply.usage.output.into();
    message
}

pub fn events(request: &Request, reply: &Reply) -> Halves {
    let mut events = Events::default();
    let mut index = 0..;
    let mut block = |events: &mut Events, start: Value, deltas: &dyn Fn(&mut Events, usize)| {
        let index = index.next().unwrap_or_default();
        events.named(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        deltas(events, index);
        events.named(json!({ "type": "content_block_stop", "index": index }));
    };
    events.named(json!({ "type": "message_start", "message": opening(request, reply) }));
    events.named(json!({ "type": "ping" }));
    if let Some(thought) = &reply.thinking {
        block(&mut events, thinking_block("", ""), &|events, index| {
            events.named(delta(index, "thinking_delta", "thinking", thought));
            events.named(delta(index, "signature_delta", "signature", &seal(&request.headers, thought)));
        });
    }
    if !reply.text.is_empty() {
        block(&mut events, json!({ "type": "text", "text": "" }), &|events, index| {
            events.in_pieces(&reply.text, |events, piece| {
                events.named(delta(index, "text_delta", "text", piece))
            });
        });
    }
    for call in &reply.calls {
        block(&mut events, call_block(call, json!({})), &|events, index| {
            let send = |events: &mut Events, piece: &str| {
                events.named(delta(index, "input_json_delta", "partial_json", piece));
            };
            send(events, "");
            // The service spells out no empty object.
            events.in_pieces(if call.arguments == "{}" { "" } else { &call.arguments }, send);
        });
    }
    let stop = json!({ "stop_reason": stop_reason(reply), "stop_sequence": null });
    events.named(
        json!({ "type": "message_delta", "delta": stop, "usage": { "output_tokens": reply.usage.output } }),
    );
    events.named(json!({ "type": "message_stop" }));
    events.halves()
}

pub fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({ "type": "error", "error": { "type": kind, "message": message } })
}

fn opening(request: &Request, reply: &Reply) -> Value {
    // Unlike OpenAI's, this count of input leaves out what the cache held.
    let usage = json!({
        "input_tokens": reply.usage.input - reply.cached, "output_tokens": 1,
        "cache_read_input_tokens": reply.cached, "cache_creation_input_tokens": 0,
    });
    json!({
        "id": format!("msg_{}", reply.id), "type": "message", "role": "assistant", "model": request.model,
        "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
    })
}

fn thinking_block(thought: &str, signature: &str) -> Value {
    json!({ "type": "thinking", "thinking": thought, "signature": signature })
}

fn call_block(call: &Call, input: Value) -> Value {
    json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input })
}

fn delta(index: usize, kind: &str, field: &str, piece: &str) -> Value {
    json!({ "type": "content_block_delta", "index": index, "delta": { "type": kind, field: piece } })
}

fn stop_reason(reply: &Reply) -> &'static str {
    match (reply.truncated, reply.calls.is_empty()) {
        (true, _) => "max_tokens",
        (false, true) => "end_turn",
        (false, false) => "tool_use",
    }
}
