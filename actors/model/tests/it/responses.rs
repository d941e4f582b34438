//! OpenAI Responses.

use perennial_protocol::model::ModelError;
use serde_json::{Value, json};

use crate::rig::*;
use crate::server::{Response, events};

const API: &str = "like = 'openai'";

fn done(item: Value) -> Value {
    json!({ "type": "response.output_item.done", "item": item })
}

fn completed(output: Value) -> Value {
    let usage =
        json!({ "input_tokens": 50, "input_tokens_details": { "cached_tokens": 20 }, "output_tokens": 5 });
    json!({ "type": "response.completed", "response": { "status": "completed", "error": null, "output": output, "usage": usage } })
}

pub fn fine() -> Response {
    events([completed(
        json!([{ "type": "message", "content": [{ "type": "output_text", "text": "fine" }] }]),
    )])
}

#[tokio::test]
async fn encrypted_reasoning_goes_back_before_its_call() {
    let sealed = json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed" });
    let call = json!({ "type": "function_call", "id": "fc_1", "call_id": "c", "name": "read", "arguments": "{\"n\":1}" });
    let first = events([
        done(json!({ "type": "reasoning", "id": "rs_0", "summary": [] })),
        done(sealed.clone()),
        json!({ "type": "response.output_item.added", "item": call }),
        json!({ "type": "response.function_call_arguments.delta", "item_id": "fc_1", "delta": "{\"n\":" }),
        done(call.clone()),
        completed(json!([call])),
    ]);
    let (rig, server) = Rig::playing(API, [first, fine()]).await;
    let first = rig.ask().await.unwrap();
    assert_eq!((calls(&first), first.usage.cached_tokens), (vec![("read", "{\"n\":1}")], 20));
    assert_eq!(rig.send(request(after(&first))).await.unwrap().reply.text, "fine");

    let (body, id) = (&server.seen()[1].json, &first.reply.calls[0].id);
    let input = json!([
        { "type": "message", "role": "user", "content": [{ "type": "input_text", "text": "hi" }] },
        sealed,
        { "type": "function_call", "call_id": id, "name": "read", "arguments": "{\"n\":1}" },
        { "type": "function_call_output", "call_id": id, "output": "done" },
    ]);
    assert_eq!(
        (&body["input"], &body["store"], &body["prompt_cache_key"]),
        (&input, &json!(false), &json!("work"))
    );
}

#[tokio::test]
async fn a_failed_response_is_classified_like_an_http_error() {
    let error = json!({ "code": "context_length_exceeded", "message": "Too long." });
    let (rig, _server) =
        Rig::playing(API, [events([json!({ "type": "response.failed", "response": { "error": error } })])])
            .await;
    assert_eq!(
        rig.ask().await,
        Err(ModelError::Overflow { why: "a/m: Too long.".into(), context_tokens: None })
    );
}

#[tokio::test]
async fn a_model_that_does_not_reason_is_asked_about_it_once() {
    let refused = refusal(400, "Encrypted content is not supported with this model.");
    let (rig, server) = Rig::playing(API, [refused, fine(), fine()]).await;
    rig.ask().await.unwrap();
    rig.ask().await.unwrap();
    assert_eq!(
        server.seen().iter().map(|seen| seen.text.contains("include")).collect::<Vec<_>>(),
        [true, false, false]
    );
}
