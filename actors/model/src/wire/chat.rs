//! OpenAI chat completions, and the many servers that bend it.

use perennial_protocol::message::{Content, Message, Reply, ToolCall};
use perennial_protocol::model::Epoch;
use serde_json::{Value, json};

use super::{Body, Call, arguments, bytes, count, data_url, filled, inside, items, name, text_of};
use crate::catalog::Quirk;
use crate::draft::{Draft, PartialCall, Tokens};
use crate::fault::Kind;

/// Where servers stream reasoning. Those that use the first name want it back.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub fn body(call: &Call) -> Vec<u8> {
    let (request, has) = (&call.request, |quirk| call.endpoint.has(quirk));
    let limit = if has(Quirk::CompletionTokens) { "max_completion_tokens" } else { "max_tokens" };
    let nested = has(Quirk::NestedEffort);
    let mut body = Body::new(json!({
        "model": call.model,
        "stream": true,
        "stream_options": (!has(Quirk::NoStreamOptions)).then(|| json!({ "include_usage": true })),
        limit: call.output_limit(),
        "reasoning_effort": call.effort().filter(|_| !nested),
        "reasoning": call.effort().filter(|_| nested).map(|effort| json!({ "effort": effort })),
        "prompt_cache_key": call.cache_key(),
        "tool_choice": call.forbids_tools().then_some("none"),
    }));
    let marks = has(Quirk::CacheMarks) && call.model.contains("claude");
    body.add(request.epoch.wire(&call.format, |epoch| opening(epoch, marks)));

    // A tool message holds no images, so they follow the last result in a message of the user's.
    let mut images = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        if !matches!(***message, Message::Tool(_)) {
            images.drain(..).for_each(|image| body.add(image));
        }
        let mut encoded = if marks && index + 3 >= request.messages.len() {
            encode(call, message, Some(true)).into()
        } else {
            message.wire(&call.format, |message| encode(call, message, marks.then_some(false)))
        };
        if matches!(&***message, Message::Tool(result) if !result.content.images.is_empty()) {
            let line_end = encoded.iter().position(|byte| *byte == b'\n').unwrap_or(encoded.len());
            images.push(encoded.split_off(line_end));
        }
        body.add(encoded);
    }
    images.into_iter().for_each(|image| body.add(image));
    body.close("]}");
    body.0
}

/// The tools, and the list of messages as far as the system prompt.
fn opening(epoch: &Epoch, marks: bool) -> Vec<u8> {
    let mut fields = json!({});
    if !epoch.tools.is_empty() {
        fields["tools"] =
            epoch.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect();
    }
    let system = json!({ "role": "system", "content": text(&epoch.system, marks.then_some(true)) });
    fields["messages"] = Vec::from_iter((!epoch.system.trim().is_empty()).then_some(system)).into();
    let mut bytes = inside(fields);
    bytes.pop();
    bytes
}

/// Where there are cache breakpoints, text is a list of parts, and `marked` says if it ends in one.
fn text(text: &str, marked: Option<bool>) -> Value {
    match marked {
        None => filled(text).into(),
        Some(false) => json!([{ "type": "text", "text": filled(text) }]),
        Some(true) => {
            json!([{ "type": "text", "text": filled(text), "cache_control": { "type": "ephemeral" } }])
        }
    }
}

/// A result's images are on a second line.
fn encode(call: &Call, message: &Message, marked: Option<bool>) -> Vec<u8> {
    match message {
        Message::User(content) => bytes(&user(&content.text, content, marked)),
        Message::Assistant(reply) => bytes(&assistant(call, reply, marked)),
        Message::Tool(result) => {
            let (id, content) = (call.id(&result.call), &result.content);
            let mut lines =
                bytes(&json!({ "role": "tool", "tool_call_id": id, "content": text(&content.text, marked) }));
            if !content.images.is_empty() {
                lines.push(b'\n');
                lines.extend(bytes(&user(&format!("Images from the result of {id}:"), content, None)));
            }
            lines
        }
    }
}

fn user(words: &str, content: &Content, marked: Option<bool>) -> Value {
    let mut parts = text(words, if content.images.is_empty() { marked } else { marked.or(Some(false)) });
    if let Some(parts) = parts.as_array_mut() {
        let part = |image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } });
        parts.extend(content.images.iter().map(part));
    }
    json!({ "role": "user", "content": parts })
}

fn assistant(call: &Call, reply: &Reply, marked: Option<bool>) -> Value {
    let speaks = reply.calls.is_empty() || !reply.text.trim().is_empty();
    let mut message = json!({ "role": "assistant", "content": speaks.then(|| text(&reply.text, marked)) });
    let own = call.own(&reply.opaque);
    if own["reasoning_details"].is_array() {
        message["reasoning_details"] = own["reasoning_details"].clone();
    } else if own["field"] == "reasoning_content" && !call.endpoint.has(Quirk::NoReasoningBack) {
        message["reasoning_content"] = reply.reasoning.as_str().into();
    } else if call.endpoint.has(Quirk::WantsReasoning) && !reply.calls.is_empty() {
        message["reasoning_content"] = " ".into();
    }
    if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().map(|one| tool_call(call, one)).collect();
        let first = &mut message["tool_calls"][0];
        if call.endpoint.has(Quirk::SignedCalls) && first.get("extra_content").is_none() {
            // Google's word for a call that another model made.
            let signature = "skip_thought_signature_validator";
            first["extra_content"] = json!({ "google": { "thought_signature": signature } });
        }
    }
    message
}

