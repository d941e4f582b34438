//! What people are shown of a job.

use perennial_protocol::{
    event::{About, Question},
    services::jobs::{self, JobQuestion, JobState, JobStep, JobTurn},
    text,
};

use super::{Job, Phase, Task, TaskId};

const MAX_DETAIL: usize = 120;

impl Job {
    pub fn view(&self) -> jobs::Job {
        let turns = self.tasks().filter(|(_, task)| matches!(task.phase, Phase::Turn { .. }));
        let turn = |(id, task): (TaskId, &Task)| JobTurn {
            step: self.step(id).name.clone(),
            session: self.session(id),
            key: self.key(task.since),
        };
        let alarms = self.tasks().filter_map(|(_, task)| match task.phase {
            Phase::Sleeping { until } | Phase::Retrying { until, .. } => Some(until),
            _ => None,
        });
        let questions = self.open_questions();
        let state = match &self.halt {
            Some((state, _)) => *state,
            None if self.is_cancelling => JobState::Cancelling,
            None if self.is_paused => JobState::Paused,
            None if !questions.is_empty() => JobState::Waiting,
            None => self.tasks().map(|(_, task)| task.state()).min().unwrap_or(JobState::Queued),
        };
        jobs::Job {
            id: self.plan.id.clone(),
            title: self.plan.title.clone(),
            state,
            result: self.halt.as_ref().map(|(_, text)| text.clone()),
            starter: self.plan.origin.sender.clone(),
            steps: (0..self.plan.steps.len()).map(|step| self.step_view(step)).collect(),
            running: turns.map(turn).collect(),
            questions,
            turns: self.turns,
            usage: self.usage,
            wakes: alarms.min().filter(|_| !self.is_cancelling),
            created: self.created,
            revision: self.head,
        }
    }

    pub fn open_questions(&self) -> Vec<JobQuestion> {
        let asking = self.tasks().filter(|(_, task)| task.phase == Phase::Asking && !self.is_cancelling);
        asking.map(|(id, _)| self.approval(id)).chain(self.questions.iter().map(shown)).collect()
    }

    pub(super) fn approval(&self, id: TaskId) -> JobQuestion {
        let (tool, preview) = (self.step(id).name.clone(), self.words(id));
        JobQuestion {
            id: self.task(id).question(),
            about: About::Approval { tool, preview, risks: Vec::new() },
        }
    }

    fn step_view(&self, step: usize) -> JobStep {
        let (it, tasks) = (&self.plan.steps[step], self.steps.get(&step));
        let telling = tasks.into_iter().flatten().min_by_key(|task| task.state());
        let state = match telling.map(Task::state) {
            _ if self.is_done(step) => JobState::Done,
            _ if self.is_cancelling => JobState::Cancelled,
            state => state.unwrap_or(JobState::Queued),
        };
        let detail = match (tasks.filter(|_| it.for_each.is_some()), telling.map(|task| &task.phase)) {
            (_, Some(Phase::Stalled { why, .. } | Phase::Retrying { why, .. })) => {
                text::line(why, MAX_DETAIL)
            }
            (Some(tasks), _) => {
                let done = tasks.iter().filter(|task| task.state() == JobState::Done).count();
                format!("{done} of {}", tasks.len())
            }
            (_, Some(Phase::Done { text, .. })) => text::line(text, MAX_DETAIL),
            (_, Some(Phase::Command { answer: Some(_), .. })) => "checking".into(),
            _ => String::new(),
        };
        let first = tasks.and_then(|tasks| tasks.iter().position(|task| task.has_session));
        JobStep {
            name: it.name.clone(),
            state,
            detail,
            session: first.map(|item| self.session(TaskId { step, item })),
        }
    }
}

impl Task {
    /// The id of its approval.
    pub(super) fn question(&self) -> String {
        self.since.to_string()
    }

    fn state(&self) -> JobState {
        match self.phase {
            Phase::Ready { .. } | Phase::Unchecked { .. } => JobState::Queued,
            Phase::Turn { .. } | Phase::Command { .. } => JobState::Running,
            Phase::Asking => JobState::Waiting,
            Phase::Sleeping { .. } | Phase::Retrying { .. } => JobState::Sleeping,
            Phase::Stalled { state, .. } => state,
            Phase::Done { .. } => JobState::Done,
        }
    }
}

pub(super) fn shown(question: &Question) -> JobQuestion {
    JobQuestion { id: question.id.clone(), about: question.about.clone() }
}
