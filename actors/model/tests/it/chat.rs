//! Chat completions, as servers really send them.

use perennial_protocol::message::{Message, Reply};
use perennial_protocol::model::ModelError;
use serde_json::{Value, json};

use crate::rig::*;
use crate::server::{Server, Step, events, status};

fn call(index: u64, id: &str, name: &str, arguments: &str) -> Value {
    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
}

#[tokio::test]
async fn a_call_and_its_result_go_round_on_one_connection() {
    let script = [chat([call(0, "x", "read", "{\"pa"), call(0, "", "", "th\":1}")]), say("fine")];
    let (rig, server) = Rig::playing("api_keys = ['key-one']", script).await;
    let first = rig.ask().await.unwrap();
    assert_eq!(rig.send(request(after(&first))).await.unwrap().reply.text, "fine");

    let (id, seen) = (&first.reply.calls[0].id, &server.seen()[1]);
    let function = json!({ "name": "read", "arguments": "{\"path\":1}" });
    let messages = json!([
        { "role": "system", "content": "Be brief." },
        { "role": "user", "content": "hi" },
        { "role": "assistant", "content": null, "tool_calls": [{ "id": id, "type": "function", "function": function }] },
        { "role": "tool", "tool_call_id": id, "content": "done" },
    ]);
    assert_eq!(seen.json["messages"], messages);
    assert_eq!(
        (&*seen.line, &*seen.headers["authorization"]),
        ("POST /v1/chat/completions", "Bearer key-one")
    );
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn half_a_call_before_an_error_is_never_returned() {
    let overload = json!({ "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let broken = events([delta(call(0, "x", "read", "{\"path\":\"a")), overload]);
    let (rig, _server) = Rig::playing("", [broken, say("fine")]).await;
    assert_eq!(rig.ask().await.unwrap().reply, Reply { text: "fine".into(), ..Reply::default() });
}

#[tokio::test]
async fn calls_that_share_an_index_stay_apart() {
    for ids in [["a", "b", "c"], ["", "", ""], ["same", "same", "same"]] {
        let arguments = ["{\"n\":1}", "{\"n\":2}", "{\"n\":"];
        let deltas = ids.iter().zip(arguments).map(|(id, arguments)| call(0, id, "read", arguments));
        let (rig, _server) = Rig::playing("", [chat(deltas)]).await;
        assert_eq!(calls(&rig.ask().await.unwrap()), arguments.map(|arguments| ("read", arguments)));
    }
}

#[tokio::test]
async fn nothing_that_was_said_before_makes_a_request_invalid() {
    let (rig, server) =
        Rig::playing("", [chat([call(0, "x", "no such.tool", "{\"n\":")]), say("fine")]).await;
    let mut history = after(&rig.ask().await.unwrap());
    history.extend([Message::Assistant(Reply::default()), user(" ")]);
    rig.send(request(history)).await.unwrap();

    let sent = &server.seen()[1].json["messages"];
    assert_eq!(sent[2]["tool_calls"][0]["function"], json!({ "name": "no_such_tool", "arguments": "{}" }));
    assert_eq!([&sent[4]["content"], &sent[5]["content"]], ["(empty)", "(empty)"]);
}

#[tokio::test]
async fn an_empty_reply_is_tried_three_times_and_then_is_an_error() {
    let (rig, server) = Rig::playing("", vec![chat([json!({ "content": null })]); 9]).await;
    assert_eq!(rig.ask().await, Err(ModelError::Failed("a/m: the reply was empty".into())));
    assert_eq!(server.seen().len(), 3);
}

#[tokio::test]
async fn a_cut_stream_is_asked_for_again() {
    let half = || events([delta(json!({ "content": "Half a sen" }))]);
    let (rig, _server) = Rig::playing("", [half().then(Step::Drop), half(), say("Whole.")]).await;
    assert_eq!(rig.ask().await.unwrap().reply.text, "Whole.");
    assert_eq!(rig.shown(), "Whole.");
}

#[tokio::test]
async fn usage_after_the_finish_is_recorded_and_priced() {
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": { "cached_tokens": 600 } });
    let stream = events([
        delta(json!({ "content": "a" })),
        finish("length"),
        json!({ "choices": [], "usage": usage }),
    ]);
    let prices = "models.m = { input_price = 10, cached_price = 1, output_price = 20 }";
    let (rig, _server) = Rig::playing(prices, [stream.raw("data: [DONE]\n\n")]).await;
    let completion = rig.ask().await.unwrap();
    let usage = completion.usage;
    assert_eq!((usage.input_tokens, usage.cached_tokens, usage.output_tokens), (1000, 600, 100));
    assert_eq!((usage.cost, completion.truncated), (0.0066, true));
}

