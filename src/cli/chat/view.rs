//! One session, as the chat shows it.

use std::collections::{HashSet, VecDeque};
use std::mem;

use anyhow::Result;
use console::Term;
use futures_util::StreamExt;
use perennial_protocol::{
    SessionId,
    envelope::{Body, Settings},
    event::{Event, Outcome, Question, Status},
    session::{Activity, Update, Updates},
    store::Entry,
    text,
};

use super::{console::Console, draft::Draft};
use crate::cli::progress::{Narrator, caution, dim};
use crate::cli::{Context, conversation, question, turn};

/// How many characters of an old answer are shown on coming back to a session.
const MAX_RECAP: usize = 1200;

pub struct View {
    pub session: SessionId,
    /// Open, oldest first. Only the first is on the screen.
    questions: VecDeque<Question>,
    /// The keys of this chat's inputs that have not been taken up yet.
    awaited: HashSet<String>,
    /// The key of the latest turn.
    latest: Option<String>,
    /// The question that has been shown.
    shown: Option<String>,
    /// The last reply's text, which is most often the turn's answer too.
    said: String,
    updates: Updates,
    narrator: Narrator,
    draft: Draft,
}

impl View {
    /// Shows where the session left off, and follows it from there.
    pub async fn open(cx: &Context, session: SessionId, console: &Console) -> Result<Self> {
        let client = cx.client().await?;
        let (mut after, mut questions, mut past) = (0, VecDeque::new(), Vec::new());
        let mut is_unfinished = false;
        if let Some(summary) = conversation::find(cx, &session).await? {
            past = client.events(&session, 0).await?;
            after = past.last().map_or(0, |entry| entry.seq);
            is_unfinished = summary.state != Activity::Idle || !summary.children.is_empty();
            questions = summary.questions.into();
        }
        let began = past.iter().rposition(|entry| matches!(entry.event, Event::Began { .. }));
        let last_turn = past.split_off(began.unwrap_or(past.len()));
        let updates = client.follow(&session, after);
        let (awaited, shown, said, narrator, draft) = Default::default();
        let latest = last_turn.first().and_then(|entry| match &entry.event {
            Event::Began { key, .. } => Some(key.clone()),
            _ => None,
        });
        let mut view = Self { session, questions, awaited, latest, shown, said, updates, narrator, draft };
        if console.editor().is_some() {
            recap(&last_turn, console)?;
        }
        for entry in last_turn {
            view.narrator.tell(&Update::Event(entry.into()));
        }
        // Any input wakes a session. To resume it instead would skip the question that an old turn asks.
        if is_unfinished && !client.is_daemon() {
            client.submit(&view.session, Body::Configure(Settings::default())).await?;
        }
        Ok(view)
    }

    pub async fn next(&mut self) -> Result<Update> {
        Ok(self.updates.next().await.ok_or_else(|| anyhow::anyhow!("Perennial is stopping"))??)
    }

    pub fn expect(&mut self, key: String) {
        if self.latest.as_ref() != Some(&key) {
            self.awaited.insert(key);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.narrator.is_busy() || !self.awaited.is_empty()
    }

    pub fn question(&self) -> Option<&Question> {
        self.questions.front()
    }

    pub fn settle(&mut self, question: &str) {
        self.questions.retain(|open| open.id != question);
    }

    pub fn show(&mut self, update: &Update, console: &Console) -> Result<()> {
        match update {
            Update::Draft { offset, text, .. } if console.editor().is_some() => {
                console.note(self.draft.piece(*offset, text));
            }
            Update::Event(entry) => self.event(&entry.event, console)?,
            _ => {}
        }
        console.note(self.narrator.tell(update));
        Ok(())
    }

    /// Brings what is redrawn up to date, and puts the next question.
    pub fn draw(&mut self, console: &Console) {
        let open = self.questions.front();
        if let Some(question) = open.filter(|question| self.shown.as_ref() != Some(&question.id)) {
            self.shown = Some(question.id.clone());
            console.note([question::describe(question)]);
            console.note(console.editor().is_none().then(|| question::hint(question).to_owned()));
        }
        let Some(editor) = console.editor() else { return };
        match open {
            Some(question) => editor.draw(&[], question::hint(question)),
            None => {
                let doing = self.narrator.live(Term::stdout().size().1.into());
                editor.draw(&self.draft.preview().into_iter().chain(doing).collect::<Vec<_>>(), "");
            }
        }
    }

    fn event(&mut self, event: &Event, console: &Console) -> Result<()> {
        match event {
            Event::Began { key, sender, prompt, .. } | Event::Steered { key, sender, prompt } => {
                self.latest = Some(key.clone());
                let is_ours = self.awaited.remove(key);
                let echo = || dim(&format!("[{}] {}", sender.origin, text::line(&prompt.content.text, 200)));
                console.note((!is_ours).then(echo));
            }
            Event::Replied(completion) => {
                self.said.clone_from(&completion.reply.text);
                match console.editor() {
                    Some(editor) => editor.print(self.draft.settle(&self.said)),
                    None => console.say(&self.said)?,
                }
            }
            Event::Asked { question, .. } if self.questions.iter().all(|open| open.id != question.id) => {
                self.questions.push_back(*question.clone());
            }
            Event::Answered { question, .. } => self.settle(question),
            Event::Ended(outcome) => {
                console.note(self.draft.close());
                // A detached sub-agent's question outlives the turn.
                self.questions.retain(|question| question.session != self.session);
                self.end(outcome, console)?;
                console.space();
            }
            Event::Handled { key, outcome } if self.awaited.remove(key) => self.end(outcome, console)?,
            Event::Noted { sender, text } => console.say(&format!("[{}] {text}", sender.origin))?,
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, outcome: &Outcome, console: &Console) -> Result<()> {
        let said = mem::take(&mut self.said);
        let was_shown = !said.trim().is_empty() && outcome.text.trim_end().ends_with(said.trim());
        if outcome.status.has_answer() && !was_shown {
            console.say(&outcome.text)?;
        }
        console.note(match outcome.status {
            Status::Answered => None,
            Status::OutOfSteps => Some(caution("The turn ran out of steps. Say \"go on\" for more.")),
            Status::Stopped | Status::Interrupted => Some(dim(&format!("({})", outcome.status))),
            _ => Some(caution(&turn::explain(outcome))),
        });
        Ok(())
    }
}

fn recap(last_turn: &[Entry<Event>], console: &Console) -> Result<()> {
    if last_turn.iter().any(|entry| matches!(entry.event, Event::Undone { .. })) {
        return Ok(());
    }
    for entry in last_turn {
        match &entry.event {
            Event::Began { prompt, .. } => {
                console.note([dim(&format!("> {}", text::line(&prompt.content.text, 200)))])
            }
            Event::Ended(outcome) => {
                console.say(&text::abridge(&outcome.text, MAX_RECAP))?;
                console.space();
            }
            _ => {}
        }
    }
    Ok(())
}
