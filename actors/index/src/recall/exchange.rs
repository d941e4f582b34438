//! What a provider is told of a turn.

use jiff::Timestamp;
use perennial_env::Env;
use perennial_protocol::{
    Seq, SessionId,
    event::Event,
    services::memory::MemoryScope,
    session::Facts,
    store::{Entry, StoreError},
    text,
};

/// Of a longer message, the start and the end are sent.
const MAX_CHARS: usize = 8000;
const PAGE: Seq = 64;

pub struct Exchange {
    pub session: SessionId,
    pub at: Timestamp,
    pub asked: String,
    /// None in a tainted session, where it may repeat what a stranger wrote, or what another scope holds.
    pub answered: Option<String>,
}

impl Exchange {
    /// The turn that ended with event `end`, unless it holds nothing that may be sent.
    pub async fn read(env: &Env, facts: &Facts, end: Seq) -> Result<Option<Self>, StoreError> {
        let entries = turn(env, facts, end).await?;
        let Some(Entry { at, event: Event::Ended(outcome), .. }) = entries.last() else { return Ok(None) };
        let scope = MemoryScope::of(&facts.sender);
        let asked = entries.iter().filter_map(|entry| match &entry.event {
            Event::Began { sender, prompt, .. } | Event::Steered { sender, prompt, .. } => {
                (!prompt.tainted && MemoryScope::of(sender) == scope).then_some(prompt.content.text.as_str())
            }
            _ => None,
        });
        let prepare = |said: &str| {
            Some(text::abridge(env.live.scrub(said).trim(), MAX_CHARS).into_owned())
                .filter(|said| !said.is_empty())
        };
        let answered = prepare(&outcome.text).filter(|_| !facts.tainted && !outcome.tainted);
        let asked = prepare(&asked.collect::<Vec<_>>().join("\n\n"));
        Ok(asked.map(|asked| Self { session: facts.session.clone(), at: *at, asked, answered }))
    }

    /// Each message, after `user` or `assistant`.
    pub fn messages(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("user", self.asked.as_str())]
            .into_iter()
            .chain(self.answered.as_deref().map(|text| ("assistant", text)))
    }
}

/// The turn's prompts and its end, oldest first. The journal is read backwards, a page at a time.
async fn turn(env: &Env, facts: &Facts, end: Seq) -> Result<Vec<Entry<Event>>, StoreError> {
    let (stream, mut entries, mut until) = (facts.session.stream(), Vec::new(), end);
    while until > 0 {
        let (from, mut page) = (until.saturating_sub(PAGE), Vec::new());
        while let after = from + page.len() as Seq
            && after < until
        {
            match env.store.read(&stream, after, (until - after) as usize).await? {
                more if more.is_empty() => return Ok(Vec::new()),
                more => page.extend(more),
            }
        }
        for record in page.iter().rev() {
            let entry = record.decode()?;
            match entry.event {
                Event::Began { .. } => {
                    return Ok([entry].into_iter().chain(entries.into_iter().rev()).collect());
                }
                Event::Steered { .. } | Event::Ended(_) => entries.push(entry),
                _ => {}
            }
        }
        until = from;
    }
    Ok(Vec::new())
}
