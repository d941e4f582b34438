//! The ways in from a conversation: the `cronjob` tool, `/cron` and `/sethome`.

mod commands;
mod tool;

use jiff::{Timestamp, tz::TimeZone};
use perennial_env::Mode;
use perennial_protocol::{
    SessionId,
    envelope::{Sender, Settings},
    services::cron::{CronAnswer, CronJob, CronQuery, CronRun},
    session::{Refusal, Summary},
    text,
};

pub use self::{
    commands::{CronCommand, SetHome},
    tool::CronTool,
};
use crate::{
    Handle,
    desk::{Maker, Request},
};

const NO_DAEMON: &str = "No daemon is running, so nothing fires until `perennial serve` does.";

/// Whether a turn was begun by the scheduler.
pub fn is_run(sender: &Sender) -> bool {
    ["cron", "heartbeat", "webhook"].contains(&sender.origin.as_str())
}

/// What a job takes over from the session that makes it.
fn inherited(settings: Settings) -> Settings {
    Settings {
        agent: settings.agent,
        tools: settings.tools,
        workspace: settings.workspace,
        ..Settings::default()
    }
}

impl Handle {
    /// Nothing, before the session's first message.
    async fn summary(&self, session: &SessionId) -> Result<Option<Summary>, Refusal> {
        Ok(self.env.store.stream(&session.stream()).await?.as_ref().map(Summary::of).transpose()?)
    }

    /// Serves a query, and answers in Markdown.
    async fn converse(&self, maker: Maker, key: &str, query: CronQuery) -> Result<String, Refusal> {
        let (verb, will_fire) = match query {
            CronQuery::Add(_) => ("Added", true),
            CronQuery::Remove { .. } => ("Removed", false),
            CronQuery::Pause { .. } => ("Paused", false),
            CronQuery::Resume { .. } => ("Resumed", true),
            CronQuery::Run { .. } => ("Queued a run of", true),
            CronQuery::List | CronQuery::History { .. } => ("", false),
        };
        let zone = self.env.config().timezone();
        let text = match self.ask(Request { maker, key: key.into(), query }).await? {
            CronAnswer::Job(it) => format!("{verb} {}", job(&it, &zone)),
            CronAnswer::Jobs(jobs) => list(jobs.iter().map(|it| job(it, &zone)), "There are no jobs."),
            CronAnswer::Runs(runs) => {
                list(runs.iter().map(|it| format!("`{}` {}", it.job, run(it, &zone))), "Nothing has run yet.")
            }
        };
        Ok(if will_fire && self.env.mode == Mode::Embedded { format!("{text}\n{NO_DAEMON}") } else { text })
    }
}

fn list(items: impl Iterator<Item = String>, empty: &str) -> String {
    let lines: Vec<_> = items.map(|item| format!("- {item}")).collect();
    if lines.is_empty() { empty.into() } else { lines.join("\n") }
}

fn job(job: &CronJob, usual: &TimeZone) -> String {
    let zone = job.zone.as_deref().and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(|| usual.clone());
    let CronJob { id, schedule, state, deliver, .. } = job;
    let name = job.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let what = text::line(job.script.as_ref().filter(|_| job.prompt.is_empty()).unwrap_or(&job.prompt), 100);
    let mut text = format!("job `{id}`{name}: \"{what}\", `{schedule}`, {state}, delivers to {deliver}.");
    if !job.next.is_empty() {
        text +=
            &format!(" Next: {}.", job.next.iter().map(|at| time(*at, &zone)).collect::<Vec<_>>().join(", "));
    }
    text.extend(job.last.iter().map(|last| format!(" Last: {}, delivery {}.", last.status, last.delivery)));
    text
}

fn run(run: &CronRun, zone: &TimeZone) -> String {
    let late = if run.late { " (late)" } else { "" };
    format!(
        "{}{late}: {}, delivery {}. {}",
        time(run.due, zone),
        run.status,
        run.delivery,
        text::line(&run.text, 120)
    )
}

fn time(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned_datetime(zone.clone()).strftime("%a %F %R %Z").to_string()
}
