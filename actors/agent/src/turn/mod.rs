//! A session's `turn` actor. It decides nothing: it carries out work, and reports the events that
//! come of it. Its tasks die with it, and what they started outside the process does not.

mod ask;
pub mod call;
pub mod conclude;
pub mod prepare;

use std::collections::HashMap;

use perennial_protocol::{
    SessionId,
    event::{Event, Outcome, Status},
    session::Update,
};
use perennial_supervisor::{Address, Context, TaskHandle};
use ractor::{Actor, ActorProcessingErr, ActorRef};

use self::{ask::Ask, prepare::Prepare};
use crate::{
    machine::{Call, Phase, State, Work},
    scene::Scene,
    session,
};

/// Tells one start of a piece of work from the next.
pub type Ticket = u64;

pub enum Message {
    Start(Ticket, Box<(Scene, Job)>),
    Abort(Ticket),
}

/// A piece of [`Work`], with what it needs of the state.
pub enum Job {
    Prepare(Prepare),
    Ask(Ask),
    Plan(Call),
    /// With the sub-agents that have a task already.
    Start(Call, Vec<SessionId>),
    Run(Call),
    Cancel(Call),
    Conclude(Outcome),
}

impl Job {
    pub fn new(work: &Work, state: &State, scene: &Scene) -> Self {
        let turn = state.turn.as_ref().expect("work is due only in a turn");
        let call = |id| match &turn.phase {
            Phase::Calling(calls) => {
                calls.get(id).cloned().expect("work is due only for a call of this step")
            }
            _ => unreachable!("work for a call is due only while calling"),
        };
        match work {
            Work::Prepare => Self::Prepare(Prepare::new(state, turn)),
            Work::Ask => Self::Ask(Ask::new(state, turn, scene)),
            Work::Plan(id) => Self::Plan(call(id)),
            Work::Start(id) => {
                Self::Start(call(id), state.pool.all().map(|delegate| delegate.id.clone()).collect())
            }
            Work::Run(id) => Self::Run(call(id)),
            Work::Cancel(id) => Self::Cancel(call(id)),
            Work::Conclude => Self::Conclude(state.ending().expect("only an ending is concluded")),
        }
    }

    async fn carry_out(self, scene: Scene, stream: impl Fn(Update) + Send + Sync) -> Vec<Event> {
        match self {
            Self::Prepare(prepare) => {
                prepare.run(&scene).await.unwrap_or_else(|why| stop(Status::Failed, why))
            }
            Self::Ask(ask) => ask.run(&scene, stream).await,
            Self::Plan(call) => call::plan(&scene, &call).await,
            Self::Start(call, busy) => call::start(&scene, &call, &busy).await,
            Self::Run(call) => call::run(&scene, &call).await,
            Self::Cancel(call) => call::cancel(&scene, &call).await,
            Self::Conclude(outcome) => vec![conclude::run(&scene, outcome).await],
        }
    }
}

fn stop(status: Status, why: impl Into<String>) -> Vec<Event> {
    vec![Event::Stopping { status, why: why.into() }]
}

#[derive(Clone)]
pub struct Runner {
    pub session: Address<session::Message>,
}

impl Actor for Runner {
    type Msg = Message;
    type State = (Context, HashMap<Ticket, TaskHandle>);
    type Arguments = Context;

    async fn pre_start(
        &self,
        _: ActorRef<Message>,
        context: Context,
    ) -> Result<Self::State, ActorProcessingErr> {
        Ok((context, HashMap::new()))
    }

    async fn handle(
        &self,
        _: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (context, tasks) = state;
        match message {
            Message::Start(ticket, order) => {
                let session = self.session.clone();
                let task = context.spawn(async move {
                    let (scene, job) = *order;
                    let stream = |update| {
                        session.cast(session::Message::Streamed(ticket, update));
                    };
                    // Boxed, or the task would hold room for it several times over.
                    let events = Box::pin(job.carry_out(scene, stream)).await;
                    session.cast(session::Message::Done(ticket, events));
                });
                tasks.retain(|_, task| !task.is_finished());
                tasks.insert(ticket, task);
            }
            Message::Abort(ticket) => tasks.remove(&ticket).iter().for_each(TaskHandle::abort),
        }
        Ok(())
    }
}
