//! A bare WebSocket client.

use futures_util::{SinkExt, StreamExt};
use perennial_testkit::{Harness, TOKEN, Value, in_time, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

pub struct Peer {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    last_id: u64,
}

impl Peer {
    pub async fn connect(daemon: &Harness) -> Self {
        Self { socket: connect_async(format!("ws://{}/ws", daemon.address())).await.unwrap().0, last_id: 0 }
    }

    pub async fn owner(daemon: &Harness) -> Self {
        Self::with_token(daemon, TOKEN).await
    }

    pub async fn with_token(daemon: &Harness, token: &str) -> Self {
        let mut peer = Self::connect(daemon).await;
        let reply = peer.ask(json!({ "hello": { "token": token } })).await;
        assert_eq!(reply["response"]["welcome"]["protocol"], 1, "{reply}");
        peer
    }

    pub async fn send(&mut self, request: Value) -> u64 {
        self.last_id += 1;
        let frame = json!({ "id": self.last_id, "request": request });
        self.socket.send(Message::text(frame.to_string())).await.unwrap();
        self.last_id
    }

    /// The next frame, unless the connection has ended.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            if let Message::Text(text) = in_time("a frame", self.socket.next()).await?.ok()? {
                return Some(serde_json::from_str(&text).unwrap());
            }
        }
    }

    /// The next reply to one request. Replies to others are dropped.
    pub async fn reply(&mut self, id: u64) -> Value {
        loop {
            let mut frame = self.next().await.expect("the connection is open");
            if frame["id"] == id {
                return frame["reply"].take();
            }
        }
    }

    pub async fn ask(&mut self, request: Value) -> Value {
        let id = self.send(request).await;
        self.reply(id).await
    }

    pub async fn refusal(&mut self, request: Value) -> String {
        let reply = self.ask(request.clone()).await;
        reply["refusal"]["message"].as_str().unwrap_or_else(|| panic!("{request} got {reply}")).into()
    }
}
