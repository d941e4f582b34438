//! One child's place in a running supervisor.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use super::{Id, Inbox, Message, Request, Timer};
use crate::child::Launch;
use crate::context::panic_message;
use crate::life::{Life, Order};
use crate::policy::History;
use crate::record::Record;
use crate::{Child, Exit, Pool, Reply, Restart, StartError, State};

pub(super) enum Phase {
    /// For its turn to start.
    Waiting,
    BackingOff {
        _timer: Timer,
    },
    Starting(Arc<Life>),
    Up(Arc<Life>),
    /// A listed child that stopped for good keeps its place.
    Done,
}

pub(super) struct Slot {
    pub child: Arc<Child>,
    pub record: Arc<Record>,
    /// Declared with the supervisor, rather than added through a pool.
    pub listed: bool,
    pub phase: Phase,
    pub previous: Option<Exit>,
    pub history: History,
    /// Told to stop, and not to be started again.
    pub dismissed: bool,
    /// A dynamic child that goes down with its siblings, and will not be back with them.
    pub forgotten: bool,
    pub has_run: bool,
    /// Who waits for its first start.
    pub starter: Option<Reply<Result<bool, StartError>>>,
    /// Who waits for its death.
    pub killers: Vec<Reply<()>>,
    /// Requests to take up again when this incarnation is gone.
    pub parked: Vec<Request>,
}

impl Slot {
    pub fn new(child: Arc<Child>, record: Arc<Record>, listed: bool) -> Self {
        Self {
            child,
            record,
            listed,
            phase: Phase::Waiting,
            previous: None,
            history: History::default(),
            dismissed: false,
            forgotten: false,
            has_run: false,
            starter: None,
            killers: Vec::new(),
            parked: Vec::new(),
        }
    }

    pub fn life(&self) -> Option<&Arc<Life>> {
        match &self.phase {
            Phase::Starting(life) | Phase::Up(life) => Some(life),
            Phase::Waiting | Phase::BackingOff { .. } | Phase::Done => None,
        }
    }

    /// Whether it is alive, but will not be back after this incarnation.
    pub fn is_on_its_way_out(&self) -> bool {
        self.life().is_some_and(|life| {
            self.dismissed
                || match self.child.restart {
                    Restart::Permanent => false,
                    Restart::Transient => life.is_leaving(),
                    Restart::Temporary => life.is_leaving() || life.order() > Order::Run,
                }
        })
    }

    pub fn launch(&mut self, id: Id, inbox: Inbox, siblings: Pool, life: Arc<Life>) {
        self.record.starting();
        self.has_run = true;
        self.phase = Phase::Starting(life.clone());
        let (child, supervisor) = (self.child.clone(), inbox.clone());
        let launch = Launch {
            life,
            record: self.record.clone(),
            restart: child.restart,
            previous: self.previous.clone(),
            siblings,
            started: Box::new(move || supervisor.post(Message::Started(id))),
        };
        tokio::spawn(async move {
            let outcome = AssertUnwindSafe(child.run(launch)).catch_unwind().await;
            drop(child);
            let outcome = outcome.unwrap_or_else(|panic| Ok(Exit::Failed(panic_message(&*panic))));
            inbox.post(Message::Ended(id, outcome));
        });
    }

    pub fn halt(&mut self, order: Order, for_good: bool) {
        let Some(life) = self.life() else { return };
        if life.order() == Order::Run {
            self.record.show(State::Stopping, None);
        }
        life.give(order, for_good || self.dismissed);
    }
}
