//! The Mem0 platform's API, version 3. Each subject is a user.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    exchange::Exchange,
    service::{MEMORIES, Service},
};
use crate::http::Failure;

pub async fn look_up(service: &Service, query: &str) -> Result<Vec<String>, Failure> {
    #[derive(Deserialize)]
    struct Found {
        results: Vec<Memory>,
    }
    #[derive(Deserialize)]
    struct Memory {
        memory: String,
    }

    let body = json!({ "query": query, "filters": { "user_id": service.subject }, "top_k": MEMORIES });
    let found: Found = service.endpoint.post("/v3/memories/search/", &body).await?;
    Ok(found.results.into_iter().map(|found| found.memory).collect())
}

pub async fn tell(service: &Service, exchange: &Exchange) -> Result<(), Failure> {
    let messages: Vec<_> =
        exchange.messages().map(|(role, text)| json!({ "role": role, "content": text })).collect();
    let body = json!({ "messages": messages, "user_id": service.subject });
    service.endpoint.post::<IgnoredAny>("/v3/memories/add/", &body).await.map(drop)
}