fn tool_call(call: &Call, one: &ToolCall) -> Value {
    let function = json!({ "name": name(one), "arguments": arguments(one) });
    let mut encoded = json!({ "id": call.id(&one.id), "type": "function", "function": function });
    if let Some(extra) = call.own(&one.opaque).get("extra_content") {
        encoded["extra_content"] = extra.clone();
    }
    encoded
}

/// The index and id that the server gave each call.
#[derive(Default)]
pub struct Reader(Vec<(Option<u64>, String)>);

impl Reader {
    pub fn read(&mut self, event: &Value, draft: &mut Draft) {
        let choice = &event["choices"][0];
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        if let Some(field) = REASONING_FIELDS.into_iter().find(|field| !text_of(&delta[field]).is_empty()) {
            draft.think(text_of(&delta[field]));
            draft.opaque.entry("field").or_insert_with(|| field.into());
        }
        items(&delta["reasoning_details"]).iter().for_each(|detail| add_detail(detail, draft));
        draft.say(text_of(&delta["content"]));
        draft.say(text_of(&delta["refusal"]));
        for part in items(&delta["content"]) {
            items(&part["thinking"]).iter().for_each(|thought| draft.think(text_of(&thought["text"])));
            draft.say(text_of(&part["text"]));
        }
        items(&delta["tool_calls"]).iter().for_each(|piece| self.call(piece, draft));

        let reason = text_of(&choice["finish_reason"]);
        draft.finished |= !reason.is_empty();
        match reason {
            "length" | "model_length" => draft.truncated = true,
            "content_filter" => {
                draft.fault = Some(Kind::Refused.because("a content filter stopped the reply"))
            }
            "error" | "network_error" | "insufficient_system_resource" => {
                draft.fault = Some(Kind::Outage.because("the provider broke off the reply"));
            }
            _ => {}
        }
        let places = [&event["usage"], &choice["usage"], &event["x_groq"]["usage"]];
        if let Some(usage) = places.into_iter().find(|usage| usage.is_object()) {
            let details = &usage["prompt_tokens_details"];
            let cached =
                [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
            let input = count(&usage["prompt_tokens"]);
            draft.tokens = Tokens {
                input,
                cached: cached.into_iter().map(count).max().unwrap_or_default(),
                cache_written: count(&details["cache_write_tokens"]),
                // Some count reasoning in the total alone.
                output: count(&usage["completion_tokens"])
                    .max(count(&usage["total_tokens"]).saturating_sub(input)),
                billed: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
            };
        }
    }

    /// Servers repeat an index for new calls, repeat an id or a name within one, or give neither.
    fn call(&mut self, piece: &Value, draft: &mut Draft) {
        let (index, id) = (piece["index"].as_u64(), text_of(&piece["id"]));
        let (name, arguments) = (text_of(&piece["function"]["name"]), &piece["function"]["arguments"]);
        let same_index = |seen: &Option<u64>| index.is_none() || *seen == index;
        let by_id = self.0.iter().rposition(|(at, seen)| same_index(at) && !id.is_empty() && seen == id);
        let by_index = self.0.iter().rposition(|(at, _)| same_index(at));
        let continues = |open: &usize| {
            let call = &draft.calls[*open];
            let is_whole =
                || call.arguments.ends_with('}') && serde_json::from_str::<Value>(&call.arguments).is_ok();
            let begins = arguments.is_object() || text_of(arguments).starts_with('{');
            let is_other = by_id.is_none() && (!id.is_empty() || call.name != name);
            name.is_empty() || call.name.is_empty() || !(is_other || begins && is_whole())
        };
        let place = by_id.or(by_index).filter(continues).unwrap_or_else(|| {
            self.0.push((index, id.to_owned()));
            self.0.len() - 1
        });
        draft.calls.resize_with(self.0.len(), PartialCall::default);
        if !name.is_empty() {
            name.clone_into(&mut draft.calls[place].name);
        }
        if let Some(extra) = piece.get("extra_content").filter(|extra| extra.is_object()) {
            draft.calls[place].opaque = Some(json!({ "extra_content": extra }));
        }
        draft.argue(place, arguments);
    }
}

/// OpenRouter streams each block of reasoning in pieces, and wants it back whole.
fn add_detail(piece: &Value, draft: &mut Draft) {
    let details = draft.opaque.entry("reasoning_details").or_insert_with(|| json!([]));
    let (Some(details), Some(fields)) = (details.as_array_mut(), piece.as_object()) else { return };
    let continues = |last: &&mut Value| {
        last["type"] == piece["type"]
            && last["index"] == piece["index"]
            && piece["type"] != "reasoning.encrypted"
    };
    let Some(last) = details.last_mut().filter(continues) else { return details.push(piece.clone()) };
    for (field, value) in fields {
        match (field.as_str(), &mut last[field]) {
            ("text" | "summary", Value::String(text)) => text.push_str(text_of(value)),
            (_, kept) if !text_of(value).is_empty() => *kept = value.clone(),
            _ => {}
        }
    }
}
