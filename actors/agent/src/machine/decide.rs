//! What follows from a state: the events that need no I/O, and the work that does.

use jiff::Timestamp;
use perennial_config::{approvals::Approvals, delegation::Delegation};
use perennial_protocol::{
    CallId, Seq, SessionId,
    envelope::{Attendance, Kind, Terms},
    event::{About, Answer, Event, Question, Status},
    session::Activity,
    text,
    tool::{OnCrash, Output},
};

use super::{Call, Open, Origin, Phase, State, Turn, calls::Stage, permits::Ruling};

/// Crashes with no progress between them that set a turn aside.
const MAX_PANICS: u32 = 3;
const MAX_DEATHS: u32 = 10;
const MAX_REFUSALS: u32 = 3;
const MAX_REJECTIONS: u32 = 3;
const MAX_OVERFLOWS: u32 = 4;
/// Beyond this share of the window, a step waits for the compressor.
const FULL: f64 = 0.85;

/// All that a decision takes from outside the journal.
pub struct Policy<'a> {
    pub session: &'a SessionId,
    pub approvals: &'a Approvals,
    pub delegation: &'a Delegation,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// Renders the epoch, if it has to change.
    Prepare,
    Ask,
    /// Asks the tool what the call touches.
    Plan(CallId),
    /// Asks the tool for its intent.
    Start(CallId),
    Run(CallId),
    Cancel(CallId),
    /// Checks the answer against its schema, and puts a worktree away.
    Conclude,
}

#[derive(Debug)]
pub struct Due {
    pub work: Work,
    /// It starts only once this event is on disk.
    pub after: Seq,
}

impl State {
    pub fn decide(&self, policy: &Policy) -> Option<Event> {
        let verdict = self.current().filter(|(turn, _)| turn.stopping.is_none());
        let stop = verdict.and_then(|(turn, origin)| reason_to_stop(turn, &origin.terms));
        let stop = stop.map(|(status, why)| Event::Stopping { status, why });
        stop.or_else(|| self.decide_for_pool(policy.delegation)).or_else(|| self.decide_for_turn(policy))
    }

    fn decide_for_turn(&self, policy: &Policy) -> Option<Event> {
        let (turn, origin) = self.current()?;
        if turn.stopping.is_some() {
            if let Some(open) = self.questions.iter().find(|open| open.is_own()) {
                return Some(Event::Answered { question: open.question.id.clone(), answer: Answer::Expired });
            }
        } else if self.is_on_hold() {
            let request = text::line(self.history.opening().map_or("", |item| item.message.text()), 200);
            let question =
                Question { expires: None, ..ask(&origin.key, About::Resume { request }, origin, policy) };
            let is_asked = self.question(&question.id).is_some();
            return (!is_asked).then(|| asked(None, question));
        }
        match &turn.phase {
            Phase::Calling(calls) if turn.stopping.is_some() => {
                calls.unsettled().find_map(|call| abandon(call, is_hopeless(turn, &origin.terms)))
            }
            Phase::Calling(calls) => {
                calls.ready().into_iter().find_map(|call| self.gate(call, origin, policy))
            }
            _ => {
                self.ending().filter(|_| !self.must_conclude()).map(|outcome| Event::Ended(Box::new(outcome)))
            }
        }
    }

    fn gate(&self, call: &Call, origin: &Origin, policy: &Policy) -> Option<Event> {
        // A started call may have acted, so it never runs again.
        if call.is_lost && call.plan.on_crash == OnCrash::Unknown {
            return Some(settle(call, Output::unknown()));
        }
        match self.permits.rule(call, &origin.terms, policy)? {
            Ruling::Start => None,
            Ruling::Settle(output) => Some(settle(call, output)),
            Ruling::Ask(about) => Some(asked(Some(call), ask(call.id().as_str(), about, origin, policy))),
        }
    }

    /// What should be under way, once there is nothing left to decide. The actor starts whatever
    /// is not, and drops whatever else is.
    pub fn work(&self) -> Vec<Due> {
        let Some(turn) = self.turn.as_ref().filter(|_| !self.is_on_hold()) else { return Vec::new() };
        let due = |work| Due { work, after: turn.barrier };
        let is_stopping = turn.stopping.is_some();
        let for_call = |call: &Call| {
            let id = call.id().clone();
            match call.stage {
                Stage::New => Some(due(Work::Plan(id))),
                Stage::Planned | Stage::Answered(_) => Some(due(Work::Start(id))),
                Stage::Started(_) if call.waits_for_children() => None,
                Stage::Started(_) if is_stopping => Some(due(Work::Cancel(id))),
                Stage::Started(_) if call.plan.on_crash == OnCrash::ReadAgain => Some(due(Work::Run(id))),
                Stage::Started(intent) => Some(Due { work: Work::Run(id), after: intent.max(turn.barrier) }),
                Stage::Asking | Stage::Settled(_) => None,
            }
        };
        match &turn.phase {
            Phase::Calling(calls) => calls.ready().into_iter().filter_map(for_call).collect(),
            _ if self.ending().is_some() => {
                vec![Due { work: Work::Conclude, after: turn.barrier.max(turn.last_reply) }]
            }
            Phase::Asking if !turn.is_prepared => vec![due(Work::Prepare)],
            Phase::Asking if self.history.fills(FULL) => Vec::new(),
            Phase::Asking => vec![due(Work::Ask)],
            Phase::Sleeping | Phase::Answered(_) => Vec::new(),
        }
    }

