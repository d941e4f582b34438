//! A handle in a running tree, and the pieces of requests and replies.

use std::sync::{Arc, Mutex};

use perennial_config::{Config, Home};
use perennial_env::Live;
use perennial_model::Handle;
use perennial_protocol::message::{Content, Image, Message, ToolResult};
use perennial_protocol::model::*;
use perennial_protocol::tool::ToolSpec;
use perennial_supervisor::{Supervisor, Tree};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::{Response, Server, events, status};

pub struct Rig {
    pub model: Handle,
    pub live: Live,
    pub tree: Tree,
    pub home: Home,
    pub deltas: Mutex<Vec<Delta>>,
    _folder: TempDir,
}

/// The table of a provider that `server` plays.
pub fn table(name: &str, server: &Server, more: &str) -> String {
    format!("[providers.{name}]\nbase_url = '{}/v1'\ncontext_tokens = 100000\n{more}\n", server.url)
}

pub fn load(home: &Home, toml: &str, variables: &[(&str, &str)]) -> Config {
    std::fs::write(home.config_file(), toml).unwrap();
    Config::load_with(home, variables.iter().map(|(name, value)| (name.to_string(), value.to_string())))
        .unwrap()
}

impl Rig {
    pub async fn with(toml: &str, variables: &[(&str, &str)], builtin: Option<Arc<dyn Model>>) -> Self {
        let folder = TempDir::new().unwrap();
        let home = Home::at(folder.path());
        let live = Live::new(load(&home, toml, variables));
        let model = Handle::new(&live, builtin);
        let tree = Supervisor::one_for_one("root").children(model.children()).start().await.unwrap();
        Self { model, live, tree, home, deltas: Mutex::default(), _folder: folder }
    }

    pub async fn new(toml: &str) -> Self {
        Self::with(toml, &[], None).await
    }

    /// The model `a/m`, whose provider has these further settings and plays this script.
    pub async fn playing(settings: &str, script: impl IntoIterator<Item = Response>) -> (Self, Server) {
        let server = Server::playing(script).await;
        (Self::new(&format!("model = 'a/m'\n{}", table("a", &server, settings))).await, server)
    }

    /// The model `a/m` with the fallback `b/m`.
    pub async fn chain(
        settings: &str,
        a: impl IntoIterator<Item = Response>,
        b: impl IntoIterator<Item = Response>,
    ) -> (Self, Server, Server) {
        let (a, b) = (Server::playing(a).await, Server::playing(b).await);
        let tables = table("a", &a, settings) + &table("b", &b, "retries = 0");
        (Self::new(&format!("model = 'a/m'\nfallback_models = ['b/m']\n{tables}")).await, a, b)
    }

    pub async fn send(&self, request: Request) -> Result<Completion, ModelError> {
        self.model.ask(request, &|delta| self.deltas.lock().unwrap().push(delta)).await
    }

    pub async fn ask(&self) -> Result<Completion, ModelError> {
        self.send(request([user("hi")])).await
    }

    /// The text that a client shows: what was streamed since the last retry.
    pub fn shown(&self) -> String {
        self.deltas.lock().unwrap().iter().fold(String::new(), |shown, delta| match delta {
            Delta::Text(text) => shown + text,
            Delta::Reasoning(_) => shown,
            Delta::Retry(_) => String::new(),
        })
    }
}

pub fn request(messages: impl IntoIterator<Item = Message>) -> Request {
    let read = ToolSpec {
        name: "read".into(),
        description: "Reads.".into(),
        parameters: json!({ "type": "object" }),
    };
    let epoch = Epoch { system: "Be brief.".into(), tools: vec![read], ..Epoch::default() };
    Request {
        model: Choice::Default,
        epoch: Arc::new(epoch.into()),
        messages: messages.into_iter().map(|message| Arc::new(message.into())).collect(),
        may_call_tools: true,
        priority: Priority::Person,
        ..Request::auxiliary(&"work".parse().unwrap(), "", user(""))
    }
}

pub fn user(text: &str) -> Message {
    Message::User(text.into())
}

/// The history after `completion`, with a result for each call, as a restart reads it back.
pub fn after(completion: &Completion) -> Vec<Message> {
    let calls = completion.reply.calls.iter();
    let results =
        calls.map(|call| ToolResult { call: call.id.clone(), content: "done".into(), is_error: false });
    let history = [user("hi"), Message::Assistant(completion.reply.clone())];
    let history: Vec<_> = history.into_iter().chain(results.map(Message::Tool)).collect();
    serde_json::from_value(json!(history)).unwrap()
}

pub fn calls(completion: &Completion) -> Vec<(&str, &str)> {
    completion.reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

pub fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] })
}

pub fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
}

/// A whole chat stream of these deltas.
pub fn chat(deltas: impl IntoIterator<Item = Value>) -> Response {
    events(deltas.into_iter().map(delta).chain([finish("stop")])).raw("data: [DONE]\n\n")
}

pub fn say(text: &str) -> Response {
    chat([json!({ "content": text })])
}

pub fn refusal(code: u16, message: &str) -> Response {
    status(code, json!({ "error": { "message": message } }))
}

pub fn picture(text: &str) -> Content {
    Content { text: text.into(), images: vec![Image { media_type: "image/png".into(), data: "PNG".into() }] }
}

pub fn named(model: &str, messages: impl IntoIterator<Item = Message>) -> Request {
    Request { model: Choice::Named(model.into()), ..request(messages) }
}
