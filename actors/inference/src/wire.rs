//! What passes between the actor and its process: one JSON value a line, and one job at a time.

use std::path::PathBuf;

use perennial_protocol::{message::Message, model::Completion, tool::ToolSpec};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    Run(Job),
    /// Ends the running job early, if there is one. It still ends with [`Report::Done`].
    Cancel,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Chat { file: PathBuf, chat: Chat },
    Embed { file: PathBuf, texts: Vec<String> },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chat {
    pub system: String,
    /// Those that may be called.
    pub tools: Vec<ToolSpec>,
    pub messages: Vec<Message>,
    pub context_tokens: usize,
    pub output_tokens: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Text(String),
    Done(Result<Output, Stopped>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    Reply(Box<Completion>),
    Vectors(Vec<Vec<f32>>),
}

/// Why a job has no output.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Stopped {
    Cancelled,
    Overflow,
    Failed(String),
}

impl From<anyhow::Error> for Stopped {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

pub fn line(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}
