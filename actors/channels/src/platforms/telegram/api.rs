//! Calls to the Bot API, and what its refusals mean. The token is in each URL, so no error holds one.

use std::time::Duration;

use perennial_config::Secret;
use perennial_config::channels::Account;
use perennial_net::{Net, NetError, describe, read_capped};
use perennial_protocol::{id, text};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;

use crate::adapter::{Failure, MAX_DOWNLOAD_BYTES};

const HOSTED: &str = "https://api.telegram.org";
const CALL_WITHIN: Duration = Duration::from_secs(30);
const TRANSFER_WITHIN: Duration = Duration::from_secs(300);
const MAX_RESPONSE_BYTES: usize = 32 << 20;

pub struct Api {
    /// HTTP/1.1, where a request that times out takes its dead connection with it.
    http: Client,
    base: String,
    token: Secret,
}

pub enum Body<'a> {
    Json,
    /// The field, the file's name and its bytes.
    Upload(&'a str, &'a str, &'a [u8]),
}

impl Api {
    pub fn new(net: &Net, account: &Account) -> Result<Self, String> {
        Ok(Self {
            http: net.http1().map_err(|error| error.to_string())?,
            base: account.api_url.as_ref().map_or(HOSTED, |url| url.as_str()).trim_end_matches('/').into(),
            token: account.token.clone().ok_or("the account has no token")?,
        })
    }

    pub async fn call(&self, method: &str, fields: Value) -> Result<Value, Failure> {
        self.submit(method, fields, Body::Json).await
    }

    pub async fn poll(&self, fields: Value, within: Duration) -> Result<Value, Failure> {
        result(exchange(self.post("getUpdates").json(&fields).timeout(within)).await?)
    }

    /// It follows a group that has become a supergroup, and so has a new id.
    pub async fn submit(&self, method: &str, mut fields: Value, body: Body<'_>) -> Result<Value, Failure> {
        let request = |fields: &Value| match body {
            Body::Json => self.post(method).json(fields).timeout(CALL_WITHIN),
            Body::Upload(field, name, data) => multipart(self.post(method), fields, field, name, data),
        };
        let answer = exchange(request(&fields)).await?;
        let Some(moved) = answer["parameters"]["migrate_to_chat_id"].as_i64() else { return result(answer) };
        fields["chat_id"] = moved.into();
        result(exchange(request(&fields)).await?)
    }

    pub async fn fetch(&self, path: &str) -> Result<Vec<u8>, Failure> {
        let request = self.http.get(format!("{}/file/bot{}/{path}", self.base, self.token.expose()));
        let response = request.timeout(TRANSFER_WITHIN).send().await.and_then(|it| it.error_for_status());
        read_capped(response.map_err(lost)?, MAX_DOWNLOAD_BYTES).await.map_err(|error| match error {
            NetError::TooLarge { .. } => Failure::Refused("it is over 20 MiB".into()),
            error => Failure::Unsure(error.to_string()),
        })
    }

    fn post(&self, method: &str) -> RequestBuilder {
        self.http.post(format!("{}/bot{}/{method}", self.base, self.token.expose()))
    }
}

fn lost(error: reqwest::Error) -> Failure {
    let why = format!("no answer from Telegram: {}", describe(&error));
    if error.is_connect() { Failure::Down(why) } else { Failure::Unsure(why) }
}

async fn exchange(request: RequestBuilder) -> Result<Value, Failure> {
    let response = request.send().await.map_err(lost)?;
    let status = response.status();
    let body = read_capped(response, MAX_RESPONSE_BYTES)
        .await
        .map_err(|error| Failure::Unsure(error.to_string()))?;
    serde_json::from_slice::<Value>(&body).ok().filter(|answer| answer["ok"].is_boolean()).ok_or_else(|| {
        let why = format!("the server answered {status}, and not as the Bot API does; check `api_url`");
        match status.as_u16() {
            413 => Failure::Refused("the file is too large for Telegram".into()),
            400..500 => Failure::Down(why),
            _ => Failure::Unsure(why),
        }
    })
}

fn result(mut answer: Value) -> Result<Value, Failure> {
    if answer["ok"] == true {
        return Ok(answer["result"].take());
    }
    let why =
        format!("Telegram says: {}", text::line(answer["description"].as_str().unwrap_or_default(), 300));
    let is_markup = ["entit", "url"].iter().any(|word| why.to_lowercase().contains(word));
    Err(match answer["error_code"].as_u64().unwrap_or(500) {
        429 => Failure::Wait(Duration::from_secs(answer["parameters"]["retry_after"].as_u64().unwrap_or(5))),
        401 | 404 => {
            Failure::Down(format!("{why}; the token is wrong or revoked, so get one from @BotFather"))
        }
        409 => Failure::Down(format!("{why}; another program is using this bot")),
        400 if is_markup => Failure::Markup(why),
        400..500 => Failure::Refused(why),
        _ => Failure::Unsure(why),
    })
}

fn multipart(
    request: RequestBuilder,
    fields: &Value,
    field: &str,
    name: &str,
    data: &[u8],
) -> RequestBuilder {
    let boundary = id::token(40);
    let part = |name: &str| format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
    let mut head = String::new();
    for (name, value) in fields.as_object().into_iter().flatten() {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        head += &format!("{}\r\n\r\n{value}\r\n", part(name));
    }
    let name = name.replace(|c: char| c.is_control() || "\"\\".contains(c), "_");
    head +=
        &format!("{}; filename=\"{name}\"\r\nContent-Type: application/octet-stream\r\n\r\n", part(field));
    let body = [head.as_bytes(), data, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
    let kind = format!("multipart/form-data; boundary={boundary}");
    request.header(CONTENT_TYPE, kind).body(body).timeout(TRANSFER_WITHIN)
}
