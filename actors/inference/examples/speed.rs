//! Times a built-in model, to set beside `llama-bench -p 256 -n 64` on the same file.
//!
//! `cargo run --release -p perennial-inference --example speed -- FOLDER [MODEL]`

use std::{
    process::ExitCode,
    sync::{Arc, OnceLock},
    time::Instant,
};

use anyhow::{Context, Result};
use perennial_config::{Config, Home};
use perennial_env::Live;
use perennial_inference::{DEFAULT_MODEL, Handle, WORKER_COMMAND, prepare, worker_main};
use perennial_protocol::{
    SessionId,
    message::Message,
    model::{Choice, Model, Request},
};
use perennial_supervisor::Supervisor;

fn main() -> Result<ExitCode> {
    let mut args = std::env::args().skip(1);
    let folder = args.next().context("name the folder that holds the models")?;
    if folder == WORKER_COMMAND {
        return Ok(worker_main(args.map(Into::into)));
    }
    time(folder, args.next().unwrap_or(DEFAULT_MODEL.into()))?;
    Ok(ExitCode::SUCCESS)
}

#[tokio::main]
async fn time(folder: String, model: String) -> Result<()> {
    let config = Config::parse(&Home::at(std::path::absolute(folder)?), "[builtin]\nfolder = \".\"")?;
    let live = Live::new(config);
    prepare(&live, &model, false).await?;
    let handle = Arc::new(Handle::new(&live));
    let tree = Supervisor::one_for_one("root").child(handle.child()).start().await?;
    let ask = |system: &str, question: String, tokens| Request {
        model: Choice::Named(model.clone()),
        max_output_tokens: Some(tokens),
        ..Request::auxiliary(&SessionId::fresh("speed"), system, Message::User(question.into()))
    };

    let start = Instant::now();
    handle.ask(ask("Be brief.", "Hello".into(), 1), &|_| {}).await?;
    println!("load and first token: {:.2?}", start.elapsed());
    for system in ["First run.", "Second run.", "Third run."] {
        let question = "The river ran past the old mill. ".repeat(29) + "Write a long story about it.";
        let (start, first) = (Instant::now(), OnceLock::new());
        let usage = handle.ask(ask(system, question, 64), &|_| _ = first.set(Instant::now())).await?.usage;
        let first = first.get().context("the model said nothing")?;
        let (read, written) = (usage.input_tokens - usage.cached_tokens, usage.output_tokens);
        println!(
            "prompt: {read} tokens, {:.1} a second; decode: {written} tokens, {:.1} a second",
            read as f64 / (*first - start).as_secs_f64(),
            written as f64 / first.elapsed().as_secs_f64(),
        );
    }
    tree.stop().await;
    Ok(())
}
