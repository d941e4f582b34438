//! Who is let in.

use perennial_testkit::{TOKEN, eventually, json, say};
use reqwest::Method;

use super::{chat, outcome, user};
use crate::{harness, serve};

#[tokio::test]
async fn all_but_health_needs_the_token() {
    let daemon = serve([say("hi")]).await;
    assert_eq!(outcome(daemon.anonymous(Method::GET, "/health")).await.0, 200);
    for (method, path) in [
        (Method::GET, "/v1/models"),
        (Method::GET, "/metrics"),
        (Method::POST, "/v1/chat/completions"),
        (Method::POST, "/v1/responses"),
    ] {
        let (status, body) = outcome(daemon.anonymous(method, path)).await;
        assert_eq!((status, &body["error"]["code"]), (401, &json!("invalid_api_key")), "{path}");
    }
}

#[tokio::test]
async fn only_known_hosts_and_origins_are_served() {
    let settings = "[gateway]\nhosts = ['Bot.Example']\norigins = ['https://ui.example']";
    let daemon = harness([say("hi")]).with_config(settings).serve().await;
    for (name, value, status) in [
        ("Host", "localhost:1", 200),
        ("Host", "[::1]:7337", 200),
        ("Host", "bot.example", 200),
        ("Host", "other.example", 403),
        ("Origin", &daemon.url(""), 200),
        ("Origin", "https://ui.example", 200),
        ("Origin", "http://ui.example", 403),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "null", 403),
    ] {
        assert_eq!(outcome(daemon.get("/v1/models").header(name, value)).await.0, status, "{name}: {value}");
    }
    assert_eq!(outcome(daemon.get("/ws").header("Origin", "https://other.example")).await.0, 403);

    let preflight = daemon.anonymous(Method::OPTIONS, "/v1/responses").header("Origin", "https://ui.example");
    let allowed = preflight.header("Access-Control-Request-Headers", "authorization").send().await.unwrap();
    assert_eq!(allowed.status(), 204);
    assert_eq!(allowed.headers()["access-control-allow-origin"], "https://ui.example");
    assert_eq!(allowed.headers()["access-control-allow-headers"], "authorization");
}

#[tokio::test]
async fn failed_logins_are_limited_and_shut_out_only_a_token_that_could_be_guessed() {
    for (token, afterwards) in [("a-rather-short-token", 429), ("a-token-of-more-than-thirty-two-bytes", 200)]
    {
        let daemon = harness([say("hi")]).with_config(&format!("gateway.token = '{token}'")).serve().await;
        let log_in =
            async |token| outcome(daemon.anonymous(Method::GET, "/v1/models").bearer_auth(token)).await.0;
        assert_eq!(log_in(token).await, 200);
        for _ in 0..10 {
            assert_eq!(log_in("wrong").await, 401);
        }
        assert_eq!((log_in("wrong").await, log_in(token).await), (429, afterwards));
    }
}

#[tokio::test]
async fn bad_requests_name_their_cause() {
    let daemon = serve([say("hi")]).await;
    let post = || daemon.post("/v1/chat/completions");
    for (request, status, why) in [
        (post().body("{"), 400, "cannot read the request"),
        (post().json(&json!({ "messages": [] })), 400, "`model`"),
        (post().body("[".repeat(100_000)), 400, "cannot read the request"),
        (post().body(vec![b' '; 33 << 20]), 413, "32 MiB"),
        (chat(&daemon, json!([user("hi"), user(" ")]), false), 400, "not empty"),
        (chat(&daemon, json!([user(7)]), false), 400, "`content` must be"),
        (
            chat(&daemon, json!([user("hi")]), false).header("X-Session-Id", "../x"),
            400,
            "cannot name a session",
        ),
        (daemon.get("/v1/chat/completions"), 405, "wrong method"),
        (daemon.get("/v2"), 404, "no such route"),
        (daemon.anonymous(Method::POST, "/hooks/absent").body("{}"), 404, "absent"),
        (daemon.anonymous(Method::POST, "/hooks/absent").body(vec![b' '; 2 << 20]), 413, "1 MiB"),
    ] {
        let (got, body) = outcome(request).await;
        assert!(
            got == status && body["error"]["message"].as_str().unwrap().contains(why),
            "{why}: {got} {body}"
        );
    }
    assert_eq!(daemon.model().count(), 0);
}

#[tokio::test]
async fn a_reload_moves_the_server_and_changes_its_token() {
    let daemon = serve([say("hi")]).await;
    let daemon = daemon.with_config("gateway.token = 'the-token-after-the-reload'").with_fixed_port();
    let address = || std::fs::read_to_string(daemon.home().join("state/gateway.addr")).unwrap_or_default();
    eventually("the new address", async || {
        ![String::new(), daemon.address().to_string()].contains(&address())
    })
    .await;

    let url = format!("http://{}/v1/models", address());
    let log_in = async |token| outcome(perennial_testkit::client().get(&url).bearer_auth(token)).await.0;
    assert_eq!((log_in("the-token-after-the-reload").await, log_in(TOKEN).await), (200, 401));
}
