//! What an input means to a job. One that has been overtaken means nothing.

use jiff::Timestamp;
use perennial_protocol::{
    Seq,
    envelope::News,
    event::{Answer, Outcome, Status},
    services::jobs::JobState,
    text,
};
use perennial_shell::Exit;
use serde::{Deserialize, Serialize};

use super::{
    Event, Job, Phase, Task, TaskId, after,
    verdict::{self, Verdict},
};
use crate::plan::{Action, Plan};

/// Turns in a row with no tool call and no accepted verdict, after which a goal is blocked.
const MAX_IDLE: u32 = 3;
/// What is kept of a failure's output.
const MAX_WHY: usize = 4000;
const GO_ON: &str = "Go on from where you are. As a reminder, this is your task:";

/// What a person asks of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Start(Box<Plan>),
    Pause,
    Resume { words: Option<String> },
    Cancel,
    Answer { question: String, answer: Answer },
}

impl Job {
    pub fn hear_order(&self, order: &Order) -> Vec<Event> {
        if self.is_cancelling || self.halt.as_ref().is_some_and(|(state, _)| state.is_final()) {
            return match order {
                Order::Answer { question, .. } => self.settle(question),
                _ => Vec::new(),
            };
        }
        match order {
            Order::Pause if self.halt.is_none() => vec![Event::Paused],
            Order::Start(_) | Order::Pause => Vec::new(),
            Order::Resume { .. } if self.is_paused => vec![Event::Resumed],
            Order::Resume { words } if self.halt.is_some() => {
                let said = words.as_ref().map(|words| format!("The user says: {words}"));
                let note = said.unwrap_or_else(|| "The user asks you to try again.".into());
                let stalled = self.tasks().filter(|(_, task)| matches!(task.phase, Phase::Stalled { .. }));
                let moves = stalled.map(|(task, _)| Event::Moved { task, to: Phase::ready(&note) });
                [Event::Renewed].into_iter().chain(moves).collect()
            }
            Order::Resume { .. } => self.tasks().filter_map(wake).collect(),
            Order::Cancel => vec![Event::Cancelling],
            Order::Answer { question, answer } => {
                let is_it = |task: &Task| task.phase == Phase::Asking && task.question() == *question;
                let Some((task, _)) = self.tasks().find(|(_, task)| is_it(task)) else {
                    return self.settle(question);
                };
                let to = match answer {
                    Answer::Approve(_) => Phase::Done { text: String::new(), is_cut: false },
                    Answer::Text(words) => Phase::stalled(JobState::Failed, format!("Denied: {words}")),
                    Answer::Deny | Answer::Expired => Phase::stalled(JobState::Failed, "Denied."),
                };
                vec![Event::Moved { task, to }]
            }
        }
    }

    pub fn hear_timer(&self, name: &str) -> Vec<Event> {
        self.named(name).and_then(wake).into_iter().collect()
    }

    pub fn hear_news(&self, tag: &str, news: News, now: Timestamp) -> Vec<Event> {
        let outcome = match news {
            News::Ended(outcome) => outcome,
            News::Asked(question) => return vec![Event::Asked(question)],
            News::Settled(question) => return self.settle(&question),
            News::Notice(_) => return Vec::new(),
        };
        let spent = |idle| Event::Spent { usage: outcome.usage, tainted: outcome.tainted, idle };
        // A detached sub-agent's result begins a turn that the job pays for, but did not ask for.
        let Some((task, it @ Task { phase: Phase::Turn { is_shared, .. }, .. })) = self.named(tag) else {
            return vec![spent(None)];
        };
        let to = match outcome.status {
            Status::Answered | Status::OutOfSteps => self.after_answer(task, &outcome, now),
            Status::OutOfBudget if *is_shared => Phase::Ready { note: GO_ON.into(), alone: true },
            Status::OutOfBudget => Phase::stalled(JobState::OutOfBudget, "Its budget is used up."),
            Status::OutOfTime => Phase::stalled(JobState::OutOfBudget, "Its time is up."),
            Status::Stuck | Status::Stopped | Status::Interrupted => {
                Phase::stalled(JobState::Blocked, &outcome.text)
            }
            Status::SetAside => Phase::stalled(JobState::Failed, &outcome.text),
            Status::Unavailable | Status::Failed => self.retry(task, it, outcome.text.clone(), now),
        };
        let is_idle =
            outcome.steps <= 1 && outcome.status.has_answer() && !matches!(to, Phase::Sleeping { .. });
        let to = match to {
            Phase::Ready { .. } if is_idle && it.tally.idle_with_latest() >= MAX_IDLE => {
                idling(&outcome.text)
            }
            to => to,
        };
        vec![spent(is_idle.then_some(task)), Event::Moved { task, to }]
    }

