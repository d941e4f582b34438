//! Signing in. No flow needs a browser or an open port on this machine.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use perennial_protocol::id;
use perennial_protocol::model::ModelError;
use reqwest::StatusCode;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};

use super::oauth::{Answer, Client, Flow};
use super::vault::{Tokens, Vault};
use crate::Handle;
use crate::fault::{Fault, Kind};
use crate::provider::Provider;

/// A sign-in that waits for its user.
pub struct SignIn {
    /// The page to open, on any device.
    pub url: String,
    /// What to type there. Without one, the page shows a code for [`finish`](Self::finish).
    pub code: Option<String>,
    provider: Arc<Provider>,
    client: Client,
    /// The device code, or the verifier.
    secret: String,
    interval: Duration,
    life: Duration,
}

impl Handle {
    pub async fn sign_in(&self, provider: &str) -> Result<SignIn, ModelError> {
        let served = self.0.roster.provider(provider).map_err(ModelError::Unconfigured)?;
        SignIn::begin(served).await.map_err(|fault| fault.about(provider))
    }

    /// Forgets an account's tokens, and says whether there were any.
    pub async fn sign_out(&self, provider: &str) -> Result<bool, ModelError> {
        let forgotten = Vault::new(&self.0.live).lock().await.and_then(|locked| locked.set(provider, None));
        forgotten.map(|old| old.is_some()).map_err(|fault| fault.about(provider))
    }
}

impl SignIn {
    async fn begin(provider: Arc<Provider>) -> Result<Self, Fault> {
        let client = Client::of(&provider)?;
        let (mut interval, mut life) = (Duration::from_secs(5), Duration::from_mins(15));
        let mut timed = |answer: Answer| {
            interval = answer.seconds("interval").unwrap_or(interval).max(Duration::from_secs(1));
            life = answer.seconds("expires_in").unwrap_or(life);
            answer
        };
        let (url, code, secret) = match client.issuer.flow {
            Flow::Device { path, scope } => {
                let request = client.post(path).form(&[("client_id", &*client.id), ("scope", scope)]);
                let answer = timed(Answer::to(request).await?);
                let url = answer.text(&["verification_uri_complete", "verification_uri"])?;
                (url, Some(answer.text(&["user_code"])?), answer.text(&["device_code"])?)
            }
            Flow::Codex => {
                let request =
                    client.post("/api/accounts/deviceauth/usercode").json(&json!({ "client_id": client.id }));
                let answer = timed(Answer::to(request).await?);
                let code = answer.text(&["user_code", "usercode"])?;
                (client.url("/codex/device"), Some(code), answer.text(&["device_auth_id"])?)
            }
            Flow::Pasted => {
                let verifier = id::token(64);
                let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
                let query =
                    format!("code_challenge={challenge}&code_challenge_method=S256&key_label=Perennial");
                (client.url(&format!("/auth?{query}")), None, verifier)
            }
        };
        Ok(Self { url, code, provider, client, secret, interval, life })
    }

    /// Waits for the user's consent, and keeps the tokens.
    pub async fn finish(mut self, pasted: &str) -> Result<(), ModelError> {
        let (provider, life) = (self.provider.clone(), self.life);
        let name = &provider.endpoint.name;
        let consent = async {
            loop {
                if let Some(tokens) = self.poll(pasted.trim()).await? {
                    return Ok(tokens);
                }
                sleep(self.interval).await;
            }
        };
        let keep = async {
            let expired = |_| Kind::Denied.because("the code has expired: sign in again");
            let tokens = timeout(life, consent).await.map_err(expired).flatten()?;
            Vault::new(&provider.live).lock().await?.set(name, Some(tokens))
        };
        keep.await.map(drop).map_err(|fault| fault.about(name))
    }

    async fn poll(&mut self, pasted: &str) -> Result<Option<Tokens>, Fault> {
        let (client, secret) = (&self.client, self.secret.as_str());
        let exchange = client.post(client.issuer.token_path);
        let exchange = match client.issuer.flow {
            Flow::Device { .. } => exchange.form(&[
                ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
                ("client_id", &client.id),
                ("device_code", secret),
            ]),
            Flow::Codex => {
                let question = json!({ "device_auth_id": secret, "user_code": self.code });
                let answer =
                    Answer::to(client.post("/api/accounts/deviceauth/token").json(&question)).await?;
                if matches!(answer.status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) {
                    return Ok(None);
                }
                exchange.form(&[
                    ("grant_type", "authorization_code"),
                    ("client_id", &client.id),
                    ("code", &answer.text(&["authorization_code"])?),
                    ("code_verifier", &answer.text(&["code_verifier"])?),
                    ("redirect_uri", &client.url("/deviceauth/callback")),
                ])
            }
            Flow::Pasted => exchange
                .json(&json!({ "code": pasted, "code_verifier": secret, "code_challenge_method": "S256" })),
        };
        let answer = Answer::to(exchange).await?;
        match answer.json["error"].as_str() {
            Some("authorization_pending") => {}
            Some("slow_down") => self.interval += Duration::from_secs(5),
            _ => return answer.tokens().map(Some),
        }
        Ok(None)
    }
}
