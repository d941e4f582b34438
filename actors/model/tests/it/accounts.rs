//! Signing in, and staying signed in.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use perennial_protocol::model::ModelError;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::responses;
use crate::rig::*;
use crate::server::{Response, Server, status};

async fn account(name: &str, issuer: Vec<Response>, model: Vec<Response>) -> (Rig, Server, Server) {
    let (issuer, model) = (Server::playing(issuer).await, Server::playing(model).await);
    let table = table(name, &model, &format!("auth_url = '{}'", issuer.url));
    (Rig::new(&format!("model = '{name}/m'\n{table}")).await, issuer, model)
}

fn tokens(number: u8, life: u64) -> Response {
    let (access, refresh) = (format!("access-token-{number}"), format!("refresh-token-{number}"));
    status(200, json!({ "access_token": access, "refresh_token": refresh, "expires_in": life }))
}

fn device() -> Response {
    status(
        200,
        json!({ "device_code": "device", "user_code": "AB-12", "verification_uri": "page", "interval": 0 }),
    )
}

async fn sign_in(rig: &Rig, name: &str) {
    rig.model.sign_in(name).await.unwrap().finish("").await.unwrap();
}

#[tokio::test]
async fn a_device_sign_in_keeps_its_tokens_private() {
    let pending = status(400, json!({ "error": "authorization_pending" }));
    let (rig, _issuer, model) =
        account("nous", vec![device(), pending, tokens(1, 3600)], vec![say("fine")]).await;
    let begun = rig.model.sign_in("nous").await.unwrap();
    assert_eq!((&*begun.url, begun.code.as_deref()), ("page", Some("AB-12")));
    begun.finish("").await.unwrap();
    rig.ask().await.unwrap();

    assert_eq!(model.seen()[0].headers["authorization"], "Bearer access-token-1");
    assert_eq!(rig.home.root().join("auth.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(rig.live.scrub("access-token-1 refresh-token-1"), "[redacted] [redacted]");
    assert_eq!([rig.model.sign_out("nous").await, rig.model.sign_out("nous").await], [Ok(true), Ok(false)]);
}

#[tokio::test]
async fn calls_at_once_use_a_refresh_token_once() {
    let (rig, issuer, model) =
        account("nous", vec![device(), tokens(1, 1), tokens(2, 3600)], vec![say("."); 4]).await;
    sign_in(&rig, "nous").await;
    assert!(join_all([(); 4].map(|()| rig.ask())).await.iter().all(Result::is_ok));
    assert_eq!(
        (issuer.seen().len(), &*issuer.seen()[2].headers["x-nous-refresh-token"]),
        (3, "refresh-token-1")
    );
    assert!(model.seen().iter().all(|seen| seen.headers["authorization"] == "Bearer access-token-2"));
}

#[tokio::test]
async fn a_token_refused_early_is_renewed_and_a_lapsed_one_says_what_to_do() {
    let lapsed = status(400, json!({ "error": "invalid_grant" }));
    let script = vec![refusal(401, "Expired"), say("fine"), refusal(401, "Expired")];
    let (rig, _issuer, _model) =
        account("nous", vec![device(), tokens(1, 3600), tokens(2, 3600), lapsed], script).await;
    sign_in(&rig, "nous").await;
    assert_eq!(rig.ask().await.unwrap().reply.text, "fine");
    let advice = "nous/m: the sign-in has lapsed (invalid_grant): run `perennial auth login nous`";
    assert_eq!(rig.ask().await, Err(ModelError::Unconfigured(advice.into())));
}

#[tokio::test]
async fn chatgpt_is_told_which_account_pays() {
    let claims = json!({ "https://api.openai.com/auth": { "chatgpt_account_id": "team" } });
    let access = format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    let answers: [(u16, Value); 4] = [
        (200, json!({ "device_auth_id": "device", "user_code": "AB-12", "interval": "1" })),
        (403, json!({})),
        (200, json!({ "authorization_code": "granted", "code_verifier": "proof" })),
        (200, json!({ "access_token": access })),
    ];
    let answers = answers.map(|(code, body)| status(code, body)).into();
    let (rig, issuer, model) = account("chatgpt", answers, vec![responses::fine()]).await;
    sign_in(&rig, "chatgpt").await;
    rig.ask().await.unwrap();
    assert!(issuer.seen()[3].text.contains("code=granted&code_verifier=proof"));
    assert_eq!(model.seen()[0].headers["chatgpt-account-id"], "team");
}

#[tokio::test]
async fn openrouter_trades_a_pasted_code_and_its_verifier_for_a_key() {
    let (rig, issuer, model) =
        account("openrouter", vec![status(200, json!({ "key": "sk-or-key" }))], vec![say(".")]).await;
    let begun = rig.model.sign_in("openrouter").await.unwrap();
    let url = begun.url.clone();
    begun.finish(" pasted\n").await.unwrap();
    rig.ask().await.unwrap();

    let sent = &issuer.seen()[0].json;
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(sent["code_verifier"].as_str().unwrap()));
    assert!(url.contains(&format!("code_challenge={challenge}&")) && sent["code"] == "pasted");
    assert_eq!(model.seen()[0].headers["authorization"], "Bearer sk-or-key");
}

#[tokio::test]
async fn a_damaged_file_of_tokens_is_named_and_not_quoted() {
    let (rig, _issuer, _model) = account("nous", vec![], vec![]).await;
    std::fs::write(rig.home.root().join("auth.json"), r#"{"nous": "access-token-1"}"#).unwrap();
    let error = rig.ask().await.unwrap_err().to_string();
    assert!(error.contains("auth.json is damaged") && !error.contains("access-token"), "{error}");
}
