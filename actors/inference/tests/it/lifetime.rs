//! When the worker exists. These tests find it in `/proc`, so they need Linux.

use std::{
    fs,
    path::Path,
    process::{Command, ExitCode},
    sync::Mutex,
};

use perennial_config::{Config, Home};
use perennial_env::Live;
use perennial_protocol::model::{Delta, Model};
use perennial_testkit::eventually;
use rustix::process::{Pid, Signal, kill_process};

use crate::{World, request, start, stories, user};

pub const PARENT: &str = "--parent";

/// Keeps its worker busy.
pub async fn parent(home: &str) -> ExitCode {
    let (handle, _tree) = start(&Live::new(Config::load(&Home::at(home)).unwrap())).await;
    loop {
        handle.ask(request(&[user(&"a".repeat(7000))], 1000), &|_| {}).await.unwrap();
    }
}

/// The process that has this home's model open.
fn worker(home: &Path) -> Option<Pid> {
    let model = home.join("models/SmolLM2-135M-Instruct.gguf").canonicalize().unwrap();
    fs::read_dir("/proc").unwrap().flatten().find_map(|process| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let mut files = fs::read_dir(process.path().join("fd")).ok()?.flatten();
        files.any(|file| fs::read_link(file.path()).is_ok_and(|path| path == model)).then_some(pid)
    })
}

stories! {
    async fn the_worker_starts_on_first_use_and_ends_with_the_tree() {
        let world = World::with_model("threads = 3").await;
        assert_eq!(worker(world.home()), None);

        world.ask(&[user("Hi")]).await.unwrap();
        let threads = fs::read_dir(format!("/proc/{}/task", worker(world.home()).unwrap().as_raw_nonzero()));
        assert_eq!(threads.unwrap().count(), 3 + 2, "those that compute, one for orders and one for jobs");

        world.tree.stop().await;
        eventually("the worker's end", async || worker(world.home.path()).is_none()).await;
    }

    async fn an_idle_model_is_unloaded_and_comes_back() {
        let world = World::with_model("unload_after = 0.05").await;
        let first = world.ask(&[user("Hi")]).await.unwrap();
        eventually("the worker's end", async || worker(world.home()).is_none()).await;
        assert_eq!(world.ask(&[user("Hi")]).await.unwrap(), first);
    }

    async fn a_worker_killed_in_mid_reply_is_replaced_and_the_reply_begun_again() {
        let world = World::with_model("").await;
        world.ask(&[user("Hi")]).await.unwrap();
        let (doomed, draft) = (Mutex::new(worker(world.home())), Mutex::new(String::new()));
        let listen = |delta| {
            if let Some(pid) = doomed.lock().unwrap().take() {
                kill_process(pid, Signal::KILL).unwrap();
            }
            match delta {
                Delta::Text(text) => draft.lock().unwrap().push_str(&text),
                _ => *draft.lock().unwrap() = "again: ".into(),
            }
        };

        let completion = world.handle.ask(request(&[user("Hi")], 300), &listen).await.unwrap();

        assert_eq!(draft.into_inner().unwrap(), format!("again: {}", completion.reply.text));
    }

    async fn a_busy_worker_ends_when_its_parent_is_killed() {
        let world = World::with_model("").await;
        let mut parent = Command::new(std::env::current_exe().unwrap()).arg(PARENT).arg(world.home()).spawn().unwrap();
        eventually("the worker", async || worker(world.home()).is_some()).await;

        parent.kill().and_then(|()| parent.wait()).unwrap();

        eventually("the worker's end", async || worker(world.home()).is_none()).await;
    }
}
