//! One account, held by this process: what its intake and its outbox both work with.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use perennial_config::channels::Account;
use perennial_env::Env;
use perennial_protocol::StreamId;
use perennial_protocol::envelope::{Envelope, News, Report, Sender};
use perennial_protocol::extension::Extension;
use perennial_protocol::journal::Journal;
use perennial_protocol::store::{Op, StoreError};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

use crate::adapter::{Adapter, Failure, room};
use crate::ledger::{Event, Ledger};
use crate::locked;
use crate::phrases::Phrase;

/// The origin of what the channel itself says.
pub const ORIGIN: &str = "channel";

/// Messages that may go to a chat without a pause between them.
const BURST: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);

pub struct Line {
    pub env: Env,
    pub name: String,
    pub settings: Account,
    pub adapter: Box<dyn Adapter>,
    pub rights: Arc<dyn Extension>,
    /// Nothing after a failed commit, which leaves its state ahead of the disk, or once it is let go.
    journal: Mutex<Option<Journal<Ledger>>>,
    floors: std::sync::Mutex<BTreeMap<String, Arc<Mutex<Instant>>>>,
}

/// The sole right to write to a chat. It holds the time at which the chat's whole burst is back.
pub type Floor = OwnedMutexGuard<Instant>;

pub fn outbox(account: &str) -> StreamId {
    StreamId::new(format!("channel/{account}"))
}

impl Line {
    pub async fn open(
        env: &Env,
        name: &str,
        settings: Account,
        adapter: Box<dyn Adapter>,
        rights: Arc<dyn Extension>,
    ) -> Result<Arc<Self>, StoreError> {
        let journal = Mutex::new(Some(Journal::open(&env.store, outbox(name)).await?));
        let (env, name, floors) = (env.clone(), name.to_owned(), Default::default());
        Ok(Arc::new(Self { env, name, settings, adapter, rights, journal, floors }))
    }

    /// Lets another process hold the account.
    pub async fn release(&self) -> Result<(), StoreError> {
        let Some(mut journal) = self.journal.lock().await.take() else { return Ok(()) };
        journal.release().await
    }

    pub fn inbox(&self) -> StreamId {
        StreamId::new(format!("channel/{}/heard", self.name))
    }

    pub fn outbox(&self) -> StreamId {
        outbox(&self.name)
    }

    pub fn phrase(&self, phrase: Phrase) -> &'static str {
        phrase.text(self.settings.language)
    }

    /// Queues words of the channel's own, once for each `key`.
    pub fn say(&self, chat: &str, key: &str, text: impl Into<String>) -> Op {
        let report = Report::new(None, chat, News::Notice(text.into()));
        let envelope = Envelope::keyed(format!("said:{key}"), Sender::owner(ORIGIN), report.into());
        Op::Put { stream: self.outbox(), envelope }
    }

    pub async fn read<T>(&self, look: impl FnOnce(&Ledger) -> T) -> Result<T, StoreError> {
        let journal = self.journal.lock().await;
        journal.as_ref().map(|it| look(it.state())).ok_or_else(|| StoreError::Fenced(self.outbox()))
    }

    /// Commits what `stage` records, as one transaction.
    pub async fn write(&self, stage: impl FnOnce(&mut Journal<Ledger>)) -> Result<(), StoreError> {
        let mut slot = self.journal.lock().await;
        let mut journal = slot.take().ok_or_else(|| StoreError::Fenced(self.outbox()))?;
        stage(&mut journal);
        journal.commit().await?;
        *slot = Some(journal);
        Ok(())
    }

    pub async fn record(&self, event: Event) -> Result<(), StoreError> {
        self.write(|journal| _ = journal.record(event)).await
    }

    pub fn floor(&self, chat: &str) -> Arc<Mutex<Instant>> {
        let (mut floors, now) = (locked(&self.floors), Instant::now());
        floors.retain(|_, floor| Arc::strong_count(floor) > 1 || floor.try_lock().is_ok_and(|at| *at > now));
        floors.entry(room(chat).to_owned()).or_insert_with(|| Arc::new(Mutex::new(now))).clone()
    }

    /// How long it is until the chat may be sent anything.
    pub async fn delay(&self, chat: &str, floor: &Floor) -> Result<Duration, StoreError> {
        let until = self.read(|ledger| ledger.pauses.get(room(chat)).copied()).await?;
        let pause = until.and_then(|until| Duration::try_from(Timestamp::now().duration_until(until)).ok());
        let debt = floor.saturating_duration_since(Instant::now());
        Ok(debt.saturating_sub(self.adapter.pace(chat) * (BURST - 1)).max(pause.unwrap_or_default()))
    }

    /// Waits until the chat may be sent something, and counts that against its pace.
    pub async fn take_turn(&self, chat: &str, floor: &mut Floor) -> Result<(), StoreError> {
        tokio::time::sleep(self.delay(chat, floor).await?).await;
        **floor = (**floor).max(Instant::now()) + self.adapter.pace(chat);
        Ok(())
    }

    /// Keeps a pause that the platform asks for, across restarts too.
    pub async fn heed(&self, chat: &str, failure: &Failure) -> Result<(), StoreError> {
        tracing::info!(account = self.name, chat, "not sent: {failure}");
        let Failure::Wait(pause) = failure else { return Ok(()) };
        let pause = (*pause).clamp(Duration::from_secs(1), LONGEST_PAUSE);
        let until = Timestamp::now().checked_add(pause).unwrap_or(Timestamp::MAX);
        self.record(Event::Paused { room: room(chat).into(), until }).await
    }
}
