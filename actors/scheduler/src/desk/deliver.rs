//! Where answers and notices go.

use perennial_protocol::{
    StreamId,
    envelope::{Body, Envelope, News, ReplyTo, Report, Role, Sender},
    services::cron::CronDelivery,
};

use super::{Desk, runs::RECEIPT, stream};
use crate::machine::{Chat, Event, Parcel, Run, Target};

impl Desk {
    pub(super) fn deliver(&mut self, run: &Run, text: String, tainted: bool) {
        let (id, task) = (run.id.clone(), &run.task);
        let sender = trusted_unless(tainted, task.sender.clone());
        let receipt_to = Some(ReplyTo { inbox: stream(), tag: format!("{RECEIPT}{}", id.key()) });
        let home = self.state().home.clone();
        let notice = |desk: &mut Self| desk.tell_owner(format!("From the {}:\n{text}", task.label), tainted);
        let delivery = match (&task.target, &home) {
            (Target::Nowhere, _) => return,
            (Target::Home, None) => {
                notice(self);
                CronDelivery::Stored
            }
            (Target::Chat(chat), _) | (Target::Home, Some(chat)) => {
                // A terminal or an API client is not listening, so its owner hears of it elsewhere too.
                if chat.outbox.is_none() && task.sender.role == Role::Owner && home.as_ref() != Some(chat) {
                    notice(self);
                }
                if run.session.is_some() && run.session == chat.session {
                    self.send(chat, &sender, News::Notice(text), receipt_to).unwrap_or(CronDelivery::Stored)
                } else {
                    self.say(chat, &sender, &text, receipt_to)
                }
            }
            (target @ (Target::File(_) | Target::Url(_)), _) => {
                self.record(Event::Delivery { run: id.clone(), delivery: CronDelivery::Pending });
                let parcel =
                    Parcel { run: id, label: task.label.clone(), due: run.due, target: target.clone(), text };
                return self.record(Event::Posted(parcel.into()));
            }
        };
        self.record(Event::Delivery { run: id, delivery });
    }

    /// Adds text to a chat's history, and sends it there.
    pub(super) fn say(
        &mut self,
        chat: &Chat,
        sender: &Sender,
        text: &str,
        receipt_to: Option<ReplyTo>,
    ) -> CronDelivery {
        let noted = match &chat.session {
            Some(session) if !self.full.contains(&session.stream()) => {
                self.put(session.stream(), Envelope::new(sender.clone(), Body::Note(text.into())));
                CronDelivery::Stored
            }
            _ => CronDelivery::Failed("its session has too many messages waiting".into()),
        };
        self.send(chat, sender, News::Notice(text.into()), receipt_to).unwrap_or(noted)
    }

    /// Nothing, for a chat on no channel. A notice from no session is one that the channel has to note.
    pub(super) fn send(
        &mut self,
        chat: &Chat,
        sender: &Sender,
        news: News,
        receipt_to: Option<ReplyTo>,
    ) -> Option<CronDelivery> {
        let outbox = chat.outbox.as_ref()?;
        let report = Report { receipt_to, ..Report::new(chat.session.clone(), &outbox.tag, news) };
        self.put(outbox.inbox.clone(), Envelope::new(sender.clone(), report.into()));
        Some(CronDelivery::Pending)
    }

    pub(super) fn tell_owner(&mut self, text: String, tainted: bool) {
        let sender = trusted_unless(tainted, Sender::owner("perennial"));
        self.put(StreamId::owner(), Envelope::new(sender, Report::notice(text).into()));
    }
}

/// A note from anyone but the owner taints the session that takes it.
fn trusted_unless(tainted: bool, sender: Sender) -> Sender {
    if tainted { Sender { role: Role::Guest, ..sender } } else { sender }
}
