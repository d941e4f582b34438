//! The scheduler's state, folded from its journal. It does no I/O, and is told the time.

mod due;
mod task;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};

use jiff::{Timestamp, civil::Date};
use perennial_protocol::{
    SessionId,
    journal::{Fold, OutOfOrder},
    services::cron::{CronDelivery, CronJob, CronRun, RunStatus},
    store::Entry,
    text,
};
use serde::{Deserialize, Serialize};

pub use self::{
    due::{Due, Skip, Why},
    task::{Chat, Target, Task, is_silent},
};
use crate::Schedule;

const KEPT_RUNS: usize = 20;
const KEPT_CHARS: usize = 500;
const KEPT_FINISHED_JOBS: usize = 50;
const KEPT_ANSWERS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Added(Box<Job>),
    Removed {
        job: String,
    },
    Paused {
        job: String,
    },
    Resumed {
        job: String,
    },
    /// Someone wants an extra run.
    Wanted {
        job: String,
    },
    /// A request that changed something was given this answer.
    Served {
        key: String,
        answer: Box<CronJob>,
    },
    /// All occurrences before `next` have been run or skipped.
    Advanced {
        job: String,
        next: Option<Timestamp>,
    },
    Skipped {
        job: String,
        skip: Skip,
    },
    /// On disk before the run has any effect.
    Began(Box<Run>),
    /// The prompt is in this session's inbox.
    Prompted {
        run: RunId,
        session: SessionId,
    },
    /// The run is told to stop, for showing no activity.
    Stalled {
        run: RunId,
    },
    Ended {
        run: RunId,
        status: RunStatus,
        text: String,
        day: Date,
        tokens: u64,
    },
    /// An answer is to go to a file or a URL.
    Posted(Box<Parcel>),
    Delivery {
        run: RunId,
        delivery: CronDelivery,
    },
    HomeSet(Option<Chat>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    pub jobs: BTreeMap<String, Job>,
    /// By job id, `heartbeat:AGENT` or `webhook:NAME`.
    pub lanes: BTreeMap<String, Lane>,
    pub parcels: Vec<Parcel>,
    pub home: Option<Chat>,
    answers: VecDeque<(String, CronJob)>,
    entries: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub name: Option<String>,
    pub created: Timestamp,
    pub schedule: Schedule,
    pub task: Task,
    /// The first occurrence that has been neither run nor skipped.
    pub next: Option<Timestamp>,
    pub is_paused: bool,
    pub is_wanted: bool,
}

