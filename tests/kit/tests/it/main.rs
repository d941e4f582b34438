//! The mock is only worth its strictness, so that is what these tests hold it to.
#![allow(clippy::unwrap_used)]

use perennial_testkit::*;

async fn post(model: &MockModel, format: Format, body: &Value) -> reqwest::Response {
    let at = |path| client().post(format!("{}/{path}", model.url()));
    let request = match format {
        Format::Chat => at("chat/completions").bearer_auth(KEY),
        Format::Responses => at("responses").bearer_auth(KEY),
        Format::Anthropic => {
            at("messages").header("x-api-key", KEY).header("anthropic-version", "2023-06-01")
        }
    };
    request.json(body).send().await.unwrap()
}

fn hello(format: Format) -> Value {
    let (hello, schema) = (json!([{ "role": "user", "content": "hello" }]), json!({ "type": "object" }));
    match format {
        Format::Chat => json!({
            "model": "m", "messages": hello,
            "tools": [{ "type": "function", "function": { "name": "terminal", "parameters": schema } }],
        }),
        Format::Responses => json!({
            "model": "m", "input": hello,
            "tools": [{ "type": "function", "name": "terminal", "parameters": schema, "strict": false }],
        }),
        Format::Anthropic => json!({
            "model": "m", "messages": hello, "max_tokens": 2000,
            "tools": [{ "name": "terminal", "input_schema": schema }],
        }),
    }
}

