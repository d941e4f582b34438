//! What takes time. It follows from the state alone, and each piece can be begun again after a crash.

mod post;
pub mod script;
mod watch;

use perennial_env::Env;
use perennial_protocol::SessionId;

use crate::machine::{Parcel, RunId, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Script,
    Watch,
    Send,
}

pub enum Work {
    Script {
        name: String,
        boot: String,
    },
    /// For a turn that shows no activity.
    Watch {
        session: SessionId,
        label: String,
    },
    Send(Box<Parcel>),
}

pub enum Done {
    /// What it printed, or why it failed.
    Script(Result<String, String>),
    Stalled,
    /// The turn has ended, and its report is in the inbox.
    Watched,
    Sent(Result<(), String>),
}

/// What should be under way.
pub fn due(state: &State) -> impl Iterator<Item = (RunId, Work)> {
    let runs = state.lanes.values().filter_map(|lane| lane.active.as_ref()).filter_map(|run| {
        let work = match &run.session {
            None => Work::Script { name: run.task.script.clone()?, boot: run.boot.clone() },
            Some(session) => Work::Watch { session: session.clone(), label: run.task.label.clone() },
        };
        Some((run.id.clone(), work))
    });
    runs.chain(state.parcels.iter().map(|parcel| (parcel.run.clone(), Work::Send(parcel.clone().into()))))
}

impl Work {
    pub fn stage(&self) -> Stage {
        match self {
            Self::Script { .. } => Stage::Script,
            Self::Watch { .. } => Stage::Watch,
            Self::Send(_) => Stage::Send,
        }
    }

    pub async fn perform(self, env: &Env, run: &RunId) -> Done {
        match self {
            Self::Script { name, boot } => Done::Script(script::run(&env.config(), run, &name, &boot).await),
            Self::Watch { session, label } => watch::turn(env, run, &session, &label).await,
            Self::Send(parcel) => Done::Sent(post::send(&env.live, *parcel).await),
        }
    }
}
