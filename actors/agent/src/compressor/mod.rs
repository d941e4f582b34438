//! A session's `compressor` actor. It makes the history smaller while the turn goes on.
//!
//! It writes nothing itself: a compaction is one event, so a kill at any moment leaves the history
//! as it was, and the work is simply due again.

mod cut;
mod summary;

use perennial_protocol::{
    Seq,
    event::{Compaction, Event},
    session::Snapshot,
};
use perennial_supervisor::{Address, Child, Context, TaskHandle};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use self::cut::Cut;
use crate::{machine::State, scene::Scene, session, turn::Ticket};

pub struct Job {
    scene: Scene,
    snapshot: Snapshot,
    cut: Cut,
    previous: Option<String>,
}

impl Job {
    pub fn new(scene: Scene, state: &State, head: Seq, is_requested: bool) -> Self {
        let overflows = state.turn.as_ref().map_or(0, |turn| turn.setbacks.overflows);
        let cut = Cut::choose(&state.history, &scene.config.compression, overflows, is_requested);
        Self { snapshot: scene.snapshot(state, head), scene, cut, previous: state.history.summary.clone() }
    }

    async fn run(self) -> Vec<Event> {
        let Cut { head_until, middle, tail_from, prune } = self.cut;
        let (mut events, mut summary) = (Vec::new(), None);
        if !middle.is_empty() {
            for extension in &self.scene.kit.extensions {
                extension.before_compaction(&self.snapshot).await;
            }
            summary = Some(summary::write(&self.scene, self.previous, &middle, &mut events).await);
        }
        events.push(Event::Compacted(Box::new(Compaction { summary, head_until, tail_from, prune })));
        events
    }
}

/// Starts the actor on first use.
#[derive(Default)]
pub struct Handle {
    address: Address<Message>,
    is_started: bool,
}

impl Handle {
    pub fn start(
        &mut self,
        context: &Context,
        session: &Address<session::Message>,
        ticket: Ticket,
        job: Job,
    ) {
        let is_first = !std::mem::replace(&mut self.is_started, true);
        let child = is_first.then(|| Child::worker("compressor", &self.address, Compressor(session.clone())));
        let (siblings, address) = (context.siblings(), self.address.clone());
        // Either step fails only when the session is on its way down.
        context.spawn(async move {
            if let Some(child) = child {
                siblings.start(child).await.ok();
            }
            address.send(Message::Start(ticket, Box::new(job))).await.ok();
        });
    }

    pub fn abort(&self) {
        self.address.cast(Message::Abort);
    }
}

enum Message {
    Start(Ticket, Box<Job>),
    Abort,
}

#[derive(Clone)]
struct Compressor(Address<session::Message>);

impl Actor for Compressor {
    type Msg = Message;
    type State = (Context, Option<TaskHandle>);
    type Arguments = Context;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        context: Context,
    ) -> Result<Self::State, ActorProcessingErr> {
        Ok((context, None))
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (context, task) = state;
        task.take().iter().for_each(TaskHandle::abort);
        if let Message::Start(ticket, job) = message {
            let session = self.0.clone();
            *task = Some(context.spawn(async move {
                session.cast(session::Message::Done(ticket, job.run().await));
            }));
        }
        Ok(())
    }
}