/// The runs of one trigger, which never overlap.
#[derive(Default, Serialize, Deserialize)]
pub struct Lane {
    pub active: Option<Run>,
    /// Oldest first.
    pub history: VecDeque<CronRun>,
    /// In a row.
    pub failures: u32,
    /// The latest day on which a run ended, and the tokens used on it.
    pub spent: (Date, u64),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId {
    pub lane: String,
    pub number: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub due: Timestamp,
    pub is_late: bool,
    pub task: Task,
    /// The boot in which its script may start.
    pub boot: String,
    /// Absent until its script has ended.
    pub session: Option<SessionId>,
    pub has_stalled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parcel {
    pub run: RunId,
    pub label: String,
    pub due: Timestamp,
    pub target: Target,
    pub text: String,
}

impl RunId {
    /// The key of its prompt, and the tag of reports on it.
    pub fn key(&self) -> String {
        format!("{}.{}", self.lane, self.number)
    }

    pub fn from_key(key: &str) -> Option<Self> {
        let (lane, number) = key.rsplit_once('.')?;
        Some(Self { lane: lane.into(), number: number.parse().ok()? })
    }
}

impl Fold for State {
    type Event = Event;
    const VERSION: u32 = 1;

    fn apply(&mut self, entry: &Entry<Event>) -> Result<(), OutOfOrder> {
        match &entry.event {
            Event::Added(job) => {
                self.forget_finished_jobs();
                self.jobs.insert(job.id.clone(), Job::clone(job));
            }
            Event::Removed { job } => self.forget(job),
            Event::Paused { job } => self.job(job)?.is_paused = true,
            Event::Resumed { job } => self.job(job)?.is_paused = false,
            Event::Wanted { job } => self.job(job)?.is_wanted = true,
            Event::Served { key, answer } => {
                push(&mut self.answers, (key.clone(), CronJob::clone(answer)), KEPT_ANSWERS);
            }
            Event::Advanced { job, next } => self.job(job)?.next = *next,
            Event::Skipped { job, skip } => {
                self.log(job, skip.first, false, RunStatus::Skipped, skip.to_string())
            }
            Event::Began(run) => {
                let lane = &run.id.lane;
                if self.is_running(lane) || run.id != self.next_id(lane) {
                    return Err(OutOfOrder(format!("run {} overlaps another", run.id.key())));
                }
                self.jobs.entry(lane.clone()).and_modify(|job| job.is_wanted = false);
                self.log(lane, run.due, run.is_late, RunStatus::Running, String::new());
                self.lanes.entry(lane.clone()).or_default().active = Some(Run::clone(run));
            }
            Event::Prompted { run, session } => {
                self.lane(run)?.active.iter_mut().for_each(|run| run.session = Some(session.clone()));
                self.amend(run, |entry| entry.session = Some(session.clone()));
            }
            Event::Stalled { run } => {
                self.lane(run)?.active.iter_mut().for_each(|run| run.has_stalled = true)
            }
            Event::Ended { run, status, text, day, tokens } => {
                let lane = self.lane(run)?;
                lane.active = None;
                lane.failures = if *status == RunStatus::Failed { lane.failures + 1 } else { 0 };
                lane.spent = (*day, lane.spent_on(*day) + tokens);
                self.amend(run, |entry| {
                    (entry.status, entry.text) = (*status, text::clip(text, KEPT_CHARS).into())
                });
            }
            Event::Posted(parcel) => self.parcels.push(Parcel::clone(parcel)),
            Event::Delivery { run, delivery } => {
                self.parcels.retain(|parcel| parcel.run != *run);
                self.amend(run, |entry| entry.delivery = delivery.clone());
            }
            Event::HomeSet(home) => self.home = home.clone(),
        }
        Ok(())
    }
}

impl State {
    pub fn is_running(&self, lane: &str) -> bool {
        self.lanes.get(lane).is_some_and(|lane| lane.active.is_some())
    }

    pub fn is_finished(&self, job: &Job) -> bool {
        job.next.is_none() && !job.is_wanted && !self.is_running(&job.id)
    }

    /// The run, if it is still under way.
    pub fn run(&self, id: &RunId) -> Option<&Run> {
        self.lanes.get(&id.lane)?.active.as_ref().filter(|run| run.id == *id)
    }

    /// Of the next entry in any history.
    pub fn next_id(&self, lane: &str) -> RunId {
        RunId { lane: lane.into(), number: self.entries + 1 }
    }

    pub fn answer_to(&self, key: &str) -> Option<&CronJob> {
        self.answers.iter().find(|(served, _)| served == key).map(|(_, answer)| answer)
    }

    fn job(&mut self, id: &str) -> Result<&mut Job, OutOfOrder> {
        self.jobs.get_mut(id).ok_or_else(|| OutOfOrder(format!("there is no job {id}")))
    }

    /// That of a run that is under way.
    fn lane(&mut self, id: &RunId) -> Result<&mut Lane, OutOfOrder> {
        let lane = self.lanes.get_mut(&id.lane).filter(|lane| lane.active.iter().any(|run| run.id == *id));
        lane.ok_or_else(|| OutOfOrder(format!("run {} is not under way", id.key())))
    }

    fn log(&mut self, lane: &str, due: Timestamp, late: bool, status: RunStatus, text: String) {
        self.entries += 1;
        let (job, number, delivery) = (lane.to_owned(), self.entries, CronDelivery::None);
        let entry = CronRun { job, number, due, late, status, text, session: None, delivery };
        push(&mut self.lanes.entry(lane.into()).or_default().history, entry, KEPT_RUNS);
    }

    /// A receipt may come after its run has left the history.
    fn amend(&mut self, id: &RunId, change: impl FnMut(&mut CronRun)) {
        let history = self.lanes.get_mut(&id.lane).into_iter().flat_map(|lane| &mut lane.history);
        history.filter(|entry| entry.number == id.number).for_each(change);
    }

    fn forget(&mut self, job: &str) {
        self.jobs.remove(job);
        self.lanes.remove(job);
    }

    fn forget_finished_jobs(&mut self) {
        let last_entry = |job: &Job| Some(self.lanes.get(&job.id)?.history.back()?.number);
        let finished = self.jobs.values().filter(|job| self.is_finished(job));
        let mut finished: Vec<_> = finished.map(|job| (last_entry(job), job.id.clone())).collect();
        finished.sort();
        finished.iter().rev().skip(KEPT_FINISHED_JOBS).for_each(|(_, job)| self.forget(job));
    }
}

impl Lane {
    pub fn spent_on(&self, day: Date) -> u64 {
        if self.spent.0 == day { self.spent.1 } else { 0 }
    }
}

fn push<T>(queue: &mut VecDeque<T>, item: T, kept: usize) {
    queue.push_back(item);
    queue.drain(..queue.len().saturating_sub(kept));
}
