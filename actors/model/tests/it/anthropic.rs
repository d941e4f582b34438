//! Anthropic Messages.

use std::sync::Arc;

use perennial_protocol::message::Message;
use perennial_protocol::model::{Effort, Epoch, Repair, Request};
use serde_json::{Value, json};

use crate::rig::*;
use crate::server::{Response, events};

const API: &str = "api = 'anthropic'\napi_keys = ['key-one']";

pub fn message(blocks: Vec<(Value, Vec<Value>)>) -> Response {
    let usage =
        json!({ "input_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 90 });
    let mut all = vec![json!({ "type": "message_start", "message": { "usage": usage } })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        all.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        all.extend(
            deltas
                .iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
    }
    all.push(json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 5 } }));
    events(all).events([json!({ "type": "message_stop" })])
}

pub fn fine() -> Response {
    message(vec![(
        json!({ "type": "text", "text": "" }),
        vec![json!({ "type": "text_delta", "text": "fine" })],
    )])
}

fn thought_and_call(signature: &str) -> Response {
    let thought = vec![
        json!({ "type": "thinking_delta", "thinking": "hm" }),
        json!({ "type": "signature_delta", "signature": signature }),
    ];
    let call = json!({ "type": "tool_use", "id": "toolu_1", "name": "read", "input": {} });
    let input = vec![json!({ "type": "input_json_delta", "partial_json": "{\"n\":1}" })];
    message(vec![(json!({ "type": "thinking", "thinking": "" }), thought), (call, input)])
}

fn thinking(history: Vec<Message>) -> Request {
    Request { effort: Some(Effort::Low), ..request(history) }
}

#[tokio::test]
async fn a_signed_thought_goes_back_unchanged() {
    let (rig, server) = Rig::playing(API, [thought_and_call("sig"), fine()]).await;
    let first = rig.ask().await.unwrap();
    assert_eq!(
        (first.usage.input_tokens, first.usage.cached_tokens, first.usage.output_tokens),
        (1000, 900, 5)
    );
    rig.send(thinking(after(&first))).await.unwrap();

    let (seen, mark) = (&server.seen()[1], json!({ "type": "ephemeral" }));
    let blocks = json!([
        { "type": "thinking", "thinking": "hm", "signature": "sig" },
        { "type": "tool_use", "id": first.reply.calls[0].id, "name": "read", "input": { "n": 1 }, "cache_control": mark },
    ]);
    assert_eq!(seen.json["messages"][1]["content"], blocks);
    assert_eq!(seen.json["thinking"], json!({ "type": "enabled", "budget_tokens": 4096 }));
    assert_eq!((&*seen.line, &*seen.headers["x-api-key"]), ("POST /v1/messages", "key-one"));
    assert_eq!((rig.shown(), server.connections()), ("fine".into(), 1));
}

#[tokio::test]
async fn a_thought_without_its_signature_is_dropped() {
    let (rig, server) = Rig::playing(API, [thought_and_call(""), fine()]).await;
    rig.send(thinking(after(&rig.ask().await.unwrap()))).await.unwrap();
    assert!(!server.seen()[1].text.contains("thinking"));
}

#[tokio::test]
async fn a_refused_signature_is_left_out_and_reported() {
    let refused = refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let (rig, server) = Rig::playing(API, [thought_and_call("sig"), refused, fine()]).await;
    let second = rig.send(thinking(after(&rig.ask().await.unwrap()))).await.unwrap();
    assert_eq!(second.repairs, [Repair::DropOpaque]);
    assert!(!server.seen()[2].text.contains("thinking"));
}

#[tokio::test]
async fn breakpoints_are_on_the_system_prompt_and_the_last_three_messages() {
    let (rig, server) = Rig::playing(API, [fine(), fine()]).await;
    let exchange = after(&rig.ask().await.unwrap());
    let history = [exchange.clone(), exchange, vec![user("and"), Message::User(picture("this"))]].concat();
    rig.send(request(history)).await.unwrap();

    let body = &server.seen()[1].json;
    let marks = |value: &Value| value.to_string().matches("cache_control").count();
    assert_eq!(body["messages"].as_array().unwrap().iter().map(marks).collect::<Vec<_>>(), [0, 0, 1, 1, 1]);
    assert_eq!(marks(&body["system"]), 1);
    assert_eq!(body["messages"][4]["content"][1]["source"]["data"], "UE5H");
}

#[tokio::test]
async fn newer_models_take_an_effort_in_place_of_a_budget() {
    let (rig, server) = Rig::playing(API, [fine()]).await;
    rig.send(Request { effort: Some(Effort::High), ..named("a/claude-opus-4-7", [user("hi")]) })
        .await
        .unwrap();
    let body = &server.seen()[0].json;
    assert_eq!([&body["thinking"]["type"], &body["output_config"]["effort"]], ["adaptive", "high"]);
}

#[tokio::test]
async fn past_calls_become_words_when_no_tools_are_left() {
    let (rig, server) = Rig::playing(API, [thought_and_call("sig"), fine()]).await;
    let history = after(&rig.ask().await.unwrap());
    rig.send(Request { epoch: Arc::new(Epoch::default().into()), ..request(history) }).await.unwrap();
    let sent = &server.seen()[1].text;
    assert!(sent.contains("Called read") && !sent.contains("tool_"), "{sent}");
}
