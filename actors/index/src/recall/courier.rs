//! The `recall` actor: it talks to the provider where no turn waits, one request at a time.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use perennial_protocol::{Seq, session::Facts};
use perennial_supervisor::Context;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{Slot, exchange::Exchange, service::Service};

/// In seconds, before each further attempt to tell of a turn.
const PAUSES: [u64; 4] = [1, 4, 15, 60];

pub enum Errand {
    /// Of the turn that ended with this event.
    Tell(Service, Arc<Facts>, Seq),
    /// Sees whether a lookup works again.
    Probe(Service),
    /// Is answered once all before it are done.
    Flush(oneshot::Sender<()>),
}

impl Slot {
    async fn run_errands(self, context: Context) {
        let mut waiting = self.0.waiting.lock().await;
        while let Some(errand) = waiting.recv().await {
            match errand {
                Errand::Tell(service, facts, end) => {
                    let failure = self.tell(&service, &facts, end).await.err();
                    if let Some(error) = &failure {
                        tracing::warn!(session = %facts.session, error, "the memory provider missed a turn");
                    }
                    if failure.is_some() || !self.0.is_down.load(Ordering::Relaxed) {
                        context.degraded(failure);
                    }
                }
                Errand::Probe(service) => {
                    let failure = service.look_up("preferences").await.err();
                    self.0.is_down.store(failure.is_some(), Ordering::Relaxed);
                    context.degraded(failure);
                }
                Errand::Flush(done) => _ = done.send(()),
            }
        }
    }

    async fn tell(&self, service: &Service, facts: &Facts, end: Seq) -> Result<(), String> {
        let exchange = Exchange::read(&self.0.env, facts, end).await.map_err(|error| error.to_string())?;
        let Some(exchange) = exchange else { return Ok(()) };
        let mut pauses = PAUSES.into_iter().map(Duration::from_secs);
        loop {
            match (service.tell(&exchange).await, pauses.next()) {
                (Ok(()), _) => return Ok(()),
                (Err(failure), Some(pause)) if failure.may_repeat => sleep(pause).await,
                (Err(failure), _) => return Err(service.blame(failure)),
            }
        }
    }
}

impl Actor for Slot {
    type Msg = ();
    type State = ();
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<()>, context: Context) -> Result<(), ActorProcessingErr> {
        context.spawn(self.clone().run_errands(context.clone()));
        Ok(())
    }

    /// A one-shot run ends with its turn, and the provider should still hear of it.
    async fn post_stop(&self, _: ActorRef<()>, (): &mut ()) -> Result<(), ActorProcessingErr> {
        let (done, flushed) = oneshot::channel();
        let is_flushed = !self.0.is_down.load(Ordering::Relaxed)
            && self.0.errands.try_send(Errand::Flush(done)).is_ok()
            && timeout(self.timeout(), flushed).await.is_ok();
        if !is_flushed {
            tracing::warn!("the memory provider may have missed the latest turns");
        }
        Ok(())
    }
}
