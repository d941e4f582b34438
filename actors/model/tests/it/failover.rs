//! Errors, keys and fallbacks.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use perennial_protocol::model::{Choice, Model, ModelError};
use serde_json::json;

use crate::rig::*;
use crate::server::{Server, events, status};

fn keys_used(server: &Server) -> Vec<String> {
    server.seen().iter().map(|seen| seen.headers["authorization"].replace("Bearer ", "")).collect()
}

#[tokio::test]
async fn a_throttled_key_rests_while_the_next_one_serves() {
    let script = [refusal(429, "Slow down").header("retry-after", "120"), say("one"), say("two")];
    let (rig, server) = Rig::playing("api_keys = ['first', 'second']", script).await;
    rig.ask().await.unwrap();
    rig.ask().await.unwrap();
    assert_eq!(keys_used(&server), ["first", "second", "second"]);
}

#[tokio::test]
async fn a_short_retry_after_is_waited_out() {
    let (rig, _server) =
        Rig::playing("", [refusal(429, "Slow down").header("retry-after", "1"), say("fine")]).await;
    let start = Instant::now();
    rig.ask().await.unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_usage_window_says_when_it_ends() {
    let window =
        json!({ "error": { "type": "usage_limit_reached", "message": "Later.", "resets_in_seconds": 7200 } });
    let (rig, server) = Rig::playing("", [status(402, window)]).await;
    for _ in 0..2 {
        let Err(ModelError::Unavailable { until: Some(until), .. }) = rig.ask().await else {
            panic!("no end")
        };
        assert!(until.duration_since(Timestamp::now()) > SignedDuration::from_mins(110));
    }
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn the_same_words_mean_no_credit_at_one_provider_and_a_throttle_at_another() {
    for code in [429, 400] {
        let script = || {
            [
                status(code, json!({ "error": { "code": "insufficient_quota", "message": "Quota." } })),
                say("primary"),
            ]
        };
        let (rig, _a, _b) = Rig::chain("", script(), [say("fallback")]).await;
        let notice = format!("b/m answered in place of a/m: out of credit or quota: Quota. (HTTP {code})");
        assert_eq!(rig.ask().await.unwrap().notices, [notice]);

        let (rig, _a, _b) = Rig::chain("like = 'qwen'", script(), []).await;
        assert_eq!(rig.ask().await.unwrap().reply.text, "primary");
    }
}

#[tokio::test]
async fn the_only_key_is_not_locked_by_a_guess() {
    let (rig, _server) = Rig::playing("", [refusal(402, "Insufficient Balance"), say("fine")]).await;
    assert!(matches!(rig.ask().await, Err(ModelError::Unavailable { until: None, .. })));
    assert_eq!(rig.ask().await.unwrap().reply.text, "fine");
}

#[tokio::test]
async fn any_failure_tries_the_fallback_and_is_told_in_one_line() {
    let half = || events([delta(json!({ "content": "Half" }))]);
    for (response, why) in [
        (status(502, "<html>\n<h1>image signature</h1>"), "HTTP 502 Bad Gateway"),
        (status(400, ""), "HTTP 400 Bad Request"),
        (status(400, "Qué\nraro"), "Qué raro (HTTP 400)"),
        (say(""), "the reply was empty"),
        (half().raw("event:error\ndata:{\"code\":\"Throttling\",\"message\":\"Busy\"}\n\n"), "Busy"),
        (half().events([json!({ "error": "Broken" })]), "Broken"),
        (events([json!({ "object": "error", "message": "Oops", "code": 500 })]), "Oops"),
        (status(200, json!({ "error": { "message": "Whole" } })), "Whole"),
        (status(200, "<html>Sign in</html>"), "the response is cut, or not in the format that `api` names"),
    ] {
        let (rig, _a, _b) = Rig::chain("retries = 0", [response], [say("fallback")]).await;
        assert_eq!(rig.ask().await.unwrap().notices, [format!("b/m answered in place of a/m: {why}")]);
        assert_eq!(rig.shown(), "fallback");
    }
}

#[tokio::test]
async fn the_primary_is_left_alone_and_then_returned_to() {
    let outage = refusal(503, "Down").header("retry-after", "3");
    let (rig, a, _b) = Rig::chain("retries = 0", [outage, say("back")], vec![say("fallback"); 999]).await;
    let start = Instant::now();
    while rig.ask().await.unwrap().model == "b/m" {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert!(start.elapsed() >= Duration::from_secs(3));
    assert_eq!(a.seen().len(), 2);
}

#[tokio::test]
async fn a_resting_primary_is_tried_when_the_fallback_fails_too() {
    let (rig, _a, _b) =
        Rig::chain("retries = 0", [refusal(500, "A"), say("back")], vec![refusal(500, "B"); 2]).await;
    let why = "a/m: A (HTTP 500); b/m: B (HTTP 500)".into();
    assert_eq!(rig.ask().await, Err(ModelError::Unavailable { why, until: None }));
    assert_eq!(rig.ask().await.unwrap().reply.text, "back");
}

#[tokio::test]
async fn an_overflow_is_reported_with_the_window_and_not_failed_over() {
    for body in [
        json!({ "error": { "message": "This model's maximum context length is 8192 tokens. However, you sent 9000." } }),
        json!({ "error": { "message": "prompt is too long: 9000 tokens > 8192 maximum" } }),
        json!({ "error": { "message": "request exceeds the available context size", "n_prompt_tokens": 9000, "n_ctx": 8192 } }),
        json!([{ "error": { "message": "The input token count (9000) exceeds the maximum number of tokens allowed (8192)." } }]),
    ] {
        let (rig, _a, b) = Rig::chain("", [status(400, &body)], []).await;
        assert!(
            matches!(rig.ask().await, Err(ModelError::Overflow { context_tokens: Some(8192), .. })),
            "{body}"
        );
        assert_eq!(rig.model.describe(&Choice::Default).await.unwrap().context_tokens, 8192);
        assert!(b.seen().is_empty());
    }
}

#[tokio::test]
async fn a_distant_model_goes_through_the_proxy_and_a_local_one_does_not() {
    let (proxy, local) = (Server::playing([say("proxied")]).await, Server::playing([say("direct")]).await);
    let toml = "[providers.far]\nbase_url = 'http://models.example/v1'\ncontext_tokens = 9000\n".to_owned();
    let rig = Rig::with(&(toml + &table("near", &local, "")), &[("HTTP_PROXY", &proxy.url)], None).await;
    assert_eq!(rig.send(named("far/m", [user("hi")])).await.unwrap().reply.text, "proxied");
    assert_eq!(rig.send(named("near/m", [user("hi")])).await.unwrap().reply.text, "direct");
}

#[tokio::test]
async fn unreported_usage_is_estimated_at_a_token_or_more_for_a_chinese_character() {
    let (rig, _server) = Rig::playing("", [say("好")]).await;
    assert!(rig.send(request([user(&"中".repeat(10_000))])).await.unwrap().usage.input_tokens >= 10_000);
}
