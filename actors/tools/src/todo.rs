//! `todo`: a list that the model keeps for itself.

use async_trait::async_trait;
use perennial_protocol::text;
use perennial_protocol::tool::{Call, Claim, OnCrash, Output, Plan, TypedTool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SLOT: &str = "todo";
const MAX_ITEMS: usize = 100;
const MAX_ITEM_CHARS: usize = 500;

pub struct Todo;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    todos: Option<Vec<Item>>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    content: String,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[default]
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

#[derive(Default, Serialize, Deserialize)]
struct Slot {
    text: String,
}

#[async_trait]
impl TypedTool for Todo {
    type Args = Args;
    const NAME: &'static str = "todo";
    const TOOLSET: &'static str = "todo";

    fn description(&self, _: &[String]) -> String {
        "Your checklist for a long task. todos replaces it; omit to read it.".into()
    }

    fn plan(&self, args: &Args, _: &Call) -> Result<Plan, String> {
        let items = args.todos.as_deref().unwrap_or_default();
        if items.len() > MAX_ITEMS || items.iter().any(|item| item.content.chars().count() > MAX_ITEM_CHARS) {
            return Err(format!("The list holds at most {MAX_ITEMS} items of {MAX_ITEM_CHARS} characters."));
        }
        let current = items.iter().find(|item| matches!(item.status, Status::InProgress));
        let label = current.map_or("", |item| &item.content);
        Ok(Plan::new(label, OnCrash::ReadAgain).claim(Claim::Named(SLOT.into())))
    }

    async fn run(&self, args: Args, call: &Call) -> Result<Output, String> {
        let slot = match args.todos {
            Some(items) => Slot { text: items.iter().map(Item::line).collect::<Vec<_>>().join("\n") },
            None => call.slot(SLOT).unwrap_or_default(),
        };
        let shown = if slot.text.is_empty() { "The list is empty." } else { &slot.text };
        Ok(Output::text(shown).with_slot(SLOT, &slot))
    }
}

impl Item {
    fn line(&self) -> String {
        let mark = match self.status {
            Status::Pending => ' ',
            Status::InProgress => '>',
            Status::Completed => 'x',
            Status::Cancelled => '-',
        };
        format!("[{mark}] {}", text::line(&self.content, MAX_ITEM_CHARS))
    }
}
