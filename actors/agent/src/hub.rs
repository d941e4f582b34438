//! Where a session's actors, followers and senders find each other.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use perennial_protocol::{
    Seq, SessionId,
    session::{Environment, Refusal, Update},
};
use perennial_supervisor::{Address, Pool};
use tokio::sync::broadcast;

use crate::session;

/// How far a follower may fall behind before it reads the journal instead.
const FEED: usize = 64;

#[derive(Default)]
pub struct Hub {
    pub pool: Pool,
    rooms: Mutex<HashMap<SessionId, Weak<Room>>>,
    /// The sessions that an embedded tree may touch.
    own: Mutex<HashSet<SessionId>>,
}

/// One session's meeting place. It lasts while the session runs or anyone follows it.
pub struct Room {
    pub id: SessionId,
    pub address: Address<session::Message>,
    feed: broadcast::Sender<Signal>,
    environment: Mutex<Option<Environment>>,
    /// How often each input has been tried. Only a panic leaves an entry behind.
    attempts: Mutex<HashMap<String, u32>>,
    hub: Weak<Hub>,
}

#[derive(Clone)]
pub enum Signal {
    /// An update, and the last event on disk at that moment.
    Update(Seq, Update),
    /// The journal may have grown without a signal.
    Look,
    Failed(Refusal),
}

impl Hub {
    pub fn room(self: &Arc<Self>, id: &SessionId) -> Arc<Room> {
        let mut rooms = lock(&self.rooms);
        rooms.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let room = Arc::new(Room {
                id: id.clone(),
                address: Address::new(),
                feed: broadcast::Sender::new(FEED),
                environment: Mutex::default(),
                attempts: Mutex::default(),
                hub: Arc::downgrade(self),
            });
            rooms.insert(id.clone(), Arc::downgrade(&room));
            room
        })
    }

    pub fn rooms(&self) -> Vec<Arc<Room>> {
        lock(&self.rooms).values().filter_map(Weak::upgrade).collect()
    }

    pub fn adopt(&self, id: &SessionId) {
        lock(&self.own).insert(id.clone());
    }

    pub fn owns(&self, id: &SessionId) -> bool {
        lock(&self.own).contains(id)
    }
}

impl Room {
    pub fn signal(&self, signal: Signal) {
        // No follower is no fault.
        self.feed.send(signal).ok();
    }

    pub fn listen(&self) -> broadcast::Receiver<Signal> {
        self.feed.subscribe()
    }

    /// Counts one more attempt at an input, and returns how many there have been.
    pub fn note_attempt(&self, key: &str) -> u32 {
        *lock(&self.attempts).entry(key.into()).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn forget_attempts(&self, key: &str) {
        lock(&self.attempts).remove(key);
    }

    pub fn environment(&self) -> Option<Environment> {
        lock(&self.environment).clone()
    }

    pub fn set_environment(&self, environment: Option<Environment>) {
        *lock(&self.environment) = environment;
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        let Some(hub) = self.hub.upgrade() else { return };
        let mut rooms = lock(&hub.rooms);
        if rooms.get(&self.id).is_some_and(|room| room.strong_count() == 0) {
            rooms.remove(&self.id);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
