//! Opening a connection to a daemon.

use std::{io, path::PathBuf};

use perennial_net::{Net, describe, read_capped};
use perennial_protocol::{session::Refusal, text};
use reqwest::{StatusCode, header};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Error, Message, handshake::client::generate_key, protocol::Role},
};
use url::Url;

use super::link::Trouble;
use crate::{
    pipe::{Frame, Pipe},
    socket,
};

pub(super) enum Target {
    Socket(PathBuf),
    Web(reqwest::Client, Url),
}

impl Target {
    /// `address` is the daemon's, or that of its `/ws`.
    pub fn web(net: Net, address: &str) -> Result<Self, Refusal> {
        let (scheme, rest) = address.trim().split_once("://").unwrap_or(("http", address.trim()));
        let scheme = scheme.to_lowercase().replace("ws", "http");
        let url =
            Url::parse(&format!("{scheme}://{}/ws", rest.trim_end_matches('/').trim_end_matches("/ws")));
        match url {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                Ok(Self::Web(net.http1().map_err(|error| Refusal::Invalid(error.to_string()))?, url))
            }
            _ => {
                Err(Refusal::Invalid("expected the daemon's address, such as http://192.168.1.5:7337".into()))
            }
        }
    }

    pub async fn dial(&self) -> Result<Pipe, Trouble> {
        match self {
            Self::Socket(path) => Ok(Pipe::local(socket::connect(path).await?, usize::MAX)),
            Self::Web(http, url) => upgrade(http, url).await,
        }
    }
}

/// The handshake goes through the HTTP client, and so follows its proxy and TLS policy.
async fn upgrade(http: &reqwest::Client, url: &Url) -> Result<Pipe, Trouble> {
    let lost = |error: reqwest::Error| io::Error::other(describe(&error));
    let request = http
        .get(url.clone())
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key());
    let response = request.send().await.map_err(lost)?;
    let status = response.status();
    if status.is_server_error() {
        return Err(io::Error::other(status.to_string()).into());
    }
    if status != StatusCode::SWITCHING_PROTOCOLS {
        let body = read_capped(response, 1 << 16).await.unwrap_or_default();
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let why =
            body["error"]["message"].as_str().unwrap_or("check that this is a Perennial daemon's address");
        return Err(Trouble::Refused(Refusal::Failed(format!("{status}: {}", text::line(why, 300)))));
    }
    let socket =
        WebSocketStream::from_raw_socket(response.upgrade().await.map_err(lost)?, Role::Client, None).await;
    let read = |message: Result<Message, Error>| match message.map_err(io::Error::other)? {
        Message::Text(text) => Ok(Frame::Text(text.as_str().into())),
        _ => Ok(Frame::Beat),
    };
    Ok(Pipe::web(socket, read, |frame| match frame {
        Frame::Text(text) => Message::text(text),
        Frame::Beat => Message::Ping(Default::default()),
    }))
}
