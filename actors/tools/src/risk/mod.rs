//! Finds what a call might destroy, so that the owner is asked first.
//!
//! A command is parsed as shell and followed the way a shell would run it: [`walk`] knows the grammar,
//! [`words`] the quoting, [`launchers`] the programs that run others, and [`programs`] what the rest do.
//! This guards against accidents. It does not see inside a script file or another language.

mod args;
mod git;
mod guarded;
mod heredoc;
mod launchers;
mod programs;
mod sql;
mod walk;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use perennial_protocol::tool::Risk;

pub use self::guarded::{Access, Guarded};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    RecursiveDelete,
    Disk,
    Permissions,
    Download,
    Sql,
    Git,
    Kill,
    Secrets,
    Config,
    State,
    Curated,
    Unreadable,
}

/// The name of every rule, as grants and `approvals.allow` spell it.
pub const RULES: [&str; 12] = {
    use Rule::*;
    let rules = [
        RecursiveDelete,
        Disk,
        Permissions,
        Download,
        Sql,
        Git,
        Kill,
        Secrets,
        Config,
        State,
        Curated,
        Unreadable,
    ];
    let (mut names, mut at) = ([""; 12], 0);
    while at < rules.len() {
        names[at] = rules[at].describe().0;
        at += 1;
    }
    names
};

impl From<Rule> for Risk {
    fn from(rule: Rule) -> Self {
        let (rule, why) = rule.describe();
        Self { rule: rule.into(), why: why.into() }
    }
}

impl Rule {
    const fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::RecursiveDelete => ("recursive-delete", "deletes files throughout a folder"),
            Self::Disk => ("disk-change", "changes a disk, a partition or a mount"),
            Self::Permissions => ("permission-change", "changes who owns or may use files"),
            Self::Download => ("download-to-shell", "runs code straight from a download"),
            Self::Sql => ("sql-drop", "drops or empties part of a database"),
            Self::Git => ("destructive-git", "discards git history or uncommitted work"),
            Self::Kill => ("kill-perennial", "stops Perennial itself"),
            Self::Secrets => ("perennial-secrets", "reads or changes Perennial's secrets"),
            Self::Config => ("perennial-config", "changes Perennial's settings"),
            Self::State => ("perennial-state", "changes Perennial's stored state"),
            Self::Curated => ("curated-file", "edits memory or a skill without its checks"),
            Self::Unreadable => ("unreadable-command", "runs shell code that cannot be read in advance"),
        }
    }
}

/// The rules that `script` meets, if it starts in `cwd` with these variables.
pub fn classify(
    script: &str,
    cwd: &Path,
    variables: BTreeMap<String, String>,
    guarded: &Guarded,
) -> BTreeSet<Rule> {
    let mut walk = walk::Walk::new(cwd, variables, guarded);
    walk.script(script, None);
    walk.found
}
