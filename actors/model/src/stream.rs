//! One attempt: a request, and its response read against the clocks.

use std::time::Duration;

use perennial_net::{describe, read_capped};
use perennial_protocol::model::{Completion, Drafts};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Request, Response};
use tokio::time::{Instant, timeout, timeout_at};

use crate::auth;
use crate::classify::Complaint;
use crate::events::Events;
use crate::fault::{Fault, Kind};
use crate::provider::Provider;
use crate::wire::Call;

const MAX_ERROR_BYTES: usize = 1 << 20;

/// How long a finished reply waits for its usage.
const USAGE_WAIT: Duration = Duration::from_secs(2);
/// How long the end of a body is worth waiting for, so that its connection is used again.
const DRAIN_WAIT: Duration = Duration::from_millis(100);

pub async fn attempt(
    provider: &Provider,
    call: &Call<'_>,
    key: usize,
    drafts: Drafts<'_>,
) -> Result<Completion, Fault> {
    let clocks = provider.endpoint.clocks();
    let no_output = || Kind::Stalled.because(format!("no output for {:?}", clocks.first_token));
    let silent = || Kind::Stalled.because(format!("the connection was silent for {:?}", clocks.idle));

    let request = provider.client()?.post(call.endpoint.ask_url(call.model)).body(call.body());
    let request = request.header(CONTENT_TYPE, "application/json").header(ACCEPT, "text/event-stream");
    let request = auth::authorise(provider, request, call.api, key).await?;
    let mut output_due = Instant::now() + clocks.first_token;
    let mut response = timeout_at(output_due, send(provider, request)).await.map_err(|_| no_output())??;

    let mut events = Events::new(provider, call, drafts);
    loop {
        let progress = events.draft.progress();
        let limit = match &events {
            Events { closed: true, .. } => DRAIN_WAIT,
            Events { draft, .. } if draft.finished => USAGE_WAIT,
            _ => clocks.idle,
        };
        let byte_due = Instant::now() + limit;
        match timeout_at(byte_due.min(output_due), response.chunk()).await {
            Ok(Ok(Some(chunk))) => events.feed(&chunk)?,
            Ok(Ok(None)) => break,
            _ if events.draft.finished || events.closed => break,
            Ok(Err(error)) => {
                return Err(Kind::Outage.because(format!("the reply was cut: {}", describe(&error))));
            }
            Err(_) if byte_due < output_due => return Err(silent()),
            Err(_) => return Err(no_output()),
        }
        if events.draft.finished {
            output_due = output_due.min(Instant::now() + USAGE_WAIT);
        } else if events.draft.progress() > progress {
            output_due = Instant::now() + clocks.first_token;
        }
    }
    events.end()?.finish(call)
}

/// The response, if its status is a success.
pub async fn send(provider: &Provider, request: Request) -> Result<Response, Fault> {
    let response =
        provider.client()?.execute(request).await.map_err(|error| unreachable(provider, &error))?;
    if response.status().is_success() {
        return Ok(response);
    }
    let (status, headers) = (Some(response.status()), response.headers().clone());
    // The status says enough when the body cannot be had.
    let body = timeout(Duration::from_secs(10), read_capped(response, MAX_ERROR_BYTES)).await;
    let body = body.ok().and_then(Result::ok).unwrap_or_default();
    let complaint = Complaint { status, headers: &headers, body: &String::from_utf8_lossy(&body) };
    Err(complaint.classify(&provider.endpoint, provider.live.net().scrubber()))
}

pub fn unreachable(provider: &Provider, error: &reqwest::Error) -> Fault {
    let why = provider.live.scrub(&describe(error));
    if error.is_builder() {
        return Kind::Missing.because(format!("check the key and the address: {why}"));
    }
    let cause = why.rsplit(": ").next().unwrap_or_default();
    Kind::Outage
        .because(format!("cannot reach {}: {cause}", provider.endpoint.base.origin().ascii_serialization()))
}
