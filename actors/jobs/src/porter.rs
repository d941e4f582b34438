//! Wakes jobs: those with unfinished work at a start, and then each whose inbox gets something.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use perennial_env::{Env, Mode};
use perennial_protocol::{SessionId, StreamId, session::Refusal, store::Change};
use perennial_supervisor::{Address, Context, Pool};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::broadcast::error::RecvError;

use crate::{
    PREFIX,
    runner::{self, Message},
};

/// What the handle, the porter and the runners share.
pub struct Site {
    pub env: Env,
    pub pool: Pool,
    runners: Mutex<HashMap<String, Weak<Address<Message>>>>,
    /// The jobs and sessions that an embedded tree runs.
    adopted: Mutex<HashSet<StreamId>>,
}

impl Site {
    pub fn new(env: &Env) -> Self {
        Self { env: env.clone(), pool: Pool::new(), runners: Mutex::default(), adopted: Mutex::default() }
    }

    /// Whether this process does the stream's work.
    pub fn runs(&self, stream: &StreamId) -> bool {
        self.env.mode == Mode::Daemon || lock(&self.adopted).contains(stream)
    }

    /// Returns whether that is a change.
    pub fn adopt(&self, stream: StreamId) -> bool {
        self.env.mode == Mode::Embedded && lock(&self.adopted).insert(stream)
    }

    /// A daemon runs every session unasked; an embedded tree has to be told.
    pub async fn run_session(&self, session: &SessionId) -> Result<(), Refusal> {
        if !self.runs(&session.stream()) {
            self.env.sessions.resume(session, None).await?;
            self.adopt(session.stream());
        }
        Ok(())
    }

    /// Has the job take its inputs, unless another process holds it and will.
    pub async fn wake(self: &Arc<Self>, job: &str) -> Result<(), Refusal> {
        let address = self.address(job);
        // A runner may stop just as it is woken, so a wake-up is acknowledged.
        loop {
            if address.is_up() && address.call(Message::Wake).await.is_ok() {
                return Ok(());
            }
            match self.pool.start(runner::child(self, job, &address)).await {
                Ok(false) if address.call(Message::Wake).await.is_err() => tokio::task::yield_now().await,
                Err(error) if error.message != runner::HELD => {
                    return Err(Refusal::Unavailable(error.message));
                }
                _ => return Ok(()),
            }
        }
    }

    fn address(&self, job: &str) -> Arc<Address<Message>> {
        let mut runners = lock(&self.runners);
        runners.get(job).and_then(Weak::upgrade).unwrap_or_else(|| {
            let address = Arc::default();
            runners.retain(|_, other| other.strong_count() > 0);
            runners.insert(job.into(), Arc::downgrade(&address));
            address
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub struct Porter(pub Arc<Site>);

impl Actor for Porter {
    type Msg = ();
    type State = ();
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<()>, context: Context) -> Result<(), ActorProcessingErr> {
        let (porter, mut changes) = (self.clone(), self.0.env.store.changes());
        context.clone().spawn(async move {
            porter.look_around(&context).await;
            loop {
                match changes.recv().await {
                    Ok(Change::Inbox(stream)) => porter.wake(&stream, &context),
                    Ok(Change::Elsewhere) | Err(RecvError::Lagged(_)) => {
                        changes = changes.resubscribe();
                        porter.look_around(&context).await;
                    }
                    Ok(Change::Appended(_) | Change::Deleted(_)) => {}
                    Err(RecvError::Closed) => return,
                }
            }
        });
        Ok(())
    }
}

impl Porter {
    async fn look_around(&self, context: &Context) {
        if self.0.env.mode == Mode::Embedded && lock(&self.0.adopted).is_empty() {
            return;
        }
        // A store that fails announces its recovery as a change, which brings us back here.
        let unfinished = self.0.env.store.unfinished(PREFIX).await;
        context.degraded(unfinished.as_ref().err().map(ToString::to_string));
        unfinished.iter().flatten().for_each(|stream| self.wake(stream, context));
    }

    fn wake(&self, stream: &StreamId, context: &Context) {
        let Some(job) = stream.as_str().strip_prefix(PREFIX).filter(|_| self.0.runs(stream)) else { return };
        let (site, job, watcher) = (self.0.clone(), job.to_owned(), context.clone());
        context.spawn(async move {
            if let Err(refusal) = site.wake(&job).await {
                tracing::warn!(job, "cannot go on: {refusal}");
                watcher.degraded(Some(format!("job {job} cannot go on: {refusal}")));
            }
        });
    }
}
