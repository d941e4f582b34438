//! A child as data, and one run of it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use ractor::Actor;

use crate::life::{Life, Order};
use crate::record::Record;
use crate::worker::Worker;
use crate::{Address, Context, Exit, Pool, Restart, Supervisor};

const WORKER_DEADLINE: Duration = Duration::from_secs(5);

/// A child could not start. It displays as the child's own message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct StartError {
    /// The child that failed, however deep in the tree.
    pub path: String,
    /// What its `pre_start` returned or panicked with.
    pub message: String,
}

impl StartError {
    pub(crate) fn new(path: &str, message: impl ToString) -> Self {
        Self { path: path.to_owned(), message: message.to_string() }
    }

    pub(crate) fn interrupted(path: &str) -> Self {
        Self::new(path, format!("`{path}` was stopped before it had started"))
    }
}

/// How to start, restart and stop a worker or a supervisor.
#[must_use]
pub struct Child {
    pub(crate) name: Arc<str>,
    pub(crate) body: Arc<dyn Body>,
    pub(crate) restart: Restart,
    pub(crate) degradable: bool,
    pub(crate) significant: bool,
    deadline: Option<Duration>,
}

/// A worker or a supervisor.
pub(crate) trait Body: Send + Sync {
    /// Runs one incarnation, and returns only when nothing is left of it.
    fn run(self: Arc<Self>, launch: Launch) -> BoxFuture<'static, Result<Exit, StartError>>;

    /// Says whether callers of its addresses and pools should expect it back.
    fn expect(&self, expected: bool);
}

/// What an incarnation is given.
pub(crate) struct Launch {
    pub life: Arc<Life>,
    pub record: Arc<Record>,
    pub restart: Restart,
    pub previous: Option<Exit>,
    pub siblings: Pool,
    pub started: Box<dyn FnOnce() + Send>,
}

impl Child {
    /// A worker, reached at `address`. Each start gets a clone of `actor`.
    pub fn worker<A>(name: impl Into<String>, address: &Address<A::Msg>, actor: A) -> Self
    where
        A: Actor<Arguments = Context> + Clone,
    {
        Self::new(name.into().into(), Arc::new(Worker::new(actor, address))).stop_within(WORKER_DEADLINE)
    }

    fn new(name: Arc<str>, body: Arc<dyn Body>) -> Self {
        Self {
            name,
            body,
            restart: Restart::default(),
            degradable: false,
            significant: false,
            deadline: None,
        }
    }

    /// Its name among its siblings.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets when it is started again.
    pub fn restart(self, restart: Restart) -> Self {
        Self { restart, ..self }
    }

    /// Sets how long it has to finish its message and its `post_stop` before it is killed.
    pub fn stop_within(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Its failures, at start too, only make it back off and show as degraded. They restart no sibling
    /// and never escalate.
    pub fn degradable(self) -> Self {
        Self { degradable: true, ..self }
    }

    /// When it stops itself normally, so does its supervisor, whatever its own [`Restart`].
    pub fn significant(self) -> Self {
        Self { significant: true, ..self }
    }

    pub(crate) async fn run(&self, launch: Launch) -> Result<Exit, StartError> {
        let (life, record) = (launch.life.clone(), launch.record.clone());
        let mut run = self.body.clone().run(launch);
        if let Some(deadline) = self.deadline {
            let overdue = async {
                life.ordered(Order::Stop).await;
                tokio::time::sleep(deadline).await;
            };
            tokio::select! {
                outcome = &mut run => return outcome,
                () = overdue => record.failed(&format!("did not stop within {deadline:?}")),
            }
            life.give(Order::Kill, false);
        }
        run.await
    }
}

impl From<Supervisor> for Child {
    fn from(supervisor: Supervisor) -> Self {
        Self::new(supervisor.name.clone(), Arc::new(supervisor))
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child")
            .field("name", &self.name)
            .field("restart", &self.restart)
            .finish_non_exhaustive()
    }
}
