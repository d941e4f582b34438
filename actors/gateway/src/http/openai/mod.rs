//! The OpenAI-compatible routes. A model is an agent.

pub(crate) mod chat;
mod input;
pub(crate) mod responses;
mod transcript;
mod turn;

use std::convert::Infallible;

use axum::{
    Json,
    body::Body,
    extract::{Path, State},
    http::{HeaderValue, StatusCode},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{Stream, StreamExt};
use perennial_protocol::{SessionId, session::Refusal, text};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ApiError, App, Bearer, read_body};
use crate::wire::MAX_FRAME_BYTES;

pub(super) async fn models(State(app): State<App>, _: Bearer) -> Result<Json<Value>, ApiError> {
    let models: Vec<_> = agents(&app)?.iter().map(|agent| describe(agent)).collect();
    Ok(Json(json!({ "object": "list", "data": models })))
}

pub(super) async fn model(
    State(app): State<App>,
    _: Bearer,
    Path(name): Path<String>,
) -> Result<Json<Value>, ApiError> {
    check_agent(&app, &name)?;
    Ok(Json(describe(&name)))
}

fn describe(agent: &str) -> Value {
    json!({ "id": agent, "object": "model", "created": 0, "owned_by": "perennial" })
}

fn agents(app: &App) -> Result<Vec<String>, Refusal> {
    app.plane
        .env
        .config()
        .agent_names()
        .map_err(|error| Refusal::Failed(format!("cannot list the agents: {error}")))
}

fn check_agent(app: &App, name: &str) -> Result<(), ApiError> {
    let agents = agents(app)?;
    if agents.iter().any(|agent| agent == name) {
        return Ok(());
    }
    let why =
        format!("no agent is named {:?}; set `model` to one of: {}", text::clip(name, 80), agents.join(", "));
    Err(ApiError::new(StatusCode::NOT_FOUND, why).code("model_not_found"))
}

async fn parse<T: DeserializeOwned>(body: Body) -> Result<T, ApiError> {
    let json = read_body(body, MAX_FRAME_BYTES).await?;
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json)).map_err(|error| {
        ApiError::invalid(format!("cannot read the request: {}", text::clip(&error.to_string(), 600)))
    })
}

fn event_stream(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let stream = Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default());
    ([("x-accel-buffering", "no")], stream).into_response()
}

/// Tells the client which session to name if it wants to go on.
fn in_session(session: &SessionId, response: impl IntoResponse) -> Response {
    let mut response = response.into_response();
    let name = HeaderValue::from_str(session.as_str()).expect("a session's name has no control character");
    response.headers_mut().insert("x-session-id", name);
    response
}
