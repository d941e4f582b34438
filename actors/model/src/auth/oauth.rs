//! The services that issue tokens, and keeping a token fresh.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use perennial_net::{describe, read_capped};
use perennial_protocol::text;
use reqwest::header::ACCEPT;
use reqwest::{RequestBuilder, StatusCode};
use serde_json::Value;

use super::vault::{Tokens, Vault};
use crate::fault::{Fault, Kind};
use crate::provider::Provider;

const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct Issuer {
    pub url: &'static str,
    /// The provider's own public client, where it has one that others may use.
    pub client_id: Option<&'static str>,
    pub token_path: &'static str,
    /// The header that takes the refresh token, if the form does not.
    pub refresh_header: Option<&'static str>,
    pub flow: Flow,
}

#[derive(Debug, PartialEq)]
pub enum Flow {
    /// RFC 8628.
    Device { path: &'static str, scope: &'static str },
    /// OpenAI's device flow, which ends in an authorisation code.
    Codex,
    /// RFC 7636, with a code that the user pastes. It ends in a key.
    Pasted,
}

pub const CHATGPT: Issuer = Issuer {
    url: "https://auth.openai.com",
    client_id: Some("app_EMoamEEZ73f0CkXaXp7hrann"),
    token_path: "/oauth/token",
    refresh_header: None,
    flow: Flow::Codex,
};

pub const COPILOT: Issuer = Issuer {
    url: "https://github.com",
    client_id: None,
    token_path: "/login/oauth/access_token",
    refresh_header: None,
    flow: Flow::Device { path: "/login/device/code", scope: "read:user" },
};

pub const NOUS: Issuer = Issuer {
    url: "https://portal.nousresearch.com",
    client_id: Some("hermes-cli"),
    token_path: "/api/oauth/token",
    refresh_header: Some("x-nous-refresh-token"),
    flow: Flow::Device { path: "/api/oauth/device/code", scope: "inference:invoke" },
};

pub const OPENROUTER: Issuer = Issuer {
    url: "https://openrouter.ai",
    client_id: Some(""),
    token_path: "/api/v1/auth/keys",
    refresh_header: None,
    flow: Flow::Pasted,
};

/// A provider's issuer, under its settings.
pub struct Client {
    pub issuer: &'static Issuer,
    pub id: String,
    base: String,
    http: reqwest::Client,
}

impl Client {
    pub fn of(provider: &Provider) -> Result<Self, Fault> {
        let (name, settings) = (&provider.endpoint.name, &provider.endpoint.settings);
        let issuer = provider
            .endpoint
            .known
            .login
            .ok_or(Kind::Missing.because("it takes a key, and has no sign-in"))?;
        let id = settings.client_id.as_deref().or(issuer.client_id).ok_or_else(|| {
            Kind::Missing.because(format!(
                "register an OAuth app with the device flow at {}, and set providers.{name}.client_id to its id",
                issuer.url
            ))
        })?;
        let base = settings.auth_url.as_ref().map_or(issuer.url, |url| url.as_str()).trim_end_matches('/');
        Ok(Self { issuer, id: id.to_owned(), base: base.to_owned(), http: provider.client()? })
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.http.post(self.url(path))
    }

    async fn renew(&self, old: &Tokens, refresh: &str) -> Result<Tokens, Fault> {
        let mut request = self.post(self.issuer.token_path);
        let mut form = vec![("grant_type", "refresh_token"), ("client_id", &self.id)];
        match self.issuer.refresh_header {
            Some(header) => request = request.header(header, refresh),
            None => form.push(("refresh_token", refresh)),
        }
        let new = Answer::to(request.form(&form)).await?.tokens()?;
        Ok(Tokens {
            refresh: new.refresh.or(old.refresh.clone()),
            account: new.account.or(old.account.clone()),
            ..new
        })
    }
}

/// The account's tokens, renewed first if they are due.
pub async fn current(provider: &Provider) -> Result<Tokens, Fault> {
    let (name, vault) = (provider.endpoint.name.clone(), Vault::new(&provider.live));
    let again = format!("run `perennial auth login {name}`");
    let signed_out = Kind::Missing.because(format!("not signed in: {again}"));
    let seen = vault.get(&name)?.ok_or(signed_out.clone())?;
    let refused = provider.bearer.take_distrust();
    let Some(refresh) = seen.refresh.clone().filter(|_| refused || seen.are_due()) else { return Ok(seen) };
    let client = Client::of(provider)?;
    // A refresh token works once. So the renewal holds the lock, and ends even if its caller is stopped.
    let renewal = tokio::spawn(async move {
        let locked = vault.lock().await?;
        let now = locked.vault.get(&name)?.ok_or(signed_out)?;
        if now != seen {
            return Ok(now);
        }
        let renewed = client.renew(&seen, &refresh).await?;
        locked.set(&name, Some(renewed.clone())).map(|_| renewed)
    });
    let renewed = renewal.await.map_err(|error| Kind::Outage.because(error.to_string())).flatten();
    renewed.map_err(|fault| match fault.kind {
        Kind::Denied => Kind::Missing
            .because(format!("the sign-in has lapsed ({}): {again}", provider.live.scrub(&fault.why))),
        kind => kind.because(provider.live.scrub(&fault.why)),
    })
}

/// What an issuer said.
pub struct Answer {
    pub status: StatusCode,
    pub json: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Result<Self, Fault> {
        let failed = |why: String| Kind::Outage.because(format!("cannot reach the sign-in service: {why}"));
        let sent = request.header(ACCEPT, "application/json").timeout(Duration::from_secs(30)).send().await;
        let response = sent.map_err(|error| failed(describe(&error)))?;
        let status = response.status();
        let body =
            read_capped(response, MAX_ANSWER_BYTES).await.map_err(|error| failed(error.to_string()))?;
        Ok(Self { status, json: serde_json::from_slice(&body).unwrap_or_default() })
    }

    /// The first of these fields that is there. Without one, the answer is a refusal.
    pub fn text(&self, fields: &[&str]) -> Result<String, Fault> {
        let json = &self.json;
        fields.iter().find_map(|field| json[field].as_str()).map(str::to_owned).ok_or_else(|| {
            let said = [&json["error_description"], &json["error"]["message"], &json["error"]];
            let said = said.into_iter().find_map(Value::as_str);
            let may_pass = self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS;
            let why = said.map_or(format!("HTTP {}", self.status), |said| text::line(said, 200));
            if may_pass { Kind::Outage } else { Kind::Denied }.because(why)
        })
    }

    /// A number of seconds, which some write as text.
    pub fn seconds(&self, field: &str) -> Option<Duration> {
        let value = &self.json[field];
        let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
        Duration::try_from_secs_f64(seconds.min(1e9)).ok()
    }

    pub fn tokens(&self) -> Result<Tokens, Fault> {
        let access = self.text(&["access_token", "key"])?;
        let claims = [claims(&access), claims(self.json["id_token"].as_str().unwrap_or_default())];
        let account =
            claims.iter().find_map(|of| of["https://api.openai.com/auth"]["chatgpt_account_id"].as_str());
        let expires = (self.seconds("expires_in").and_then(|life| Timestamp::now().checked_add(life).ok()))
            .or_else(|| Timestamp::from_second(claims[0]["exp"].as_i64()?).ok());
        let refresh = self.json["refresh_token"].as_str().map(str::to_owned);
        Ok(Tokens { access, refresh, expires, account: account.map(str::to_owned) })
    }
}

/// What a token says of itself, if it is a JWT. It came straight from its issuer, so it is not verified.
fn claims(token: &str) -> Value {
    let payload = token.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    payload.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}
