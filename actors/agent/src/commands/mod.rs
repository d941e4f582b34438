//! The slash commands that every session has.

mod conversation;
mod settings;
mod show;

use std::sync::Arc;

use async_trait::async_trait;
use perennial_env::Env;
use perennial_protocol::{
    SessionId,
    command::{Command, CommandInfo, Invocation, Said},
    envelope::{Body, Envelope, Role, WhenBusy},
    event::Answer,
    session::{Refusal, Summary},
};

/// Name, arguments, summary, and the least role.
const TABLE: &[(&str, &str, &str, Role)] = &[
    ("new", "[NAME]", "Start a fresh session", Role::Guest),
    ("resume", "[NAME]", "List sessions, or go on with one", Role::Guest),
    ("stop", "", "Stop the turn, its commands and its sub-agents", Role::Guest),
    ("retry", "", "Take back the last turn, and ask again", Role::Member),
    ("undo", "", "Take back the last turn", Role::Member),
    ("branch", "[NAME]", "Go on in a copy of this session", Role::Member),
    ("steer", "MESSAGE", "Add to the running turn without stopping it", Role::Guest),
    ("queue", "MESSAGE", "Ask after the running turn", Role::Guest),
    ("approve", "[ID] [once|session|always]", "Let a waiting call run", Role::Owner),
    ("deny", "[ID]", "Refuse a waiting call", Role::Owner),
    ("compact", "", "Summarise the earlier messages now", Role::Member),
    ("model", "[PROVIDER/MODEL]", "Show or change this session's model", Role::Owner),
    ("reasoning", "[none|minimal|low|medium|high]", "Show or change the reasoning effort", Role::Owner),
    ("tools", "[A,B]", "Show or choose the tools", Role::Owner),
    ("title", "[TITLE]", "Show or change the title", Role::Member),
    ("status", "", "Show what this session is doing", Role::Guest),
    ("usage", "", "Show this session's tokens, cache hits and cost", Role::Member),
    ("insights", "[DAYS]", "Show spending by day, model, agent and session", Role::Owner),
    ("whoami", "", "Show who you are to Perennial", Role::Guest),
    ("help", "", "List the commands", Role::Guest),
];

/// The command that a name from Hermes Agent or OpenClaw stands for.
pub fn canonical(name: &str) -> &str {
    match name {
        "reset" => "new",
        "compress" => "compact",
        "think" => "reasoning",
        "commands" => "help",
        "subagents" => "status",
        _ => name,
    }
}

pub fn all(env: &Env) -> Vec<Arc<dyn Command>> {
    let command = |&(name, arguments, summary, role)| -> Arc<dyn Command> {
        Arc::new(Builtin { env: env.clone(), info: CommandInfo::new(name, arguments, summary, role) })
    };
    TABLE.iter().map(command).collect()
}

struct Builtin {
    env: Env,
    info: CommandInfo,
}

#[async_trait]
impl Command for Builtin {
    fn info(&self) -> CommandInfo {
        self.info.clone()
    }

    async fn run(&self, invocation: &Invocation) -> Result<Said, Refusal> {
        let it = Run { env: &self.env, invocation };
        match self.info.name.as_str() {
            "new" => it.new_session().await,
            "resume" => it.resume().await,
            "stop" => it.on_existing(Body::Stop, "Nothing is running.").await,
            "retry" => it.retry().await,
            "undo" => it.undo().await,
            "branch" => it.branch().await,
            "steer" => it.prompt(WhenBusy::Steer).await,
            "queue" => it.prompt(WhenBusy::Queue).await,
            "approve" => it.answer(Answer::Approve).await,
            "deny" => it.answer(|_| Answer::Deny).await,
            "compact" => it.compact().await,
            "model" => it.model().await,
            "reasoning" => it.reasoning().await,
            "tools" => it.tools().await,
            "title" => it.title().await,
            "status" => it.status().await,
            "usage" => it.usage().await,
            "insights" => it.insights().await,
            "whoami" => Ok(it.whoami()),
            "help" => Ok(it.help().await),
            other => unreachable!("/{other} is in the table"),
        }
    }
}

/// One use of a command.
struct Run<'a> {
    env: &'a Env,
    invocation: &'a Invocation,
}

impl Run<'_> {
    fn argument(&self) -> Option<&str> {
        Some(self.invocation.arguments.as_str()).filter(|text| !text.is_empty())
    }

    async fn summary_of(&self, session: &SessionId) -> Result<Option<Summary>, Refusal> {
        match Summary::load(&*self.env.store, session).await {
            Err(Refusal::NotFound(_)) => Ok(None),
            summary => summary.map(Some),
        }
    }

    /// Nothing, before the session's first message.
    async fn summary(&self) -> Result<Option<Summary>, Refusal> {
        self.summary_of(&self.invocation.session).await
    }

    /// Submits an input and waits for what the session says to it.
    async fn tell(&self, session: &SessionId, body: Body) -> Result<String, Refusal> {
        let key = format!("{}/{}", self.invocation.key, self.invocation.name);
        self.env
            .sessions
            .submit(session, Envelope::keyed(&key, self.invocation.sender.clone(), body), None)
            .await?;
        let outcome = self.env.sessions.outcome(session, &key).await?;
        if outcome.status.has_answer() { Ok(outcome.text) } else { Err(Refusal::Invalid(outcome.text)) }
    }

    async fn on_existing(&self, body: Body, otherwise: &str) -> Result<Said, Refusal> {
        let session = &self.invocation.session;
        if self.summary().await?.is_none() && self.env.store.inbox(&session.stream()).await?.is_empty() {
            return Ok(Said::text(otherwise));
        }
        self.tell(session, body).await.map(Said::text)
    }
}
