//! The HTTP side: admits a request, and plays its step.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::stream;
use serde_json::json;
use tokio::net::TcpSocket;
use tokio::sync::oneshot;

use super::wire::Reply;
use super::{Failure, Format, Gate, Refusal, Request, Shared, Step, Timing, Usage};

const MAX_BODY: usize = 32 << 20;
const BACKLOG: u32 = 4096;
/// Lets what was written leave the server before its connection breaks.
const FLUSH: Duration = Duration::from_millis(20);

pub(super) fn start(state: Shared, stopped: oneshot::Receiver<()>) -> SocketAddr {
    let socket = TcpSocket::new_v4().expect("a socket");
    socket.bind(([127, 0, 0, 1], 0).into()).expect("a free port");
    let address = socket.local_addr().expect("a bound socket");

    let mut routes = Router::new().route("/v1/models", get(models));
    for format in Format::ALL {
        let handler = move |State(state), headers, raw| complete(format, state, headers, raw);
        routes = routes.route(format.path(), post(handler));
    }
    let routes = routes.layer(DefaultBodyLimit::max(MAX_BODY)).with_state(state);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let listener = {
        let _inside = runtime.enter();
        socket.listen(BACKLOG).expect("a listener").tap_io(|stream| drop(stream.set_nodelay(true)))
    };
    runtime.spawn(axum::serve(listener, routes).into_future());
    std::thread::spawn(move || runtime.block_on(stopped));
    address
}

async fn models(State(state): State<Shared>) -> Response {
    let mut model = json!({ "id": "scripted", "object": "model", "created": 0, "owned_by": "mock" });
    if let Some(tokens) = state.lock().context {
        model["context_length"] = tokens.into();
    }
    Json(json!({ "object": "list", "data": [model] })).into_response()
}

async fn complete(format: Format, state: Shared, headers: HeaderMap, raw: Bytes) -> Response {
    let request = match admit(format, &state, headers, raw) {
        Ok(request) => Arc::new(request),
        Err(refusal) => {
            let response = error(refusal.status(), format.refusal(&refusal).to_string());
            state.lock().refusals.push(refusal);
            return response;
        }
    };
    let flight = Flight::begin(&state, &request);
    let script = state.lock().script.clone();
    let step = script.step(&request);
    let failure = failure(&state, &request, &step);

    if let Some(gate) = &step.gate {
        gate.pass().await;
    }
    if !step.delay.is_zero() {
        tokio::time::sleep(step.delay).await;
    }
    let response = match failure {
        Some(Failure::Status(status)) => error(status, format.failure(status).to_string()),
        Some(Failure::Body(status, body)) => error(status, body),
        Some(Failure::RetryAfter(seconds)) => {
            let mut response = error(429, format.failure(429).to_string());
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(seconds));
            response
        }
        midway => reply(&request, step, midway, flight),
    };
    state.lock().timings.push(Timing { received: request.received, answered: Instant::now() });
    response
}

fn admit(format: Format, state: &Shared, headers: HeaderMap, raw: Bytes) -> Result<Request, Refusal> {
    let key = format.key(&headers);
    let context = {
        let state = state.lock();
        if !state.keys.is_empty() && !state.keys.contains(&key) {
            return Err(Refusal::Key(key));
        }
        state.context
    };
    let request = format.read(key, headers, raw).map_err(Refusal::Invalid)?;
    match context {
        Some(limit) if request.tokens() > limit => Err(Refusal::TooLong { tokens: request.tokens(), limit }),
        _ => Ok(request),
    }
}

/// How this attempt at the request's history is to fail.
fn failure(state: &Shared, request: &Request, step: &Step) -> Option<Failure> {
    if step.failures.is_empty() {
        return step.always.clone();
    }
    let mut history = DefaultHasher::new();
    request.messages.iter().for_each(|message| (&message.text, message.role).hash(&mut history));
    let attempt = *state.lock().attempts.entry(history.finish()).and_modify(|n| *n += 1).or_default();
    step.failures.get(attempt).or(step.always.as_ref()).cloned()
}

fn error(status: u16, body: String) -> Response {
    let status = StatusCode::from_u16(status).expect("an HTTP status");
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

/// One thing that the sending of a body does.
enum Move {
    Send(Bytes),
    Sleep(Duration),
    Pass(Gate),
    Bill(Usage),
    Break,
}

fn reply(request: &Request, step: Step, failure: Option<Failure>, flight: Flight) -> Response {
    let reply = Reply::new(request, &step);
    let (kind, mut first, second) = if request.stream {
        let (first, second) = request.format.events(request, &reply);
        ("text/event-stream", first, second)
    } else {
        let mut body = Bytes::from(request.format.whole(request, &reply).to_string());
        ("application/json", vec![body.split_to(body.len() / 2)], vec![body])
    };
    let send = |parts: Vec<Bytes>| match step.pace {
        Duration::ZERO => vec![Move::Send(parts.concat().into())],
        pace => parts.into_iter().flat_map(|part| [Move::Sleep(pace), Move::Send(part)]).collect(),
    };
    if matches!(failure, Some(Failure::ErrorEvent)) {
        first.push(request.format.error_event());
    }
    let mut moves = send(first);
    moves.extend(step.midway.clone().map(Move::Pass));
    match failure {
        None => moves.extend(send(second).into_iter().chain([Move::Bill(reply.usage)])),
        Some(Failure::Cut) => moves.extend([Move::Sleep(FLUSH), Move::Break]),
        Some(_) => {}
    }
    let body = stream::unfold((moves.into_iter(), flight), |(mut moves, flight)| async move {
        loop {
            match moves.next()? {
                Move::Send(bytes) => return Some((Ok(bytes), (moves, flight))),
                Move::Break => return Some((Err(io::Error::other("cut")), (moves, flight))),
                Move::Sleep(pause) => tokio::time::sleep(pause).await,
                Move::Pass(gate) => gate.pass().await,
                Move::Bill(usage) => flight.bill(usage),
            }
        }
    });
    ([(header::CONTENT_TYPE, kind)], Body::from_stream(body)).into_response()
}

/// Counts a request as in flight until its reply ends or its client leaves.
struct Flight(Shared);

impl Flight {
    fn begin(shared: &Shared, request: &Arc<Request>) -> Self {
        let mut state = shared.lock();
        state.accepted += 1;
        state.in_flight += 1;
        state.peak = state.peak.max(state.in_flight);
        if state.recording {
            state.requests.push(request.clone());
        }
        Self(shared.clone())
    }

    fn bill(&self, usage: Usage) {
        let mut state = self.0.lock();
        state.usage.input += usage.input;
        state.usage.output += usage.output;
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.0.lock().in_flight -= 1;
    }
}
