//! Honcho, Mem0, Hindsight and an embeddings endpoint. Each refuses what its SDK or its schema does.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    routing::post,
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

pub const KEY: &str = "key-7d1f0c94b2e6";

pub struct Mock {
    pub url: String,
    world: Arc<Mutex<World>>,
    server: JoinHandle<()>,
}

#[derive(Default)]
pub struct World {
    /// The body of each request.
    pub heard: Vec<Value>,
    /// What was stored, for each peer, user or bank.
    pub memories: BTreeMap<String, Vec<String>>,
    pub failing: Option<StatusCode>,
    pub hangs: bool,
    /// Honcho's workspaces and sessions.
    made: BTreeSet<String>,
}

type Answer = Result<Value, StatusCode>;

impl Mock {
    pub async fn start() -> Self {
        let (listener, world) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<World>>::default());
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().route("/{*path}", post(serve)).with_state(world.clone());
        Self { url, world, server: tokio::spawn(async { axum::serve(listener, router).await.unwrap() }) }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn has_heard(&self, text: &str) -> bool {
        self.world().heard.iter().any(|body| body.to_string().contains(text))
    }

    pub fn has_stored(&self, text: &str) -> bool {
        self.world().memories.values().flatten().any(|memory| memory.contains(text))
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn serve(
    State(world): State<Arc<Mutex<World>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    if world.lock().unwrap().hangs {
        std::future::pending::<()>().await;
    }
    let mut world = world.lock().unwrap();
    world.heard.push(body.clone());
    let path: Vec<_> = uri.path().split('/').skip(1).collect();
    let scheme = if path.starts_with(&["v3", "memories"]) { "Token" } else { "Bearer" };
    if headers.get("authorization").is_none_or(|header| *header != format!("{scheme} {KEY}")) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    world.failing.map_or(Ok(()), Err)?;
    let answer = match path[..] {
        ["v3", "workspaces", ref rest @ ..] => world.honcho(rest, &body),
        ["v3", "memories", action, ""] => world.mem0(action, &body),
        ["v1", "default", "banks", bank, "memories", ref rest @ ..] => world.hindsight(bank, rest, &body),
        ["v1", "embeddings"] => embeddings(&body),
        _ => Err(StatusCode::NOT_FOUND),
    };
    answer.map(Json)
}

fn valid<T>(value: Option<T>) -> Result<T, StatusCode> {
    value.ok_or(StatusCode::UNPROCESSABLE_ENTITY)
}

/// Refuses any other field.
fn only(object: &Value, fields: &str) -> Result<(), StatusCode> {
    valid(
        valid(object.as_object())?
            .keys()
            .all(|key| fields.split(' ').any(|field| field == key))
            .then_some(()),
    )
}

fn text(value: &Value) -> Result<&str, StatusCode> {
    valid(value.as_str().filter(|text| !text.trim().is_empty()))
}

fn name(value: &Value) -> Result<&str, StatusCode> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    valid(Some(text(value)?).filter(|name| name.len() <= 512 && name.chars().all(is_allowed)))
}

fn list(value: &Value) -> Result<&Vec<Value>, StatusCode> {
    valid(value.as_array().filter(|items| !items.is_empty()))
}

impl World {
    fn keep(&mut self, subject: &str, memory: &str) {
        self.memories.entry(subject.into()).or_default().push(memory.into());
    }

    fn honcho(&mut self, path: &[&str], body: &Value) -> Answer {
        match *path {
            [] => {
                only(body, "id metadata configuration")?;
                self.made.insert(name(&body["id"])?.into());
                Ok(json!({"id": body["id"]}))
            }
            [workspace, ..] if !self.made.contains(workspace) => Err(StatusCode::NOT_FOUND),
            [_, "sessions"] => {
                only(body, "id metadata peers configuration scopes")?;
                for (peer, settings) in valid(body["peers"].as_object())? {
                    name(&json!(peer))?;
                    only(settings, "observe_me observe_others")?;
                }
                self.made.insert(name(&body["id"])?.into());
                Ok(json!({"id": body["id"], "is_active": true}))
            }
            [_, "sessions", session, "messages"] if self.made.contains(session) => {
                for message in list(&body["messages"])? {
                    only(message, "content peer_id metadata configuration created_at")?;
                    let content =
                        valid(Some(text(&message["content"])?).filter(|text| text.len() <= 25_000))?;
                    self.keep(name(&message["peer_id"])?, content);
                }
                Ok(body["messages"].clone())
            }
            [_, "peers", peer, "representation"] => {
                only(
                    body,
                    "session_id target search_query search_top_k search_max_distance max_conclusions",
                )?;
                valid(body["search_top_k"].as_u64().filter(|count| (1..=100).contains(count)))?;
                Ok(
                    json!({"representation": self.memories.get(peer).ok_or(StatusCode::NOT_FOUND)?.join("\n")}),
                )
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }

    fn mem0(&mut self, action: &str, body: &Value) -> Answer {
        match action {
            "add" => {
                only(body, "messages user_id agent_id app_id run_id metadata infer")?;
                for message in list(&body["messages"])? {
                    valid(["user", "assistant"].contains(&text(&message["role"])?).then_some(()))?;
                    self.keep(text(&body["user_id"])?, text(&message["content"])?);
                }
                Ok(json!({"event_id": "1", "status": "PENDING"}))
            }
            "search" => {
                only(body, "query filters top_k rerank threshold")?;
                text(&body["query"])?;
                let found = self.memories.get(text(&body["filters"]["user_id"])?).into_iter().flatten();
                Ok(
                    json!({"results": found.map(|text| json!({"id": "1", "memory": text})).collect::<Vec<_>>()}),
                )
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }

    fn hindsight(&mut self, bank: &str, path: &[&str], body: &Value) -> Answer {
        match path {
            [] => {
                only(body, "items async document_tags operation_id")?;
                for item in list(&body["items"])? {
                    only(item, "content timestamp context metadata document_id tags")?;
                    valid(text(&item["timestamp"])?.parse::<jiff::Timestamp>().ok())?;
                    self.keep(bank, text(&item["content"])?);
                }
                Ok(json!({"success": true, "bank_id": bank, "items_count": 1, "async": body["async"]}))
            }
            ["recall"] => {
                only(body, "query types budget max_tokens tags tags_match")?;
                valid(["low", "mid", "high"].contains(&text(&body["budget"])?).then_some(()))?;
                if perennial_protocol::text::tokens(text(&body["query"])?) > 500 {
                    return Err(StatusCode::BAD_REQUEST);
                }
                let found = self.memories.get(bank).ok_or(StatusCode::NOT_FOUND)?.iter();
                Ok(json!({"results": found.map(|text| json!({"id": "1", "text": text})).collect::<Vec<_>>()}))
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }
}

/// A dimension for each topic, and one for texts of none. The answers come last first, and not as unit vectors.
fn embeddings(body: &Value) -> Answer {
    only(body, "model input encoding_format dimensions user")?;
    let mut topics = [["puppy", "dog"], ["espresso", "coffee"]];
    topics.rotate_left(usize::from(text(&body["model"])? == "second"));
    let mut data = Vec::new();
    for (index, input) in list(&body["input"])?.iter().enumerate().rev() {
        let input = text(input)?;
        let topic = topics.iter().position(|words| words.iter().any(|word| input.contains(word)));
        let mut embedding = [-0.01; 11];
        embedding[topic.map_or(10, |topic| topic * 9)] = 3.0;
        data.push(json!({"object": "embedding", "index": index, "embedding": embedding}));
    }
    Ok(json!({"object": "list", "data": data, "model": body["model"]}))
}
