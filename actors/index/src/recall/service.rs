//! The configured provider, as one scope of one agent sees it. What all providers share is here.

use std::time::Duration;

use perennial_config::recall::RecallProvider;
use perennial_env::Env;
use perennial_protocol::{scan, services::memory::MemoryScope, session::Facts, text};

use super::{exchange::Exchange, hindsight, honcho, mem0};
use crate::{
    digest,
    http::{Endpoint, Failure},
};

/// How many memories are asked for.
pub const MEMORIES: usize = 10;
const RECALLED_CHARS: usize = 3000;
/// Hindsight refuses a query of over 500 tokens, and no script has more tokens than bytes.
const QUERY_BYTES: usize = 500;

pub struct Service {
    provider: RecallProvider,
    pub endpoint: Endpoint,
    pub namespace: String,
    /// Whose memories these are. It is safe in a URL, and does not give a person's name away.
    pub subject: String,
}

impl Service {
    pub fn new(env: &Env, facts: &Facts, timeout: Duration) -> Option<Self> {
        let config = env.config();
        let (provider, settings) = (config.recall.provider?, &config.recall);
        let (usual_url, scheme) = match provider {
            RecallProvider::Honcho => ("https://api.honcho.dev", "Bearer"),
            RecallProvider::Mem0 => ("https://api.mem0.ai", "Token"),
            RecallProvider::Hindsight => ("http://localhost:8888", "Bearer"),
        };
        let base_url = settings.base_url.as_ref().map_or(usual_url, |url| url.as_str()).into();
        let endpoint =
            Endpoint { live: env.live.clone(), base_url, scheme, key: settings.api_key.clone(), timeout };

        let is_plain = facts.agent.chars().all(|c| c.is_ascii_alphanumeric());
        let agent = if is_plain { facts.agent.clone() } else { digest(&facts.agent) };
        let scope = match MemoryScope::of(&facts.sender) {
            MemoryScope::Owner => "owner".into(),
            MemoryScope::Person(name) => format!("person-{}", digest(&name)),
            MemoryScope::Group(name) => format!("group-{}", digest(&name)),
        };
        let subject = format!("{}-{agent}-{scope}", settings.namespace);
        Some(Self { provider, endpoint, namespace: settings.namespace.clone(), subject })
    }

    /// Memories that are fit for a prompt, one to a line.
    pub async fn look_up(&self, query: &str) -> Result<String, String> {
        let query = self.endpoint.live.scrub(query.trim());
        let query = query.split_at(query.floor_char_boundary(QUERY_BYTES)).0;
        if !query.contains(char::is_alphanumeric) {
            return Ok(String::new());
        }
        let found = match self.provider {
            RecallProvider::Honcho => honcho::look_up(self, query).await,
            RecallProvider::Mem0 => mem0::look_up(self, query).await,
            RecallProvider::Hindsight => hindsight::look_up(self, query).await,
        };
        let memories = match found {
            // These two have no place for a subject until they are first told of it.
            Err(failure)
                if failure.status.is_some_and(|status| status == 404)
                    && self.provider != RecallProvider::Mem0 =>
            {
                Vec::new()
            }
            found => found.map_err(|failure| self.blame(failure))?,
        };
        let lines =
            memories.iter().map(|memory| text::line(&self.endpoint.live.scrub(memory), RECALLED_CHARS));
        let lines: Vec<_> =
            lines.filter(|line| !line.is_empty() && scan::injection(line).is_none()).collect();
        Ok(text::clip(&lines.join("\n"), RECALLED_CHARS).into_owned())
    }

    pub async fn tell(&self, exchange: &Exchange) -> Result<(), Failure> {
        match self.provider {
            RecallProvider::Honcho => honcho::tell(self, exchange).await,
            RecallProvider::Mem0 => mem0::tell(self, exchange).await,
            RecallProvider::Hindsight => hindsight::tell(self, exchange).await,
        }
    }

    pub fn blame(&self, failure: Failure) -> String {
        format!("{:?} cannot be used: {failure}", self.provider)
    }
}
