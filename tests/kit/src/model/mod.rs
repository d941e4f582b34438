//! The mock model: a strict, scripted server on 127.0.0.1.

mod request;
mod script;
mod server;
mod wire;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio::sync::oneshot;

pub use self::request::{Call, Message, Request, Role};
pub use self::script::{
    Failure, Gate, Script, Step, call, call_raw, calls, fail, repeat_last_result, say, shell,
};
pub use self::wire::{Format, Refusal};
use crate::eventually;

/// The key that a mock model accepts, unless told otherwise.
pub const KEY: &str = "sk-mock-5f1d9c0e7b2a4683";

/// Tokens billed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

/// When a request had arrived, and when its reply began.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub received: Instant,
    pub answered: Instant,
}

struct State {
    script: Script,
    keys: Vec<String>,
    context: Option<u64>,
    recording: bool,
    requests: Vec<Arc<Request>>,
    refusals: Vec<Refusal>,
    timings: Vec<Timing>,
    usage: Usage,
    accepted: usize,
    in_flight: usize,
    peak: usize,
    /// By the hash of a history.
    attempts: HashMap<u64, usize>,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Serves every [`Format`] from a thread of its own, until it is dropped.
pub struct MockModel {
    address: SocketAddr,
    state: Shared,
    _stop: oneshot::Sender<()>,
}

impl MockModel {
    pub fn start(script: impl Into<Script>) -> Self {
        let state = Shared(Arc::new(Mutex::new(State {
            script: script.into(),
            keys: vec![KEY.into()],
            context: None,
            recording: true,
            requests: Vec::new(),
            refusals: Vec::new(),
            timings: Vec::new(),
            usage: Usage::default(),
            accepted: 0,
            in_flight: 0,
            peak: 0,
            attempts: HashMap::new(),
        })));
        let (stop, stopped) = oneshot::channel();
        Self { address: server::start(state.clone(), stopped), state, _stop: stop }
    }

    /// The `base_url` of a provider: `http://127.0.0.1:PORT/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn set_script(&self, script: impl Into<Script>) {
        self.state.lock().script = script.into();
    }

    /// Accepts these keys alone; given none, it asks for none.
    pub fn accept_keys(&self, keys: &[&str]) {
        self.state.lock().keys = keys.iter().map(ToString::to_string).collect();
    }

    /// Refuses a request of more [tokens](Request::tokens) than this.
    pub fn limit_context(&self, tokens: u64) {
        self.state.lock().context = Some(tokens);
    }

    /// Keeps counts and times from now on, but no requests.
    pub fn stop_recording(&self) {
        self.state.lock().recording = false;
    }

    /// Every request that was not refused, scripted failures included, in order of arrival.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.state.lock().requests.clone()
    }

    pub fn last_request(&self) -> Arc<Request> {
        self.state.lock().requests.last().cloned().expect("the model got no request")
    }

    /// The number of [`requests`](Self::requests), recorded or not.
    pub fn count(&self) -> usize {
        self.state.lock().accepted
    }

    pub async fn wait_for_requests(&self, count: usize) {
        eventually(&format!("{count} request(s) to the model"), async || self.count() >= count).await;
    }

    pub fn refusals(&self) -> Vec<Refusal> {
        self.state.lock().refusals.clone()
    }

    /// One for each reply that began.
    pub fn timings(&self) -> Vec<Timing> {
        self.state.lock().timings.clone()
    }

    /// The sum over the replies that were sent to their end.
    pub fn usage(&self) -> Usage {
        self.state.lock().usage
    }

    pub fn in_flight(&self) -> usize {
        self.state.lock().in_flight
    }

    pub fn peak_in_flight(&self) -> usize {
        self.state.lock().peak
    }
}
