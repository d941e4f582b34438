//! What a supervisor and one incarnation of its child tell each other without waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::watch;

/// Orders only ever get sterner.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    #[default]
    Run,
    Stop,
    Kill,
}

#[derive(Default)]
pub(crate) struct Life {
    order: watch::Sender<Order>,
    for_good: AtomicBool,
    leaving: AtomicBool,
    /// The supervisor's life, if this child is significant to it.
    takes_along: Option<Arc<Life>>,
}

impl Life {
    pub fn new(takes_along: Option<Arc<Life>>) -> Arc<Self> {
        Arc::new(Self { takes_along, ..Self::default() })
    }

    /// `for_good` says that no restart will follow.
    pub fn give(&self, order: Order, for_good: bool) {
        self.for_good.fetch_or(for_good, SeqCst);
        self.order.send_modify(|current| *current = order.max(*current));
    }

    pub fn order(&self) -> Order {
        *self.order.borrow()
    }

    /// Waits for an order at least as stern as this one.
    pub async fn ordered(&self, order: Order) {
        self.order.subscribe().wait_for(|current| *current >= order).await.ok();
    }

    pub fn is_for_good(&self) -> bool {
        self.for_good.load(SeqCst)
    }

    /// Marks a normal stop of the child's own accord, at once on every supervisor that it will end.
    pub fn leave(&self) {
        self.leaving.store(true, SeqCst);
        if let Some(supervisor) = &self.takes_along {
            supervisor.leave();
        }
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving.load(SeqCst)
    }
}
