//! Whether a child is started again, and how soon.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use tokio::time::Instant;

/// How a child ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It stopped itself, or was asked to stop.
    Normal,
    /// [`Tree::kill`](crate::Tree::kill) ended it.
    Killed,
    /// It panicked, returned an error or, as a supervisor, gave up.
    Failed(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Normal => "stopped",
            Self::Killed => "killed on request",
            Self::Failed(reason) => reason,
        })
    }
}

/// When a child is started again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Restart {
    /// Always.
    #[default]
    Permanent,
    /// Unless it stopped normally.
    Transient,
    /// Never. Its end does not disturb its siblings either.
    Temporary,
}

impl Restart {
    pub(crate) fn after(self, exit: &Exit) -> bool {
        match (self, exit) {
            (Self::Permanent, _) | (Self::Transient, Exit::Killed | Exit::Failed(_)) => true,
            (Self::Transient, Exit::Normal) | (Self::Temporary, _) => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strategy {
    Alone,
    All,
    Rest,
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub restarts: u32,
    pub within: Duration,
    pub min_delay: Duration,
    pub max_delay: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            restarts: 5,
            within: Duration::from_secs(30),
            min_delay: Duration::from_millis(100),
            max_delay: Duration::from_secs(30),
        }
    }
}

/// The recent failures of a child, or of a supervisor's children together.
#[derive(Default)]
pub(crate) struct History {
    recent: VecDeque<Instant>,
    streak: u32,
}

impl History {
    /// Counts a restart, and says whether it is one too many.
    pub fn exceeds(&mut self, limits: &Limits) -> bool {
        while self.recent.front().is_some_and(|at| at.elapsed() >= limits.within) {
            self.recent.pop_front();
        }
        self.recent.push_back(Instant::now());
        self.recent.len() > limits.restarts as usize
    }

    /// How long to wait before restarting a child that ran for `uptime`.
    pub fn delay(&mut self, limits: &Limits, uptime: Duration) -> Duration {
        self.streak = if uptime >= limits.max_delay { 1 } else { self.streak.saturating_add(1) };
        let Some(doublings) = self.streak.checked_sub(2) else { return Duration::ZERO };
        let ceiling =
            limits.min_delay.saturating_mul(2u32.saturating_pow(doublings + 1)).min(limits.max_delay);
        let floor = (ceiling / 2).max(limits.min_delay).min(ceiling);
        floor + (ceiling - floor).mul_f64(fastrand::f64())
    }
}
