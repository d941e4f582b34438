//! `perennial skills`.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use perennial_memory::describe;
use perennial_protocol::{
    services::memory::{MemoryAction, MemoryAnswer, Offer, SkillInfo},
    text,
};

use super::{Context, exit::usage, memory::Target, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the skills, and why any cannot be used (the default)
    List,
    /// Search the hubs
    Search {
        #[arg(required = true)]
        query: Vec<String>,
    },
    /// Show a scan of a skill, and install it once you agree (or with --yes)
    Install {
        /// A folder, an archive, a git URL, or HUB:NAME
        source: String,
        /// Which of the source's skills, if it has several
        #[arg(long = "skill", value_name = "NAME", conflicts_with = "all")]
        names: Vec<String>,
        /// All of the source's skills
        #[arg(long)]
        all: bool,
        /// Refuse anything but the content with this SHA-256
        #[arg(long)]
        hash: Option<String>,
        /// Let --yes install a skill in which the scan found something
        #[arg(long)]
        force: bool,
    },
    /// Fetch installed skills again, and install what has changed
    Update {
        /// By default, all
        names: Vec<String>,
        /// Let --yes install a skill in which the scan found something
        #[arg(long)]
        force: bool,
    },
    /// Remove one of the agent's skills
    Remove { name: String },
    /// Give a skill the secrets that it declares
    Allow { name: String },
    /// Take a skill's secrets back
    Revoke { name: String },
}

pub async fn run(Args { target, command }: Args, cx: &Context) -> Result<()> {
    let workspace = std::env::current_dir().ok();
    let action = match command.unwrap_or(Command::List) {
        Command::List => return target.format.print(&*list(&target, cx, workspace).await?, table),
        Command::Search { query } => MemoryAction::Search { query: query.join(" ") },
        Command::Install { source, names, all, hash, force } => {
            let is_chosen = all || !names.is_empty();
            let offers = inspect(&target, cx, locate(source)?, names).await?;
            if offers.len() > 1 && !is_chosen {
                let names: Vec<_> = offers.iter().map(|offer| offer.name.as_str()).collect();
                return Err(usage(format!("choose with --skill NAME or --all; it has {}", names.join(", "))));
            }
            let differs =
                |offer: &&Offer| hash.as_ref().is_some_and(|hash| !hash.eq_ignore_ascii_case(&offer.hash));
            if let Some(offer) = offers.iter().find(differs) {
                bail!(
                    "{} has the hash {}, which is not the one given; nothing was installed",
                    offer.name,
                    offer.hash
                );
            }
            return install(&target, cx, offers, force).await;
        }
        Command::Update { names, force } => return update(&target, cx, &names, force).await,
        Command::Remove { name } => MemoryAction::Remove { name },
        Command::Allow { name } => MemoryAction::Consent { name, workspace, granted: true },
        Command::Revoke { name } => MemoryAction::Consent { name, workspace, granted: false },
    };
    target.print(cx, &target.ask(cx, action).await?)
}

async fn list(target: &Target, cx: &Context, workspace: Option<PathBuf>) -> Result<Vec<SkillInfo>> {
    match target.ask(cx, MemoryAction::Skills { workspace }).await? {
        MemoryAnswer::Skills(skills) => Ok(skills),
        _ => bail!("the daemon did not answer with skills; restart it"),
    }
}

fn table(skills: &[SkillInfo]) -> String {
    let row = |skill: &SkillInfo| {
        let about = skill.reason.clone().unwrap_or_else(|| text::line(&skill.description, 70));
        let from = if skill.learned { "learned".into() } else { skill.tier.to_string() };
        [skill.name.clone(), from, skill.state.to_string(), about]
    };
    output::table(["name", "from", "state", "about"], skills.iter().map(row))
}

/// The tree may be in a process with another directory, so a path is made absolute here.
fn locate(source: String) -> Result<String> {
    if Path::new(&source).exists() || source.starts_with('.') {
        return Ok(std::path::absolute(source)?.to_string_lossy().into());
    }
    Ok(source)
}

async fn inspect(target: &Target, cx: &Context, source: String, names: Vec<String>) -> Result<Vec<Offer>> {
    let MemoryAnswer::Offers { offers, failures } =
        target.ask(cx, MemoryAction::Inspect { source, names }).await?
    else {
        bail!("the daemon did not answer with skills; restart it");
    };
    ensure!(!offers.is_empty(), failures.join("\n"));
    failures.iter().for_each(output::warn);
    Ok(offers)
}

async fn update(target: &Target, cx: &Context, names: &[String], force: bool) -> Result<()> {
    let mut skills = list(target, cx, None).await?;
    skills.retain(|skill| skill.source.is_some() && (names.is_empty() || names.contains(&skill.name)));
    if let Some(name) = names.iter().find(|name| !skills.iter().any(|skill| skill.name == **name)) {
        bail!("no skill named {name} was installed from a source; `perennial skills list` shows them");
    }
    skills.sort_by(|a, b| a.source.cmp(&b.source));
    let (mut offers, mut failures) = (Vec::new(), Vec::new());
    for siblings in skills.chunk_by(|a, b| a.source == b.source) {
        let source = siblings[0].source.clone().unwrap_or_default();
        let is_new = |offer: &Offer| !siblings.iter().any(|skill| skill.hash.as_ref() == Some(&offer.hash));
        match inspect(target, cx, source.clone(), siblings.iter().map(|skill| skill.name.clone()).collect())
            .await
        {
            Ok(found) => offers.extend(found.into_iter().filter(is_new)),
            Err(error) => failures.push(format!("{source}: {error}")),
        }
    }
    let installed = install(target, cx, offers, force).await;
    failures.iter().for_each(output::error);
    installed?;
    ensure!(failures.is_empty(), "not every skill could be checked");
    Ok(())
}

/// Shows each scan, and installs what the user agrees to.
async fn install(target: &Target, cx: &Context, offers: Vec<Offer>, force: bool) -> Result<()> {
    let is_asked = !cx.options.yes && io::stdin().is_terminal();
    let (mut actions, mut withheld) = (Vec::new(), Vec::new());
    for offer in offers {
        let Offer { name, hash, secrets, findings, .. } = offer.clone();
        let scan = MemoryAnswer::Offers { offers: vec![offer], failures: Vec::new() };
        output::note(describe(&scan, &cx.config()?.timezone()));
        let is_agreed = match is_asked {
            true => confirm(format!("Install {name}?")).await?,
            false => cx.options.yes && (findings.is_empty() || force),
        };
        if !is_agreed {
            withheld.push(name);
            continue;
        }
        actions.push((name.clone(), MemoryAction::Install { hash }));
        if !secrets.is_empty() {
            output::note(format!("To give it {}, run `perennial skills allow {name}`.", secrets.join(", ")));
        }
    }
    if !actions.is_empty() || withheld.is_empty() {
        target.carry(cx, actions).await?;
    }
    match (withheld.join(", "), cx.options.yes) {
        _ if withheld.is_empty() || is_asked => Ok(()),
        (names, true) => {
            bail!("not installed: {names}; read what the scan found, and add --force to accept it")
        }
        (names, false) => {
            Err(usage(format!("not installed: {names}; read the scan, and add --yes to accept it")))
        }
    }
}

async fn confirm(question: String) -> Result<bool> {
    output::note(format!("{question} [y/N]"));
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
    Ok(answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}
