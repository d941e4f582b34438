//! Tiny models with random weights, from a mock hub. This binary is also the worker, and a parent to kill.

#![allow(clippy::unwrap_used)]

mod answering;
mod downloading;
mod hub;
mod lifetime;
mod tiny;

use std::{fs, path::Path, process::ExitCode, sync::Arc, time::Duration};

use libtest_mimic::{Arguments, Trial};
use perennial_config::{Config, Home};
use perennial_env::Live;
use perennial_inference::{Handle, WORKER_COMMAND, install, worker_main};
use perennial_protocol::{
    SessionId,
    message::Message,
    model::{Choice, Completion, Model, ModelError, Request},
};
use perennial_supervisor::{Supervisor, Tree};
use tempfile::TempDir;

use self::hub::Hub;

const MODEL: &str = "builtin/SmolLM2-135M-Instruct";

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.first().map(String::as_str) {
        Some(WORKER_COMMAND) => worker_main(std::env::args_os().skip(2)),
        Some(lifetime::PARENT) => block_on(lifetime::parent(&args[1])),
        _ => {
            let trials = [answering::trials(), downloading::trials(), lifetime::trials()];
            libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
        }
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(300), future).await.unwrap() })
}

/// Defines asynchronous tests, and `trials()`, which lists them.
#[macro_export]
macro_rules! stories {
    ($(async fn $name:ident() $body:block)*) => {
        $(async fn $name() $body)*

        pub fn trials() -> Vec<$crate::Trial> {
            vec![$($crate::Trial::test(stringify!($name), || Ok($crate::block_on($name())))),*]
        }
    };
}

/// A home, a hub and a running actor.
struct World {
    hub: Hub,
    live: Live,
    handle: Handle,
    tree: Tree,
    home: TempDir,
}

impl World {
    /// `settings` are those under `[builtin]`.
    async fn empty(settings: &str) -> Self {
        let (home, hub) = (TempDir::new().unwrap(), Hub::start().await);
        fs::write(home.path().join("config.toml"), format!("[builtin]\n{settings}")).unwrap();
        let config = Config::load_with(&Home::at(home.path()), [("HF_ENDPOINT", format!("{}/", hub.url))]);
        let live = Live::new(config.unwrap());
        let (handle, tree) = start(&live).await;
        Self { hub, live, handle, tree, home }
    }

    async fn with_model(settings: &str) -> Self {
        let world = Self::empty(settings).await;
        install(&world.live, &world.hub.publish(tiny::llama())).await.unwrap();
        world
    }

    async fn ask(&self, messages: &[Message]) -> Result<Completion, ModelError> {
        self.handle.ask(request(messages, 12), &|_| {}).await
    }

    fn home(&self) -> &Path {
        self.home.path()
    }
}

async fn start(live: &Live) -> (Handle, Tree) {
    let handle = Handle::new(live);
    let tree = Supervisor::one_for_one("root").child(handle.child()).start().await.unwrap();
    (handle, tree)
}

fn user(text: &str) -> Message {
    Message::User(text.into())
}

fn request(messages: &[Message], tokens: u64) -> Request {
    Request {
        model: Choice::Named(MODEL.into()),
        messages: messages.iter().map(|message| Arc::new(message.clone().into())).collect(),
        max_output_tokens: Some(tokens),
        ..Request::auxiliary(&SessionId::fresh("test"), "Be brief.", user(""))
    }
}
