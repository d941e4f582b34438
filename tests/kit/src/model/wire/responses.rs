//! OpenAI Responses. The mock stores nothing, so every item must come whole.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::check::{Checked, ensure, filled, list, object_schema, only, string};
use super::{Conversation, Events, Halves, Reply, seal};
use crate::{Call, Message, Request, Role};

const FIELDS: &str = "model input instructions tools tool_choice parallel_tool_calls max_tool_calls stream \
    stream_options store include reasoning text max_output_tokens temperature top_p top_logprobs truncation \
    metadata user safety_identifier service_tier prompt_cache_key prompt_cache_options prompt_cache_retention";

const MAX_ID: usize = 64;
const MIN_OUTPUT: u64 = 16;

pub fn read(headers: &HeaderMap, body: &Value) -> Checked<Conversation> {
    only(body, FIELDS)?;
    body.get("stream_options").map_or(Ok(()), |options| only(options, "include_obfuscation"))?;
    let room = body["max_output_tokens"].as_u64().is_none_or(|tokens| tokens >= MIN_OUTPUT);
    ensure!(room, "max_output_tokens must be at least {MIN_OUTPUT}");
    let key = body["prompt_cache_key"].as_str().unwrap_or_default();
    ensure!(key.len() <= MAX_ID, "prompt_cache_key is longer than {MAX_ID} characters");
    let tools = body["tools"].as_array().into_iter().flatten().map(tool).collect::<Checked<_>>()?;

    let mut messages: Vec<Message> = Vec::new();
    let plain = [json!({ "role": "user", "content": body["input"] })];
    for wire in if body["input"].is_string() { &plain } else { list(body, "input")? } {
        let next = item(headers, wire)?;
        // The items of one reply make one message.
        match messages.last_mut().filter(|last| last.role == Role::Assistant && next.role == Role::Assistant)
        {
            Some(last) if last.text.is_empty() || !next.calls.is_empty() => {
                last.text += &next.text;
                last.calls.extend(next.calls);
            }
            _ => messages.push(next),
        }
    }
    let alone =
        |message: &Message| message.thinking.is_some() && message.text.is_empty() && message.calls.is_empty();
    ensure!(!messages.iter().any(alone), "a reasoning item was provided without its required following item");

    let leading = messages.iter().take_while(|message| message.role == Role::System).count();
    let instructions = body["instructions"].as_str().map(String::from);
    let system: Vec<_> = instructions.into_iter().chain(messages.drain(..leading).map(|m| m.text)).collect();
    Ok(Conversation {
        system: system.join("\n"),
        tools,
        tools_forbidden: body["tool_choice"] == "none",
        messages,
    })
}

fn tool(tool: &Value) -> Checked<String> {
    only(tool, "type name description parameters strict")?;
    ensure!(tool["type"] == "function", "a tool's `type` must be \"function\"");
    ensure!(tool.get("strict").is_some(), "a tool must say whether it is `strict`");
    let schema = &tool["parameters"];
    object_schema(schema)?;
    let required = schema["required"].as_array().map_or(0, Vec::len);
    let closed = schema["additionalProperties"] == false
        && schema["properties"].as_object().is_none_or(|properties| properties.len() == required);
    ensure!(tool["strict"] != true || closed, "a strict schema requires every property, and allows no other");
    Ok(string(tool, "name")?.into())
}

fn item(headers: &HeaderMap, wire: &Value) -> Checked<Message> {
    let reply = Message { role: Role::Assistant, ..Message::default() };
    match wire["type"].as_str().unwrap_or("message") {
        "message" => {
            only(wire, "type role content id status phase")?;
            id(wire, "msg")?;
            let role = match string(wire, "role")? {
                "system" | "developer" => Role::System,
                "user" => Role::User,
                "assistant" => Role::Assistant,
                other => return Err(format!("unknown role {other:?}")),
            };
            let message = content(role, wire, "content")?;
            ensure!(
                !message.text.trim().is_empty() || message.images > 0,
                "a message must not be empty: {wire}"
            );
            Ok(message)
        }
        "function_call" => {
            only(wire, "type call_id name arguments id status")?;
            id(wire, "fc")?;
            let (name, arguments) = (string(wire, "name")?.into(), string(wire, "arguments")?.into());
            Ok(Message { calls: vec![Call { id: call_id(wire)?, name, arguments }], ..reply })
        }
        "function_call_output" => {
            only(wire, "type call_id output id status")?;
            Ok(Message { answers: Some(call_id(wire)?), ..content(Role::Tool, wire, "output")? })
        }
        "reasoning" => {
            only(wire, "type id summary content encrypted_content status")?;
            id(wire, "rs")?;
            let summary = wire["summary"].as_array().ok_or("a reasoning item needs its `summary`")?;
            let thought = summary.iter().map(|part| string(part, "text")).collect::<Checked<String>>()?;
            let sealed = wire["encrypted_content"].as_str();
            let sealed =
                sealed.ok_or("Item not found. Items are not persisted when `store` is set to false.")?;
            ensure!(sealed == seal(headers, &thought), "The encrypted content could not be verified.");
            Ok(Message { thinking: Some(thought), ..reply })
        }
        other => Err(format!("unknown type of item {other:?}")),
    }
}

fn id(item: &Value, prefix: &str) -> Checked {
    let fits = item["id"].as_str().is_none_or(|id| id.starts_with(prefix) && id.len() <= MAX_ID);
    ensure!(fits, "expected an id that begins with {prefix:?}, not {}", item["id"]);
    Ok(())
}