    /// Whether the compressor should be at work, given the share of the window at which it starts.
    pub fn wants_compaction(&self, threshold: f64) -> bool {
        let goes_on = |turn: &Turn| {
            turn.is_prepared
                && turn.stopping.is_none()
                && matches!(turn.phase, Phase::Asking | Phase::Calling(_))
        };
        self.turn.as_ref().is_some_and(goes_on) && self.history.fills(threshold.min(FULL))
    }

    pub fn activity(&self) -> Activity {
        let Some(turn) = &self.turn else { return Activity::Idle };
        let waits_for_person = || self.questions.iter().any(Open::is_own) && self.work().is_empty();
        match turn.phase {
            Phase::Sleeping if turn.stopping.is_none() => Activity::Sleeping,
            _ if waits_for_person() => Activity::Waiting,
            _ => Activity::Working,
        }
    }

    /// Whether a start has to pick the session up. One that waits is woken by its inbox.
    pub fn is_busy(&self) -> bool {
        self.activity() == Activity::Working || !self.pool.is_empty()
    }

    /// A turn that only waits cannot be what kills the process.
    pub(super) fn waits_for_children(&self) -> bool {
        matches!(self.turn, Some(Turn { phase: Phase::Calling(_), .. })) && self.work().is_empty()
    }

    /// A conversation that was cut off long ago does not go on unasked.
    fn is_on_hold(&self) -> bool {
        self.current().is_some_and(|(turn, origin)| {
            let is_interactive =
                self.charter.kind == Kind::Chat && origin.terms.attendance == Attendance::Present;
            turn.is_stale && turn.stopping.is_none() && is_interactive
        })
    }

    fn must_conclude(&self) -> bool {
        self.current().is_some_and(|(turn, origin)| {
            let has_schema =
                origin.terms.schema.is_some() && turn.stopping.is_none() && turn.steps <= turn.limit;
            (has_schema || self.charter.repository.is_some()) && !is_hopeless(turn, &origin.terms)
        })
    }
}

fn reason_to_stop(turn: &Turn, terms: &Terms) -> Option<(Status, String)> {
    let is_between_steps = matches!(turn.phase, Phase::Asking);
    let (status, why) = if turn.setbacks.panics >= panic_limit(terms) || turn.setbacks.deaths >= MAX_DEATHS {
        (
            Status::SetAside,
            "This request was set aside: Perennial crashed each time that it took it up. `perennial logs` says why.",
        )
    } else if turn.setbacks.overflows >= MAX_OVERFLOWS {
        (
            Status::Failed,
            "The request does not fit the model's context, even compressed. Send less, or use /new or a larger model.",
        )
    } else if turn.rejections >= MAX_REJECTIONS {
        (Status::Failed, "The answer did not satisfy its JSON Schema in three tries.")
    } else if is_between_steps && turn.refusals >= MAX_REFUSALS {
        (Status::Stuck, "I stopped, because three calls were not approved. How would you like to go on?")
    } else if is_between_steps && turn.loops.is_stuck() {
        (
            Status::Stuck,
            "I stopped, because the model was stuck in a loop, repeating a call with the same result.",
        )
    } else {
        return None;
    };
    Some((status, why.into()))
}

fn panic_limit(terms: &Terms) -> u32 {
    terms.max_restarts.map_or(MAX_PANICS, |restarts| restarts + 1)
}

/// Even cleaning up crashes, so the turn ends without it.
fn is_hopeless(turn: &Turn, terms: &Terms) -> bool {
    turn.setbacks.panics > panic_limit(terms) || turn.setbacks.deaths > MAX_DEATHS
}

/// The result of a call in a stopping turn, where there is nothing to cancel.
fn abandon(call: &Call, is_hopeless: bool) -> Option<Event> {
    let output = match (call.is_started(), call.plan.on_crash) {
        _ if call.waits_for_children() => return None,
        (false, _) => Output::error("Not run: the turn was stopped."),
        (true, OnCrash::ReadAgain) => Output::error("Stopped before it finished."),
        (true, _) if is_hopeless => Output::unknown(),
        (true, _) => return None,
    };
    Some(settle(call, output))
}

fn settle(call: &Call, output: Output) -> Event {
    Event::Returned { call: call.id().clone(), output: Box::new(output) }
}

fn asked(call: Option<&Call>, question: Question) -> Event {
    Event::Asked {
        call: call.map(|call| call.id().clone()),
        question: Box::new(question),
        via: None,
        earlier: Vec::new(),
    }
}

/// The question's id is the end of `source`, which is random.
fn ask(source: &str, about: About, origin: &Origin, policy: &Policy) -> Question {
    let expires = match origin.terms.attendance {
        Attendance::Present => policy.now.checked_add(policy.approvals.expire_after.get()).ok(),
        Attendance::Parked | Attendance::Absent => None,
    };
    Question { id: text::tail(source, 6).into(), session: policy.session.clone(), about, expires }
}
