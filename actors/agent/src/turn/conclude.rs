//! The end of a turn that has more to do than answer: a schema to satisfy, or a worktree to put away.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use perennial_protocol::{
    event::{Event, Outcome, Status},
    text,
};
use serde_json::Value;

use crate::{delegates::worktree, scene::Scene};

pub(super) async fn run(scene: &Scene, mut outcome: Outcome) -> Event {
    let facts = &scene.facts;
    if let (Some(schema), Status::Answered) = (&facts.terms.schema, outcome.status) {
        match satisfying(schema, &outcome.text) {
            Ok(json) => outcome.text = json,
            Err(why) => {
                let why = format!(
                    "Your answer does not satisfy the schema: {}\nAnswer again, with the JSON alone.",
                    text::clip(&why, 1000)
                );
                return Event::Rejected { why };
            }
        }
    }
    if let Some(repository) = &facts.charter.repository {
        let (Ok(note) | Err(note)) = worktree::put_away(repository, &facts.workspace, &facts.session).await;
        outcome.text = format!("{}\n\n[{note}]", outcome.text);
    }
    Event::Ended(Box::new(outcome))
}

pub fn compile(schema: &Value) -> Result<(Schemas, SchemaIndex), String> {
    const NAME: &str = "urn:perennial:schema";
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    // With no loader, a `$ref` reads no file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let invalid = |error| format!("the schema is not valid JSON Schema: {error:#}");
    compiler.add_resource(NAME, schema.clone()).map_err(invalid)?;
    let index = compiler.compile(NAME, &mut schemas).map_err(invalid)?;
    Ok((schemas, index))
}

/// The JSON in an answer, if it satisfies the schema.
fn satisfying(schema: &Value, answer: &str) -> Result<String, String> {
    let fenced = || answer.split("```").nth(1).map(|block| block.trim_start_matches("json"));
    let value: Value = serde_json::from_str(answer)
        .or_else(|error| fenced().map_or(Err(error), serde_json::from_str))
        .map_err(|error| format!("it is not JSON ({error})"))?;
    let (schemas, index) = compile(schema)?;
    schemas.validate(&value, index).map_err(|error| format!("{error:#}"))?;
    Ok(value.to_string())
}
