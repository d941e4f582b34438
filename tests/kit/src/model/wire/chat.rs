//! OpenAI chat completions.

use serde_json::{Value, json};

use super::check::{Checked, ensure, filled, list, object_schema, only, string};
use super::{Conversation, Events, Halves, Reply};
use crate::{Call, Message, Request, Role};

const FIELDS: &str = "model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens \
    max_completion_tokens temperature top_p stop seed n user safety_identifier metadata store service_tier \
    response_format reasoning_effort verbosity prompt_cache_key prompt_cache_retention frequency_penalty \
    presence_penalty logit_bias logprobs top_logprobs modalities audio prediction web_search_options";

const MAX_CALL_ID: usize = 40;

pub fn read(body: &Value) -> Checked<Conversation> {
    only(body, FIELDS)?;
    ensure!(body["stream_options"].is_null() || body["stream"] == true, "`stream_options` needs `stream`");
    let tools = list(body, "tools")?.iter().map(tool).collect::<Checked<Vec<_>>>()?;
    for field in ["tool_choice", "parallel_tool_calls"] {
        ensure!(body[field].is_null() || !tools.is_empty(), "`{field}` needs `tools`");
    }
    let mut messages = list(body, "messages")?.iter().map(message).collect::<Checked<Vec<_>>>()?;
    let leading = messages.iter().take_while(|message| message.role == Role::System).count();
    let system = messages.drain(..leading).map(|message| message.text).collect::<Vec<_>>().join("\n");
    Ok(Conversation { system, tools, tools_forbidden: body["tool_choice"] == "none", messages })
}

fn tool(tool: &Value) -> Checked<String> {
    ensure!(tool["type"] == "function", "a tool's `type` must be \"function\"");
    let function = &tool["function"];
    only(function, "name description parameters strict")?;
    function.get("parameters").map_or(Ok(()), object_schema)?;
    Ok(string(function, "name")?.into())
}

fn message(wire: &Value) -> Checked<Message> {
    let (role, fields) = match string(wire, "role")? {
        "system" | "developer" => (Role::System, "role content name"),
        "user" => (Role::User, "role content name"),
        // Servers that stream `reasoning_content` take it back.
        "assistant" => (Role::Assistant, "role content name refusal tool_calls reasoning_content"),
        "tool" => (Role::Tool, "role content name tool_call_id"),
        other => return Err(format!("unknown role {other:?}")),
    };
    only(wire, fields)?;
    let mut message = Message {
        role,
        thinking: wire["reasoning_content"].as_str().map(Into::into),
        calls: list(wire, "tool_calls")?.iter().map(call).collect::<Checked<_>>()?,
        ..Message::default()
    };
    match &wire["content"] {
        Value::String(text) => message.text.clone_from(text),
        Value::Null => {
            ensure!(!message.calls.is_empty(), "`content` is required in {wire}");
        }
        _ => list(wire, "content")?.iter().try_for_each(|item| part(item, &mut message))?,
    }
    if role == Role::Tool {
        message.answers = Some(filled(wire, "tool_call_id")?.into());
    } else {
        let empty = message.text.trim().is_empty() && message.images == 0 && message.calls.is_empty();
        ensure!(!empty, "a message must not be empty: {wire}");
    }
    Ok(message)
}

fn part(part: &Value, message: &mut Message) -> Checked {
    match string(part, "type")? {
        "text" => message.text += string(part, "text")?,
        "image_url" if message.role == Role::User => {
            filled(&part["image_url"], "url")?;
            message.images += 1;
        }
        other => return Err(format!("a {:?} message cannot hold a part of type {other}", message.role)),
    }
    Ok(())
}

fn call(call: &Value) -> Checked<Call> {
    only(call, "id type function")?;
    ensure!(call["type"] == "function", "a call's `type` must be \"function\"");
    let id = filled(call, "id")?;
    ensure!(id.len() <= MAX_CALL_ID, "the call id {id} is longer than {MAX_CALL_ID} characters");
    let function = &call["function"];
    Ok(Call {
        id: id.into(),
        name: string(function, "name")?.into(),
        arguments: string(function, "arguments")?.into(),
    })
}

pub fn whole(request: &Request, reply: &Reply) -> Value {
    let silent = reply.text.is_empty() && !reply.calls.is_empty();
    let mut message =
        json!({ "role": "assistant", "content": (!silent).then_some(&reply.text), "refusal": null });
    if let Some(thought) = &reply.thinking {
        message["reasoning_content"] = json!(thought);
    }
    if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().map(|call| wire_call(call, &call.arguments)).collect();
    }
    let choice = json!({ "index": 0, "message": message, "finish_reason": finish_reason(reply) });
    envelope("chat.completion", request, reply, json!([choice]), usage(reply))
}

pub fn events(request: &Request, reply: &Reply) -> Halves {
    let chunk = |choices, usage| envelope("chat.completion.chunk", request, reply, choices, usage);
    let delta =
        |delta: Value| chunk(json!([{ "index": 0, "delta": delta, "finish_reason": null }]), Value::Null);
    let mut events = Events::default();
    events.data(delta(json!({ "role": "assistant", "content": "" })));
    if let Some(thought) = &reply.thinking {
        events.data(delta(json!({ "reasoning_content": thought })));
    }
    events.in_pieces(&reply.text, |events, piece| events.data(delta(json!({ "content": piece }))));
    for (index, call) in reply.calls.iter().enumerate() {
        let mut opening = wire_call(call, "");
        opening["index"] = index.into();
        events.data(delta(json!({ "tool_calls": [opening] })));
        events.in_pieces(&call.arguments, |events, piece| {
            events.data(delta(
                json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] }),
            ));
        });
    }
    events.data(chunk(
        json!([{ "index": 0, "delta": {}, "finish_reason": finish_reason(reply) }]),
        Value::Null,
    ));
    if request.body["stream_options"]["include_usage"] == true {
        events.data(chunk(json!([]), usage(reply)));
    }
    events.data("[DONE]");
    events.halves()
}

fn envelope(object: &str, request: &Request, reply: &Reply, choices: Value, usage: Value) -> Value {
    let id = format!("chatcmpl-{}", reply.id);
    json!({ "id": id, "object": object, "created": 0, "model": request.model, "choices": choices, "usage": usage })
}

fn wire_call(call: &Call, arguments: &str) -> Value {
    json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments } })
}

fn finish_reason(reply: &Reply) -> &'static str {
    match (reply.truncated, reply.calls.is_empty()) {
        (true, _) => "length",
        (false, true) => "stop",
        (false, false) => "tool_calls",
    }
}

fn usage(Reply { usage, cached, .. }: &Reply) -> Value {
    json!({
        "prompt_tokens": usage.input, "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output, "prompt_tokens_details": { "cached_tokens": cached },
    })
}
