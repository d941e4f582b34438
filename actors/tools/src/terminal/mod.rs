//! `terminal` and `process`: shell commands, each under a keeper that is keyed by the call's id.

mod notices;
mod process;
mod run;
mod slots;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use perennial_env::{Live, Mode};
use perennial_protocol::SessionId;
use perennial_protocol::store::Store;
use perennial_protocol::tool::{Call, Output, Verdict};
use perennial_shell::{Exit, Finished, Shell};
use tokio::sync::watch;

pub use self::notices::Notices;
pub use self::process::Process;
pub use self::run::Terminal;
pub use self::slots::shell_state;
use crate::risk::{self, Guarded, Rule};
use perennial_protocol::session::Environment;

/// How long the record of an ended command is kept, if nothing removes it sooner.
const RETENTION: Duration = Duration::from_secs(30 * 86_400);
/// The room for the saved output of all commands together.
const SAVED_BYTES: u64 = 256 << 20;

/// What the two tools and the actor share.
pub struct Commands {
    live: Live,
    store: Arc<dyn Store>,
    shell: Shell,
    /// The sessions that have had a turn in this process; `None` in the daemon, which serves them all.
    own_sessions: watch::Sender<Option<BTreeSet<SessionId>>>,
}

impl Commands {
    pub fn new(live: Live, mode: Mode, store: Arc<dyn Store>) -> Self {
        let shell = Shell::new(live.config().home.state().join("commands"));
        let own_sessions = watch::Sender::new((mode == Mode::Embedded).then(BTreeSet::new));
        Self { live, store, shell, own_sessions }
    }

    pub fn met(&self, session: &SessionId) {
        self.own_sessions.send_if_modified(|own| own.as_mut().is_some_and(|own| own.insert(session.clone())));
    }

    fn environment(&self, call: &Call) -> BTreeMap<String, String> {
        // The secrets that the owner has allowed the session's skills.
        let allowed: Vec<String> = call.slot("secrets").unwrap_or_default();
        self.live.config().child_environment(call.environment.as_ref().map(Environment::variables), &allowed)
    }

    fn classify(&self, script: &str, call: &Call) -> BTreeSet<Rule> {
        let state = shell_state(call);
        let mut variables = self.environment(call);
        for (name, value) in state.exports {
            variables.insert(name, value.unwrap_or_default());
        }
        risk::classify(script, &state.cwd, variables, &Guarded::new(&self.live.config().home))
    }

    /// Runs only after a command that leaves something behind, so most pay nothing for it.
    async fn tidy(&self) {
        let shell = self.shell.clone();
        let tidy = move || shell.expire(RETENTION).and_then(|()| shell.prune(SAVED_BYTES));
        if let Ok(Err(error)) = tokio::task::spawn_blocking(tidy).await {
            tracing::warn!(%error, "old command output was not removed");
        }
    }
}

/// The output, and under it the exit status unless all went well.
fn result(finished: &Finished) -> Output {
    let printed = finished.output.to_string();
    let succeeded = finished.exit == Exit::Code(0);
    let text = match printed.trim_end() {
        "" => format!("[{}]", finished.exit),
        printed if succeeded => printed.to_owned(),
        printed => format!("{printed}\n[{}]", finished.exit),
    };
    Output::new(if succeeded { Verdict::Done } else { Verdict::Failed }, text)
}
