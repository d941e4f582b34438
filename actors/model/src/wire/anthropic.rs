//! Anthropic Messages.

use perennial_protocol::message::{Content, Message, Reply};
use perennial_protocol::model::{Effort, Epoch};
use serde_json::{Value, json};

use super::{Body, Call, arguments, count, filled, image_data, inside, items, name, text_of};
use crate::catalog::Quirk;
use crate::draft::{Draft, PartialCall};
use crate::fault::Kind;

const MIN_BUDGET: u64 = 1024;

/// Besides the system prompt's, of the four that a request may have.
const BREAKPOINTS: usize = 3;

pub fn body(call: &Call) -> Vec<u8> {
    let (request, vertex) = (&call.request, call.endpoint.has(Quirk::Vertex));
    // The limit is required, and counts against the window.
    let usual = call.facts.max_output_tokens.unwrap_or(8192).min(32_000);
    let limit = call.output_limit().unwrap_or(usual.min(call.facts.window(call.endpoint).div_ceil(4)));
    let (thinking, output_config) = thinking(call, limit);
    let mut body = Body::new(json!({
        "model": (!vertex).then_some(call.model),
        "anthropic_version": vertex.then_some("vertex-2023-10-16"),
        "stream": true,
        "max_tokens": limit,
        "thinking": thinking,
        "output_config": output_config,
        "tool_choice": call.forbids_tools().then(|| json!({ "type": "none" })),
    }));
    body.add(request.epoch.wire(&call.format, opening));

    body.add(r#""messages":["#);
    let turns: Vec<_> = request.messages.chunk_by(|one, next| role(one) == role(next)).collect();
    for (index, turn) in turns.iter().enumerate() {
        body.add(format!(r#"{{"role":"{}","content":["#, role(&turn[0])));
        for message in *turn {
            body.add(message.wire(&call.format, |message| inside(blocks(call, message))));
        }
        if index + BREAKPOINTS >= turns.len() {
            body.amend(r#""cache_control":{"type":"ephemeral"}"#);
        }
        body.close("]}");
    }
    body.close("]}");
    body.0
}

/// Models from 4.6 on take an effort, and the others a budget of tokens.
fn thinking(call: &Call, limit: u64) -> (Value, Value) {
    let (effort, budget) = match call.effort() {
        None => return Default::default(),
        Some(Effort::None) => return (json!({ "type": "disabled" }), Value::Null),
        Some(Effort::Minimal) => ("low", MIN_BUDGET),
        Some(Effort::Low) => ("low", 4096),
        Some(Effort::Medium) => ("medium", 10_000),
        Some(Effort::High) => ("high", 24_000),
    };
    let is_older =
        ["claude-3", "-4-0", "-4-1", "-4-2", "-4-5", "-4@"].iter().any(|mark| call.model.contains(mark));
    if call.model.contains("claude") && !is_older {
        return (json!({ "type": "adaptive" }), json!({ "effort": effort }));
    }
    // Under a budget, a turn that began without a thought may not start to think.
    let turn =
        call.request.messages.iter().rev().take_while(|message| !matches!(****message, Message::User(_)));
    let began_unthinking = turn.last().is_some_and(|first| match &***first {
        Message::Assistant(reply) => thoughts(call, reply).is_empty(),
        _ => false,
    });
    let budget = budget.min(limit - limit / 4);
    if began_unthinking || budget < MIN_BUDGET {
        return Default::default();
    }
    (json!({ "type": "enabled", "budget_tokens": budget }), Value::Null)
}

fn opening(epoch: &Epoch) -> Vec<u8> {
    let mut fields = json!({});
    if !epoch.tools.is_empty() {
        fields["tools"] = (epoch.tools.iter())
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }))
            .collect();
    }
    if !epoch.system.trim().is_empty() {
        fields["system"] =
            json!([{ "type": "text", "text": epoch.system, "cache_control": { "type": "ephemeral" } }]);
    }
    inside(fields)
}

fn role(message: &Message) -> &'static str {
    if matches!(message, Message::Assistant(_)) { "assistant" } else { "user" }
}

fn thoughts<'r>(call: &Call, reply: &'r Reply) -> &'r [Value] {
    items(&call.own(&reply.opaque)["thinking"])
}

/// At least one, and the last is never a thought, which cannot be a breakpoint.
fn blocks(call: &Call, message: &Message) -> Vec<Value> {
    // A request without tools may hold no calls, so those of the past are put in words.
    let toolless = call.request.epoch.tools.is_empty();
    match message {
        Message::User(content) => parts(content),
        Message::Tool(result) if toolless => parts(&result.content),
        Message::Tool(result) => vec![json!({
            "type": "tool_result",
            "tool_use_id": result.call,
            "content": parts(&result.content),
            "is_error": result.is_error,
        })],
        Message::Assistant(reply) => {
            let mut blocks = thoughts(call, reply).to_vec();
            if reply.calls.is_empty() || !reply.text.trim().is_empty() {
                blocks.push(json!({ "type": "text", "text": filled(&reply.text) }));
            }
            blocks.extend(reply.calls.iter().map(|one| {
if toolless { return json!({ "type": "text", "text": format!("[Called {} with {}]", name(one), arguments(one)) }); }
                let input: Value = serde_json::from_str(arguments(one)).expect("`arguments` gives JSON");
                json!({ "type": "tool_use", "id": one.id, "name": name(one), "input": input })
            }));
            blocks
        }
    }
}

