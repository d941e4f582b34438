//! The `skill_manage` tool.

use async_trait::async_trait;
use perennial_protocol::{
    envelope::{Kind, Role},
    services::memory::Author,
    session::Facts,
    tool::{Call, Claim, OnCrash, Output, Plan, TypedTool},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Edit, SKILL_FILE, edit::Step};
use crate::{Handle, curator::Lesson};

pub struct Manage {
    pub handle: Handle,
    pub author: Author,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Create,
    Patch,
    Edit,
    Delete,
    // Skills written for Hermes Agent use the alias, which is also a tool's name.
    #[serde(rename = "put_file", alias = "write_file")]
    WriteFile,
    RemoveFile,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    action: Action,
    /// Lower case, with hyphens.
    name: String,
    /// The whole file, for create, edit and put_file.
    #[serde(alias = "file_content")]
    content: Option<String>,
    /// For patch: exact text that occurs once.
    old_string: Option<String>,
    new_string: Option<String>,
    replace_all: Option<bool>,
    /// Such as scripts/run.sh. Default: SKILL.md.
    file_path: Option<String>,
}

#[async_trait]
impl TypedTool for Manage {
    type Args = Args;
    const NAME: &'static str = "skill_manage";
    const TOOLSET: &'static str = "skills";

    fn description(&self, _offered: &[String]) -> String {
        "Save or mend a reusable procedure. A SKILL.md starts with `name:` and `description:` (what it does, \
         and when to use it) between `---` lines, then gives steps, exact commands and pitfalls."
            .into()
    }

    fn available(&self, facts: &Facts) -> bool {
        facts.charter.kind != Kind::Delegate
    }

    fn plan(&self, args: &Args, _call: &Call) -> Result<Plan, String> {
        let label = format!("{} {}", format!("{:?}", args.action).to_lowercase(), args.name);
        Ok(Plan::new(label, OnCrash::RunAgain).claim(Claim::Named("skills".into())))
    }

    async fn run(&self, args: Args, call: &Call) -> Result<Output, String> {
        let given = |value: Option<String>, name: &str| {
            value
                .map(|text| self.handle.env.live.scrub(&text))
                .ok_or_else(|| format!("this action needs `{name}`"))
        };
        let path = args.file_path.filter(|path| !path.is_empty());
        let or_skill_file = |path: Option<String>| path.unwrap_or_else(|| SKILL_FILE.into());
        let step = match args.action {
            Action::Create => Step::Create { content: given(args.content, "content")? },
            Action::Edit => {
                Step::Write { path: or_skill_file(path), content: given(args.content, "content")? }
            }
            Action::WriteFile => {
                Step::Write { path: given(path, "file_path")?, content: given(args.content, "content")? }
            }
            Action::Patch => Step::Patch {
                path: or_skill_file(path),
                old: given(args.old_string.filter(|old| !old.is_empty()), "old_string")?,
                new: given(args.new_string, "new_string")?,
                all: args.replace_all.unwrap_or_default(),
            },
            Action::RemoveFile => Step::RemoveFile { path: given(path, "file_path")? },
            Action::Delete => Step::Delete,
        };
        let facts = &call.facts;
        let lesson = Lesson::Skill(Edit { name: args.name, workspace: facts.workspace.clone(), step });
        let is_trusted = !facts.tainted && facts.sender.role == Role::Owner;
        let told = self.handle.learn(call, self.author, lesson, is_trusted).await;
        told.map(Output::text).map_err(|refusal| refusal.to_string())
    }
}
