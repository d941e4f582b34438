//! What every session works with: the handles, and the tools and commands of all extensions.

use std::{collections::BTreeSet, sync::Arc};

use perennial_config::Config;
use perennial_env::{Env, Mode};
use perennial_protocol::{
    command::Command,
    envelope::{Role, Sender},
    extension::{Extension, Right},
    session::{Facts, Refusal},
    tool::Tool,
};

use crate::{
    hub::{Hub, Room},
    session,
    turn::prepare::Epochs,
};

/// What a small model gets unless tools are named.
const FEW_TOOLS: [&str; 3] = ["read_file", "write_file", "terminal"];

/// A start can be cut short by a kill further up the tree.
const MAX_FAILED_STARTS: u32 = 3;

pub struct Kit {
    pub env: Env,
    pub hub: Arc<Hub>,
    pub extensions: Vec<Arc<dyn Extension>>,
    pub epochs: Epochs,
}

impl Kit {
    /// Makes sure that the session runs, here or on the node that holds it, and looks at its inbox.
    pub async fn wake(self: &Arc<Self>, room: &Arc<Room>) -> Result<(), Refusal> {
        if self.env.mode == Mode::Embedded {
            self.hub.adopt(&room.id);
        }
        // A session may stop for idleness just as it is woken, so a wake-up is acknowledged.
        let mut failed_starts = 0;
        loop {
            if room.address.is_up() && room.address.call(session::Message::Wake).await.is_ok() {
                return Ok(());
            }
            match self.hub.pool.start(session::child(self, room)).await {
                Ok(true) => return Ok(()),
                Ok(false) if room.address.call(session::Message::Wake).await.is_ok() => return Ok(()),
                Ok(false) => tokio::task::yield_now().await,
                Err(error) => match session::start_failure(&error.message) {
                    Some(result) => return result,
                    None if failed_starts < MAX_FAILED_STARTS => failed_starts += 1,
                    None => return Err(Refusal::Unavailable(error.message)),
                },
            }
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = Arc<dyn Tool>> {
        self.extensions.iter().flat_map(|extension| extension.tools())
    }

    pub fn tool(&self, name: &str) -> Option<Arc<dyn Tool>> {
        self.tools().find(|tool| tool.name() == name)
    }

    /// The tools for a turn: those that are wanted, available, and within its rights.
    pub fn offer(
        &self,
        facts: &Facts,
        wanted: Option<&[String]>,
        is_small: bool,
    ) -> Result<Vec<Arc<dyn Tool>>, Refusal> {
        let wanted = wanted.map(|names| self.resolve(names, &self.env.config())).transpose()?;
        let is_wanted = |name: &str| match &wanted {
            Some(names) => names.contains(name),
            None => !is_small || FEW_TOOLS.contains(&name),
        };
        let is_under_ceiling =
            |name: &str| facts.charter.ceiling.as_ref().is_none_or(|all| all.iter().any(|it| it == name));
        let mut seen = BTreeSet::new();
        let offered = self.tools().filter(|tool| {
            is_wanted(tool.name())
                && is_under_ceiling(tool.name())
                && self.may_use(&facts.sender, &**tool)
                && tool.available(facts)
                && seen.insert(tool.name().to_owned())
        });
        Ok(offered.collect())
    }

    /// The tools that these names of tools and toolsets stand for.
    pub fn resolve(&self, names: &[String], config: &Config) -> Result<BTreeSet<String>, Refusal> {
        let tools: Vec<_> = self.tools().collect();
        let (mut pending, mut seen, mut found) = (names.to_vec(), BTreeSet::new(), BTreeSet::new());
        while let Some(name) = pending.pop() {
            let name = name.trim().to_lowercase();
            if name.is_empty() || name == "none" || !seen.insert(name.clone()) {
                continue;
            }
            if let Some((_, members)) =
                config.toolsets.iter().find(|(set, _)| set.eq_ignore_ascii_case(&name))
            {
                pending.extend(members.iter().cloned());
                continue;
            }
            // A tool's own name wins over a toolset's, so that `terminal` is one tool.
            let is_tool = tools.iter().any(|tool| tool.name().eq_ignore_ascii_case(&name));
            let key =
                |tool: &Arc<dyn Tool>| if is_tool { tool.name() } else { tool.toolset() }.to_lowercase();
            let members: Vec<_> = tools.iter().filter(|tool| name == "all" || key(tool) == name).collect();
            if members.is_empty() {
                let known = tools.iter().flat_map(|tool| [tool.name(), tool.toolset()]);
                let known: BTreeSet<_> = known.chain(config.toolsets.keys().map(String::as_str)).collect();
                let known = known.into_iter().collect::<Vec<_>>().join(", ");
                return Err(Refusal::Invalid(format!(
                    "there is no tool or toolset `{name}`; choose from: all, none, {known}"
                )));
            }
            found.extend(members.into_iter().map(|tool| tool.name().to_owned()));
        }
        Ok(found)
    }

    pub fn may_use(&self, sender: &Sender, tool: &dyn Tool) -> bool {
        let right = Right::Tool { name: tool.name(), toolset: tool.toolset() };
        self.allows(sender, right).unwrap_or(sender.role == Role::Owner)
    }

    pub fn may_run(&self, sender: &Sender, command: &dyn Command) -> bool {
        let info = command.info();
        self.allows(sender, Right::Command(&info.name)).unwrap_or(sender.role >= info.role)
    }

    pub async fn commands(&self, agent: &str) -> Vec<Arc<dyn Command>> {
        let mut commands = Vec::new();
        for extension in &self.extensions {
            commands.extend(extension.commands(agent).await);
        }
        let mut seen = BTreeSet::new();
        commands.retain(|command| seen.insert(command.info().name));
        commands
    }

    fn allows(&self, sender: &Sender, right: Right<'_>) -> Option<bool> {
        self.extensions.iter().filter_map(|extension| extension.allows(sender, right)).min()
    }
}
