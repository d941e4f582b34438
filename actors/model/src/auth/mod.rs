//! How a request proves who sends it: a key, an account's token, or a cloud's own scheme.

mod aws;
mod google;
mod login;
mod oauth;
mod vault;

use std::sync::atomic::{AtomicBool, Ordering};

use perennial_config::providers::Api;
use reqwest::{Request, RequestBuilder};
use serde::Serialize;
use tokio::sync::Mutex;

pub use self::login::SignIn;
pub use self::oauth::{CHATGPT, COPILOT, Issuer, NOUS, OPENROUTER};
use self::vault::Tokens;
pub use self::vault::Vault;
use crate::catalog::Quirk;
use crate::fault::{Fault, Kind};
use crate::provider::Provider;
use crate::stream;

/// What a provider's requests are sent with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    None,
    Key,
    /// Tokens from signing in.
    Account,
    /// AWS or Google credentials.
    Cloud,
}

/// A provider's short-lived token.
#[derive(Default)]
pub struct Bearer {
    /// It was refused before its time was up.
    distrusted: AtomicBool,
    /// Google's is kept here, and an account's in the vault.
    minted: Mutex<Option<Tokens>>,
}

impl Bearer {
    pub fn distrust(&self) {
        self.distrusted.store(true, Ordering::Relaxed);
    }

    fn take_distrust(&self) -> bool {
        self.distrusted.swap(false, Ordering::Relaxed)
    }
}

pub fn access(provider: &Provider) -> Access {
    let (endpoint, config) = (&provider.endpoint, provider.live.config());
    // A vault that cannot be read says so when it is used.
    let has_account = || !matches!(Vault::new(&provider.live).get(&endpoint.name), Ok(None));
    if !endpoint.keys.is_empty() {
        Access::Key
    } else if endpoint.known.login.is_some() && has_account() {
        Access::Account
    } else if (endpoint.has(Quirk::Bedrock) && aws::Identity::find(&config).is_some())
        || (endpoint.has(Quirk::Vertex) && google::credentials_file(&config).is_some())
    {
        Access::Cloud
    } else {
        Access::None
    }
}

/// Finishes a request, with the key numbered `key` if the provider has keys.
pub async fn authorise(
    provider: &Provider,
    mut request: RequestBuilder,
    api: Api,
    key: usize,
) -> Result<Request, Fault> {
    let endpoint = &provider.endpoint;
    if api == Api::Anthropic && !endpoint.has(Quirk::Vertex) {
        request = request.header("anthropic-version", "2023-06-01");
    }
    let access = access(provider);
    let is_cloud = endpoint.has(Quirk::Bedrock) || endpoint.has(Quirk::Vertex);
    request = match (endpoint.keys.get(key).map(|key| key.expose().trim()), access) {
        (Some(key), _) if endpoint.has(Quirk::ApiKeyHeader) => request.header("api-key", key),
        (Some(key), _) if api == Api::Anthropic && !is_cloud => request.header("x-api-key", key),
        (Some(key), _) => request.bearer_auth(key),
        (None, Access::Account) => {
            let tokens = oauth::current(provider).await?;
            if let Some(account) = &tokens.account {
                request = request.header("chatgpt-account-id", account);
            }
            request.bearer_auth(tokens.access)
        }
        (None, Access::Cloud) if endpoint.has(Quirk::Vertex) => {
            request.bearer_auth(google::token(provider).await?)
        }
        (None, Access::None) if endpoint.settings.base_url.is_none() && endpoint.known.host.is_none() => {
            return Err(Kind::Missing.because(advice(provider)));
        }
        (None, _) => request,
    };
    let request = request.headers(endpoint.headers.clone()).build();
    let mut request = request.map_err(|error| stream::unreachable(provider, &error))?;
    if access == Access::Cloud && endpoint.has(Quirk::Bedrock) {
        aws::sign(&mut request, &provider.live)?;
    }
    Ok(request)
}

fn advice(provider: &Provider) -> String {
    let (endpoint, name) = (&provider.endpoint, &provider.endpoint.name);
    match endpoint.known.keys.first() {
        _ if endpoint.has(Quirk::Vertex) => {
            "no credentials: set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`".into()
        }
        _ if endpoint.has(Quirk::Bedrock) => {
            "no credentials: set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()
        }
        Some(variable) if endpoint.settings.like.is_none() => {
            format!("no key: set {variable}, or run `perennial auth login {name}`")
        }
        _ if endpoint.known.login.is_some() => format!("not signed in: run `perennial auth login {name}`"),
        _ => format!("no key: set providers.{name}.api_keys"),
    }
}
