//! A worker's view of its place in the tree.

use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::life::{Life, Order};
use crate::record::Record;
use crate::{Exit, Pool};

/// The argument of every worker's `pre_start`. It belongs to that one incarnation.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    life: Arc<Life>,
    record: Arc<Record>,
    previous: Option<Exit>,
    siblings: Pool,
    tasks: TaskTracker,
    dead: CancellationToken,
    failure: OnceLock<String>,
}

impl Context {
    pub(crate) fn new(life: Arc<Life>, record: Arc<Record>, previous: Option<Exit>, siblings: Pool) -> Self {
        let (tasks, dead, failure) = Default::default();
        Self(Arc::new(Inner { life, record, previous, siblings, tasks, dead, failure }))
    }

    /// Its path in the tree, such as `edge/gateway`.
    pub fn path(&self) -> &str {
        &self.0.record.path
    }

    /// Why it is being started again: its own exit, or that of the sibling or ancestor that took it
    /// down. `None` at its first start, and for a child that a [`Pool`] has just added.
    pub fn previous(&self) -> Option<Exit> {
        self.0.previous.clone()
    }

    /// Runs a task that is dropped when the actor ends, after `post_stop`. Its panic crashes the actor.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> TaskHandle {
        let context = self.clone();
        let task = self.0.tasks.spawn(async move {
            let task = AssertUnwindSafe(task).catch_unwind();
            if let Some(Err(panic)) = context.0.dead.run_until_cancelled(task).await {
                context.fail(panic_message(&*panic));
                context.0.life.give(Order::Kill, false);
            }
        });
        TaskHandle(task.abort_handle())
    }

    /// Its own supervisor. This pool refuses requests once the actor has been told to stop, or is dead.
    pub fn siblings(&self) -> Pool {
        self.0.siblings.clone()
    }

    /// Shows the running actor as degraded for a reason or, with `None`, as well again.
    pub fn degraded(&self, reason: Option<String>) {
        if !self.0.dead.is_cancelled() {
            self.0.record.ailing(reason);
        }
    }

    pub(crate) fn life(&self) -> &Life {
        &self.0.life
    }

    /// The first failure is the cause; later ones follow from it.
    pub(crate) fn fail(&self, reason: String) {
        self.0.failure.get_or_init(|| reason);
    }

    /// Ends the tasks, waits until they are dropped, and returns the failure if there was one.
    pub(crate) async fn finish(&self) -> Option<String> {
        self.0.dead.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.0.failure.get().cloned()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("path", &self.path()).finish_non_exhaustive()
    }
}

/// A task from [`Context::spawn`]. Dropping the handle leaves the task running.
#[derive(Clone, Debug)]
pub struct TaskHandle(AbortHandle);

impl TaskHandle {
    /// Drops the task at its next `await`.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Whether the task has ended, in any way.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    text.unwrap_or("panicked").to_owned()
}
