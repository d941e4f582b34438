//! What follows from a job's state, with no input.

use jiff::Timestamp;
use perennial_protocol::{services::jobs::JobState, text, usage::Budget};

use super::{Event, Job, Phase, Task, TaskId};
use crate::{
    flow::values,
    plan::{Action, List, MAX_TASKS},
};

/// How many stalled tasks a halt explains.
const MAX_REASONS: usize = 5;

/// All that a decision takes from outside the journal.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub now: Timestamp,
    pub boot: &'a str,
    /// False in a process that would not stay to see the work through.
    pub may_start: bool,
}

impl Job {
    pub fn decide(&self, policy: Policy) -> Option<Event> {
        if self.halt.is_some() {
            return None;
        }
        let under_way = self.tasks().filter(|(_, task)| task.phase.is_under_way()).count();
        if self.is_cancelling {
            return (under_way == 0)
                .then(|| Event::Halted { state: JobState::Cancelled, text: String::new() });
        }
        let open = |step| Some(Event::Opened { step, items: self.items(step).ok()? });
        let advance = |(task, it)| {
            let to = self.next(task, it, policy, self.plan.parallel.saturating_sub(under_way))?;
            Some(Event::Moved { task, to })
        };
        self.due_steps()
            .find_map(open)
            .or_else(|| self.tasks().filter(|_| !self.is_paused).find_map(advance))
            .or_else(|| self.ending())
    }

    /// Whether a start has to pick the job up. One that waits is woken by its inbox.
    pub fn is_busy(&self, policy: Policy) -> bool {
        self.tasks().any(|(_, task)| matches!(task.phase, Phase::Command { .. }))
            || self.decide(Policy { may_start: true, ..policy }).is_some()
    }

    /// The steps that have all they need, and have not opened.
    fn due_steps(&self) -> impl Iterator<Item = usize> {
        let is_served = |step: usize| self.plan.steps[step].needs.iter().all(|need| self.is_done(*need));
        (0..self.plan.steps.len()).filter(move |step| !self.steps.contains_key(step) && is_served(*step))
    }

    fn items(&self, step: usize) -> Result<Vec<Option<String>>, String> {
        let is_cut = |task: &Task| matches!(task.phase, Phase::Done { is_cut: true, .. });
        let items = match &self.plan.steps[step].for_each {
            None => return Ok(vec![None]),
            Some(List::Items(items)) => items.clone(),
            Some(List::ResultOf(source)) if self.steps[source].iter().any(is_cut) => {
                return Err("Its list was too long to keep whole. Make the list shorter.".into());
            }
            Some(List::ResultOf(source)) => values::items(&self.result(*source)),
        };
        if self.tasks().filter(|(_, task)| task.item.is_some()).count() + items.len() > MAX_TASKS {
            let count = items.len();
            return Err(format!("Its list has {count} items, and a job's lists hold {MAX_TASKS} in all."));
        }
        Ok(items.into_iter().map(Some).collect())
    }

    fn next(&self, id: TaskId, task: &Task, policy: Policy, slots: usize) -> Option<Phase> {
        let is_late = self.deadline.is_some_and(|deadline| policy.now >= deadline);
        let spent = |why: String| Some(Phase::stalled(JobState::OutOfBudget, why));
        let command = |answer| Some(Phase::Command { boot: policy.boot.into(), answer });
        match (&task.phase, &self.step(id).action) {
            (Phase::Ready { .. } | Phase::Sleeping { .. } | Phase::Retrying { .. } | Phase::Asking, _)
                if is_late =>
            {
                spent("Its time is up.".into())
            }
            (Phase::Ready { .. }, Action::Approval(_)) => Some(Phase::Asking),
            (Phase::Ready { .. }, Action::Goal { .. }) if task.tally.turns >= self.plan.max_turns => {
                spent(format!("It has had its {} turns.", self.plan.max_turns))
            }
            _ if !policy.may_start || slots == 0 => None,
            (Phase::Unchecked { answer }, _) => command(Some(answer.clone())),
            (Phase::Ready { .. }, Action::Command(_)) => command(None),
            (Phase::Ready { alone, .. }, _) => self.turn(*alone, slots),
            _ => None,
        }
    }

    /// Turns that run side by side each hold a share, so that together they cannot overspend.
    fn turn(&self, alone: bool, slots: usize) -> Option<Phase> {
        let (mut free, mut running, mut ready) = (self.budget, 0, 0);
        for (id, task) in self.tasks() {
            match task.phase {
                Phase::Turn { budget, .. } => {
                    free.tokens = free.tokens.zip(budget.tokens).map(|(all, held)| all.saturating_sub(held));
                    free.cost = free.cost.zip(budget.cost).map(|(all, held)| all - held);
                    running += 1;
                }
                Phase::Ready { .. } if self.step(id).action.takes_turns() => ready += 1,
                _ => {}
            }
        }
        if alone || free.is_spent() {
            return (running == 0).then_some(Phase::Turn { budget: free, is_shared: false });
        }
        let ways = slots.min(ready);
        let budget = Budget {
            tokens: free.tokens.map(|tokens| tokens / ways as u64),
            cost: free.cost.map(|cost| cost / ways as f64),
        };
        Some(Phase::Turn { budget, is_shared: running > 0 || ways > 1 })
    }

    /// A job halts once no task can move by itself.
    fn ending(&self) -> Option<Event> {
        let mut reasons = Vec::new();
        for (id, task) in self.tasks() {
            match &task.phase {
                Phase::Done { .. } => {}
                Phase::Stalled { state, why } => reasons.push((*state, id.step, &task.item, why.clone())),
                _ => return None,
            }
        }
        let unopened = self.due_steps().filter_map(|step| Some((step, self.items(step).err()?)));
        reasons.extend(unopened.map(|(step, why)| (JobState::Failed, step, &None, why)));

        let Some(state) = reasons.iter().map(|(state, ..)| *state).min() else {
            return Some(Event::Halted { state: JobState::Done, text: self.final_result() });
        };
        let more = reasons.len().checked_sub(MAX_REASONS).filter(|more| *more > 0);
        let told = reasons.into_iter().take(MAX_REASONS).map(|(_, step, item, why)| {
            match (&self.plan.steps[step].name, item) {
                (name, Some(item)) => format!("Step {name} ({}): {why}", text::line(item, 80)),
                _ if self.plan.steps.len() == 1 => why,
                (name, None) => format!("Step {name}: {why}"),
            }
        });
        let told: Vec<_> = told.chain(more.map(|more| format!("And {more} more."))).collect();
        Some(Event::Halted { state, text: told.join("\n\n") })
    }

    /// The results of the steps that no other needs.
    fn final_result(&self) -> String {
        let is_last = |place: &usize| self.plan.steps.iter().all(|step| !step.needs.contains(place));
        let results = (0..self.plan.steps.len()).filter(is_last).map(|step| self.result(step));
        let all = results.filter(|result| !result.is_empty()).collect::<Vec<_>>().join("\n\n");
        text::abridge(&all, super::STEP_RESULTS).into_owned()
    }
}
