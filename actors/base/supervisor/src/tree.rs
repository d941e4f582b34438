//! The handle on a whole tree.

use std::fmt;
use std::sync::Arc;

use tokio::sync::{broadcast, oneshot, watch};

use crate::child::Launch;
use crate::life::{Life, Order};
use crate::record::Record;
use crate::running::Message;
use crate::{Child, Event, Exit, Node, Pool, Restart, StartError};

/// Nothing is running, or waiting to restart, at this path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no actor is running at `{0}`")]
pub struct NoSuchActor(pub String);

/// Watches and stops a tree. Dropping the handle leaves the tree running.
///
/// [`Tree::default`] makes one for [`Supervisor::start_as`](crate::Supervisor::start_as), good for one start.
#[derive(Clone)]
pub struct Tree {
    root: Arc<Record>,
    life: Arc<Life>,
    stage: watch::Sender<Stage>,
}

#[derive(PartialEq)]
enum Stage {
    Unstarted,
    Started,
    Ended(Exit),
}

impl Default for Tree {
    fn default() -> Self {
        Self { root: Record::root(), life: Life::new(None), stage: watch::Sender::new(Stage::Unstarted) }
    }
}

impl Tree {
    pub(crate) async fn start(&self, root: Child) -> Result<(), StartError> {
        let name = root.name.clone();
        if !self.begin(Stage::Started) {
            return Err(StartError::new(&name, "this tree has been started or stopped before"));
        }
        let (started, has_started) = oneshot::channel();
        let launch = Launch {
            life: self.life.clone(),
            record: self.root.clone(),
            restart: Restart::Temporary,
            previous: None,
            siblings: Pool::default(),
            started: Box::new(|| started.send(()).unwrap_or_default()),
        };
        let stage = self.stage.clone();
        let run = tokio::spawn(async move {
            let outcome = root.run(launch).await;
            drop(root);
            let exit = outcome.clone().unwrap_or_else(|error| Exit::Failed(error.message));
            stage.send_replace(Stage::Ended(exit));
            outcome
        });
        if has_started.await.is_ok() {
            return Ok(());
        }
        Err(match run.await {
            Ok(Err(error)) => error,
            Ok(Ok(Exit::Failed(reason))) => StartError::new(&name, reason),
            Ok(Ok(_)) => StartError::interrupted(&name),
            Err(panic) => StartError::new(&name, panic),
        })
    }

    /// Moves on to `next`, if nothing has happened to the tree yet.
    fn begin(&self, next: Stage) -> bool {
        self.stage.send_if_modified(|stage| {
            let unstarted = *stage == Stage::Unstarted;
            if unstarted {
                *stage = next;
            }
            unstarted
        })
    }

    /// Every child below the root, each before its own children. It waits on no actor.
    pub async fn snapshot(&self) -> Vec<Node> {
        let mut nodes = Vec::new();
        self.root.list(0, &mut nodes);
        nodes
    }

    /// Crashes a worker, or a supervisor with all below it, and waits until it is gone. No `post_stop`
    /// runs. Unless it is temporary it restarts at once, and that does not count towards intensity.
    pub async fn kill(&self, path: impl AsRef<str>) -> Result<(), NoSuchActor> {
        let (reply, answer) = oneshot::channel();
        let missing = || NoSuchActor(path.as_ref().to_owned());
        let (supervisor, id) = self.root.find(path.as_ref()).ok_or_else(missing)?;
        supervisor.post(Message::Kill(id, reply));
        answer.await.map_err(|_| NoSuchActor(path.as_ref().to_owned()))
    }

    /// Stops every child, last first, and waits until all are gone.
    pub async fn stop(&self) {
        self.life.give(Order::Stop, true);
        self.begin(Stage::Ended(Exit::Normal));
        self.stopped().await;
    }

    /// Waits until the root has been stopped or has given up.
    pub async fn stopped(&self) -> Exit {
        match self.stage.subscribe().wait_for(|stage| matches!(stage, Stage::Ended(_))).await.as_deref() {
            Ok(Stage::Ended(exit)) => exit.clone(),
            _ => unreachable!("this handle keeps the channel open"),
        }
    }

    /// Changes of state from now on. A reader more than 1,024 events behind misses the oldest.
    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.root.events.subscribe()
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tree").finish_non_exhaustive()
    }
}
