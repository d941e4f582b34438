//! Which input a session takes next, and what each kind of input does.

use perennial_config::{Config, edit};
use perennial_env::Live;
use perennial_protocol::{
    envelope::{Body, Envelope, Kind, News, Prompt, Report, Role, Seed, Sender, WhenBusy},
    event::{About, Answer, Event, Outcome, Question, Scope, Status},
    message::Message,
    store::{Op, StoreError},
};

use super::{
    Session,
    consequences::{self, Alarm},
};
use crate::machine::{Phase, Work};

/// Turns from these origins are not a person's, so no message interrupts or steers them.
const AUTOMATIC: [&str; 4] = ["cron", "heartbeat", "job", "webhook"];

/// What a waiting prompt does to the running turn.
enum Entrance {
    Answers(String),
    Steers,
    Interrupts,
}

impl Session {
    pub(super) async fn read_inbox(&mut self) -> Result<(), StoreError> {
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
        let urgent = self.waiting.iter().position(|input| !waits(input));
        let next =
            self.waiting.first().filter(|input| self.state().turn.is_none() && input.body != Body::Compact);
        let Some(place) = urgent.or(next.map(|_| 0)) else { return self.enter_turn(config) };

        let Envelope { key, sender, body } = self.waiting.remove(place);
        self.writer.take(&key);
        let result = match body {
            // A sub-agent works only within its pool, so steering that comes after its end is dropped.
            Body::Prompt(prompt)
                if self.state().charter.kind == Kind::Delegate
                    && prompt.when_busy == Some(WhenBusy::Steer) =>
            {
                Err("The sub-agent had finished.".into())
            }
            Body::Prompt(prompt) => {
                let steps = prompt.terms.steps.unwrap_or(config.limits.steps);
                self.record(Event::Began { key, sender, prompt, steps });
                return true;
            }
            Body::Report(report) => return self.hear_report(*report),
            Body::Timer(name) => return self.hear_timer(&name),
            Body::Note(text) => self.did(Event::Noted { sender, text }),
            Body::Seed(seed) => self.seed(&sender, *seed),
            Body::Configure(settings) if self.state().opener.is_none() => {
                self.seed(&sender, Seed { settings, ..Seed::default() })
            }
            Body::Configure(settings) => self.did(Event::Configured(settings)),
            Body::Stop => self.stop(&sender, place),
            Body::Answer { question, answer } => self.answer(&sender, &question, answer, config),
            Body::Undo => self.undo(),
            Body::Compact | Body::Other(_) => Err("A session does not take this kind of input.".into()),
        };
        let outcome = result.map_or_else(
            |why| Outcome::new(Status::Failed, why),
            |text| Outcome::new(Status::Answered, text),
        );
        self.record(Event::Handled { key, outcome: Box::new(outcome) });
        true
    }

    /// A turn that sleeps, or asks whether to resume, goes on now.
    pub(super) fn go_on(&mut self) {
        let resume =
            self.state().questions.iter().find(|open| matches!(open.question.about, About::Resume { .. }));
        if let Some(open) = resume {
            self.record(Event::Answered {
                question: open.question.id.clone(),
                answer: Answer::Approve(Scope::Once),
            });
        }
        self.wake_up();
    }

