//! Appending to streams that any process may write.
//!
//! A writer reads, decides, and appends after the event that it read. If another was quicker, the
//! store refuses, and it reads and decides again.

use std::time::Duration;

use jiff::Timestamp;
use perennial_protocol::{
    Seq, StreamId,
    envelope::{Body, Envelope, Sender},
    store::{Entry, Op, Receipt, Record, Store, StoreError},
};
use serde::{Serialize, de::DeserializeOwned};

const PAUSE: Duration = Duration::from_millis(20);
const ATTEMPTS: u32 = 500;

/// One transaction.
#[derive(Default)]
pub struct Batch {
    appends: Vec<(StreamId, Record)>,
    operations: Vec<Op>,
}

impl Batch {
    /// Adds the event that follows `head`. With a key, [`recall`] finds it again.
    pub fn append(&mut self, stream: &StreamId, head: Seq, key: Option<&str>, event: &impl Serialize) {
        self.appends.push((stream.clone(), Entry { seq: head + 1, at: Timestamp::now(), event }.encode()));
        if let Some(key) = key {
            let envelope = Envelope::keyed(key, Sender::owner("perennial"), Body::Other(().into()));
            self.add(Op::Put { stream: stream.clone(), envelope });
            self.add(Op::Take { stream: stream.clone(), key: key.into(), after: head });
        }
    }

    pub fn add(&mut self, operation: Op) {
        self.operations.push(operation);
    }

    /// Holds the streams for this commit alone.
    async fn commit(self, store: &dyn Store) -> Result<(), StoreError> {
        let (mut transaction, mut releases) = (Vec::new(), Vec::new());
        let result = async {
            for (stream, record) in self.appends {
                let fence = store.hold(&stream).await?.fence;
                releases.push(Op::Release { stream: stream.clone(), fence });
                transaction.push(Op::Append { stream, fence, records: vec![record] });
            }
            store.commit([transaction, self.operations, releases.clone()].concat()).await
        }
        .await;
        if result.is_err() && !releases.is_empty() {
            store.commit(releases).await?;
        }
        result
    }
}

/// One writer's tries at one change.
#[derive(Default)]
pub struct Attempts(u32);

impl Attempts {
    /// Whether the batch is on disk. If it is not, read again and make another.
    pub async fn commit(&mut self, store: &dyn Store, batch: Batch) -> Result<bool, StoreError> {
        if batch.appends.is_empty() {
            return Ok(true);
        }
        self.0 += 1;
        match batch.commit(store).await {
            Err(StoreError::Held(_) | StoreError::Fenced(_)) if self.0 < ATTEMPTS => {
                tokio::time::sleep(PAUSE).await;
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }
}

pub async fn head(store: &dyn Store, stream: &StreamId) -> Result<Seq, StoreError> {
    Ok(store.stream(stream).await?.map_or(0, |info| info.head))
}

/// The event with this number; nothing for 0.
pub async fn event<E: DeserializeOwned>(
    store: &dyn Store,
    stream: &StreamId,
    seq: Seq,
) -> Result<Option<Entry<E>>, StoreError> {
    let Some(after) = seq.checked_sub(1) else { return Ok(None) };
    store.read(stream, after, 1).await?.first().map(|record| record.decode()).transpose()
}

/// The event that was appended under this key.
pub async fn recall<E: DeserializeOwned>(
    store: &dyn Store,
    stream: &StreamId,
    key: &str,
) -> Result<Option<E>, StoreError> {
    let Some(Receipt::Taken { after }) = store.receipt(stream, key).await? else { return Ok(None) };
    Ok(event(store, stream, after + 1).await?.map(|entry| entry.event))
}
