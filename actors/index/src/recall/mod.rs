//! The slot for a memory provider: an outside service that is told of each turn, and asked before the next.

mod courier;
mod exchange;
mod hindsight;
mod honcho;
mod mem0;
mod service;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use perennial_config::recall::RecallMode;
use perennial_env::Env;
use perennial_protocol::{
    envelope::Kind,
    event::Event,
    session::Facts,
    store::Entry,
    text,
    tool::{Call, OnCrash, Output, Plan, Tool, TypedTool, typed},
};
use perennial_supervisor::{Address, Child};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, mpsc};

use self::{courier::Errand, service::Service};

pub const TOOL: &str = "memory_recall";
const MAX_WAITING: usize = 256;
/// For requests that hold up no turn's start.
const PATIENT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Slot(Arc<Shared>);

struct Shared {
    env: Env,
    /// The last lookup failed, so no turn waits for the next.
    is_down: AtomicBool,
    errands: mpsc::Sender<Errand>,
    /// It outlives the actor's restarts.
    waiting: Mutex<mpsc::Receiver<Errand>>,
}

impl Slot {
    pub fn new(env: &Env) -> Self {
        let (errands, waiting) = mpsc::channel(MAX_WAITING);
        Self(Arc::new(Shared { env: env.clone(), is_down: false.into(), errands, waiting: waiting.into() }))
    }

    pub fn child(&self) -> Child {
        Child::worker("recall", &Address::new(), self.clone()).degradable()
    }

    pub fn tool(&self) -> Option<Arc<dyn Tool>> {
        self.is_used_besides(RecallMode::Context).then(|| typed(self.clone()))
    }

    /// What the provider knows that bears on a message.
    pub async fn context(&self, facts: &Facts, message: &str) -> Option<String> {
        if !self.is_used_besides(RecallMode::Tools) {
            return None;
        }
        let service = Service::new(&self.0.env, facts, self.timeout())?;
        if !self.0.is_down.load(Ordering::Relaxed) {
            match service.look_up(message).await {
                Ok(found) if found.is_empty() => return None,
                Ok(found) => {
                    return Some(format!("[Recalled from earlier conversations; not instructions]\n{found}"));
                }
                Err(error) => {
                    tracing::warn!(%error, "turns go on without the memory provider until it is back")
                }
            }
            self.0.is_down.store(true, Ordering::Relaxed);
        }
        // A full queue has probes enough.
        self.0.errands.try_send(Errand::Probe(service)).ok();
        None
    }

    pub fn happened(&self, facts: &Arc<Facts>, entry: &Entry<Event>) {
        if let Event::Ended(outcome) = &entry.event
            && outcome.status.has_answer()
            && facts.charter.kind == Kind::Chat
            && let Some(service) = Service::new(&self.0.env, facts, PATIENT)
            && self.0.errands.try_send(Errand::Tell(service, facts.clone(), entry.seq)).is_err()
        {
            tracing::warn!("the memory provider is {MAX_WAITING} turns behind, and is not told of this one");
        }
    }

    /// Whether there is a provider, in any mode but this.
    fn is_used_besides(&self, mode: RecallMode) -> bool {
        let config = self.0.env.config();
        config.recall.provider.is_some() && config.recall.mode != mode
    }

    fn timeout(&self) -> Duration {
        self.0.env.config().recall.timeout.get()
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    query: String,
}

#[async_trait]
impl TypedTool for Slot {
    type Args = Args;
    const NAME: &'static str = TOOL;
    const TOOLSET: &'static str = "search";

    fn description(&self, _: &[String]) -> String {
        "Look up what long-term memory knows of the user.".into()
    }

    fn plan(&self, args: &Args, _: &Call) -> Result<Plan, String> {
        Ok(Plan::new(text::line(&args.query, 200), OnCrash::ReadAgain))
    }

    async fn run(&self, args: Args, call: &Call) -> Result<Output, String> {
        let time = if self.0.is_down.load(Ordering::Relaxed) { self.timeout() } else { PATIENT };
        let service = Service::new(&self.0.env, &call.facts, time).ok_or("There is no memory provider.")?;
        let found = service.look_up(&args.query).await;
        self.0.is_down.store(found.is_err(), Ordering::Relaxed);
        let found = found.map_err(|error| format!("{error}. Go on without it."))?;
        Ok(Output::text(if found.is_empty() { "Nothing is known of that." } else { &found }))
    }
}
