//! Honcho's API, version 3. The namespace is a workspace, and each subject a peer with sessions of its own.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::{
    exchange::Exchange,
    service::{MEMORIES, Service},
};
use crate::{digest, http::Failure};

pub async fn look_up(service: &Service, query: &str) -> Result<Vec<String>, Failure> {
    #[derive(Deserialize)]
    struct Found {
        representation: String,
    }

    let path = format!("/v3/workspaces/{}/peers/{}/representation", service.namespace, service.subject);
    let body = json!({ "search_query": query, "search_top_k": MEMORIES, "max_conclusions": 2 * MEMORIES });
    let found: Found = service.endpoint.post(&path, &body).await?;
    Ok(found.representation.lines().map(String::from).collect())
}

pub async fn tell(service: &Service, exchange: &Exchange) -> Result<(), Failure> {
    let Service { endpoint, namespace, subject, .. } = service;
    let (session, assistant) =
        (digest(&format!("{subject}/{}", exchange.session)), format!("{subject}-assistant"));
    let sessions = format!("/v3/workspaces/{namespace}/sessions");
    let peers = json!({ subject: { "observe_me": true }, &assistant: { "observe_me": false } });
    let message = |(role, content)| {
        let peer = if role == "user" { subject } else { &assistant };
        json!({ "peer_id": peer, "content": content, "created_at": exchange.at })
    };
    let messages = json!({ "messages": exchange.messages().map(message).collect::<Vec<_>>() });

    // The first two find what exists already.
    endpoint.post::<IgnoredAny>("/v3/workspaces", &json!({ "id": namespace })).await?;
    endpoint.post::<IgnoredAny>(&sessions, &json!({ "id": session, "peers": peers })).await?;
    endpoint.post::<IgnoredAny>(&format!("{sessions}/{session}/messages"), &messages).await.map(drop)
}
