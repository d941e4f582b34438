//! A server that plays raw responses in order, and keeps what it was sent.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

#[derive(Clone)]
pub enum Step {
    Send(Vec<u8>),
    Pause(Duration),
    /// Waits for a permit.
    Gate(Arc<Semaphore>),
    /// Closes the connection in the middle of the body.
    Drop,
}

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: String,
    steps: Vec<Step>,
}

pub fn status(status: u16, body: impl ToString) -> Response {
    Response { status, headers: String::new(), steps: Vec::new() }.raw(body.to_string())
}

pub fn events(events: impl IntoIterator<Item = Value>) -> Response {
    status(200, "").header("content-type", "text/event-stream").events(events)
}

impl Response {
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    pub fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub fn raw(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Step::Send(bytes.into()))
    }

    pub fn events(self, events: impl IntoIterator<Item = Value>) -> Self {
        events.into_iter().fold(self, |response, event| response.raw(format!("data: {event}\n\n")))
    }
}

#[derive(Clone, Debug)]
pub struct Seen {
    /// Such as `POST /v1/messages`.
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub text: String,
    pub json: Value,
}

#[derive(Default)]
struct Shared {
    script: Mutex<VecDeque<Response>>,
    seen: Mutex<Vec<Seen>>,
    connections: AtomicUsize,
}

pub struct Server {
    pub url: String,
    shared: Arc<Shared>,
}

impl Server {
    pub async fn playing(script: impl IntoIterator<Item = Response>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), shared: Arc::default() };
        server.shared.script.lock().unwrap().extend(script);
        let shared = server.shared.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                shared.connections.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(serve(BufReader::new(socket), shared.clone()));
            }
        });
        server
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(Ordering::Relaxed)
    }
}

async fn serve(mut socket: BufReader<TcpStream>, shared: Arc<Shared>) -> std::io::Result<()> {
    socket.get_ref().set_nodelay(true)?;
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if socket.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let fields = head.lines().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, _> =
            fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        socket.read_exact(&mut body).await?;
        let line = head.split(" HTTP/").next().unwrap().to_owned();
        let json = serde_json::from_slice(&body).unwrap_or_default();
        shared.seen.lock().unwrap().push(Seen {
            line,
            headers,
            json,
            text: String::from_utf8(body).unwrap(),
        });

        let next = shared.script.lock().unwrap().pop_front();
        let Response { status, headers, steps } = next.unwrap_or_else(|| status(418, "the script has ended"));
        let head = format!("HTTP/1.1 {status} X\r\n{headers}transfer-encoding: chunked\r\n\r\n");
        socket.write_all(head.as_bytes()).await?;
        for step in steps {
            match step {
                Step::Send(bytes) if bytes.is_empty() => {}
                Step::Send(bytes) => {
                    socket
                        .write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat())
                        .await?;
                }
                Step::Pause(time) => tokio::time::sleep(time).await,
                Step::Gate(gate) => gate.acquire().await.unwrap().forget(),
                Step::Drop => return Ok(()),
            }
        }
        socket.write_all(b"0\r\n\r\n").await?;
    }
}
