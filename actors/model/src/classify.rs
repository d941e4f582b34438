//! Reading a provider's error: its status, its words and who sent it, together.

use std::time::Duration;

use jiff::Timestamp;
use perennial_net::Scrubber;
use perennial_protocol::model::Repair;
use perennial_protocol::text;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::catalog::Quirk;
use crate::endpoint::Endpoint;
use crate::fault::{Fault, Kind};

const MAX_WAIT: Duration = Duration::from_secs(31 * 86_400);

// Phrases, in lower case, separated by `|`.
const THROTTLED: &str = "rate_limit|rate limit|ratelimit|throttl|too many requests|resource_exhausted";
const SPENT: &str = "insufficient_quota|insufficient balance|insufficient credit|credit balance|\
    usage_limit|usage limit|billing_hard_limit|arrearage|out of credit|payment required";
const DENIED: &str =
    "invalid_api_key|api key not valid|api_key_invalid|incorrect api key|authentication_error";
const OVERLOADED: &str =
    "overloaded|server_error|api_error|unavailable|internal error|internalserver|timeout";
const OVERFLOW: &str = "context_length_exceeded|context length|context window|context size|context limit|\
    prompt is too long|input is too long|maximum prompt length|exceeds the maximum number of tokens|\
    exceeded model token limit|range of input length|prompt exceeds max length|reduce the length";
/// Each comes just before the size of the window.
const LIMIT: &str = "\"n_ctx\":|maximum context length is |tokens > |maximum prompt length is |\
    tokens allowed (|context size (|context length of only |context length of |token limit: |should be [1, ";
const OPAQUE: &str = "signature|encrypted_content|encrypted content|redacted_thinking|`thinking` block|\
    thinking block|of type 'reasoning'|reasoning_content|reasoning_details";
const EFFORT: &str = "effort|thinking|'reasoning'|\"reasoning\"|reasoning.summary";
const IMAGES: &str = "image|vision|multimodal|multi-modal";
const BLIND: &str = "image input|not support image|not support vision|not a multimodal|support multimodal|\
    variant `image_url`|only supported by certain models";
const MISSING: &str = "model_not_found|model not found|not a valid model|unknown model|model not exist";

/// An error response, or an error that came in a stream.
pub struct Complaint<'a> {
    pub status: Option<StatusCode>,
    pub headers: &'a HeaderMap,
    pub body: &'a str,
}

impl Complaint<'_> {
    pub fn classify(&self, endpoint: &Endpoint, scrubber: &Scrubber) -> Fault {
        let json: Value = serde_json::from_str(self.body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let page = self.body.trim_start().starts_with('<');
        let words = if page { String::new() } else { self.body.to_lowercase() };
        let status = self.status.map(|status| status.as_u16().into()).or(error["code"].as_u64());
        let kind = kind(status.filter(|status| (400..600).contains(status)), &words, endpoint);

        let said = [&error["message"], error, &error["detail"], &json["message"]];
        let said = said.into_iter().find_map(Value::as_str).unwrap_or(if page { "" } else { self.body });
        let said = text::line(&scrubber.scrub(said), 240);
        let why = match self.status {
            Some(status) if said.is_empty() => format!("HTTP {status}"),
            Some(status) => format!("{said} (HTTP {})", status.as_u16()),
            None => said,
        };
        let why = match kind {
            Kind::Spent => format!("out of credit or quota: {why}"),
            Kind::Denied => format!("the key was refused: {why}"),
            Kind::Missing => format!("{why}; check base_url, and see `perennial model list`"),
            _ => why,
        };
        Fault { kind, why, until: self.until(error, &words) }
    }

    fn until(&self, error: &Value, words: &str) -> Option<Timestamp> {
        let now = Timestamp::now();
        let header = |name| self.headers.get(name)?.to_str().ok();
        let number = |name| header(name)?.trim().parse::<f64>().ok();
        let date = || jiff::fmt::rfc2822::parse(header("retry-after")?).ok();
        let seconds = (number("retry-after-ms").map(|milliseconds| milliseconds / 1000.0))
            .or(number("retry-after"))
            .or_else(|| Some(date()?.timestamp().duration_since(now).as_secs_f64()))
            .or(error["resets_in_seconds"].as_f64())
            .or_else(|| Some(error["resets_at"].as_f64()? - now.as_second() as f64))
            .or_else(|| Some(number_after(words, "\"retrydelay\":")? as f64))?;
        now.checked_add(Duration::try_from_secs_f64(seconds).ok()?.min(MAX_WAIT)).ok()
    }
}

fn kind(status: Option<u64>, words: &str, endpoint: &Endpoint) -> Kind {
    let says = |phrases: &str| phrases.split('|').any(|phrase| words.contains(phrase));
    match status {
        _ if says("insufficient_quota") && endpoint.has(Quirk::QuotaIsThrottle) => Kind::Throttled,
        _ if says(SPENT) => Kind::Spent,
        Some(402) => Kind::Spent,
        Some(429) if says("request too large") => Kind::Overflow(None),
        Some(429) => Kind::Throttled,
        Some(401 | 403) => Kind::Denied,
        _ if says(OVERFLOW) => Kind::Overflow(LIMIT.split('|').find_map(|lead| number_after(words, lead))),
        Some(413) if !says(IMAGES) => Kind::Overflow(None),
        _ if says(THROTTLED) => Kind::Throttled,
        _ if says(DENIED) => Kind::Denied,
        _ if says(MISSING) => Kind::Missing,
        // llama.cpp refuses an image with a 500, and OpenRouter with a 404.
        _ if says(BLIND) => Kind::Blind,
        Some(404) => Kind::Missing,
        Some(408 | 409 | 500..) => Kind::Outage,
        _ if says(OPAQUE) => Kind::Needs(Repair::DropOpaque),
        _ if says(IMAGES) => Kind::Needs(Repair::DropImages),
        _ if says(EFFORT) => Kind::NoEffort,
        None if says(OVERLOADED) || !says("invalid") => Kind::Outage,
        _ => Kind::Refused,
    }
}

fn number_after(words: &str, lead: &str) -> Option<u64> {
    let rest = words.split_once(lead)?.1.trim_start_matches([' ', '"']);
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|number| *number > 0)
}
