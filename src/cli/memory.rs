//! `perennial memory`.

use anyhow::Result;
use perennial_config::MAIN_AGENT;
use perennial_memory::describe;
use perennial_protocol::services::memory::{MemoryAction, MemoryAnswer, MemoryQuery, MemoryScope};

use super::{
    Context,
    output::{self, Format},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    command: Option<Command>,
}

/// The options that `memory` and `skills` share.
#[derive(clap::Args)]
pub struct Target {
    /// The agent to ask about
    #[arg(long, global = true, default_value = MAIN_AGENT, value_name = "NAME")]
    pub agent: String,
    #[command(flatten)]
    pub format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print MEMORY.md and USER.md (the default)
    Show {
        /// Those kept for this person, in place of the owner's
        #[arg(long, conflicts_with = "group")]
        person: Option<String>,
        /// Those kept for this group
        #[arg(long)]
        group: Option<String>,
    },
    /// List changes to memory and skills, newest first
    Log {
        #[arg(long, short = 'n', default_value_t = 50)]
        limit: usize,
    },
    /// Show what a change did or would do; by default the latest
    Diff { id: Option<u64> },
    /// Take a change back; by default the latest that still stands
    Undo { id: Option<u64> },
    /// List the changes that wait for your approval
    Pending,
    /// Apply changes that are waiting
    Approve(Choice),
    /// Drop changes that are waiting
    Reject(Choice),
    /// Run the reviews that are due, and wait for them
    Review,
    /// Consolidate now: promote notes and retire unused skills
    Dream,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Choice {
    ids: Vec<u64>,
    /// Every change that is waiting
    #[arg(long)]
    all: bool,
}

pub async fn run(Args { target, command }: Args, cx: &Context) -> Result<()> {
    let action = match command.unwrap_or(Command::Show { person: None, group: None }) {
        Command::Show { person, group } => {
            MemoryAction::Show { scope: person.map(MemoryScope::Person).or(group.map(MemoryScope::Group)) }
        }
        Command::Log { limit } => MemoryAction::Log { limit },
        Command::Diff { id } => MemoryAction::Diff { id },
        Command::Undo { id } => MemoryAction::Undo { id },
        Command::Pending => MemoryAction::Pending,
        Command::Approve(choice) => {
            return decide(&target, cx, choice, |id| MemoryAction::Approve { id }).await;
        }
        Command::Reject(choice) => {
            return decide(&target, cx, choice, |id| MemoryAction::Reject { id }).await;
        }
        Command::Review => MemoryAction::Review,
        Command::Dream => MemoryAction::Dream,
    };
    target.print(cx, &target.ask(cx, action).await?)
}

async fn decide(
    target: &Target,
    cx: &Context,
    choice: Choice,
    verdict: fn(u64) -> MemoryAction,
) -> Result<()> {
    let mut ids = choice.ids;
    if choice.all
        && let MemoryAnswer::Changes(changes) = target.ask(cx, MemoryAction::Pending).await?
    {
        ids.extend(changes.iter().map(|change| change.id));
    }
    target.carry(cx, ids.into_iter().map(|id| (format!("change {id}"), verdict(id)))).await
}

impl Target {
    pub async fn ask(&self, cx: &Context, action: MemoryAction) -> Result<MemoryAnswer> {
        Ok(cx.client().await?.query(MemoryQuery { agent: self.agent.clone(), action }).await?)
    }

    /// Carries out each named action, whether or not the others fail, and prints the changes.
    pub async fn carry(
        &self,
        cx: &Context,
        actions: impl IntoIterator<Item = (String, MemoryAction)>,
    ) -> Result<()> {
        let (mut changes, mut failures) = (Vec::new(), Vec::new());
        for (name, action) in actions {
            match self.ask(cx, action).await {
                Ok(MemoryAnswer::Changes(more)) => changes.extend(more),
                Ok(_) => {}
                Err(error) => failures.push(format!("{name}: {error}")),
            }
        }
        if failures.is_empty() || !changes.is_empty() {
            self.print(cx, &MemoryAnswer::Changes(changes))?;
        }
        anyhow::ensure!(failures.is_empty(), failures.join("\n"));
        Ok(())
    }

    /// As JSON, an answer is printed without its tag.
    pub fn print(&self, cx: &Context, answer: &MemoryAnswer) -> Result<()> {
        if !self.format.json {
            return output::print(describe(answer, &cx.config()?.timezone()));
        }
        let tagged = serde_json::to_value(answer)?;
        output::json(tagged.as_object().and_then(|tagged| tagged.values().next()).unwrap_or(&tagged))
    }
}
