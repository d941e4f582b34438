//! The `index` actor: it runs searches side by side, and follows the journal between them.

use std::{sync::Arc, time::Duration};

use perennial_env::{Env, Mode};
use perennial_protocol::{model::Embedder, services::search::SearchAnswer, session::Refusal, store::Change};
use perennial_supervisor::{Address, Child, Context, Reply};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::{
    sync::broadcast::{
        Receiver,
        error::{RecvError, TryRecvError},
    },
    time::{Instant, timeout_at},
};

use crate::{error::Result, library::Library, search::Search};

/// The index is written once sessions have been quiet for this long, or busy for [`LONGEST_LAG`].
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_LAG: Duration = Duration::from_secs(60);
/// Enough to rewrite the part of a large index that held a deleted session.
const STOP_TIME: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Index {
    library: Arc<Library>,
    address: Address<Msg>,
}

pub struct Msg(Search, Reply<Result<SearchAnswer, Refusal>>);

impl Index {
    pub fn new(env: &Env, builtin: Option<Arc<dyn Embedder>>) -> Self {
        Self { library: Arc::new(Library::new(env, builtin)), address: Address::new() }
    }

    pub fn child(&self) -> Child {
        Child::worker("index", &self.address, self.clone()).degradable().stop_within(STOP_TIME)
    }

    pub fn env(&self) -> &Env {
        &self.library.env
    }

    pub fn is_enabled(&self) -> bool {
        self.env().config().search.enabled
    }

    pub async fn search(&self, search: Search) -> Result<SearchAnswer, Refusal> {
        let answer = self.address.call(|reply| Msg(search.clone(), reply)).await;
        answer.map_err(|_| Refusal::Unavailable("search is not running; see `perennial logs`".into()))?
    }

    /// Only a daemon keeps up unasked.
    fn keeps_up(&self) -> bool {
        self.env().mode == Mode::Daemon && self.is_enabled()
    }

    async fn follow(self, mut changes: Receiver<Change>, context: Context) {
        while self.next_work(&mut changes).await.is_some() {
            let latest = Instant::now() + LONGEST_LAG;
            while Instant::now() < latest
                && let Ok(Some(())) = timeout_at(Instant::now() + QUIET, self.next_work(&mut changes)).await
            {
            }
            let outcome = if self.keeps_up() { self.keep_up().await } else { self.library.forget().await };
            context.degraded(outcome.err().map(|fault| fault.to_string()));
        }
    }

    /// Waits for a change that calls for work.
    async fn next_work(&self, changes: &mut Receiver<Change>) -> Option<()> {
        loop {
            let matters = match changes.recv().await {
                Ok(Change::Deleted(stream)) => stream.session().is_some(),
                Ok(Change::Appended(stream)) => self.keeps_up() && stream.session().is_some(),
                Ok(Change::Elsewhere) | Err(RecvError::Lagged(_)) => self.keeps_up(),
                Ok(Change::Inbox(_)) => false,
                Err(RecvError::Closed) => return None,
            };
            if matters {
                return Some(());
            }
        }
    }

    async fn keep_up(&self) -> Result<()> {
        loop {
            let shelf = self.library.current().await?;
            match self.library.encoder() {
                Some(encoder) if self.keeps_up() && encoder.backlog(&shelf.progress) > 0 => {
                    self.library.embed(&encoder).await?;
                }
                _ => return Ok(()),
            }
        }
    }
}

pub struct State {
    context: Context,
    /// Read only at the end, when it still holds the latest.
    changes: Receiver<Change>,
}

impl Actor for Index {
    type Msg = Msg;
    type State = State;
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<Msg>, context: Context) -> Result<State, ActorProcessingErr> {
        context.spawn(self.clone().follow(self.env().store.changes(), context.clone()));
        Ok(State { context, changes: self.env().store.changes() })
    }

    async fn handle(&self, _: ActorRef<Msg>, msg: Msg, state: &mut State) -> Result<(), ActorProcessingErr> {
        let (Msg(search, reply), library) = (msg, self.library.clone());
        state.context.spawn(async move { drop(reply.send(search.run(&library).await)) });
        Ok(())
    }

    /// A command that deletes a session ends at once, and must not leave its text behind.
    async fn post_stop(&self, _: ActorRef<Msg>, state: &mut State) -> Result<(), ActorProcessingErr> {
        loop {
            match state.changes.try_recv() {
                Ok(Change::Deleted(stream)) if stream.session().is_some() => break,
                Ok(_) | Err(TryRecvError::Lagged(_)) => {}
                Err(TryRecvError::Empty | TryRecvError::Closed) => return Ok(()),
            }
        }
        if let Err(error) = self.library.forget().await {
            tracing::warn!(%error, "a deleted session stays in the search index until the next search");
        }
        Ok(())
    }
}
