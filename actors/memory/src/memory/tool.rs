//! The `memory` tool.

use async_trait::async_trait;
use perennial_protocol::{
    envelope::Kind,
    services::memory::Author,
    session::Facts,
    text,
    tool::{Call, Claim, OnCrash, Output, Plan, TypedTool},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Action, Edit, Target};
use crate::{Handle, curator::Lesson, scope};

pub struct Remember {
    pub handle: Handle,
    pub author: Author,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    #[serde(default)]
    target: Target,
    /// The entry, for add and replace.
    content: Option<String>,
    /// Words found in exactly one entry, for replace and remove.
    old_text: Option<String>,
}

#[async_trait]
impl TypedTool for Remember {
    type Args = Args;
    const NAME: &'static str = "memory";
    const TOOLSET: &'static str = "memory";

    fn description(&self, _offered: &[String]) -> String {
        "Keep short facts for later sessions. Targets: user (who they are, what they prefer), memory (your \
         environment, conventions, lessons), notes (a dated log of any length, searched but not loaded), \
         identity (your own name and manner)."
            .into()
    }

    fn available(&self, facts: &Facts) -> bool {
        facts.charter.kind != Kind::Delegate
    }

    fn plan(&self, args: &Args, _call: &Call) -> Result<Plan, String> {
        let words = args.content.as_deref().or(args.old_text.as_deref()).unwrap_or_default();
        let label = format!("{:?} {:?}", args.action, args.target).to_lowercase();
        let plan = Plan::new(format!("{label}: {}", text::line(words, 200)), OnCrash::RunAgain);
        Ok(plan.claim(Claim::Named("memory".into())))
    }

    async fn run(&self, args: Args, call: &Call) -> Result<Output, String> {
        let env = &self.handle.env;
        let edit = Edit {
            action: args.action,
            target: args.target,
            content: env.live.scrub(args.content.unwrap_or_default().trim()),
            old_text: args.old_text.unwrap_or_default(),
            day: env.today(),
        };
        let learn = async {
            let is_trusted = scope::is_trusted(&*env.store, &call.facts).await?;
            self.handle.learn(call, self.author, Lesson::Memory(edit), is_trusted).await
        };
        learn.await.map(Output::text).map_err(|refusal| refusal.to_string())
    }
}
