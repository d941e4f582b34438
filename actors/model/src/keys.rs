//! The provider's actor: it knows which keys are resting, and why.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use perennial_supervisor::{Context, Reply};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::time::Instant;

use crate::fault::{Fault, Kind};

/// However long a provider says to stay away, it is tried again after this: its words may be misread.
const LONGEST_REST: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Keys;

pub enum Message {
    /// Asks for the best of the first `keys` keys.
    Lease {
        keys: usize,
        model: String,
        reply: Reply<Lease>,
    },
    Failed {
        keys: Range<usize>,
        model: String,
        fault: Fault,
    },
    Worked {
        key: usize,
        model: String,
    },
}

pub struct Lease {
    pub key: usize,
    /// Its last failure, unless it has worked since.
    pub fault: Option<Fault>,
    /// Every key is resting, and this one has the least time to go.
    pub resting: bool,
}

pub struct State {
    context: Context,
    /// By key and model, since limits and outages are mostly of one model.
    rests: HashMap<(usize, String), (Instant, Fault)>,
}

impl Actor for Keys {
    type Msg = Message;
    type State = State;
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<Message>, context: Context) -> Result<State, ActorProcessingErr> {
        Ok(State { context, rests: HashMap::new() })
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Lease { keys, model, reply } => drop(reply.send(state.lease(keys, &model))),
            Message::Failed { keys, model, fault } => {
                state.context.degraded(Some(format!("{model}: {}", fault.why)));
                let rest = (Instant::now() + rest(&fault), fault);
                state.rests.extend(keys.map(|key| ((key, model.clone()), rest.clone())));
            }
            Message::Worked { key, model } => {
                state.context.degraded(None);
                state.rests.remove(&(key, model));
            }
        }
        Ok(())
    }
}

impl State {
    /// Keeps to the first key that works, since a provider's cache belongs to an account.
    fn lease(&self, keys: usize, model: &str) -> Lease {
        let now = Instant::now();
        let rest = |key| self.rests.get(&(key, model.to_owned()));
        let ready = |key| rest(key).map_or(now, |(until, _)| now.max(*until));
        let key = (0..keys).min_by_key(|key| ready(*key)).unwrap_or_default();
        Lease { key, fault: rest(key).map(|(_, fault)| fault.clone()), resting: ready(key) > now }
    }
}

fn rest(fault: &Fault) -> Duration {
    let usual = match fault.kind {
        Kind::Throttled => Duration::from_secs(10),
        Kind::Spent | Kind::Denied => Duration::from_secs(60),
        _ => Duration::from_secs(30),
    };
    fault.wait().unwrap_or(usual).min(LONGEST_REST)
}
