//! Lists streams by prefix, in the order of their last change.
//!
//! The index of changes answers at once for a whole kind (`session/`), but may pass over a great many
//! streams to find those of a rare prefix (`session/cron-`). For names it is the other way round. So
//! each stream that the index passes over buys one step through the names, and the first to finish answers.

use std::cmp::Reverse;
use std::ops::Bound::Excluded;

use perennial_protocol::StreamId;
use perennial_protocol::store::{Order, StreamInfo, decode};
use redb::ReadableTable;

use super::fault::Fault;
use super::snapshot::Snapshot;
use super::tables::{CHANGES, Row, STREAMS, successor};

/// A stream's position and name.
type Found = (u64, StreamId);

impl Snapshot {
    pub fn streams(&self, prefix: &str, order: Order, limit: usize) -> Result<Vec<StreamInfo>, Fault> {
        let mut found = self.candidates(prefix, order, limit)?;
        match order {
            Order::Newest { .. } => found.sort_unstable_by_key(|(position, _)| Reverse(*position)),
            Order::ChangedSince(_) => found.sort_unstable(),
        }
        let rows = self.0.open_table(STREAMS)?;
        let info = |(_, stream): Found| Ok(Row::load(&rows, stream.as_str())?.info(stream));
        found.into_iter().take(limit).map(info).collect()
    }

    /// Matching streams in no order, among them the first `limit`.
    fn candidates(&self, prefix: &str, order: Order, limit: usize) -> Result<Vec<Found>, Fault> {
        let (above, below, deleted): (_, _, &[bool]) = match order {
            Order::Newest { before } => (0, before.unwrap_or(u64::MAX), &[false]),
            Order::ChangedSince(position) => (position, u64::MAX, &[false, true]),
        };
        let wanted =
            |row: &Row| above < row.position && row.position < below && deleted.contains(&(row.head == 0));

        let (changes, rows) = (self.0.open_table(CHANGES)?, self.0.open_table(STREAMS)?);
        let mut names = rows.range(prefix..)?;
        let (mut by_change, mut by_name) = (Vec::new(), Vec::new());
        for kind in self.kinds(prefix)? {
            for &deleted in deleted {
                let key = |position| Excluded((kind.as_str(), deleted, position));
                let mut lane = changes.range((key(above), key(below)))?;
                let enough = by_change.len().saturating_add(limit);
                while by_change.len() < enough {
                    let next =
                        if matches!(order, Order::Newest { .. }) { lane.next_back() } else { lane.next() };
                    let Some((change, name)) = next.transpose()? else { break };
                    if name.value().starts_with(prefix) {
                        by_change.push((change.value().2, StreamId::new(name.value())));
                        continue;
                    }
                    let next = names.next().transpose()?.filter(|(name, _)| name.value().starts_with(prefix));
                    let Some((name, row)) = next else { return Ok(by_name) };
                    let row: Row = decode(row.value())?;
                    if wanted(&row) {
                        by_name.push((row.position, StreamId::new(name.value())));
                    }
                }
            }
        }
        Ok(by_change)
    }

    /// The kinds whose streams may have this prefix.
    fn kinds(&self, prefix: &str) -> Result<Vec<String>, Fault> {
        if let Some((kind, _)) = prefix.split_once('/') {
            return Ok(vec![format!("{kind}/")]);
        }
        let changes = self.0.open_table(CHANGES)?;
        let (mut kinds, mut from) = (Vec::new(), String::new());
        loop {
            let mut rest = changes.range((from.as_str(), false, 0)..)?;
            let Some((change, _)) = rest.next().transpose()? else { return Ok(kinds) };
            let kind = change.value().0;
            if kind.is_empty() || kind.starts_with(prefix) {
                kinds.push(kind.to_owned());
            }
            from = successor(kind);
        }
    }
}
