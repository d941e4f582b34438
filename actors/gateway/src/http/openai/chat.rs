//! `POST /v1/chat/completions`

use axum::{
    Json,
    body::Body,
    extract::State,
    http::HeaderMap,
    response::{Response, sse::Event},
};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use perennial_protocol::model::Effort;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    event_stream, in_session,
    input::{Ask, Format, InputMessage, refuse_tools},
    parse,
    turn::{Answer, Piece, Place, Turn},
};
use crate::http::{ApiError, App, Bearer};

/// Sampling parameters, such as `temperature` and `max_tokens`, are the agent's own and are ignored.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct ChatRequest {
    /// An agent's name.
    model: String,
    messages: Vec<InputMessage>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    response_format: Option<Format>,
    reasoning_effort: Option<Effort>,
    /// Only 1.
    n: Option<u32>,
    /// Only none: an agent runs its own.
    tools: Option<Vec<Value>>,
}

#[derive(Deserialize, JsonSchema)]
struct StreamOptions {
    include_usage: Option<bool>,
}

pub(in crate::http) async fn create(
    State(app): State<App>,
    Bearer(caller): Bearer,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    let request: ChatRequest = parse(body).await?;
    refuse_tools(request.tools.as_deref())?;
    if request.n.is_some_and(|n| n != 1) {
        return Err(ApiError::invalid("a turn has one answer; leave out `n`"));
    }
    let ask = Ask::new(&request.model, request.messages, request.reasoning_effort, request.response_format)?;
    let place = Place::of(&headers, &caller, None)?;
    let turn = Turn::begin(&app, &caller, &place, ask).await?;
    let head =
        Head { id: format!("chatcmpl-{}", place.ticket), model: request.model, created: Timestamp::now() };
    if request.stream != Some(true) {
        return Ok(in_session(
            &place.session,
            turn.answer().await.map(|answer| Json(head.completion(&answer))),
        ));
    }
    let with_usage = request.stream_options.and_then(|options| options.include_usage) == Some(true);
    let opening = head.chunk(json!({ "role": "assistant", "content": "" }), None);
    let chunks = turn.pieces().flat_map(move |piece| stream::iter(head.chunks(piece, with_usage)));
    let data = stream::iter([opening])
        .chain(chunks)
        .map(|chunk| chunk.to_string())
        .chain(stream::iter(["[DONE]".into()]));
    Ok(in_session(&place.session, event_stream(data.map(|data| Event::default().data(data)))))
}

/// What every object of one completion begins with.
struct Head {
    id: String,
    model: String,
    created: Timestamp,
}

impl Head {
    fn object(&self, kind: &str, choices: Value, usage: Value) -> Value {
        json!({
            "id": self.id,
            "object": kind,
            "created": self.created.as_second(),
            "model": self.model,
            "choices": choices,
            "usage": usage,
        })
    }

    fn completion(&self, answer: &Answer) -> Value {
        let message = json!({ "role": "assistant", "content": answer.outcome.text, "refusal": null });
        let choice =
            json!({ "index": 0, "message": message, "logprobs": null, "finish_reason": reason(answer) });
        self.object("chat.completion", json!([choice]), usage(answer))
    }

    fn chunk(&self, delta: Value, reason: Option<&str>) -> Value {
        self.object(
            "chat.completion.chunk",
            json!([{ "index": 0, "delta": delta, "finish_reason": reason }]),
            Value::Null,
        )
    }

    fn chunks(&self, piece: Piece, with_usage: bool) -> Vec<Value> {
        match piece {
            Piece::Text(text) => vec![self.chunk(json!({ "content": text }), None)],
            Piece::End(Err(error)) => vec![error.body()],
            Piece::End(Ok(answer)) => {
                let total =
                    with_usage.then(|| self.object("chat.completion.chunk", json!([]), usage(&answer)));
                [self.chunk(json!({}), Some(reason(&answer)))].into_iter().chain(total).collect()
            }
        }
    }
}

fn reason(answer: &Answer) -> &'static str {
    if answer.is_cut { "length" } else { "stop" }
}

fn usage(answer: &Answer) -> Value {
    let usage = answer.outcome.usage;
    json!({
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens(),
        "prompt_tokens_details": { "cached_tokens": usage.cached_tokens },
    })
}
