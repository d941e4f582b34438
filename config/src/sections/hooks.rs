//! `[hooks]`

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Span;

/// Commands that run on events. Those of one event run in order.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// The time limit of each.
    pub timeout: Span,
    /// May block a call, or rewrite its arguments.
    pub before_tool: Vec<ToolHook>,
    /// May rewrite a call's result.
    pub after_tool: Vec<ToolHook>,
    pub turn_start: Vec<Hook>,
    pub turn_resume: Vec<Hook>,
    pub turn_end: Vec<Hook>,
    /// An approval or a question waits for a person.
    pub question: Vec<Hook>,
    pub compaction: Vec<Hook>,
}

impl Default for Hooks {
    fn default() -> Self {
        Self {
            timeout: Span::from_secs(10),
            before_tool: Vec::new(),
            after_tool: Vec::new(),
            turn_start: Vec::new(),
            turn_resume: Vec::new(),
            turn_end: Vec::new(),
            question: Vec::new(),
            compaction: Vec::new(),
        }
    }
}

/// A command that hears of an event.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// Run by `sh` in the home folder.
    pub command: String,
}

/// A command that has a say in a tool call.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolHook {
    /// Run by `sh` in the home folder.
    pub command: String,
    /// The tools that it is for. Defaults to all.
    pub tools: Option<Vec<String>>,
}
