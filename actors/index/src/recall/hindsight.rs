//! Hindsight's API, version 1. Each subject is a bank.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{exchange::Exchange, service::Service};
use crate::http::Failure;

const RECALLED_TOKENS: u32 = 700;

pub async fn look_up(service: &Service, query: &str) -> Result<Vec<String>, Failure> {
    #[derive(Deserialize)]
    struct Found {
        results: Vec<Fact>,
    }
    #[derive(Deserialize)]
    struct Fact {
        text: String,
    }

    let body = json!({ "query": query, "budget": "low", "max_tokens": RECALLED_TOKENS });
    let found: Found = service.endpoint.post(&format!("{}/recall", memories(service)), &body).await?;
    Ok(found.results.into_iter().map(|fact| fact.text).collect())
}

pub async fn tell(service: &Service, exchange: &Exchange) -> Result<(), Failure> {
    let lines: Vec<_> = exchange.messages().map(|(role, text)| format!("{role}: {text}")).collect();
    let item = json!({
        "content": lines.join("\n"),
        "timestamp": exchange.at,
        "context": "a conversation between the user and their assistant",
    });
    let body = json!({ "items": [item], "async": true });
    service.endpoint.post::<IgnoredAny>(&memories(service), &body).await.map(drop)
}

fn memories(service: &Service) -> String {
    format!("/v1/default/banks/{}/memories", service.subject)
}
