//! `POST /v1/responses`

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{Response, sse},
};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use perennial_protocol::{
    SessionId,
    event::Event,
    model::Effort,
    session::Refusal,
    store::{Receipt, Store},
    usage::Usage,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    event_stream, in_session,
    input::{Ask, Format, InputMessage, refuse_tools},
    parse,
    turn::{self, Answer, Piece, Place, TICKET_CHARS, Turn},
};
use crate::{
    http::{ApiError, App, Bearer},
    wire::Request,
};

/// Sampling parameters are the agent's own and are ignored. Every turn is stored, whatever `store` says.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct ResponsesRequest {
    /// An agent's name.
    model: String,
    input: Input,
    instructions: Option<String>,
    /// The latest answer of the conversation to go on with.
    previous_response_id: Option<String>,
    stream: Option<bool>,
    text: Option<TextOptions>,
    reasoning: Option<ReasoningOptions>,
    /// Only none: an agent runs its own.
    tools: Option<Vec<Value>>,
    /// Only false.
    background: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`input` must be a string, or a list of messages of text and images")]
enum Input {
    Text(String),
    Messages(Vec<InputMessage>),
}

#[derive(Deserialize, JsonSchema)]
struct TextOptions {
    format: Option<Format>,
}

#[derive(Deserialize, JsonSchema)]
struct ReasoningOptions {
    effort: Option<Effort>,
}

pub(in crate::http) async fn create(
    State(app): State<App>,
    Bearer(caller): Bearer,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    let request: ResponsesRequest = parse(body).await?;
    refuse_tools(request.tools.as_deref())?;
    if request.background == Some(true) {
        return Err(ApiError::invalid(
            "leave out `background`; with an Idempotency-Key, a turn goes on without its client",
        ));
    }
    let mut messages = Vec::from_iter(request.instructions.map(|text| InputMessage::new("system", text)));
    match request.input {
        Input::Text(text) => messages.push(InputMessage::new("user", text)),
        Input::Messages(given) => messages.extend(given),
    }
    let (effort, format) =
        (request.reasoning.and_then(|it| it.effort), request.text.and_then(|it| it.format));
    let mut ask = Ask::new(&request.model, messages, effort, format)?;

    let previous =
        request.previous_response_id.as_deref().map(|id| read_id(id).ok_or_else(unknown)).transpose()?;
    let place = Place::of(&headers, &caller, previous.as_ref().map(|(session, _)| session.clone()))?;
    if let Some((session, ticket)) = previous {
        if !ask.history.is_empty() {
            return Err(ApiError::invalid("with `previous_response_id`, send one new user message"));
        }
        app.plane.perform(&caller, "previous", Request::Session { session }).await?;
        check_latest(&*app.plane.env.store, &place, ticket).await?;
        // In this API, instructions last for one response.
        ask.prompt.settings.instructions.get_or_insert_default();
    }

    let turn = Turn::begin(&app, &caller, &place, ask).await?;
    let mut writer = Writer {
        id: format!("resp_{}{}", place.ticket, hex::encode(place.session.as_str())),
        item: format!("msg_{}", place.ticket),
        model: request.model,
        previous: request.previous_response_id,
        created: Timestamp::now(),
        text: String::new(),
    };
    if request.stream != Some(true) {
        let response = turn.answer().await.map(|answer| {
            writer.text.clone_from(&answer.outcome.text);
            Json(writer.finished(&answer))
        });
        return Ok(in_session(&place.session, response));
    }
    let opening = writer.opening();
    let events =
        stream::iter(opening).chain(turn.pieces().flat_map(move |piece| stream::iter(writer.events(piece))));
    let events = events.enumerate().map(|(number, (kind, mut data))| {
        (data["type"], data["sequence_number"]) = (kind.into(), number.into());
        sse::Event::default().event(kind).data(data.to_string())
    });
    Ok(in_session(&place.session, event_stream(events)))
}

/// A response's id is its ticket and its session's name, so nothing else need be stored.
fn read_id(id: &str) -> Option<(SessionId, &str)> {
    let (ticket, session) = id.strip_prefix("resp_")?.split_at_checked(TICKET_CHARS)?;
    Some((String::from_utf8(hex::decode(session).ok()?).ok()?.parse().ok()?, ticket))
}

fn unknown() -> ApiError {
    ApiError::new(StatusCode::NOT_FOUND, "there is no response with that `previous_response_id`")
        .code("previous_response_not_found")
}

