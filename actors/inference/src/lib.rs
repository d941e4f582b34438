//! Internal to Perennial: the built-in chat and embedding models.
//!
//! [`prepare`] downloads a model once and keeps it quantised. A [`Handle`] queues work with one actor,
//! which runs it in a child process of the same binary, [`worker_main`].
//!
//! This crate never downloads while it answers a request, and never runs a model in the calling process.

mod actor;
mod catalog;
mod chat;
mod gguf;
mod handle;
mod install;
mod llama;
mod process;
mod wire;
mod worker;

pub use catalog::{Artifact, DEFAULT_MODEL, EMBEDDING_MODEL, Kind, SOURCES, Source};
pub use handle::Handle;
pub use install::{PrepareError, install, prepare};
pub use worker::{WORKER_COMMAND, worker_main};
