//! What follows when a child ends.

use std::time::Duration;

use super::slot::Phase;
use super::{Id, Message, Outcome, Running};
use crate::life::Order;
use crate::policy::Strategy;
use crate::{Exit, Restart, StartError, State};

impl Running {
    pub(super) fn child_started(&mut self, id: Id) {
        let slot = self.slot(id);
        let Some(life) = slot.life().cloned() else { return };
        if life.order() == Order::Run {
            slot.record.running();
        }
        slot.phase = Phase::Up(life);
        self.accept(id);
    }

    pub(super) fn child_ended(&mut self, id: Id, outcome: Outcome) {
        let slot = self.slot(id);
        let left = slot.life().is_some_and(|life| life.is_leaving());
        let (killers, parked) = (std::mem::take(&mut slot.killers), std::mem::take(&mut slot.parked));
        let uptime = slot.record.down();
        slot.phase = Phase::Waiting;

        let (exit, start_error) = match outcome {
            Ok(exit) => (exit, None),
            Err(error) => (Exit::Failed(error.message.clone()), Some(error)),
        };
        let exit = if killers.is_empty() { exit } else { Exit::Killed };
        if matches!(exit, Exit::Failed(_)) || !killers.is_empty() {
            slot.record.failed(&exit.to_string());
        }
        // Others have counted on its leaving, so nothing that befell it on the way out undoes that.
        let exit = if left { Exit::Normal } else { exit };
        let ends_supervisor = left && slot.child.significant;

        let was_told = self.to_stop.remove(&id);
        if ends_supervisor {
            self.end(Ok(Exit::Normal));
        } else if self.slot(id).dismissed || (left && !self.slot(id).child.restart.after(&exit)) {
            self.retire(id, &exit);
        } else if was_told {
            self.stand_down(id);
        } else if let Some(error) = start_error.filter(|_| exit != Exit::Killed) {
            self.start_failed(id, error, exit);
        } else {
            self.recover(id, exit, uptime);
        }

        for killer in killers {
            killer.send(()).ok();
        }
        for request in parked {
            self.request_again(request);
        }
    }

    fn start_failed(&mut self, id: Id, error: StartError, exit: Exit) {
        let booting = self.started.is_some();
        let slot = self.slot(id);
        if slot.child.degradable {
            self.accept(id);
            self.recover(id, exit, Duration::ZERO);
        } else if let Some(starter) = slot.starter.take() {
            self.retire(id, &exit);
            starter.send(Err(error)).ok();
        } else if booting && slot.listed {
            self.end(Err(error));
        } else {
            self.recover(id, exit, Duration::ZERO);
        }
    }

    /// Applies the restart policy to a child that ended unasked.
    fn recover(&mut self, id: Id, exit: Exit, uptime: Duration) {
        let (limits, isolated, strategy) = (self.spec.limits, self.spec.isolated, self.spec.strategy);
        let Some(slot) = self.slots.get_mut(&id) else { return };
        if !slot.child.restart.after(&exit) {
            return self.retire(id, &exit);
        }

        let requested = exit == Exit::Killed;
        let degraded = !requested && (slot.child.degradable || (isolated && slot.history.exceeds(&limits)));
        if !requested && !degraded && !isolated && self.history.exceeds(&limits) {
            let reason = format!("{} keeps failing: {exit}", slot.record.path);
            return self.end(Ok(Exit::Failed(reason)));
        }

        let alone = degraded || strategy == Strategy::Alone;
        let history = if alone { &mut slot.history } else { &mut self.history };
        let delay = if requested { Duration::ZERO } else { history.delay(&limits, uptime) };
        if !alone {
            self.pause = (!delay.is_zero()).then(|| self.inbox.post_after(delay, Message::Resume));
            return self.restart_from(if strategy == Strategy::All { 0 } else { id }, &exit);
        }

        slot.record.show(if degraded { State::Degraded } else { State::Restarting }, Some(exit.to_string()));
        slot.previous = Some(exit);
        if !delay.is_zero() {
            slot.phase = Phase::BackingOff { _timer: self.inbox.post_after(delay, Message::Due(id)) };
        }
        // A child that the rest are waiting for keeps its turn, unless they can do without it.
        if degraded || !self.to_start.contains(&id) {
            self.to_start.remove(&id);
            if delay.is_zero() {
                self.launch(id);
            }
        }
    }

    fn restart_from(&mut self, first: Id, cause: &Exit) {
        let forgets = self.spec.strategy == Strategy::All;
        for (_, slot) in self.slots.iter_mut().filter(|(id, _)| **id >= first) {
            slot.previous = Some(cause.clone());
            slot.forgotten |= forgets && !slot.listed;
        }
        self.take_down(first);
    }

    /// Stops every child, after which the supervisor ends. The first outcome given stands.
    pub(super) fn end(&mut self, outcome: Outcome) {
        self.ending.get_or_insert(outcome);
        self.to_start.clear();
        self.deferred.clear();
        self.slots.values_mut().for_each(|slot| slot.forgotten |= !slot.listed);
        self.take_down(0);
    }

    /// Stops the children from `first` on: the dynamic ones now, the listed ones in their turn.
    fn take_down(&mut self, first: Id) {
        let ids: Vec<Id> = self.slots.keys().copied().filter(|id| *id >= first).collect();
        for id in ids {
            let slot = self.slot(id);
            match slot.phase {
                Phase::Done => {}
                Phase::Waiting | Phase::BackingOff { .. } => self.stand_down(id),
                Phase::Starting(_) | Phase::Up(_) => {
                    if !slot.listed {
                        self.halt(id);
                    }
                    self.to_stop.insert(id);
                }
            }
        }
    }

    /// Settles a child that is down along with its siblings.
    fn stand_down(&mut self, id: Id) {
        let (ending, for_good) = (self.ending.is_some(), self.is_ending_for_good());
        let slot = self.slot(id);
        let (child, record) = (slot.child.clone(), slot.record.clone());
        let cause = slot.previous.clone().filter(|_| !ending).unwrap_or(Exit::Normal);
        slot.phase = Phase::Waiting;
        if slot.forgotten {
            // Whoever still waits for it to start is owed a child, so that request is made again.
            let request = slot.starter.take().map(|starter| super::Request::Start(child.clone(), starter));
            child.body.expect(request.is_some());
            record.show(State::Stopped, Some(cause.to_string()));
            if !record.unseat() {
                self.record.remove(&child.name);
            }
            self.remove(id);
            self.deferred.extend(request.filter(|_| !ending));
        } else if ending {
            slot.phase = Phase::Done;
            child.body.expect(!for_good);
            record.show(State::Stopped, None);
        } else if child.restart == Restart::Temporary && slot.has_run {
            self.retire(id, &cause);
        } else {
            record.show(State::Restarting, Some(cause.to_string()));
            self.to_start.insert(id);
        }
    }

    /// Settles a child that has stopped for good.
    pub(super) fn retire(&mut self, id: Id, exit: &Exit) {
        self.to_start.remove(&id);
        let slot = self.slot(id);
        let (child, record, starter) = (slot.child.clone(), slot.record.clone(), slot.starter.take());
        slot.phase = Phase::Done;
        if !slot.listed {
            self.remove(id);
            self.record.remove(&child.name);
        }
        record.show(State::Stopped, (*exit != Exit::Normal).then(|| exit.to_string()));
        child.body.expect(false);
        if let Some(starter) = starter {
            // A supervisor may be done with its work before all its children have started.
            let finished = *exit == Exit::Normal;
            starter.send(if finished { Ok(true) } else { Err(StartError::interrupted(&record.path)) }).ok();
        }
    }
}
