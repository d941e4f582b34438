//! OpenAI Responses, with nothing stored at the provider.

use perennial_protocol::message::{Content, Message};
use perennial_protocol::model::Epoch;
use serde_json::{Value, json};

use super::{Body, Call, arguments, count, data_url, filled, inside, items, name, text_of};
use crate::catalog::Quirk;
use crate::draft::{Draft, PartialCall, Tokens};
use crate::fault::Kind;

const MIN_OUTPUT_LIMIT: u64 = 16;

pub fn body(call: &Call) -> Vec<u8> {
    let (request, codex) = (&call.request, call.endpoint.has(Quirk::Codex));
    let mut reasoning = call.effort().map(|effort| json!({ "effort": effort }));
    // Elsewhere, a summary is only for organisations that are verified.
    if let Some(reasoning) = reasoning.as_mut().filter(|_| codex) {
        reasoning["summary"] = "auto".into();
    }
    let may_reason = !call.plain && !call.model.starts_with("gpt-4");
    let mut body = Body::new(json!({
        "model": call.model,
        "stream": true,
        "store": false,
        "include": may_reason.then_some(["reasoning.encrypted_content"]),
        "reasoning": reasoning,
        "max_output_tokens": call.output_limit().filter(|_| !codex).map(|limit| limit.max(MIN_OUTPUT_LIMIT)),
        "prompt_cache_key": call.cache_key(),
        "tool_choice": call.forbids_tools().then_some("none"),
    }));
    body.add(request.epoch.wire(&call.format, opening));
    body.add(r#""input":["#);
    for message in &request.messages {
        body.add(message.wire(&call.format, |message| inside(input(call, message))));
    }
    body.close("]}");
    body.0
}

fn opening(epoch: &Epoch) -> Vec<u8> {
    let mut fields = json!({ "instructions": filled(&epoch.system) });
    if !epoch.tools.is_empty() {
        // Strict, which is the default, makes every argument required.
        let tools = epoch.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": false,
            })
        });
        fields["tools"] = tools.collect();
    }
    inside(fields)
}

fn input(call: &Call, message: &Message) -> Vec<Value> {
    match message {
        Message::User(content) => {
            vec![json!({ "type": "message", "role": "user", "content": parts(content) })]
        }
        Message::Tool(result) => {
            let content = &result.content;
            let output =
                if content.images.is_empty() { filled(&content.text).into() } else { parts(content) };
            vec![json!({ "type": "function_call_output", "call_id": result.call, "output": output })]
        }
        Message::Assistant(reply) => {
            let own = call.own(&reply.opaque);
            let mut input = items(&own["reasoning"]).to_vec();
            if reply.calls.is_empty() || !reply.text.trim().is_empty() {
                let content = json!([{ "type": "output_text", "text": filled(&reply.text) }]);
                let mut said = json!({ "type": "message", "role": "assistant", "content": content });
                if let Some(phase) = own.get("phase") {
                    said["phase"] = phase.clone();
                }
                input.push(said);
            }
            input.extend(reply.calls.iter().map(|one| {
                json!({ "type": "function_call", "call_id": one.id, "name": name(one), "arguments": arguments(one) })
            }));
            input
        }
    }
}

fn parts(content: &Content) -> Value {
    let image = |image| json!({ "type": "input_image", "image_url": data_url(image), "detail": "auto" });
    let text = json!({ "type": "input_text", "text": filled(&content.text) });
    [text].into_iter().chain(content.images.iter().map(image)).collect()
}

/// Deltas are for showing. What is kept is each whole item, from whichever event first holds it.
#[derive(Default)]
pub struct Reader {
    /// The item id of each call and, until its item is done, its call id.
    calls: Vec<(Value, Option<Value>)>,
    /// The message under way has streamed some text.
    spoke: bool,
    took_items: bool,
}

impl Reader {
    pub fn read(&mut self, event: &Value, draft: &mut Draft) {
        let (item, delta) = (&event["item"], &event["delta"]);
        match text_of(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => {
                self.spoke = true;
                draft.say(text_of(delta));
            }
            "reasoning_text.delta" | "reasoning_summary_text.delta" => draft.think(text_of(delta)),
            "reasoning_summary_text.done" => draft.think("\n\n"),
            "output_item.added" if item["type"] == "function_call" => self.begin(item, draft),
            "output_item.added" if item["type"] == "message" && draft.has_spoken() => draft.say("\n\n"),
            "function_call_arguments.delta" => {
                let by_id = self.calls.iter().rposition(|(id, _)| *id == event["item_id"]);
                if let Some(call) = by_id.or(self.calls.len().checked_sub(1)) {
                    draft.argue(call, delta);
                }
            }
            "output_item.done" => self.take(item, draft),
            "completed" | "incomplete" | "done" | "failed" => self.end(&event["response"], draft),
            _ if event["object"] == "response" => self.end(event, draft),
            _ => {}
        }
    }

    fn begin(&mut self, item: &Value, draft: &mut Draft) {
        self.calls.push((item["id"].clone(), Some(item["call_id"].clone())));
        draft.calls.push(PartialCall { name: text_of(&item["name"]).into(), ..PartialCall::default() });
    }

    fn take(&mut self, item: &Value, draft: &mut Draft) {
        self.took_items = true;
        match text_of(&item["type"]) {
            "function_call" => {
                let begun = self.calls.iter().position(|(_, open)| open.as_ref() == Some(&item["call_id"]));
                let call = begun.unwrap_or_else(|| {
                    self.begin(item, draft);
                    self.calls.len() - 1
                });
                self.calls[call].1 = None;
                if !item["arguments"].is_null() && item["arguments"] != "" {
                    draft.calls[call].arguments.clear();
                    draft.argue(call, &item["arguments"]);
                }
            }
            "message" => {
                if !std::mem::take(&mut self.spoke) {
                    let parts = items(&item["content"]).iter();
                    parts.for_each(|part| draft.say(text_of(part.get("text").unwrap_or(&part["refusal"]))));
                }
                if item["phase"].is_string() {
                    draft.opaque.insert("phase".into(), item["phase"].clone());
                }
            }
            // Without its content, an item is a reference to something that was not stored.
            "reasoning" if !text_of(&item["encrypted_content"]).is_empty() => {
                let kept = json!({
                    "type": "reasoning",
                    "id": item["id"],
                    "summary": items(&item["summary"]),
                    "encrypted_content": item["encrypted_content"],
                });
                if let Value::Array(all) = draft.opaque.entry("reasoning").or_insert(json!([])) {
                    all.push(kept);
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, response: &Value, draft: &mut Draft) {
        if !self.took_items {
            items(&response["output"]).iter().for_each(|item| self.take(item, draft));
        }
        draft.finished = true;
        match (text_of(&response["status"]), text_of(&response["incomplete_details"]["reason"])) {
            (_, "content_filter") => {
                draft.fault = Some(Kind::Refused.because("a content filter stopped the reply"))
            }
            ("failed" | "cancelled", _) => {
                draft.fault = Some(Kind::Outage.because("the provider broke off the reply"))
            }
            ("incomplete", _) => draft.truncated = true,
            _ => {}
        }
        let usage = &response["usage"];
        draft.tokens = Tokens {
            input: count(&usage["input_tokens"]),
            cached: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_written: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            output: count(&usage["output_tokens"]),
            billed: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
        };
    }
}
