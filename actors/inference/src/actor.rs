//! The actor that owns the process: one job at a time, people first, and no process while idle.

use std::{collections::VecDeque, path::PathBuf};

use perennial_env::Live;
use perennial_protocol::model::Priority;
use perennial_supervisor::{Context, TaskHandle};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    process::Process,
    wire::{Job, Report},
};

#[derive(Clone)]
pub struct Inference {
    pub live: Live,
    pub program: PathBuf,
}

pub enum Msg {
    Queue(Work),
    Finished(anyhow::Result<Box<Process>>),
    /// The process has had nothing to do for a while.
    Rested,
}

pub struct Work {
    pub job: Job,
    pub priority: Priority,
    pub listener: UnboundedSender<Report>,
}

pub struct State {
    context: Context,
    waiting: VecDeque<Work>,
    phase: Phase,
}

enum Phase {
    Unloaded,
    Busy,
    Idle { process: Box<Process>, timer: TaskHandle },
}

impl Actor for Inference {
    type Msg = Msg;
    type State = State;
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<Msg>, context: Context) -> Result<State, ActorProcessingErr> {
        Ok(State { context, waiting: VecDeque::new(), phase: Phase::Unloaded })
    }

    async fn handle(&self, me: ActorRef<Msg>, msg: Msg, state: &mut State) -> Result<(), ActorProcessingErr> {
        match msg {
            Msg::Queue(work) => {
                let place = state.waiting.partition_point(|ahead| ahead.priority <= work.priority);
                state.waiting.insert(place, work);
            }
            Msg::Finished(process) => {
                let (me, rest) = (me.clone(), self.live.config().builtin.unload_after.get());
                let timer = state.context.spawn(async move {
                    tokio::time::sleep(rest).await;
                    me.send_message(Msg::Rested).ok();
                });
                state.phase = Phase::Idle { process: process?, timer };
            }
            Msg::Rested if matches!(state.phase, Phase::Idle { .. }) => state.phase = Phase::Unloaded,
            Msg::Rested => {}
        }
        self.start_next(me, state);
        Ok(())
    }
}

impl Inference {
    fn start_next(&self, me: ActorRef<Msg>, state: &mut State) {
        state.waiting.retain(|work| !work.listener.is_closed());
        let is_free = !matches!(state.phase, Phase::Busy);
        let Some(work) = state.waiting.pop_front_if(|_| is_free) else { return };
        let (config, program) = (self.live.config(), self.program.clone());
        let loaded = match std::mem::replace(&mut state.phase, Phase::Busy) {
            Phase::Idle { process, timer } => {
                timer.abort();
                Some(process).filter(|process| process.threads == config.builtin.threads)
            }
            Phase::Unloaded | Phase::Busy => None,
        };
        state.context.spawn(async move {
            let run = async {
                let mut process =
                    loaded.map_or_else(|| Process::start(&program, &config).map(Box::new), Ok)?;
                process.run(work.job, &work.listener).await?;
                Ok(process)
            };
            let outcome = run.await;
            me.send_message(Msg::Finished(outcome)).ok();
        });
    }
}
