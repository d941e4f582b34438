//! The owner's commands, run around tool calls and on a session's events.

mod queue;
mod run;

use std::sync::Arc;

use async_trait::async_trait;
use perennial_config::hooks::ToolHook;
use perennial_env::{Env, Live};
use perennial_protocol::event::Event;
use perennial_protocol::extension::Extension;
use perennial_protocol::session::Facts;
use perennial_protocol::store::Entry;
use perennial_protocol::tool::{Call, Output};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use self::queue::Queue;

/// Runs the commands in `[hooks]`. With none, it costs nothing.
pub struct Hooks {
    live: Live,
    queue: Queue,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Before {
    block: Option<String>,
    args: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct After {
    result: Option<String>,
}

impl Hooks {
    pub fn new(env: &Env) -> Self {
        Self::from_parts(&env.live)
    }

    pub fn from_parts(live: &Live) -> Self {
        Self { live: live.clone(), queue: Queue::default() }
    }

    /// Waits for the hooks of the events so far. Call it before the process exits.
    pub async fn flush(&self) {
        self.queue.flush().await;
    }

    async fn ask<T: Default + DeserializeOwned>(
        &self,
        hook: &ToolHook,
        input: Value,
        call: &Call,
    ) -> Result<T, String> {
        let printed = run::run(&self.live, &hook.command, &input, call.environment.as_ref()).await?;
        match printed.trim_start_matches('\u{feff}').trim() {
            "" => Ok(T::default()),
            answer => serde_json::from_str(answer).map_err(|error| format!("gave a bad answer: {error}")),
        }
    }
}

#[async_trait]
impl Extension for Hooks {
    async fn before_call(&self, tool: &str, args: &mut Value, call: &Call) -> Result<(), String> {
        for (number, hook) in applying(&self.live.config().hooks.before_tool, tool) {
            let details = json!({ "call": call.id, "tool": tool, "args": args });
            // A guard that is broken must not let the call through.
            let answer: Before = (self.ask(hook, input("before_tool", &call.facts, details), call).await)
                .map_err(|why| format!("Blocked: hook {number} of hooks.before_tool {why}"))?;
            if let Some(why) = answer.block {
                return Err(format!("Blocked by a hook: {why}"));
            }
            if let Some(rewritten) = answer.args {
                *args = rewritten.into();
            }
        }
        Ok(())
    }

    async fn after_call(&self, tool: &str, args: &Value, output: &mut Output, call: &Call) {
        for (number, hook) in applying(&self.live.config().hooks.after_tool, tool) {
            let (result, verdict) = (&output.content.text, output.verdict);
            let details =
                json!({ "call": call.id, "tool": tool, "args": args, "result": result, "verdict": verdict });
            match self.ask(hook, input("after_tool", &call.facts, details), call).await {
                Ok(After { result: Some(result) }) => output.content.text = result,
                Ok(After { result: None }) => {}
                Err(why) => output.content.text += &format!("\n[hook {number} of hooks.after_tool {why}]"),
            }
        }
    }

    fn happened(&self, facts: &Arc<Facts>, entry: &Entry<Event>) {
        let config = self.live.config();
        let all = &config.hooks;
        let (event, hooks, details): (_, _, &dyn Fn() -> Value) = match &entry.event {
            Event::Began { prompt, .. } => {
                ("turn_start", &all.turn_start, &move || json!({ "text": prompt.content.text }))
            }
            Event::Resumed { cause } => ("turn_resume", &all.turn_resume, &move || json!({ "cause": cause })),
            Event::Ended(outcome) => (
                "turn_end",
                &all.turn_end,
                &move || json!({ "status": outcome.status, "text": outcome.text, "steps": outcome.steps }),
            ),
            Event::Asked { question, .. } => {
                ("question", &all.question, &move || json!({ "question": question }))
            }
            Event::Compacted(compaction) => {
                ("compaction", &all.compaction, &move || json!({ "summary": compaction.summary }))
            }
            _ => return,
        };
        for hook in hooks {
            self.queue.push(&self.live, &hook.command, input(event, facts, details()));
        }
    }
}

/// Each with its place in the list, from 1. A hook is never named by its command, which may hold a secret.
fn applying<'a>(hooks: &'a [ToolHook], tool: &str) -> Vec<(usize, &'a ToolHook)> {
    let applies =
        |hook: &ToolHook| hook.tools.as_ref().is_none_or(|tools| tools.iter().any(|name| name == tool));
    (1..).zip(hooks).filter(|(_, hook)| applies(hook)).collect()
}

fn input(event: &str, facts: &Facts, details: Value) -> Value {
    let mut input = json!({
        "event": event,
        "session": facts.session,
        "agent": facts.agent,
        "kind": facts.charter.kind,
        "sender": facts.sender,
        "workspace": facts.workspace.to_string_lossy(),
        "tainted": facts.tainted,
    });
    if let (Value::Object(input), Value::Object(details)) = (&mut input, details) {
        input.extend(details);
    }
    input
}