fn parts(content: &Content) -> Vec<Value> {
    let images = content.images.iter().map(|image| {
        let source = json!({ "type": "base64", "media_type": image.media_type, "data": image_data(image) });
        json!({ "type": "image", "source": source })
    });
    images.chain([json!({ "type": "text", "text": filled(&content.text) })]).collect()
}

/// The blocks that have begun, each with its index.
#[derive(Default)]
pub struct Reader {
    thoughts: Vec<(u64, Value)>,
    calls: Vec<(u64, Value)>,
    uncached: u64,
}

impl Reader {
    pub fn read(&mut self, event: &Value, draft: &mut Draft) {
        let (index, delta) = (count(&event["index"]), &event["delta"]);
        match text_of(&event["type"]) {
            "message_start" => self.usage(&event["message"]["usage"], draft),
            "content_block_start" => self.begin(index, &event["content_block"], draft),
            "content_block_delta" => self.extend(index, delta, draft),
            "message_delta" => {
                self.usage(&event["usage"], draft);
                if let Some(reason) = delta["stop_reason"].as_str() {
                    self.stop(reason, draft);
                }
            }
            "message_stop" => self.stop("", draft),
            "message" => {
                (0..)
                    .zip(items(&event["content"]))
                    .for_each(|(index, block)| self.begin(index, block, draft));
                self.usage(&event["usage"], draft);
                self.stop(text_of(&event["stop_reason"]), draft);
            }
            _ => {}
        }
    }

    fn begin(&mut self, index: u64, block: &Value, draft: &mut Draft) {
        match text_of(&block["type"]) {
            "text" => draft.say(text_of(&block["text"])),
            "thinking" => {
                let (thinking, signature) = (text_of(&block["thinking"]), text_of(&block["signature"]));
                draft.think(thinking);
                self.thoughts.push((
                    index,
                    json!({ "type": "thinking", "thinking": thinking, "signature": signature }),
                ));
            }
            "redacted_thinking" => self.thoughts.push((index, block.clone())),
            "tool_use" => {
                self.calls.push((index, block["input"].clone()));
                draft
                    .calls
                    .push(PartialCall { name: text_of(&block["name"]).into(), ..PartialCall::default() });
            }
            _ => {}
        }
    }

    fn extend(&mut self, index: u64, delta: &Value, draft: &mut Draft) {
        draft.say(text_of(&delta["text"]));
        draft.think(text_of(&delta["thinking"]));
        if let Some(call) = self.calls.iter().rposition(|(at, _)| *at == index) {
            draft.argue(call, &delta["partial_json"]);
        }
        if let Some((_, thought)) = self.thoughts.iter_mut().rfind(|(at, _)| *at == index) {
            for field in ["thinking", "signature"] {
                if let Some(Value::String(text)) = thought.get_mut(field) {
                    text.push_str(text_of(&delta[field]));
                }
            }
        }
    }

    fn stop(&mut self, reason: &str, draft: &mut Draft) {
        if std::mem::replace(&mut draft.finished, true) {
            return;
        }
        match reason {
            "max_tokens" | "model_context_window_exceeded" => draft.truncated = true,
            "schema_enforcement_failed" => {
                draft.fault = Some(Kind::Garbled.because("the reply broke its schema"))
            }
            "refusal" => draft.fault = Some(Kind::Refused.because("a content filter stopped the reply")),
            _ => {}
        }
        // Some servers give a call's whole input as it begins.
        for (call, (_, input)) in self.calls.iter().enumerate() {
            if draft.calls[call].arguments.is_empty() && !draft.truncated {
                draft.argue(call, input);
            }
        }
        // A thought without its signature would be refused in every later request.
        let thoughts = self.thoughts.drain(..).map(|(_, thought)| thought);
        let signed: Vec<_> = thoughts.filter(|thought| thought["signature"] != "").collect();
        if !signed.is_empty() {
            draft.opaque.insert("thinking".into(), signed.into());
        }
    }

    /// Each figure is a running total, and may be left out or zero when it has not changed.
    fn usage(&mut self, usage: &Value, draft: &mut Draft) {
        let tokens = &mut draft.tokens;
        for (total, field) in [
            (&mut self.uncached, "input_tokens"),
            (&mut tokens.cached, "cache_read_input_tokens"),
            (&mut tokens.cache_written, "cache_creation_input_tokens"),
            (&mut tokens.output, "output_tokens"),
        ] {
            *total = usage[field].as_u64().filter(|count| *count > 0).unwrap_or(*total);
        }
        tokens.input = self.uncached.saturating_add(tokens.cached).saturating_add(tokens.cache_written);
    }
}
