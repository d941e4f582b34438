//! Learning in the background: reviews after turns, the flush before a compaction, and nightly consolidation.

mod dream;
mod due;
mod fork;
mod themes;
mod thread;

use std::{collections::VecDeque, time::Duration};

use jiff::{Timestamp, civil::Time};
use perennial_config::Config;
use perennial_env::Mode;
use perennial_protocol::{SessionId, session::Refusal, store::Change};
use perennial_supervisor::{Context, Reply};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::broadcast::error::RecvError;

pub use self::{
    dream::dream,
    due::{flush, is_reviewed, sweep},
};
use crate::Handle;

/// Without a daemon, a review waits this long: a one-shot run is gone by then, and has paid for no request
/// whose answer it would not hear.
const LINGER: Duration = Duration::from_secs(2);

/// Whether a session was due.
type Verdict = Reply<Result<bool, Refusal>>;

pub enum Message {
    TurnEnded(SessionId),
    /// Reviews a session if it is due.
    Consider(SessionId, Option<Verdict>),
    Considered,
    /// Starts an agent's curator, unless there is one.
    Enlist(String),
}

/// Runs reviews one at a time. Its queue is only a list of wake-ups: what is due is in the journals.
#[derive(Clone)]
pub struct Reviewer(pub Handle);

pub struct State {
    context: Context,
    queue: VecDeque<(SessionId, Option<Verdict>)>,
    is_busy: bool,
}

impl Actor for Reviewer {
    type Msg = Message;
    type State = State;
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<Message>, context: Context) -> Result<State, ActorProcessingErr> {
        if self.0.env.mode == Mode::Daemon {
            context.spawn(nightly(self.0.clone()));
            context.spawn(forget_deleted(self.0.clone()));
        }
        Ok(State { context, queue: VecDeque::new(), is_busy: false })
    }

    async fn handle(
        &self,
        me: ActorRef<Message>,
        message: Message,
        state: &mut State,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::TurnEnded(session) if self.0.env.mode == Mode::Embedded => {
                let me = me.clone();
                state.context.spawn(async move {
                    tokio::time::sleep(LINGER).await;
                    me.cast(Message::Consider(session, None)).ok();
                });
            }
            Message::TurnEnded(session) | Message::Consider(session, None) => {
                if !state.queue.iter().any(|(queued, _)| *queued == session) {
                    state.queue.push_back((session, None));
                }
            }
            Message::Consider(session, reply) => state.queue.push_back((session, reply)),
            Message::Considered => state.is_busy = false,
            Message::Enlist(agent) => drop(state.context.siblings().start(self.0.curator(&agent)).await?),
        }
        if !state.is_busy
            && let Some((session, reply)) = state.queue.pop_front()
        {
            state.is_busy = true;
            let handle = self.0.clone();
            state.context.spawn(async move {
                match (due::review(&handle, &session).await, reply) {
                    (outcome, Some(reply)) => drop(reply.send(outcome)),
                    (Err(error), None) => tracing::warn!(%session, "a review failed: {error}"),
                    (Ok(_), None) => {}
                }
                me.cast(Message::Considered).ok();
            });
        }
        Ok(())
    }
}

/// Consolidates and catches up on reviews at the start, in case a night was missed, and then each night.
async fn nightly(handle: Handle) {
    loop {
        if handle.env.config().learning.enabled {
            catch_up(&handle).await;
        }
        let since = Timestamp::now();
        loop {
            let wait = Timestamp::now().duration_until(next_night(&handle.env.config(), since));
            tokio::select! {
                () = tokio::time::sleep(wait.try_into().unwrap_or_default()) => break,
                () = handle.env.live.changed() => {}
            }
        }
    }
}

async fn catch_up(handle: &Handle) {
    match handle.env.config().agent_names() {
        Ok(agents) => {
            for agent in agents {
                match dream(handle, &agent).await {
                    Ok(dream) => dream.remarks.iter().for_each(|remark| tracing::info!(agent, "{remark}")),
                    Err(error) => tracing::warn!(agent, "consolidation failed: {error}"),
                }
            }
        }
        Err(error) => tracing::warn!("cannot list the agents: {error}"),
    }
    if let Err(error) = sweep(handle).await {
        tracing::warn!("a review failed: {error}");
    }
}

fn next_night(config: &Config, after: Timestamp) -> Timestamp {
    let zone = config.timezone();
    let hour = Time::constant(config.learning.dream_hour, 0, 0, 0);
    let days = std::iter::successors(Some(zone.to_datetime(after).date()), |day| day.tomorrow().ok());
    let mut nights = days.filter_map(|day| zone.to_timestamp(day.to_datetime(hour)).ok());
    nights.find(|night| *night > after).unwrap_or(Timestamp::MAX)
}

/// What a fork said of a session goes when the session does.
async fn forget_deleted(handle: Handle) {
    let mut changes = handle.env.store.changes();
    loop {
        match changes.recv().await {
            Ok(Change::Deleted(stream)) => {
                if let Some(session) = stream.session()
                    && let Err(error) = thread::forget(&*handle.env.store, &session).await
                {
                    tracing::warn!(%session, "cannot delete a session's reviews: {error}");
                }
            }
            Ok(_) | Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return,
        }
    }
}
