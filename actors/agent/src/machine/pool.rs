//! A session's sub-agents, and the policy that admits them: width, budget, and what a failure does.
//!
//! A child gets a share of the budget at its launch and gives back what it leaves. So a tree of any
//! shape stays within its root's budget, and no two sessions share a counter.

use std::{collections::VecDeque, sync::Arc};

use perennial_config::delegation::{Delegation, OnFailure};
use perennial_protocol::{
    SessionId,
    event::{Event, Outcome, Status, Task},
    journal::OutOfOrder,
    usage::{Budget, Usage},
};
use serde::{Deserialize, Serialize};

use super::{Origin, Phase, State, out_of_order};

/// The part of its own budget that a parent lends. It needs the rest to read the results.
const LENT: f64 = 0.8;

#[derive(Default, Serialize, Deserialize)]
pub struct Pool {
    queued: VecDeque<Delegate>,
    running: Vec<Delegate>,
    /// By the children that have reported since a person last spoke.
    spent: Usage,
}

#[derive(Serialize, Deserialize)]
pub struct Delegate {
    pub id: SessionId,
    pub task: Task,
    /// That of the turn that delegated it.
    pub origin: Arc<Origin>,
    pub is_recalled: bool,
    share: Budget,
}

impl Pool {
    pub fn all(&self) -> impl Iterator<Item = &Delegate> {
        self.running.iter().chain(&self.queued)
    }

    pub fn get(&self, child: &SessionId) -> Option<&Delegate> {
        self.all().find(|delegate| delegate.id == *child)
    }

    pub fn running(&self) -> &[Delegate] {
        &self.running
    }

    pub fn is_running(&self, child: &SessionId) -> bool {
        self.running.iter().any(|delegate| delegate.id == *child)
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty() && self.queued.is_empty()
    }

    /// What the running children may still use.
    pub fn reserved(&self) -> Usage {
        let share = |delegate: &Delegate| Usage {
            input_tokens: delegate.share.tokens.unwrap_or(0),
            cost: delegate.share.cost.unwrap_or(0.0),
            ..Usage::default()
        };
        self.running.iter().map(share).sum()
    }

    pub(super) fn renew_budget(&mut self) {
        self.spent = Usage::default();
    }

    pub(super) fn queue(
        &mut self,
        id: &SessionId,
        task: &Task,
        origin: Arc<Origin>,
    ) -> Result<(), OutOfOrder> {
        if self.get(id).is_some() {
            return Err(out_of_order(format!("{id} has a task already")));
        }
        let (id, task) = (id.clone(), task.clone());
        self.queued.push_back(Delegate { id, task, origin, is_recalled: false, share: Budget::default() });
        Ok(())
    }

    pub(super) fn launch(&mut self, id: &SessionId, share: Budget) -> Result<(), OutOfOrder> {
        let delegate = self.queued.pop_front_if(|delegate| delegate.id == *id).ok_or_else(|| unknown(id))?;
        self.running.push(Delegate { share, ..delegate });
        Ok(())
    }

    pub(super) fn recall(&mut self, id: &SessionId) -> Result<(), OutOfOrder> {
        let mut all = self.running.iter_mut().chain(&mut self.queued);
        all.find(|delegate| delegate.id == *id).ok_or_else(|| unknown(id))?.is_recalled = true;
        Ok(())
    }

    pub(super) fn report(&mut self, id: &SessionId, outcome: &Outcome) -> Result<Delegate, OutOfOrder> {
        self.spent += outcome.usage;
        let is_it = |delegate: &Delegate| delegate.id == *id;
        let running = self.running.iter().position(is_it).map(|place| self.running.remove(place));
        running.or_else(|| self.queued.remove(self.queued.iter().position(is_it)?)).ok_or_else(|| unknown(id))
    }
}

impl State {
    pub(super) fn decide_for_pool(&self, policy: &Delegation) -> Option<Event> {
        let pool = &self.pool;
        let report = |delegate: &Delegate, status, why: &str| {
            Some(Event::Reported { child: delegate.id.clone(), outcome: Box::new(Outcome::new(status, why)) })
        };
        if let Some(delegate) = pool.queued.iter().find(|delegate| delegate.is_recalled) {
            return report(delegate, Status::Stopped, "Cancelled before it began.");
        }
        if let Some(child) = self.unwanted_child(policy) {
            return Some(Event::Recalled { child: child.clone() });
        }
        let next = pool.queued.front().filter(|_| pool.running.len() < policy.max_parallel)?;
        let takers = pool.queued.len().min(policy.max_parallel - pool.running.len());
        let budget = scale(self.lendable(policy).less(pool.reserved()), 1.0 / takers as f64);
        match (budget.is_spent(), pool.running.is_empty()) {
            (false, _) => Some(Event::Launched { child: next.id.clone(), budget }),
            (true, true) => {
                report(next, Status::OutOfBudget, "Not begun: the budget for sub-agents is used up.")
            }
            // Those that run may leave something.
            (true, false) => None,
        }
    }

    /// A child of a turn that is stopping, or whose sibling has failed where that cancels the rest.
    fn unwanted_child(&self, policy: &Delegation) -> Option<&SessionId> {
        let turn = self.turn.as_ref()?;
        let mut wanted = self.pool.all().filter(|delegate| !delegate.is_recalled && !delegate.task.detached);
        if turn.stopping.is_some() {
            return wanted.next().map(|delegate| &delegate.id);
        }
        let Phase::Calling(calls) = &turn.phase else { return None };
        let has_failed = |outcome: &Outcome| !outcome.status.has_answer();
        let doomed = calls.unsettled().filter(|call| {
            policy.on_failure == OnFailure::Cancel
                && call.children.iter().filter_map(|child| child.outcome.as_ref()).any(has_failed)
        });
        let mut siblings = doomed.flat_map(|call| &call.children).filter(|child| child.outcome.is_none());
        siblings
            .find(|child| self.pool.get(&child.id).is_some_and(|it| !it.is_recalled))
            .map(|child| &child.id)
    }

    fn lendable(&self, policy: &Delegation) -> Budget {
        let own = self.current().map(|(turn, origin)| scale(origin.terms.budget.less(turn.usage), LENT));
        let pool = Budget { tokens: policy.max_tokens, cost: policy.max_cost };
        pool.less(self.pool.spent).min(own.unwrap_or_default())
    }
}

fn scale(budget: Budget, by: f64) -> Budget {
    Budget {
        tokens: budget.tokens.map(|tokens| (tokens as f64 * by) as u64),
        cost: budget.cost.map(|cost| cost * by),
    }
}

fn unknown(id: &SessionId) -> OutOfOrder {
    out_of_order(format!("{id} is not a sub-agent at that stage"))
}
