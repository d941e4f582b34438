//! The limit on inactivity. Waiting in a queue, for a person or for a provider does not count.

use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use perennial_env::{Env, tell_owner};
use perennial_protocol::{SessionId, event::Event};
use tokio::time::{Duration, sleep, timeout};

use super::Done;
use crate::machine::RunId;

/// The owner is told of a run that must sleep this long.
const LONG_SLEEP: SignedDuration = SignedDuration::from_mins(5);
const RETRY: Duration = Duration::from_secs(5);

pub async fn turn(env: &Env, run: &RunId, session: &SessionId, label: &str) -> Done {
    let key = run.key();
    loop {
        let mut updates = env.sessions.turn(session, &key);
        let (mut is_waiting, mut questions) = (true, 0_u32);
        loop {
            let limit =
                if is_waiting || questions > 0 { Duration::MAX } else { env.config().cron.inactivity.get() };
            let update = match timeout(limit, updates.next()).await {
                Err(_) => return Done::Stalled,
                Ok(None) => return Done::Watched,
                Ok(Some(Ok(update))) => update,
                Ok(Some(Err(refusal))) => break tracing::warn!(%session, "cannot follow a run: {refusal}"),
            };
            match update.event() {
                Some(Event::Began { .. } | Event::Woke) => is_waiting = false,
                Some(Event::Asked { .. }) => questions += 1,
                Some(Event::Answered { .. }) => questions = questions.saturating_sub(1),
                Some(Event::Slept { until, why }) => {
                    is_waiting = true;
                    if Timestamp::now().duration_until(*until) >= LONG_SLEEP {
                        let notice = env
                            .live
                            .scrub(&format!("The {label} is held up, and will be tried again: {why}"));
                        if let Err(error) =
                            env.store.commit(vec![tell_owner(format!("asleep/{key}"), notice)]).await
                        {
                            tracing::warn!(%session, "cannot report a run that is held up: {error}");
                        }
                    }
                }
                _ => {}
            }
        }
        sleep(RETRY).await;
    }
}
