//! `perennial jobs watch`: a job's steps as they change, and a live tree of its turns and sub-agents.

use std::collections::BTreeMap;

use anyhow::Result;
use console::Term;
use futures_util::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use indicatif::{ProgressBar, ProgressStyle};
use perennial_protocol::{
    services::jobs::{Job, JobState, JobStep, JobsQuery},
    session::{Refusal, Update},
};

use super::{COMMAND, ask, headline, mind_the_daemon};
use crate::cli::{
    Context,
    exit::Exit,
    markdown, output,
    progress::{self, Narrator, Reporter},
    turn,
};

/// The most lines that are redrawn.
const MAX_LIVE: usize = 20;

pub async fn run(cx: &Context, id: &str, format: output::Format) -> Result<()> {
    let (client, mut interrupts) = (cx.client().await?, turn::interrupts()?);
    let after = |after| Box::pin(ask(cx, JobsQuery::Watch { job: id.into(), after }));
    let (mut change, mut screen) = (after(0), Screen::new());
    let mut updates = SelectAll::<BoxStream<(String, Result<Update, Refusal>)>>::new();
    let job = loop {
        tokio::select! {
            // What a turn did comes before what the job made of it.
            biased;
            _ = interrupts.recv() => {
                screen.area.finish_and_clear();
                output::note(format_args!("The job is not cancelled; `{COMMAND} cancel {id}` does that."));
                screen.job.iter().for_each(|job| mind_the_daemon(cx, job));
                return Err(Exit::Interrupted.into());
            }
            Some((key, update)) = updates.next() => screen.hear(&key, &update?),
            job = &mut change => {
                let job = job?;
                for turn in job.running.iter().filter(|turn| !screen.turns.contains_key(&turn.key)) {
                    let key = turn.key.clone();
                    let followed = client.turn(&turn.session, &turn.key);
                    updates.push(followed.map(move |update| (key.clone(), update)).boxed());
                }
                screen.show(&job);
                if job.state.is_halted() {
                    break job;
                }
                change = after(job.revision);
            }
            () = tokio::time::sleep(Reporter::TICK), if screen.has_clocks() => {}
        }
        screen.redraw();
    };
    drop(screen);

    let result = job.result.as_deref().filter(|result| !result.is_empty());
    match result {
        _ if format.json => output::json(&job)?,
        Some(result) if job.state == JobState::Done => markdown::print(result)?,
        Some(why) => output::note(format_args!("{why}\n{}", job.state.hint(COMMAND, &job.id))),
        None => {}
    }
    if job.state == JobState::Done { Ok(()) } else { Err(Exit::Failed.into()) }
}

struct Screen {
    area: ProgressBar,
    /// As it was last shown.
    job: Option<Job>,
    /// The turns under way by their keys, each with what its lines begin with.
    turns: BTreeMap<String, (String, Narrator)>,
}

impl Screen {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        Self { area: ProgressBar::new_spinner().with_style(style), job: None, turns: BTreeMap::new() }
    }

    /// Tells what has changed.
    fn show(&mut self, job: &Job) {
        let (old, is_flow) = (self.job.replace(job.clone()), job.steps.len() > 1);
        // A lone step says no more than its job, unless it counts items or waits to be retried.
        let is_news = |step: &JobStep| {
            step.state != JobState::Queued && (is_flow || !(step.detail.is_empty() || step.state.is_halted()))
        };
        for (place, step) in job.steps.iter().enumerate().filter(|(_, step)| is_news(step)) {
            if old.as_ref().is_none_or(|old| old.steps[place] != *step) {
                let detail =
                    if step.detail.is_empty() { String::new() } else { format!(" ({})", step.detail) };
                self.say(&progress::dim(&format!("{}: {}{detail}", step.name, step.state)));
            }
        }
        if old.as_ref().is_none_or(|old| old.state != job.state) {
            self.say(&output::inert(&headline(job)));
        }
        for question in &job.questions {
            if old.as_ref().is_none_or(|old| !old.questions.contains(question)) {
                self.say(&progress::caution(&format!("{question}\n{}", question.hint(COMMAND, &job.id))));
            }
        }
        self.turns.retain(|key, _| job.running.iter().any(|turn| turn.key == *key));
        for turn in &job.running {
            let label = if is_flow { format!("{} ", turn.step) } else { String::new() };
            self.turns.entry(turn.key.clone()).or_insert_with(|| (label, Narrator::default()));
        }
    }

    fn hear(&mut self, key: &str, update: &Update) {
        let Some((label, narrator)) = self.turns.get_mut(key) else { return };
        for line in narrator.tell(update) {
            self.area.suspend(|| output::aside(format_args!("{label}{line}")));
        }
    }

    fn has_clocks(&self) -> bool {
        !self.area.is_hidden() && !self.turns.is_empty()
    }

    fn say(&self, line: &str) {
        self.area.suspend(|| output::aside(line));
    }

    fn redraw(&self) {
        if self.area.is_hidden() {
            return;
        }
        let width = usize::from(Term::stderr().size().1);
        let lines = self.turns.values().flat_map(|(label, narrator)| {
            let lines = narrator.live(width.saturating_sub(label.len()));
            lines.into_iter().map(move |line| format!("{label}{line}"))
        });
        self.area.set_message(lines.take(MAX_LIVE).collect::<Vec<_>>().join("\n"));
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.area.finish_and_clear();
    }
}
