//! Checks that need the settings.

use std::collections::BTreeSet;

use anyhow::Result;
use perennial_config::Config;
use perennial_env::Live;
use perennial_gateway::{Client, wire::DaemonStatus};
use perennial_protocol::model::{Choice, Model};

use super::{Check, Finding};
use crate::cli::weights;

pub async fn check(config: &Config) -> Vec<Finding> {
    let mut findings = values(config);
    findings.extend(keys(config).await);
    findings.extend(daemon(config).await);
    findings
}

fn values(config: &Config) -> Vec<Finding> {
    let check = Check("config");
    let mut problems: Vec<_> =
        config.warnings.iter().map(|old| check.warning(old, "edit that line")).collect();
    for workspace in config.agents.values().map(|agent| &agent.workspace).chain([&config.workspace]).flatten()
    {
        if !workspace.is_dir() {
            let folder = workspace.display();
            problems.push(check.error(
                format_args!("the workspace {folder} does not exist"),
                format_args!("mkdir -p {folder}"),
            ));
        }
    }
    let rules = [perennial_tools::RULES.as_slice(), &perennial_agent::RULES].concat();
    for unknown in config.approvals.allow.iter().filter(|name| !rules.contains(&name.as_str())) {
        let message = format!("approvals.allow has `{unknown}`, which is not a built-in rule");
        problems.push(check.warning(message, format_args!("use one of {}", rules.join(", "))));
    }
    let file = config.home.config_file();
    check.unless(problems, if file.exists() { file.display().to_string() } else { "the defaults".into() })
}

async fn keys(config: &Config) -> Vec<Finding> {
    let (check, models) = (Check("keys"), perennial_model::Handle::new(&Live::new(config.clone()), None));
    let of_agents = config.agents.values().flat_map(|agent| &agent.model);
    let others = config.aux_model.iter().chain(&config.fallback_models).chain(of_agents);
    let names: BTreeSet<_> = others.map(Some).chain([config.model.as_ref()]).collect();
    let mut findings = Vec::new();
    for name in names {
        let choice = name.cloned().map_or(Choice::Default, Choice::Named);
        findings.push(match (name, models.describe(&choice).await) {
            (_, Ok(info)) => check.ok(format_args!("{} is set up", info.name)),
            (Some(name), _) if weights::is_missing(config, name) => check.error(
                format_args!("{name} is not downloaded"),
                format_args!("perennial run --yes --model {name} hello"),
            ),
            (Some(name), _) if weights::is_builtin(name) => check.ok(format_args!("{name} needs no key")),
            (Some(name), Err(error)) => check.error(format_args!("{name} cannot be used"), error),
            (None, Err(advice)) if cfg!(feature = "builtin") => {
                check.warning("there is only the built-in model", advice)
            }
            (None, Err(advice)) => check.error("there is no model", advice),
        });
    }
    findings
}

async fn daemon(config: &Config) -> Vec<Finding> {
    let (check, restart) = (Check("daemon"), "restart the daemon");
    let status = match status(config).await {
        Ok(Some(status)) => status,
        Ok(None) => return vec![check.ok("not running")],
        Err(error) => return vec![check.error(error, restart)],
    };
    let ailing = status.degraded.iter().map(|actor| {
        let why = actor.last_failure.as_deref().unwrap_or_default();
        check.error(format_args!("{} is {}: {why}", actor.path, actor.state), "see `perennial logs`")
    });
    let is_outdated = status.version != env!("CARGO_PKG_VERSION");
    let outdated =
        is_outdated.then(|| check.warning(format_args!("it runs version {}", status.version), restart));
    check.unless(ailing.chain(outdated).collect(), format_args!("running as pid {}", status.pid))
}

async fn status(config: &Config) -> Result<Option<DaemonStatus>> {
    let Some(client) = Client::connect(config).await? else { return Ok(None) };
    Ok(Some(client.status().await?))
}