/// A model that has reasoned and called a tool, and the request that brings it the result.
async fn after_a_call(format: Format) -> (MockModel, Value) {
    let model = MockModel::start([shell("ls").thinking("look first"), repeat_last_result()]);
    let mut body = hello(format);
    let reply: Value = post(&model, format, &body).await.json().await.unwrap();
    let (field, more) = match format {
        Format::Chat => {
            let said = &reply["choices"][0]["message"];
            let result =
                json!({ "role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "a.txt" });
            ("messages", vec![said.clone(), result])
        }
        Format::Responses => {
            let (thought, call) = (&reply["output"][0], &reply["output"][1]);
            let result =
                json!({ "type": "function_call_output", "call_id": call["call_id"], "output": "a.txt" });
            ("input", vec![thought.clone(), call.clone(), result])
        }
        Format::Anthropic => {
            let result = json!({ "type": "tool_result", "tool_use_id": reply["content"][1]["id"], "content": "a.txt" });
            let said = json!({ "role": "assistant", "content": reply["content"] });
            ("messages", vec![said, json!({ "role": "user", "content": [result] })])
        }
    };
    body[field].as_array_mut().unwrap().extend(more);
    (model, body)
}

/// Each change to a good request, at a JSON pointer, is refused with these words.
async fn refuses(format: Format, changes: &[(&str, Value, &str)]) {
    let (model, good) = after_a_call(format).await;
    for (pointer, value, words) in changes {
        let mut body = good.clone();
        *body.pointer_mut(pointer).unwrap() = value.clone();
        let response = post(&model, format, &body).await;
        let (status, text) = (response.status(), response.text().await.unwrap());
        assert!(status == 400 && text.contains(words), "{pointer}: {status} {text}");
    }
}

#[tokio::test]
async fn every_format_takes_back_its_own_reply() {
    for format in Format::ALL {
        let (model, body) = after_a_call(format).await;
        assert!(post(&model, format, &body).await.text().await.unwrap().contains("a.txt"));
        let request = model.last_request();
        assert_eq!((request.step(), request.first_user(), request.last_result()), (1, "hello", "a.txt"));
        assert_eq!(request.messages[1].thinking.as_deref(), Some("look first"));
    }
}

#[tokio::test]
async fn chat_completions_are_read_strictly() {
    let changes = [
        ("/messages/0/content", json!(""), "must not be empty"),
        ("/messages/1/tool_calls/0/function/arguments", json!("{\"a"), "not JSON"),
        ("/messages/1/tool_calls/0/id", json!("x".repeat(41)), "longer than 40"),
        ("/messages/2/tool_call_id", json!("other"), "answers no call"),
        ("/messages/2", json!({ "role": "user", "content": "hi" }), "without a result"),
        ("/tools", json!([]), "at least one"),
        ("/tools/0/function/name", json!("a.b"), "cannot name a tool"),
    ];
    refuses(Format::Chat, &changes).await;
}

#[tokio::test]
async fn responses_are_read_strictly() {
    let changes = [
        ("/input/0/content", json!([{ "type": "output_text", "text": "hi" }]), "cannot hold"),
        ("/input/1/encrypted_content", json!("unfinished"), "could not be verified"),
        ("/input/1/encrypted_content", Value::Null, "not persisted"),
        ("/input/2", json!({ "role": "user", "content": "hi" }), "required following item"),
        ("/input/2/id", json!("call_1"), "begins with"),
        ("/input/3/call_id", json!("other"), "answers no call"),
        ("/tools/0/strict", json!(true), "strict schema"),
    ];
    refuses(Format::Responses, &changes).await;
}

#[tokio::test]
async fn anthropic_messages_are_read_strictly() {
    let marked = json!({ "type": "text", "text": "hi", "cache_control": { "type": "ephemeral" } });
    let changes = [
        ("/max_tokens", Value::Null, "Field required"),
        ("/messages/0/content", json!(vec![marked; 5]), "found 5"),
        ("/messages/0/content", json!([{ "type": "text", "text": " " }]), "must not be empty"),
        ("/messages/1/role", json!("user"), "alternate"),
        ("/messages/1/content/0/thinking", json!("look second"), "Invalid `signature`"),
        ("/messages/1/content/1/id", json!("functions.ls:0"), "must match"),
        ("/messages/2/content", json!("hi"), "without a result"),
        ("/tools", Value::Null, "needs `tools`"),
    ];
    refuses(Format::Anthropic, &changes).await;
}

#[tokio::test]
async fn a_wrong_key_and_an_overflow_are_refused() {
    for format in Format::ALL {
        let model = MockModel::start([say("hi")]);
        model.limit_context(10);
        assert_eq!(post(&model, format, &hello(format)).await.status(), 400);
        model.accept_keys(&["another"]);
        assert_eq!(post(&model, format, &hello(format)).await.status(), 401);
        assert!(matches!(model.refusals()[..], [Refusal::TooLong { limit: 10, .. }, Refusal::Key(_)]));
        assert_eq!(model.count(), 0);
    }
}

#[tokio::test]
async fn failures_come_in_order_and_only_a_whole_reply_is_billed() {
    for format in Format::ALL {
        let step = say("onetwo").billing(7).failing(429).failing(Failure::Cut).failing(Failure::EndEarly);
        let (model, mut body) = (MockModel::start([step]), hello(format));
        body["stream"] = true.into();

        assert_eq!(post(&model, format, &body).await.status(), 429);
        assert!(post(&model, format, &body).await.text().await.is_err());
        let half = post(&model, format, &body).await.text().await.unwrap();
        assert!(half.contains("\"one\"") && !half.contains("\"two\""), "{half}");
        assert!(post(&model, format, &body).await.text().await.unwrap().contains("\"two\""));
        assert_eq!(model.usage(), Usage { input: 7, output: 2 });
    }
}

#[tokio::test]
async fn a_gate_holds_calls_in_flight() {
    let gate = Gate::new();
    let (model, body) = (MockModel::start([say("hi").behind(&gate)]), hello(Format::Chat));
    let ask = async || post(&model, Format::Chat, &body).await.text().await.unwrap();
    tokio::join!(ask(), ask(), async {
        gate.reached_by(2).await;
        gate.open();
    });
    assert_eq!((model.peak_in_flight(), model.in_flight()), (2, 0));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_dropped_harness_ends_what_detached_itself() {
    let harness = Harness::new("sh", [say("hi")]);
    let detach = "setsid sh -c 'echo $$ > pid; exec sleep 600' &";
    harness.cli(&["-c", detach]).await.ok();
    harness.wait_for_text("pid", "\n").await;
    let pid: u32 = harness.read("pid").trim().parse().unwrap();
    eventually("the process to be found", async || harness.processes() == [pid]).await;

    drop(harness);
    let ended = async || std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty();
    eventually("the process to end", ended).await;
}