fn call_id(item: &Value) -> Checked<String> {
    let id = filled(item, "call_id")?;
    ensure!(id.len() <= MAX_ID, "the call_id {id} is longer than {MAX_ID} characters");
    Ok(id.into())
}

fn content(role: Role, item: &Value, field: &str) -> Checked<Message> {
    let mut message = Message { role, ..Message::default() };
    if !item[field].is_array() {
        return Ok(Message { text: string(item, field)?.into(), ..message });
    }
    for part in list(item, field)? {
        match (string(part, "type")?, role == Role::Assistant) {
            ("output_text", true) | ("input_text", false) => message.text += string(part, "text")?,
            ("input_image", false) => {
                filled(part, "image_url")?;
                message.images += 1;
            }
            (other, _) => return Err(format!("a {role:?} message cannot hold a part of type {other}")),
        }
    }
    Ok(message)
}

pub fn whole(request: &Request, reply: &Reply) -> Value {
    let (input, output) = (reply.usage.input, reply.usage.output);
    let mut response = opening(request, reply);
    response["output"] = items(request, reply).into();
    response["status"] = if reply.truncated { "incomplete" } else { "completed" }.into();
    response["incomplete_details"] = json!(reply.truncated.then(|| json!({ "reason": "max_output_tokens" })));
    response["usage"] = json!({
        "input_tokens": input, "output_tokens": output, "total_tokens": input + output,
        "input_tokens_details": { "cached_tokens": reply.cached, "cache_write_tokens": 0 },
        "output_tokens_details": { "reasoning_tokens": 0 },
    });
    response
}

pub fn events(request: &Request, reply: &Reply) -> Halves {
    let mut events = Events::default();
    for kind in ["created", "in_progress"] {
        send(&mut events, kind, json!({ "response": opening(request, reply) }));
    }
    for (index, item) in items(request, reply).iter().enumerate() {
        stream_item(&mut events, index, item);
    }
    let kind = if reply.truncated { "incomplete" } else { "completed" };
    send(&mut events, kind, json!({ "response": whole(request, reply) }));
    events.halves()
}

fn stream_item(events: &mut Events, index: usize, item: &Value) {
    let within = |events: &mut Events, kind: &str, fields: Value| {
        send(events, kind, with(&fields, json!({ "item_id": item["id"], "output_index": index })));
    };
    let added = |events: &mut Events, blank: Value| {
        send(events, "output_item.added", json!({ "output_index": index, "item": with(item, blank) }));
    };
    if let Some(arguments) = item["arguments"].as_str() {
        added(events, json!({ "arguments": "", "status": "in_progress" }));
        events.in_pieces(arguments, |events, piece| {
            within(events, "function_call_arguments.delta", json!({ "delta": piece }));
        });
        within(
            events,
            "function_call_arguments.done",
            json!({ "name": item["name"], "arguments": arguments }),
        );
    } else if let Some(text) = item["content"][0]["text"].as_str() {
        let (part, place) = (&item["content"][0], json!({ "content_index": 0, "logprobs": [] }));
        added(events, json!({ "content": [], "status": "in_progress" }));
        within(
            events,
            "content_part.added",
            json!({ "content_index": 0, "part": with(part, json!({ "text": "" })) }),
        );
        events.in_pieces(text, |events, piece| {
            within(events, "output_text.delta", with(&place, json!({ "delta": piece })));
        });
        within(events, "output_text.done", with(&place, json!({ "text": text })));
        within(events, "content_part.done", json!({ "content_index": 0, "part": part }));
    } else {
        let part = &item["summary"][0];
        // Only the finished item carries content that can be sent back.
        added(events, json!({ "summary": [], "encrypted_content": "unfinished" }));
        for (kind, field, value) in [
            ("reasoning_summary_part.added", "part", &with(part, json!({ "text": "" }))),
            ("reasoning_summary_text.delta", "delta", &part["text"]),
            ("reasoning_summary_text.done", "text", &part["text"]),
            ("reasoning_summary_part.done", "part", part),
        ] {
            within(events, kind, json!({ "summary_index": 0, field: value }));
        }
    }
    send(events, "output_item.done", json!({ "output_index": index, "item": item }));
}

fn send(events: &mut Events, kind: &str, fields: Value) {
    let head = json!({ "type": format!("response.{kind}"), "sequence_number": events.all.len() });
    events.named(with(&head, fields));
}

/// `object`, with `fields` laid over it.
fn with(object: &Value, fields: Value) -> Value {
    let both = object.as_object().into_iter().chain(fields.as_object()).flatten();
    both.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn opening(request: &Request, reply: &Reply) -> Value {
    json!({
        "id": format!("resp_{}", reply.id), "object": "response", "created_at": 0, "model": request.model,
        "status": "in_progress", "error": null, "output": [], "usage": null,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    })
}

fn items(request: &Request, reply: &Reply) -> Vec<Value> {
    let reasoning = reply.thinking.iter().map(|thought| {
        json!({
            "type": "reasoning", "id": format!("rs_{}", reply.id),
            "summary": [{ "type": "summary_text", "text": thought }],
            "encrypted_content": seal(&request.headers, thought),
        })
    });
    let message = (!reply.text.is_empty()).then(|| {
        json!({
            "type": "message", "id": format!("msg_{}", reply.id), "role": "assistant", "status": "completed",
            "content": [{ "type": "output_text", "text": reply.text, "annotations": [] }],
        })
    });
    let calls = reply.calls.iter().enumerate().map(|(index, call)| {
        json!({
            "type": "function_call", "id": format!("fc_{}{index}", reply.id), "status": "completed",
            "call_id": call.id, "name": call.name, "arguments": call.arguments,
        })
    });
    reasoning.chain(message).chain(calls).collect()
}
