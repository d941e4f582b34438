//! Runs event hooks one at a time, in order, beside the turns.

use std::sync::OnceLock;

use perennial_env::Live;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::run::run;

const MAX_WAITING: usize = 256;

/// Its task starts with the first hook, and ends when this is dropped.
#[derive(Default)]
pub struct Queue(OnceLock<mpsc::Sender<Work>>);

enum Work {
    Run { live: Live, command: String, input: Value },
    Flush(oneshot::Sender<()>),
}

impl Queue {
    pub fn push(&self, live: &Live, command: &str, input: Value) {
        let queue = self.0.get_or_init(|| {
            let (queue, waiting) = mpsc::channel(MAX_WAITING);
            tokio::spawn(work(waiting));
            queue
        });
        if queue.try_send(Work::Run { live: live.clone(), command: command.into(), input }).is_err() {
            tracing::warn!("a hook was skipped, because {MAX_WAITING} are waiting");
        }
    }

    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        if let Some(queue) = self.0.get()
            && queue.send(Work::Flush(done)).await.is_ok()
        {
            flushed.await.ok();
        }
    }
}

async fn work(mut waiting: mpsc::Receiver<Work>) {
    while let Some(work) = waiting.recv().await {
        match work {
            Work::Flush(done) => drop(done),
            Work::Run { live, command, input } => {
                if let Err(why) = run(&live, &command, &input, None).await {
                    tracing::warn!(event = input["event"].as_str(), "a hook {why}");
                }
            }
        }
    }
}
