//! What an event sends elsewhere. It is committed with the event, so it happens exactly once.

use jiff::Timestamp;
use perennial_protocol::{
    StreamId,
    envelope::{
        Attendance, Body, Charter, Envelope, Kind, News, Prompt, ReplyTo, Report, Role, Settings, Terms,
        WhenBusy,
    },
    event::{Answer, Question},
    services::jobs::{JobQuestion, JobState},
    store::Op,
    usage::Budget,
};

use super::{Event, Job, Phase, TaskId, verdict};
use crate::plan::Action;

impl Job {
    /// `self` is as the event left it.
    pub fn letters(&self, event: &Event) -> Vec<Op> {
        match event {
            Event::Started(_) | Event::Renewed => {
                self.deadline.map(|at| self.timer("deadline".into(), at)).into_iter().collect()
            }
            Event::Moved { task, to } => match to {
                Phase::Turn { budget, .. } => vec![self.prompt(*task, *budget)],
                Phase::Sleeping { until } | Phase::Retrying { until, .. } => {
                    vec![self.timer(self.head.to_string(), *until)]
                }
                Phase::Asking => self.ask(&self.approval(*task), None),
                _ => Vec::new(),
            },
            Event::Asked(question) => self.ask(&super::view::shown(question), Some(question)),
            Event::Settled(id) => self.reply(News::Settled(id.clone())).into_iter().collect(),
            Event::Cancelling => {
                let talkers = self.tasks().filter(|(_, task)| task.has_session);
                let unfinished = talkers.filter(|(_, task)| !matches!(task.phase, Phase::Done { .. }));
                unfinished.map(|(id, _)| self.put(self.session(id).stream(), Body::Stop)).collect()
            }
            Event::Halted { state, text } if *state != JobState::Cancelled => self.tell(*state, text),
            _ => Vec::new(),
        }
    }

    /// The session that waits for this answer, and what to send it.
    pub fn relay(&self, id: &str, answer: &Answer) -> Option<(StreamId, Body)> {
        let question = self.questions.iter().find(|question| question.id == id)?;
        Some((question.session.stream(), Body::Answer { question: id.into(), answer: answer.clone() }))
    }

    /// Takes a question that is no longer open out of the owner's inbox.
    pub fn withdraw(&self, question: &str) -> Op {
        Op::Take { stream: StreamId::owner(), key: self.question_key(question), after: 0 }
    }

    fn prompt(&self, id: TaskId, budget: Budget) -> Op {
        let (plan, task, words) = (&self.plan, self.task(id), self.words(id));
        // The task is stated every time, so that it outlives a compaction of the history.
        let mut parts = vec![task.note.clone(), words];
        if let Action::Goal { check, .. } = &self.step(id).action {
            parts.push(verdict::INSTRUCTIONS.into());
            parts
                .extend(check.iter().map(|check| format!("The goal is reached when this succeeds: {check}")));
        }
        parts.retain(|part| !part.is_empty());
        let prompt = Prompt {
            content: parts.join("\n\n").into(),
            tainted: self.tainted,
            reply_to: Some(ReplyTo { inbox: crate::stream(&plan.id), tag: self.head.to_string() }),
            when_busy: Some(WhenBusy::Queue),
            settings: Settings { workspace: Some(plan.workspace.clone()), ..plan.settings.clone() },
            terms: Terms {
                attendance: Attendance::Parked,
                patient: true,
                grants: plan.grants.clone(),
                budget,
                deadline: self.deadline,
                ..Terms::default()
            },
            charter: Charter {
                kind: Kind::Job,
                job: Some(plan.id.clone()),
                ceiling: plan.origin.ceiling.clone(),
                ..Charter::default()
            },
        };
        self.put(self.session(id).stream(), prompt.into())
    }

    /// Only a session's question can be `forwarded`: a flow's own is answered through the job.
    fn ask(&self, question: &JobQuestion, forwarded: Option<&Question>) -> Vec<Op> {
        let (id, title) = (&self.plan.id, &self.plan.title);
        let notice = |jobs| format!("Job {id} ({title}) asks: {question}\n{}", question.hint(jobs, id));
        let news = |jobs| forwarded.map_or_else(|| News::Notice(notice(jobs)), |it| News::Asked(it.clone()));

        let from = forwarded.map(|question| question.session.clone());
        let report = Report::new(from, "", news("perennial jobs"));
        let envelope = Envelope { key: self.question_key(&question.id), ..self.envelope(report.into()) };
        let chat = self.plan.origin.chat.as_ref();
        let shown = chat.map(|chat| self.put(chat.stream(), Report::notice(notice("/jobs")).into()));
        let to_owner = Op::Put { stream: StreamId::owner(), envelope };
        [Some(to_owner), shown, self.reply(news("/jobs"))].into_iter().flatten().collect()
    }

    fn tell(&self, state: JobState, text: &str) -> Vec<Op> {
        let (id, title, chat) = (&self.plan.id, &self.plan.title, &self.plan.origin.chat);
        let jobs = if chat.is_some() { "/jobs" } else { "perennial jobs" };
        let parts = [format!("Job {id} ({title}): {state}."), text.into(), state.hint(jobs, id)];
        let message = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        let Some(chat) = chat else {
            return vec![self.put(StreamId::owner(), Report::notice(message).into())];
        };
        let mut envelope = self.envelope(Body::Note(message.clone()));
        // A note taints its chat unless it is the owner's.
        if self.tainted {
            envelope.sender.role = envelope.sender.role.min(Role::Member);
        }
        let note = Op::Put { stream: chat.stream(), envelope };
        [note].into_iter().chain(self.reply(News::Notice(message))).collect()
    }

    fn reply(&self, news: News) -> Option<Op> {
        let to = self.plan.origin.reply_to.as_ref()?;
        let report = Report::new(self.plan.origin.chat.clone(), to.tag.clone(), news);
        Some(self.put(to.inbox.clone(), report.into()))
    }

    fn question_key(&self, question: &str) -> String {
        format!("job-{}-asks-{question}", self.plan.id)
    }

    fn timer(&self, name: String, at: Timestamp) -> Op {
        let envelope = self.envelope(Body::Timer(name.clone()));
        Op::SetTimer { stream: crate::stream(&self.plan.id), name, at, envelope }
    }

    fn put(&self, stream: StreamId, body: Body) -> Op {
        Op::Put { stream, envelope: self.envelope(body) }
    }

    fn envelope(&self, body: Body) -> Envelope {
        Envelope::keyed(self.key(self.head), self.plan.origin.sender.through("job"), body)
    }
}
