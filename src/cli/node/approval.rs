//! Whether a call may run on this machine. Only this machine's settings and terminal have a say.

use std::io::{self, IsTerminal};

use perennial_config::approvals::{ApprovalMode, Approvals};
use perennial_protocol::tool::{Plan, Risk};
use rustix::termios::{QueueSelector, tcflush};
use tokio::sync::{Mutex, mpsc};

use crate::cli::output;

pub struct Approver {
    settings: Approvals,
    /// The lines that are typed, from the first question on. Its lock puts questions in a row.
    typed: Mutex<Option<mpsc::UnboundedReceiver<String>>>,
}

impl Approver {
    pub fn new(settings: Approvals) -> Self {
        Self { settings, typed: Mutex::default() }
    }

    /// The error is for the model.
    pub async fn approve(&self, tool: &str, plan: &Plan) -> Result<(), String> {
        let is_open =
            |risk: &&Risk| !self.settings.allow.iter().any(|rule| rule.eq_ignore_ascii_case(&risk.rule));
        let risks = Vec::from_iter(
            plan.risks.iter().filter(is_open).map(|risk| format!("{} (rule {})", risk.why, risk.rule)),
        );
        let risks = risks.join(" and ");
        let because = match self.settings.mode {
            mode if risks.is_empty() || mode == ApprovalMode::Off => return Ok(()),
            ApprovalMode::Ask if io::stdin().is_terminal() => match self.ask(tool, &plan.label, &risks).await
            {
                Some(true) => return Ok(()),
                Some(false) => "the person at that machine denied it",
                None => "no one at that machine answered",
            },
            ApprovalMode::Ask => "no one is at that machine to approve it",
            _ => "approvals.mode is \"deny\" on that machine",
        };
        Err(format!(
            "Not run: this call {risks}, and {because}. Do not try another way; tell the user. \
             They can add the rule to approvals.allow in that machine's config.toml."
        ))
    }

    async fn ask(&self, tool: &str, label: &str, risks: &str) -> Option<bool> {
        let mut typed = self.typed.lock().await;
        // What was typed before the question is no answer to it.
        tcflush(io::stdin(), QueueSelector::IFlush).ok()?;
        let typed = typed.get_or_insert_with(read_lines);
        while typed.try_recv().is_ok() {}
        output::note(format_args!("{tool}: {label}\nThis call {risks}. Run it? [y/N]"));
        let answer = tokio::time::timeout(self.settings.expire_after.get(), typed.recv()).await.ok()??;
        Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

/// On a thread of its own, since a read from a terminal cannot be cancelled.
fn read_lines() -> mpsc::UnboundedReceiver<String> {
    let (lines, typed) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| lines.send(line))
    });
    typed
}
