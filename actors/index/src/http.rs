//! Posting JSON to an outside service.

use std::time::Duration;

use perennial_config::Secret;
use perennial_env::Live;
use perennial_net::{describe, read_capped};
use perennial_protocol::text;
use reqwest::{StatusCode, header::AUTHORIZATION};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MAX_RESPONSE_BYTES: usize = 16 << 20;

pub struct Endpoint {
    pub live: Live,
    pub base_url: String,
    /// What goes before the key in `Authorization`.
    pub scheme: &'static str,
    pub key: Option<Secret>,
    pub timeout: Duration,
}

/// Its text holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Failure {
    why: String,
    pub status: Option<StatusCode>,
    /// The service cannot have acted on the request, and may take it later.
    pub may_repeat: bool,
}

impl Endpoint {
    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T, Failure> {
        let failure = |why: String| Failure {
            why: text::line(&self.live.scrub(&why), 300),
            status: None,
            may_repeat: false,
        };
        let client = self.live.net().http().map_err(|error| failure(error.to_string()))?;
        let url = format!("{}{path}", self.base_url.trim_end_matches('/'));
        let mut request = client.post(url).timeout(self.timeout).json(body);
        if let Some(key) = &self.key {
            request = request.header(AUTHORIZATION, format!("{} {}", self.scheme, key.expose()));
        }
        let response = request.send().await;
        let response = response
            .map_err(|error| Failure { may_repeat: error.is_connect(), ..failure(describe(&error)) })?;

        let status = response.status();
        let body =
            read_capped(response, MAX_RESPONSE_BYTES).await.map_err(|error| failure(error.to_string()))?;
        if !status.is_success() {
            let advice = if matches!(status.as_u16(), 401 | 403) { " (check api_key)" } else { "" };
            return Err(Failure {
                status: Some(status),
                may_repeat: matches!(status.as_u16(), 429 | 503),
                ..failure(format!("it answered {status}{advice}: {}", String::from_utf8_lossy(&body)))
            });
        }
        serde_json::from_slice(&body)
            .map_err(|error| failure(format!("its answer cannot be read (check base_url): {error}")))
    }
}
