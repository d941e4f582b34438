//! What becomes of each occurrence: it runs, or it is skipped for a reason.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Event, Job, Run, RunId, State, Task};
use crate::schedule::MAX_COUNTED;

/// A run that begins within this is on time.
const PUNCTUAL: Duration = Duration::from_secs(60);

/// Occurrences in a row that had no run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skip {
    pub first: Timestamp,
    pub count: u32,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// A later occurrence runs in their place.
    CaughtUp,
    TooLate,
    Overlap,
    Paused,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => f.write_str("1 occurrence")?,
            MAX_COUNTED.. => write!(f, "{MAX_COUNTED} or more occurrences")?,
            count => write!(f, "{count} occurrences")?,
        }
        f.write_str(match self.why {
            Why::CaughtUp => " missed while Perennial was not running; one run makes up for it",
            Why::TooLate => " missed while Perennial was not running, by more than cron.catch_up",
            Why::Overlap => " came while the run before was under way",
            Why::Paused => " came while the job was paused",
        })
    }
}

/// A decision on a job's occurrences up to now.
pub struct Due {
    /// They record what is skipped, and move the job on.
    pub events: Vec<Event>,
    /// The occurrence to run.
    pub run: Option<Timestamp>,
}

impl Job {
    /// However many are due, only the last may run.
    pub fn due(&self, now: Timestamp, catch_up: Duration) -> Option<Due> {
        let first = self.next.filter(|next| *next <= now && !self.is_paused)?;
        let (last, earlier) = self.schedule.last_due(first, now);
        Some(if now.duration_since(last).unsigned_abs() <= catch_up.max(PUNCTUAL) {
            Due {
                events: self.pass(Skip { first, count: earlier, why: Why::CaughtUp }, now),
                run: Some(last),
            }
        } else {
            Due { events: self.pass(Skip { first, count: earlier + 1, why: Why::TooLate }, now), run: None }
        })
    }

    /// Skips what came while the job could not run. A one-shot has no other chance, so it stays due.
    pub fn skip(&self, now: Timestamp, why: Why) -> Vec<Event> {
        let Some(first) = self.next.filter(|next| *next <= now && self.schedule.repeats()) else {
            return Vec::new();
        };
        self.pass(Skip { first, count: self.schedule.last_due(first, now).1 + 1, why }, now)
    }

    fn pass(&self, skip: Skip, now: Timestamp) -> Vec<Event> {
        let skipped = (skip.count > 0).then(|| Event::Skipped { job: self.id.clone(), skip });
        let advanced = Event::Advanced { job: self.id.clone(), next: self.schedule.after(now).next() };
        skipped.into_iter().chain([advanced]).collect()
    }
}

impl Run {
    pub fn new(id: RunId, task: Task, due: Timestamp, now: Timestamp) -> Self {
        let is_late = now.duration_since(due).unsigned_abs() > PUNCTUAL;
        Self { id, due, is_late, task, boot: String::new(), session: None, has_stalled: false }
    }
}

impl State {
    /// The jobs that could begin a run.
    pub fn idle_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.values().filter(|job| !self.is_running(&job.id))
    }

    /// When there is next something to decide, unless a run ends first.
    pub fn alarm(&self) -> Option<Timestamp> {
        self.idle_jobs().filter(|job| !job.is_paused).filter_map(|job| job.next).min()
    }
}
