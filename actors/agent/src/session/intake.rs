//! Which input a session takes next, and how a prompt meets a running turn.

use perennial_config::Config;
use perennial_env::Live;
use perennial_protocol::{
    envelope::{Body, Envelope, Prompt, WhenBusy},
    event::{About, Answer, Event, Outcome, Status},
    message::Message,
    store::StoreError,
};

use super::Session;
use crate::machine::Work;

/// Turns from these origins are not a person's, so no message interrupts or steers them.
const AUTOMATIC: [&str; 4] = ["cron", "heartbeat", "job", "webhook"];

/// An input that has made the session panic this often is set aside.
const MAX_ATTEMPTS: u32 = 3;

/// What a waiting prompt does to the running turn.
enum Entrance {
    Answers(String),
    Steers,
    Interrupts,
}

impl Session {
    pub(super) async fn read_inbox(&mut self) -> Result<(), StoreError> {
        self.must_look = false;
        self.waiting = self.kit.env.store.inbox(&self.room.id.stream()).await?;
        self.waiting.retain(|input| !self.writer.has_taken(&input.key));
        self.waiting.iter_mut().for_each(|input| scrub(&mut input.body, &self.kit.env.live));
        Ok(())
    }

    /// Deals with one input, if any can be.
    pub(super) fn take_input(&mut self, config: &Config) -> bool {
        let waits = |input: &Envelope| {
            matches!(input.body, Body::Prompt(_) | Body::Note(_) | Body::Seed(_) | Body::Undo | Body::Compact)
        };
        // A stop comes first, so that nothing taken before it starts more work.
        let stop = self.waiting.iter().position(|input| input.body == Body::Stop);
        let urgent = stop.or_else(|| self.waiting.iter().position(|input| !waits(input)));
        let next =
            self.waiting.first().filter(|input| self.state().turn.is_none() && input.body != Body::Compact);
        let Some(place) = urgent.or(next.map(|_| 0)) else { return self.enter_turn(config) };

        let input = self.waiting.remove(place);
        let key = input.key.clone();
        self.writer.take(&key);
        if self.room.note_attempt(&key) > MAX_ATTEMPTS {
            let why = "This was set aside: the session crashed each time that it took it up.";
            self.drop_input(input, Outcome::new(Status::SetAside, why));
        } else {
            self.handle(input, place, config);
        }
        self.room.forget_attempts(&key);
        true
    }

    fn enter_turn(&mut self, config: &Config) -> bool {
        let entrance = |(place, input): (usize, &Envelope)| match &input.body {
            Body::Prompt(prompt) => Some((place, self.entrance(input, prompt, config)?)),
            _ => None,
        };
        let Some((place, entrance)) = self.waiting.iter().enumerate().find_map(entrance) else {
            return false;
        };
        if let Entrance::Interrupts = entrance {
            self.record(Event::Stopping {
                status: Status::Interrupted,
                why: "Interrupted by a newer message.".into(),
            });
        } else if let Envelope { key, sender, body: Body::Prompt(prompt) } = self.waiting.remove(place) {
            self.writer.take(&key);
            self.record(match entrance {
                Entrance::Answers(question) => {
                    Event::Answered { question, answer: Answer::Text(prompt.content.text) }
                }
                _ => Event::Steered { key, sender, prompt },
            });
        }
        true
    }

    fn entrance(
        &self,
        Envelope { key, sender, .. }: &Envelope,
        prompt: &Prompt,
        config: &Config,
    ) -> Option<Entrance> {
        let (turn, origin) = self.state().current().filter(|(turn, _)| turn.stopping.is_none())?;
        let is_automatic =
            AUTOMATIC.contains(&origin.sender.origin.as_str()) && sender.origin != origin.sender.origin;
        if sender.person != origin.sender.person || is_automatic {
            return None;
        }
        let clarify =
            self.state().questions.iter().find(|open| matches!(open.question.about, About::Clarify { .. }));
        let is_plain = prompt.content.images.is_empty() && !prompt.tainted;
        let clarify = clarify.filter(|open| is_plain && !open.earlier.contains(key));
        match (prompt.when_busy, clarify, config.when_busy) {
            (None, Some(open), _) => Some(Entrance::Answers(open.question.id.clone())),
            (Some(WhenBusy::Interrupt), ..) | (None, _, perennial_config::WhenBusy::Interrupt) => {
                Some(Entrance::Interrupts)
            }
            (Some(WhenBusy::Steer), ..) | (None, _, perennial_config::WhenBusy::Steer) => {
                let is_between_steps =
                    !self.under_way.contains_key(&Work::Ask) && !self.under_way.contains_key(&Work::Conclude);
                (turn.can_be_steered() && is_between_steps).then_some(Entrance::Steers)
            }
            _ => None,
        }
    }
}

/// Whichever way an input came in, no secret of the owner's goes on to a model.
fn scrub(body: &mut Body, live: &Live) {
    let texts = match body {
        Body::Prompt(prompt) => vec![&mut prompt.content.text],
        Body::Note(text) | Body::Answer { answer: Answer::Text(text), .. } => vec![text],
        Body::Seed(seed) => seed.history.iter_mut().map(Message::text_mut).collect(),
        _ => Vec::new(),
    };
    texts.into_iter().for_each(|text| *text = live.scrub(text));
}