    fn enter_turn(&mut self, config: &Config) -> bool {
        let entrance = |(place, input): (usize, &Envelope)| match &input.body {
            Body::Prompt(prompt) => Some((place, self.entrance(&input.sender, prompt, config)?)),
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

    fn entrance(&self, sender: &Sender, prompt: &Prompt, config: &Config) -> Option<Entrance> {
        let (turn, origin) = self.state().current().filter(|(turn, _)| turn.stopping.is_none())?;
        let is_automatic =
            AUTOMATIC.contains(&origin.sender.origin.as_str()) && sender.origin != origin.sender.origin;
        if sender.person != origin.sender.person || is_automatic {
            return None;
        }
        let clarify =
            self.state().questions.iter().find(|open| matches!(open.question.about, About::Clarify { .. }));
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

    fn did(&mut self, event: Event) -> Result<String, String> {
        self.record(event);
        Ok("Done.".into())
    }

    fn seed(&mut self, sender: &Sender, mut seed: Seed) -> Result<String, String> {
        if !self.state().history.items().is_empty() {
            return Err("This session has a history already.".into());
        }
        let history = std::mem::take(&mut seed.history);
        self.record(Event::Seeded { sender: sender.clone(), seed: Box::new(seed) });
        // An event for each message with its results, so that they can be undone and summarised apart.
        for step in history.chunk_by(|_, next| matches!(next, Message::Tool(_))) {
            let seed = Box::new(Seed { history: step.to_vec(), ..Seed::default() });
            self.record(Event::Seeded { sender: sender.clone(), seed });
        }
        Ok("Done.".into())
    }

    /// Ends all that the sender may end, with the prompts that were queued before `place`.
    fn stop(&mut self, sender: &Sender, place: usize) -> Result<String, String> {
        let may_stop = |other: &Sender| sender.role == Role::Owner || sender.person == other.person;
        let state = self.state();
        let turn =
            state.current().filter(|(turn, origin)| turn.stopping.is_none() && may_stop(&origin.sender));
        let stopping = turn.map(|_| Event::Stopping { status: Status::Stopped, why: "Stopped.".into() });
        let children = state.pool.all().filter(|child| !child.is_recalled && may_stop(&child.origin.sender));
        let events: Vec<_> =
            stopping.into_iter().chain(children.map(|it| Event::Recalled { child: it.id.clone() })).collect();
        let is_dropped =
            |input: &mut Envelope| matches!(input.body, Body::Prompt(_)) && may_stop(&input.sender);
        let dropped: Vec<_> = self.waiting.extract_if(..place, is_dropped).collect();

        let text = if events.is_empty() && dropped.is_empty() { "Nothing is running." } else { "Stopped." };
        self.compressing.abandon();
        events.into_iter().for_each(|event| self.record(event));
        for Envelope { key, sender, body } in dropped {
            let outcome = Outcome::new(Status::Stopped, "Stopped before it began.");
            self.writer.take(&key);
            self.record(Event::Handled { key, outcome: Box::new(outcome.clone()) });
            if let Body::Prompt(prompt) = body
                && let Some(to) = &prompt.reply_to
            {
                let report = consequences::report(&self.room.id, &sender, to, News::Ended(outcome));
                self.writer.stage(report);
            }
        }
        Ok(text.into())
    }

    fn answer(
        &mut self,
        sender: &Sender,
        id: &str,
        answer: Answer,
        config: &Config,
    ) -> Result<String, String> {
        let open = self
            .state()
            .question(id)
            .ok_or_else(|| format!("No question {id} is open: it was answered, or has expired."))?;
        let is_asked =
            self.state().origin.as_ref().is_some_and(|origin| origin.sender.person == sender.person);
        let (is_own, Question { session, about, .. }) = (open.is_own(), open.question.clone());
        if sender.role != Role::Owner && (matches!(about, About::Approval { .. }) || !is_asked) {
            return Err("Only the owner can answer this.".into());
        }
        if !is_own {
            let body = Body::Answer { question: id.into(), answer: answer.clone() };
            self.writer
                .stage(Op::Put { stream: session.stream(), envelope: Envelope::new(sender.clone(), body) });
        } else if let (About::Approval { risks, .. }, Answer::Approve(Scope::Always)) = (&about, &answer) {
            allow_always(config, risks.iter().map(|risk| risk.rule.clone()))?;
        }
        let text = match answer {
            Answer::Approve(Scope::Once) => "Approved.",
            Answer::Approve(Scope::Session) => "Approved for this session.",
            Answer::Approve(Scope::Always) => "Approved, and added to approvals.allow in config.toml.",
            Answer::Deny | Answer::Expired => "Denied.",
            Answer::Text(_) => "Answered.",
        };
        self.record(Event::Answered { question: id.into(), answer });
        Ok(text.into())
    }

    /// Returns the request that was undone.
    fn undo(&mut self) -> Result<String, String> {
        let opening = self.state().history.opening().ok_or("There is nothing to undo.")?;
        let (from, request) = (opening.seq, opening.message.text().to_owned());
        self.compressing.abandon();
        self.record(Event::Undone { from });
        Ok(crate::prompt::without_context(&request).into())
    }

    fn hear_report(&mut self, report: Report) -> bool {
        let child = report.from.filter(|from| self.state().pool.is_running(from));
        let event = match (report.news, child) {
            (News::Ended(outcome), Some(child)) => Event::Reported { child, outcome: Box::new(outcome) },
            (News::Asked(question), _) if self.state().question(&question.id).is_none() => {
                Event::Asked { call: None, question: Box::new(question) }
            }
            (News::Settled(question), _)
                if self.state().question(&question).is_some_and(|open| !open.is_own()) =>
            {
                Event::Answered { question, answer: Answer::Expired }
            }
            (News::Notice(text), _) => Event::Notice(text),
            _ => return true,
        };
        self.record(event);
        true
    }

    /// A timer may have been overtaken by what it was set for.
    fn hear_timer(&mut self, name: &str) -> bool {
        let current = self.state().current().filter(|(turn, _)| turn.stopping.is_none());
        match Alarm::parse(name) {
            Some(Alarm::Wake) => self.wake_up(),
            Some(Alarm::Expiry(id)) if self.state().question(id).is_some() => {
                self.record(Event::Answered { question: id.into(), answer: Answer::Expired });
                self.record(Event::Notice(format!(
                    "Question {id} expired unanswered. Ask again if you still want it done."
                )));
            }
            Some(Alarm::Deadline(key)) if current.is_some_and(|(_, origin)| origin.key == key) => {
                self.record(Event::Stopping {
                    status: Status::OutOfTime,
                    why: "Stopped at its deadline.".into(),
                });
            }
            _ => {}
        }
        true
    }

    fn wake_up(&mut self) {
        if self.state().turn.as_ref().is_some_and(|turn| matches!(turn.phase, Phase::Sleeping)) {
            self.record(Event::Woke);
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

fn allow_always(config: &Config, rules: impl Iterator<Item = String>) -> Result<(), String> {
    let unsaved = |error| format!("Not approved, because the rule cannot be saved: {error}");
    let mut allowed = Config::load(&config.home).map_err(unsaved)?.approvals.allow;
    allowed.extend(rules);
    allowed.sort();
    allowed.dedup();
    edit::set(&config.home, "approvals.allow", allowed.into_iter().collect::<edit::Value>()).map_err(unsaved)
}
