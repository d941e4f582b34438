//! The built-in models, behind the protocol's traits.

use std::path::PathBuf;

use async_trait::async_trait;
use indicatif::DecimalBytes;
use perennial_env::Live;
use perennial_protocol::{
    message::Message,
    model::{Choice, Completion, Delta, Drafts, Embedder, Model, ModelError, ModelInfo, Priority, Request},
    text,
};
use perennial_supervisor::{Address, Child};
use tokio::sync::mpsc;

use crate::{
    DEFAULT_MODEL, EMBEDDING_MODEL, Kind, Source,
    actor::{Inference, Msg, Work},
    wire::{Chat, Job, Output, Report, Stopped},
};

/// Small models can repeat themselves without end.
const OUTPUT_TOKENS: u64 = 1024;
/// Past this, a prompt is refused without counting its tokens.
const PROMPT_BYTES: usize = 256 * 1024;
/// Far more than the tokens that are embedded of a text.
const EMBEDDED_CHARS: usize = 8192;
/// A person's request waits for one such job at most.
const TEXTS_PER_JOB: usize = 16;
const ATTEMPTS: usize = 3;

/// It costs nothing until it is used.
#[derive(Clone)]
pub struct Handle {
    live: Live,
    address: Address<Msg>,
    program: PathBuf,
}

impl Handle {
    pub fn new(live: &Live) -> Self {
        // On Linux this names the running image, even after an upgrade has replaced its file.
        let running = PathBuf::from("/proc/self/exe");
        let program =
            if cfg!(target_os = "linux") { running } else { std::env::current_exe().unwrap_or(running) };
        Self { live: live.clone(), address: Address::new(), program }
    }

    /// For a program that does not itself hand over to [`worker_main`](crate::worker_main).
    #[must_use]
    pub fn with_worker(self, program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..self }
    }

    /// The actor `inference`. A process that keeps dying degrades it, and takes nothing else down.
    pub fn child(&self) -> Child {
        let actor = Inference { live: self.live.clone(), program: self.program.clone() };
        Child::worker("inference", &self.address, actor).degradable()
    }

    fn file(&self, source: &Source) -> Result<PathBuf, ModelError> {
        let file = source.path(&self.live.config());
        if file.exists() {
            return Ok(file);
        }
        let (model, size) = (source.model(), DecimalBytes(source.download_bytes()));
        Err(ModelError::Unconfigured(format!(
            "{model} is not downloaded; to fetch it ({size}), run `perennial model download {model}`"
        )))
    }

    fn overflow(&self) -> ModelError {
        let tokens = self.live.config().builtin.context_tokens as u64;
        let why = format!("the conversation does not fit in the built-in model's {tokens} tokens");
        ModelError::Overflow { why, context_tokens: Some(tokens) }
    }

    /// Runs a job, and runs it again if the actor or its process dies first.
    async fn run(&self, job: Job, priority: Priority, drafts: Drafts<'_>) -> Result<Output, ModelError> {
        let stopped =
            || ModelError::Unavailable { why: "the built-in model is stopping".into(), until: None };
        for attempt in 0..ATTEMPTS {
            if attempt > 0 {
                drafts(Delta::Retry("the built-in model's process ended".into()));
            }
            let (listener, mut reports) = mpsc::unbounded_channel();
            let work = Work { job: job.clone(), priority, listener };
            self.address.send(Msg::Queue(work)).await.map_err(|_| stopped())?;
            while let Some(report) = reports.recv().await {
                match report {
                    Report::Text(text) => drafts(Delta::Text(text)),
                    Report::Done(Ok(output)) => return Ok(output),
                    Report::Done(Err(Stopped::Overflow)) => return Err(self.overflow()),
                    Report::Done(Err(Stopped::Failed(why))) => return Err(ModelError::Failed(why)),
                    Report::Done(Err(Stopped::Cancelled)) => return Err(stopped()),
                }
            }
        }
        Err(ModelError::Failed(
            "the built-in model's process keeps dying, perhaps for lack of memory; \
             see `perennial logs`, or try builtin/SmolLM2-360M-Instruct"
                .into(),
        ))
    }
}

fn chat_model(choice: &Choice) -> Result<&'static Source, ModelError> {
    let name = match choice {
        Choice::Named(name) => name,
        Choice::Default | Choice::Auxiliary => DEFAULT_MODEL,
    };
    match Source::find(name).map_err(ModelError::Unconfigured)? {
        source if source.kind == Kind::Embedding => {
            Err(ModelError::Unconfigured(format!("{name} makes embeddings; to chat, use {DEFAULT_MODEL}")))
        }
        source => Ok(source),
    }
}

fn without_images(message: &Message) -> Message {
    let mut message = message.clone();
    let content = match &mut message {
        Message::User(content) => content,
        Message::Tool(result) => &mut result.content,
        Message::Assistant(_) => return message,
    };
    if !std::mem::take(&mut content.images).is_empty() {
        content.text.push_str("\n[An image that you cannot see.]");
    }
    message
}

#[async_trait]
impl Model for Handle {
    async fn ask(&self, request: Request, drafts: Drafts<'_>) -> Result<Completion, ModelError> {
        let source = chat_model(&request.model)?;
        let file = self.file(source)?;
        let said: usize = request.messages.iter().map(|message| message.text().len()).sum();
        if request.epoch.system.len() + said > PROMPT_BYTES {
            return Err(self.overflow());
        }
        let chat = Chat {
            system: request.epoch.system.clone(),
            tools: if request.may_call_tools { request.epoch.tools.clone() } else { Vec::new() },
            messages: request.messages.iter().map(|message| without_images(message)).collect(),
            context_tokens: self.live.config().builtin.context_tokens,
            output_tokens: request.max_output_tokens.unwrap_or(OUTPUT_TOKENS).clamp(1, OUTPUT_TOKENS)
                as usize,
        };
        match self.run(Job::Chat { file, chat }, request.priority, drafts).await? {
            Output::Reply(completion) => Ok(Completion { model: source.model(), ..*completion }),
            Output::Vectors(_) => unreachable!("a chat ends in a reply"),
        }
    }

    async fn describe(&self, model: &Choice) -> Result<ModelInfo, ModelError> {
        Ok(ModelInfo {
            name: chat_model(model)?.model(),
            context_tokens: self.live.config().builtin.context_tokens as u64,
            sees_images: false,
            small: true,
            cautious: true,
            input_price: Some(0.0),
            output_price: Some(0.0),
        })
    }
}

#[async_trait]
impl Embedder for Handle {
    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let file = self.file(Source::find(EMBEDDING_MODEL).map_err(ModelError::Unconfigured)?)?;
        // A lone text is most likely a query.
        let priority = if texts.len() == 1 { Priority::Person } else { Priority::Background };
        let mut vectors = Vec::with_capacity(texts.len());
        for texts in texts.chunks(TEXTS_PER_JOB) {
            let texts = texts.iter().map(|text| text::head(text, EMBEDDED_CHARS).to_owned()).collect();
            match self.run(Job::Embed { file: file.clone(), texts }, priority, &|_| {}).await? {
                Output::Vectors(more) => vectors.extend(more),
                Output::Reply(_) => unreachable!("an embedding ends in vectors"),
            }
        }
        Ok(vectors)
    }
}
