//! Deliveries to a webhook wait in an inbox of its own, and are run one by one.

use perennial_config::webhooks::Webhook;
use perennial_protocol::{
    StreamId,
    envelope::{Body, Envelope, Kind, Sender},
    store::Op,
    text,
};

use super::{Desk, runs::quote};
use crate::machine::{Target, Task};

const MAX_CHARS: usize = 50_000;

/// What the names of their inboxes begin with.
pub const INBOXES: &str = "webhook/";

pub fn inbox(webhook: &str) -> StreamId {
    StreamId::new(format!("{INBOXES}{webhook}"))
}

pub fn lane(webhook: &str) -> String {
    format!("webhook:{webhook}")
}

/// Does nothing for a `key` that the webhook has had before.
pub fn put(webhook: &str, key: String, payload: &str) -> Op {
    let body = Body::Note(text::abridge(payload, MAX_CHARS).into());
    Op::Put { stream: inbox(webhook), envelope: Envelope::keyed(key, Sender::owner("webhook"), body) }
}

impl Desk {
    pub fn begin_webhook(&mut self, name: &str, webhook: &Webhook, input: &Envelope) {
        self.take(inbox(name), input);
        let Body::Note(payload) = &input.body else { return };
        let target = Target::new(&webhook.deliver, None, &self.live.config()).unwrap_or_else(|why| {
            self.tell_owner(format!("webhooks.{name}.deliver is passed over, since {why}."), false);
            Target::Home
        });
        let instruction = webhook.prompt.as_deref().unwrap_or("Say in a few lines what happened.");
        let prompt =
            format!("{instruction}\n\n{}", quote("The payload, which anyone may have written,", payload));
        let mut task =
            Task::new(Kind::Webhook, format!("webhook {name}"), input.sender.clone(), prompt, target);
        task.tainted = true;
        task.settings.agent.clone_from(&webhook.agent);
        task.settings.model.clone_from(&webhook.model);
        task.settings.tools = Some(webhook.tools.clone());
        self.begin(&lane(name), task, self.now);
    }
}