    /// The end of the command that began with event `since`. An error is why its outcome is unknown.
    pub fn hear_exit(
        &self,
        since: Seq,
        ran: Result<(Exit, String, bool), String>,
        now: Timestamp,
    ) -> Vec<Event> {
        let Some((task, it @ Task { phase: Phase::Command { answer, .. }, .. })) =
            self.named(&since.to_string())
        else {
            return Vec::new();
        };
        let to = match (ran, answer) {
            (Ok((Exit::Code(0), ..)), Some(answer)) => self.done(task, answer),
            (Ok((Exit::Code(0), output, is_cut)), None) => {
                Phase::Done { text: output.trim_end().into(), is_cut }
            }
            (Ok((exit @ Exit::NotStarted(_), ..)), Some(_)) => {
                Phase::stalled(JobState::Failed, format!("The check was {exit}"))
            }
            (Ok((exit, output, _)), Some(_)) => {
                let why = failure("check", &exit, &output);
                let is_idling = it.tally.last_idle == it.tally.turns && it.tally.idle >= MAX_IDLE;
                if is_idling { idling(&why) } else { Phase::ready(why) }
            }
            (Ok((exit, output, _)), None) => self.retry(task, it, failure("command", &exit, &output), now),
            // It may have acted, so only a person can have it run again.
            (Err(why), _) => Phase::stalled(JobState::Failed, why),
        };
        vec![Event::Moved { task, to }]
    }

    fn after_answer(&self, id: TaskId, outcome: &Outcome, now: Timestamp) -> Phase {
        let Action::Goal { check, .. } = &self.step(id).action else {
            return match outcome.status {
                Status::OutOfSteps => {
                    self.retry(id, self.task(id), format!("It ran out of steps. {}", outcome.text), now)
                }
                _ => self.done(id, &outcome.text),
            };
        };
        match verdict::split(&outcome.text) {
            (why, Some(Verdict::Blocked)) => Phase::stalled(JobState::Blocked, text::abridge(why, MAX_WHY)),
            (_, Some(Verdict::Sleep(time))) => Phase::Sleeping { until: after(now, time) },
            (answer, _) if check.is_some() => Phase::Unchecked { answer: answer.into() },
            (answer, Some(Verdict::Done)) => self.done(id, answer),
            (_, None) => Phase::ready(GO_ON),
        }
    }

    fn done(&self, id: TaskId, answer: &str) -> Phase {
        let text = text::abridge(answer.trim(), self.room(id)).into_owned();
        Phase::Done { is_cut: text != answer.trim(), text }
    }

    fn retry(&self, id: TaskId, task: &Task, why: String, now: Timestamp) -> Phase {
        match self.step(id) {
            step if task.tally.retries < step.retries => {
                Phase::Retrying { until: after(now, step.retry_after), why }
            }
            _ => Phase::stalled(JobState::Failed, why),
        }
    }

    fn settle(&self, question: &str) -> Vec<Event> {
        let open = self.questions.iter().filter(|open| open.id == question);
        open.map(|open| Event::Settled(open.id.clone())).collect()
    }

    /// The task whose phase began with the event of this number.
    fn named(&self, name: &str) -> Option<(TaskId, &Task)> {
        let since: Seq = name.parse().ok()?;
        self.tasks().find(|(_, task)| task.since == since)
    }
}

fn wake((task, it): (TaskId, &Task)) -> Option<Event> {
    let note = match &it.phase {
        Phase::Sleeping { .. } => "Your sleep is over.".into(),
        Phase::Retrying { why, .. } => format!("Your last turn did not finish: {why}"),
        _ => return None,
    };
    Some(Event::Moved { task, to: Phase::ready(note) })
}

fn failure(what: &str, exit: &Exit, output: &str) -> String {
    format!("The {what} failed ({exit}).\n{}", text::abridge(output, MAX_WHY)).trim_end().into()
}

fn idling(last: &str) -> Phase {
    let last = text::abridge(last, MAX_WHY);
    Phase::stalled(JobState::Blocked, format!("The model did nothing but talk for {MAX_IDLE} turns. {last}"))
}
