//! `clarify`: a question that waits in the journal, like an approval.

use async_trait::async_trait;
use perennial_protocol::{
    event::About,
    tool::{Call, Claim, OnCrash, Output, Plan, TypedTool},
};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_CHOICES: usize = 10;

pub struct Clarify;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    question: String,
    choices: Option<Vec<String>>,
}

#[async_trait]
impl TypedTool for Clarify {
    type Args = Args;
    const NAME: &'static str = "clarify";
    const TOOLSET: &'static str = "clarify";

    fn description(&self, _: &[String]) -> String {
        "Ask the user a question that you cannot go on without, and wait for the answer.".into()
    }

    fn plan(&self, args: &Args, _: &Call) -> Result<Plan, String> {
        let choices = args.choices.clone().unwrap_or_default();
        if args.question.trim().is_empty() || choices.len() > MAX_CHOICES {
            return Err(format!("Give a question, and at most {MAX_CHOICES} choices."));
        }
        let question = Some(About::Clarify { text: args.question.clone(), choices });
        Ok(Plan {
            question,
            ..Plan::new(&args.question, OnCrash::Reattach).claim(Claim::Named(Self::NAME.into()))
        })
    }

    async fn run(&self, _: Args, _: &Call) -> Result<Output, String> {
        unreachable!("the answer is the result, so the call never starts")
    }
}
