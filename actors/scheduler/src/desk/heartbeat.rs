//! The heartbeat. A beat with nothing to do reads one file, and writes nothing.

use std::{fs, path::Path};

use jiff::{SignedDuration, Timestamp};
use perennial_config::{Config, read_text};
use perennial_env::tell_owner;
use perennial_protocol::envelope::{Kind, Sender};

use super::Desk;
use crate::machine::{Lane, State, Target, Task};

/// So many in a row pause it.
pub(super) const MAX_FAILURES: u32 = 3;
const PAUSE: SignedDuration = SignedDuration::from_hours(24);
const MAX_CHARS: usize = 20_000;
const LANE: &str = "heartbeat:";

impl State {
    pub fn last_beat(&self) -> Option<Timestamp> {
        let lanes = self.lanes.iter().filter(|(name, _)| name.starts_with(LANE));
        lanes.filter_map(|(_, lane)| Some(lane.history.back()?.due)).max()
    }
}

impl Desk {
    pub fn beat(&mut self) {
        let config = self.live.config();
        let now = config.timezone().to_datetime(self.now);
        let is_active = config.heartbeat.active_hours.is_none_or(|hours| hours.contains(now.time()));
        if !config.heartbeat.enabled || !is_active {
            return;
        }
        let mut problems = Vec::new();
        for agent in
            config.home.agents().inspect_err(|error| problems.push(error.to_string())).unwrap_or_default()
        {
            let (lane, file) = (format!("{LANE}{agent}"), config.home.agent(&agent).join("HEARTBEAT.md"));
            match self.heartbeat(&config, &agent, self.state().lanes.get(&lane), &file) {
                Ok(Some(task)) => self.begin(&lane, task, self.now),
                Ok(None) => {}
                Err(why) => problems.push(format!("{}: {why}", file.display())),
            }
        }
        if !problems.is_empty() {
            let notice = format!("The heartbeat cannot run. {}", problems.join("; "));
            self.stage(tell_owner(format!("heartbeat/{}", now.date()), notice));
        }
    }

    /// An agent's task, unless it has none or must rest.
    fn heartbeat(
        &self,
        config: &Config,
        agent: &str,
        lane: Option<&Lane>,
        file: &Path,
    ) -> Result<Option<Task>, String> {
        let Some(tasks) = read_text(file).map_err(|error| error.to_string())?.as_deref().and_then(tasks)
        else {
            return Ok(None);
        };
        if tasks.chars().count() > MAX_CHARS {
            return Err(format!("it is over {MAX_CHARS} characters; shorten it"));
        }
        let today = config.timezone().to_datetime(self.now).date();
        let left = config.heartbeat.daily_tokens.saturating_sub(lane.map_or(0, |lane| lane.spent_on(today)));
        if left == 0 || lane.is_some_and(|lane| lane.active.is_some() || self.is_paused(lane, file)) {
            return Ok(None);
        }
        let prompt = format!(
            "Work through this checklist from HEARTBEAT.md. Report only what needs attention.\n\n{tasks}"
        );
        let target = Target::new(&config.heartbeat.deliver, None, config)?;
        let mut task = Task::new(
            Kind::Heartbeat,
            format!("heartbeat of {agent}"),
            Sender::owner("heartbeat"),
            prompt,
            target,
        );
        task.settings.agent = Some(agent.into());
        task.settings.model.clone_from(&config.heartbeat.model);
        task.budget.tokens = Some(left);
        Ok(Some(task))
    }

    fn is_paused(&self, lane: &Lane, file: &Path) -> bool {
        let changed = fs::metadata(file)
            .and_then(|file| file.modified())
            .ok()
            .and_then(|at| Timestamp::try_from(at).ok());
        let is_recent =
            |last: Timestamp| self.now.duration_since(last) < PAUSE && changed.is_none_or(|at| at <= last);
        lane.failures >= MAX_FAILURES && lane.history.back().is_some_and(|last| is_recent(last.due))
    }
}

/// The checklist without its `<!-- comments -->`, if more is left than headings and empty items.
fn tasks(checklist: &str) -> Option<String> {
    let mut parts = checklist.split("<!--");
    let first = parts.next().into_iter();
    let text: String = first.chain(parts.filter_map(|part| Some(part.split_once("-->")?.1))).collect();
    let is_task =
        |line: &str| !line.starts_with(['#', '`']) && line.replace("[x]", "").contains(char::is_alphabetic);
    let is_command = |line: &str| line.starts_with('`') && !line.starts_with("```");
    text.lines().map(str::trim).any(|line| is_task(line) || is_command(line)).then(|| text.trim().to_owned())
}
