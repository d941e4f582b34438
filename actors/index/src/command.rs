//! `/search`.

use async_trait::async_trait;
use perennial_protocol::{
    command::{Command, CommandInfo, Invocation, Said},
    envelope::Role,
    services::search::SearchQuery,
    session::{Refusal, Summary},
    text,
};

use crate::{actor::Index, passage, search::Search};

/// As many as one chat message holds.
const PASSAGES: usize = 5;

pub struct SearchCommand(pub Index);

#[async_trait]
impl Command for SearchCommand {
    fn info(&self) -> CommandInfo {
        CommandInfo::new("search", "QUERY", "Search past conversations and notes", Role::Guest)
    }

    async fn run(&self, invocation: &Invocation) -> Result<Said, Refusal> {
        if invocation.arguments.is_empty() {
            return Err(Refusal::Invalid("say what to look for, as in `/search flight to Oslo`".into()));
        }
        let env = self.0.env();
        let summary =
            env.store.stream(&invocation.session.stream()).await?.as_ref().map(Summary::of).transpose()?;
        let agent = Some(invocation.agent(summary.as_ref()).to_owned());
        let query = SearchQuery { text: invocation.arguments.clone(), limit: Some(PASSAGES), agent };
        let search =
            Search { query, sender: invocation.sender.clone(), key: invocation.key.clone(), within: None };
        let answer = self.0.search(search).await?;

        let zone = env.config().timezone();
        let quotes = answer
            .hits
            .iter()
            .map(|hit| format!("**{}**\n> {}", plain(&hit.heading(&zone)), plain(&hit.text)));
        let parts: Vec<_> = quotes
            .chain(answer.hits.is_empty().then(|| "Nothing was found.".into()))
            .chain(answer.caveats().map(|caveat| format!("Note: {}.", plain(caveat))))
            .collect();
        Ok(Said::text(parts.join("\n\n")))
    }
}

/// One line that Markdown leaves as it is.
fn plain(words: &str) -> String {
    let escaped = |c: char| r"\`*_[]<>#~&".contains(c).then_some('\\').into_iter().chain([c]);
    text::line(words, passage::MAX_CHARS).chars().flat_map(escaped).collect()
}
