//! The owner's inbox: forwarded to the home chat, or else left for `perennial status`.

use perennial_protocol::{
    StreamId,
    envelope::{Body, Envelope, News},
    event::{About, Question},
};

use super::Desk;
use crate::machine::{Chat, Event};

impl Desk {
    pub fn set_home(&mut self, home: Option<Chat>) {
        self.record(Event::HomeSet(home));
    }

    pub fn forward(&mut self, waiting: &[Envelope]) {
        let home = self.state().home.clone().filter(|home| {
            home.session.as_ref().is_none_or(|session| !self.full.contains(&session.stream()))
        });
        let has = |wanted: &dyn Fn(&News) -> bool| waiting.iter().filter_map(news).any(wanted);
        for input in waiting {
            match (news(input), &home) {
                // A question that was settled while it waited here is no longer worth asking.
                (Some(News::Asked(asked)), _)
                    if has(&|it| matches!(it, News::Settled(id) if *id == asked.id)) => {}
                (Some(News::Settled(id)), _)
                    if has(&|it| matches!(it, News::Asked(asked) if asked.id == *id)) => {}
                (Some(News::Settled(_)), None) => {}
                (Some(News::Notice(text)), Some(home)) => drop(self.say(home, &input.sender, text, None)),
                (Some(news @ (News::Asked(_) | News::Settled(_))), Some(home)) => {
                    if let Some(session) = &home.session {
                        self.put(session.stream(), input.clone());
                    }
                    if let News::Asked(question) = news {
                        self.say(home, &input.sender, &how_to_answer(question), None);
                    }
                    self.send(home, &input.sender, news.clone(), None);
                }
                _ => continue,
            }
            self.take(StreamId::owner(), input);
        }
    }
}

fn news(input: &Envelope) -> Option<&News> {
    if let Body::Report(report) = &input.body { Some(&report.news) } else { None }
}

fn how_to_answer(Question { id, session, about, .. }: &Question) -> String {
    let answer = format!("Answer `/approve {id}` or `/deny {id}`.");
    match about {
        About::Approval { tool, .. } => format!("Session `{session}` waits to use {tool}. {answer}"),
        About::Resume { .. } => format!("Session `{session}` asks whether to go on with old work. {answer}"),
        About::Clarify { .. } => {
            format!("Session `{session}` has a question. Answer it after `/resume {session}`.")
        }
    }
}