#[tokio::test]
async fn a_key_that_an_error_repeats_is_not_shown() {
    let refusal = status(401, json!({ "error": { "message": "sk-very-secret is wrong" } }));
    let (rig, _server) = Rig::playing("api_keys = ['sk-very-secret']", [refusal]).await;
    let error = rig.ask().await.unwrap_err().to_string();
    assert_eq!(error, "a/m: the key was refused: [redacted] is wrong (HTTP 401)");
}

#[tokio::test]
async fn streams_are_read_however_they_are_framed() {
    let (said, end) = (delta(json!({ "content": "héllo" })), finish("stop"));
    let whole = json!({ "choices": [{ "message": { "content": "héllo" }, "finish_reason": "stop" }] });
    for body in [
        format!("\u{feff}data: {said}\r\n\r\ndata: {end}\r\n\r\n"),
        format!("data:{said}\ndata:{end}"),
        format!(": hi\n\nevent: chunk\nid: 1\ndata: {said}\n\ndata: ping\n\ndata: [DONE]\n\n"),
        format!("{whole:#}"),
    ] {
        let bytewise = body.bytes().fold(events([]), |response, byte| response.raw([byte]));
        let (rig, _server) = Rig::playing("retries = 0", [bytewise]).await;
        assert_eq!(rig.ask().await.unwrap().reply.text, "héllo", "{body}");
    }
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_only_to_their_provider() {
    let mut signed = call(0, "x", "read", "{}");
    signed["tool_calls"][0]["extra_content"] = json!({ "google": { "thought_signature": "sig" } });
    let first = chat([json!({ "reasoning_content": "hm" }), signed, call(1, "y", "read", "{}")]);
    let (rig, a, b) = Rig::chain("", [first, say("fine")], [say("fine")]).await;
    let history = after(&rig.ask().await.unwrap());
    assert_eq!(rig.shown(), "");
    rig.send(request(history.clone())).await.unwrap();
    rig.send(named("b/m", history)).await.unwrap();

    let sent = &a.seen()[1].json["messages"][2];
    assert_eq!(sent["reasoning_content"], "hm");
    assert_eq!(sent["tool_calls"][0]["extra_content"]["google"]["thought_signature"], "sig");
    assert_eq!(sent["tool_calls"][1].get("extra_content"), None);
    assert!(!b.seen()[0].text.contains("extra_content") && !b.seen()[0].text.contains("reasoning"));
}

#[tokio::test]
async fn a_call_that_another_model_made_is_dressed_for_each_provider() {
    let server =
        Server::playing([chat([call(0, "x", "read", "{}")]), say("."), say("."), say("."), say(".")]).await;
    let names = ["mistral", "deepseek", "gemini", "openrouter"];
    let rig =
        Rig::new(&(table("a", &server, "") + &names.map(|name| table(name, &server, "")).concat())).await;
    let history = after(&rig.send(named("a/m", [user("hi")])).await.unwrap());
    for name in names {
        rig.send(named(&format!("{name}/claude"), history.clone())).await.unwrap();
    }
    let seen = server.seen();
    let sent = |request: usize| &seen[request].json["messages"][2];
    assert_eq!(sent(1)["tool_calls"][0]["id"].as_str().unwrap().len(), 9);
    assert_eq!(sent(2)["reasoning_content"], " ");
    assert!(sent(3)["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string());
    assert_eq!(seen[4].text.matches("cache_control").count(), 3);
}

#[tokio::test]
async fn pieces_of_routed_reasoning_go_back_whole() {
    let piece = |text: &str, signature: &str| json!({ "reasoning": text, "reasoning_details": [{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }] });
    let first = chat([piece("h", ""), piece("m", "sig"), call(0, "x", "read", "{}")]);
    let (rig, server) = Rig::playing("", [first, say("fine")]).await;
    rig.send(request(after(&rig.ask().await.unwrap()))).await.unwrap();
    assert_eq!(
        server.seen()[1].json["messages"][2]["reasoning_details"],
        piece("hm", "sig")["reasoning_details"]
    );
}

#[tokio::test]
async fn images_from_tools_follow_the_last_result() {
    let (rig, server) =
        Rig::playing("", [chat([call(0, "x", "read", "{}"), call(1, "y", "read", "{}")]), say("fine")]).await;
    let mut history = after(&rig.ask().await.unwrap());
    let Message::Tool(result) = &mut history[2] else { panic!("no result") };
    result.content = picture("a chart");
    rig.send(request(history)).await.unwrap();
    let sent = &server.seen()[1].json["messages"];
    assert_eq!([&sent[3]["role"], &sent[4]["role"], &sent[5]["role"]], ["tool", "tool", "user"]);
    assert_eq!(sent[5]["content"][1]["image_url"]["url"], "data:image/png;base64,UE5H");
}

#[tokio::test]
async fn an_endless_line_is_refused() {
    let (rig, _server) = Rig::playing("", [events([]).raw(vec![b'x'; 17 << 20])]).await;
    assert_eq!(rig.ask().await, Err(ModelError::Failed("a/m: an event is over 16 MB".into())));
}