/// A session has one history, so it cannot go on from an answer that another has followed.
async fn check_latest(store: &dyn Store, place: &Place, previous: &str) -> Result<(), ApiError> {
    let stream = place.session.stream();
    let receipt = async |ticket| store.receipt(&stream, &turn::key(ticket)).await.map_err(Refusal::from);
    let mut after = match (receipt(&place.ticket).await?, receipt(previous).await?) {
        (_, None) => return Err(unknown()),
        (None, Some(Receipt::Taken { after })) => after,
        _ => return Ok(()),
    };
    let mut has_ended = false;
    while let page @ [.., last] = &*store.read(&stream, after, 500).await.map_err(Refusal::from)? {
        after = last.seq;
        for record in page {
            match record.decode().map_err(Refusal::from)?.event {
                Event::Ended(outcome) if has_ended && outcome.status.has_answer() => {
                    return Err(ApiError::invalid(
                        "that conversation has gone on; name its latest response, or send the whole history as `input`",
                    ));
                }
                Event::Ended(_) => has_ended = true,
                _ => {}
            }
        }
    }
    Ok(())
}

/// Writes one response, whose output is one message with one text.
struct Writer {
    id: String,
    item: String,
    model: String,
    previous: Option<String>,
    created: Timestamp,
    text: String,
}

impl Writer {
    fn opening(&self) -> Vec<(&'static str, Value)> {
        let response = json!({ "response": self.response("in_progress", json!([])) });
        vec![
            ("response.created", response.clone()),
            ("response.in_progress", response),
            (
                "response.output_item.added",
                json!({ "output_index": 0, "item": self.message("in_progress", json!([])) }),
            ),
            ("response.content_part.added", self.in_part(json!({ "part": self.part() }))),
        ]
    }

    fn events(&mut self, piece: Piece) -> Vec<(&'static str, Value)> {
        match piece {
            Piece::Text(text) => {
                self.text.push_str(&text);
                vec![("response.output_text.delta", self.in_part(json!({ "delta": text, "logprobs": [] })))]
            }
            Piece::End(Err(error)) => {
                let mut response = self.response("failed", json!([]));
                response["error"] = json!({ "code": "server_error", "message": error.message });
                vec![("response.failed", json!({ "response": response }))]
            }
            Piece::End(Ok(answer)) => {
                let response = self.finished(&answer);
                let last = if answer.is_cut { "response.incomplete" } else { "response.completed" };
                vec![
                    ("response.output_text.done", self.in_part(json!({ "text": self.text, "logprobs": [] }))),
                    ("response.content_part.done", self.in_part(json!({ "part": self.part() }))),
                    (
                        "response.output_item.done",
                        json!({ "output_index": 0, "item": response["output"][0] }),
                    ),
                    (last, json!({ "response": response })),
                ]
            }
        }
    }

    fn finished(&self, answer: &Answer) -> Value {
        let status = if answer.is_cut { "incomplete" } else { "completed" };
        let mut response = self.response(status, json!([self.message(status, json!([self.part()]))]));
        response["usage"] = usage(answer.outcome.usage);
        response["incomplete_details"] =
            answer.is_cut.then(|| json!({ "reason": "max_output_tokens" })).into();
        response
    }

    fn response(&self, status: &str, output: Value) -> Value {
        json!({
            "id": self.id,
            "object": "response",
            "created_at": self.created.as_second(),
            "status": status,
            "model": self.model,
            "previous_response_id": self.previous,
            "output": output,
            "error": null,
            "incomplete_details": null,
            "usage": null,
            "tools": [],
            "tool_choice": "none",
            "parallel_tool_calls": false,
        })
    }

    fn message(&self, status: &str, content: Value) -> Value {
        json!({ "id": self.item, "type": "message", "role": "assistant", "status": status, "content": content })
    }

    fn part(&self) -> Value {
        json!({ "type": "output_text", "text": self.text, "annotations": [] })
    }

    fn in_part(&self, mut event: Value) -> Value {
        event["item_id"] = self.item.as_str().into();
        (event["output_index"], event["content_index"]) = (0.into(), 0.into());
        event
    }
}

fn usage(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens,
        "input_tokens_details": { "cached_tokens": usage.cached_tokens, "cache_write_tokens": 0 },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": { "reasoning_tokens": 0 },
        "total_tokens": usage.tokens(),
    })
}
