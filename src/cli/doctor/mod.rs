//! `perennial doctor`.

mod machine;
mod settings;

use std::fmt::Display;

use anyhow::Result;
use console::style;
use serde::Serialize;

use super::{Context, exit::Exit, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: output::Format,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    message: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Error,
}

/// Makes the findings of one check.
#[derive(Clone, Copy)]
struct Check(&'static str);

impl Check {
    fn ok(self, message: impl Display) -> Finding {
        Finding { check: self.0, level: Level::Ok, message: message.to_string(), fix: None }
    }

    fn warning(self, message: impl Display, fix: impl Display) -> Finding {
        Finding { level: Level::Warning, fix: Some(fix.to_string()), ..self.ok(message) }
    }

    fn error(self, message: impl Display, fix: impl Display) -> Finding {
        Finding { level: Level::Error, ..self.warning(message, fix) }
    }

    /// The problems, or else that all is well.
    fn unless(self, problems: Vec<Finding>, well: impl Display) -> Vec<Finding> {
        if problems.is_empty() { vec![self.ok(well)] } else { problems }
    }
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    // First, since opening the store closes the home to others, and its owner should hear that it was open.
    let mut findings = machine::permissions(&cx.home);
    findings.extend(match cx.load() {
        Ok(config) => settings::check(&config).await,
        Err(error) => vec![Check("config").error(error, "correct that, and run `perennial doctor` again")],
    });
    findings.extend(machine::check(&cx.home).await);
    if args.format.json {
        output::json(&findings)?;
    } else {
        output::write(&findings.iter().map(describe).collect::<String>())?;
    }
    if findings.iter().any(|finding| finding.level == Level::Error) {
        Err(Exit::Failed.into())
    } else {
        Ok(())
    }
}

fn describe(finding: &Finding) -> String {
    let level = match finding.level {
        Level::Ok => style("ok").green(),
        Level::Warning => style("warning").yellow(),
        Level::Error => style("error").red(),
    };
    let fix = finding.fix.as_ref().map(|fix| format!("\nfix: {fix}")).unwrap_or_default();
    let text = output::inert(&format!("{}{fix}", finding.message)).replace('\n', &format!("\n{:21}", ""));
    format!("{level:8}{:13}{text}\n", finding.check)
}
