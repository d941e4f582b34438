//! How to reach a worker, whichever incarnation of it is alive.

use std::fmt;
use std::time::Duration;

use ractor::{ActorRef, ActorStatus, Message, MessagingErr};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::binding::Binding;

/// A message that has outlived this many actors may be what kills them.
const DEATHS_PER_CALL: usize = 3;

/// A failing handler drops its reply just before it dies. One that lives this long chose to drop it.
const TIME_TO_DIE: Duration = Duration::from_secs(1);

/// Where an actor sends its answer to a call.
pub type Reply<R> = oneshot::Sender<R>;

/// No answer will come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the actor stopped or gave no answer")]
pub struct Gone;

/// A worker's mailbox, across its restarts.
///
/// Senders wait while the worker is yet to start, restarting or backing off, and get [`Gone`] once it
/// has stopped for good. A later [`Child`](crate::Child) may take the address over; if it is made before
/// the old one stops, waiting senders carry over to it.
pub struct Address<M>(pub(crate) Binding<ActorRef<M>>);

impl<M> Address<M> {
    /// An address for a worker that is yet to be declared.
    pub fn new() -> Self {
        Self(Binding::default())
    }

    /// Whether a message sent now would be queued. That is so from just before `pre_start`.
    pub fn is_up(&self) -> bool {
        self.0.current().is_some_and(|actor| actor.get_status() < ActorStatus::Draining)
    }
}

impl<M: Message> Address<M> {
    /// Queues a message, or drops it and returns false if the actor is down.
    pub fn cast(&self, message: M) -> bool {
        self.0.current().is_some_and(|actor| actor.send_message(message).is_ok())
    }

    /// Queues a message as soon as the actor is up.
    pub async fn send(&self, message: M) -> Result<(), Gone> {
        self.deliver(message, &mut 0).await
    }

    /// Asks the actor as soon as it is up, and asks its successor if it dies before it answers.
    ///
    /// Gives up after three deaths, or if the actor drops the [`Reply`] and lives on.
    pub async fn call<R>(&self, message: impl Fn(Reply<R>) -> M) -> Result<R, Gone> {
        let mut generation = 0;
        for _ in 0..DEATHS_PER_CALL {
            let (reply, answer) = oneshot::channel();
            let message = message(reply);
            self.deliver(message, &mut generation).await?;
            if let Some(answer) = self.answer(answer, generation).await {
                return Ok(answer);
            }
            if timeout(TIME_TO_DIE, self.0.lost(generation)).await.is_err() && self.is_up() {
                break;
            }
        }
        Err(Gone)
    }

    /// Like [`call`](Self::call), for a request that must not be handled twice: it is never sent again.
    pub async fn call_once<R>(&self, message: impl FnOnce(Reply<R>) -> M) -> Result<R, Gone> {
        let (reply, answer) = oneshot::channel();
        let mut generation = 0;
        self.deliver(message(reply), &mut generation).await?;
        self.answer(answer, generation).await.ok_or(Gone)
    }

    async fn deliver(&self, mut message: M, generation: &mut u64) -> Result<(), Gone> {
        loop {
            match self.0.next(generation).await?.send_message(message) {
                Ok(()) => return Ok(()),
                Err(MessagingErr::SendErr(refused)) => message = refused,
                Err(_) => return Err(Gone),
            }
        }
    }

    async fn answer<R>(&self, mut answer: oneshot::Receiver<R>, generation: u64) -> Option<R> {
        tokio::select! {
            biased;
            answer = &mut answer => answer.ok(),
            () = self.0.lost(generation) => answer.try_recv().ok(),
        }
    }
}

impl<M> Default for Address<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> fmt::Debug for Address<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Address").field("up", &self.is_up()).finish()
    }
}
