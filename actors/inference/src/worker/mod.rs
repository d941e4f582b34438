//! The child process: it loads models as jobs name them, and lives while its input is open.

mod embedder;
mod generator;

use std::{
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
};

use anyhow::Context;

use self::{embedder::Embedder, generator::Generator};
use crate::{
    chat,
    gguf::Gguf,
    wire::{self, Job, Order, Output, Report, Stopped},
};

/// The first argument with which the binary must call [`worker_main`].
pub const WORKER_COMMAND: &str = "__inference";

/// Serves jobs until stdin closes. `args` are those after [`WORKER_COMMAND`].
pub fn worker_main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    if args.into_iter().next().is_some() {
        eprintln!("`{WORKER_COMMAND}` is started by Perennial itself, and takes no arguments");
        return ExitCode::from(2);
    }
    let (jobs, queue) = mpsc::channel();
    thread::spawn(move || serve(queue));
    let mut running = Cancellation::default();
    for line in io::stdin().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Order::Run(job)) => {
                running = Cancellation::default();
                jobs.send((job, running.clone())).ok();
            }
            Ok(Order::Cancel) => running.0.store(true, Relaxed),
            Err(error) => {
                eprintln!("`{WORKER_COMMAND}` cannot read its order: {error}");
                return ExitCode::from(2);
            }
        }
    }
    ExitCode::SUCCESS
}

#[derive(Clone, Default)]
struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    fn check(&self) -> Result<(), Stopped> {
        if self.0.load(Relaxed) { Err(Stopped::Cancelled) } else { Ok(()) }
    }
}

fn serve(queue: mpsc::Receiver<(Job, Cancellation)>) {
    let mut models = Models::default();
    for (job, cancellation) in queue {
        // On a thread of the pool, a parallel step begins with no hand-over.
        let run = std::panic::AssertUnwindSafe(|| rayon::scope(|_| models.run(job, &cancellation)));
        match std::panic::catch_unwind(run) {
            Ok(outcome) => report(&Report::Done(outcome)),
            // The actor learns of a bug by the end of the process.
            Err(_) => std::process::exit(101),
        }
    }
}

fn report(report: &Report) {
    let line = wire::line(report).expect("a report is plain data");
    // This fails only when the parent is gone, which closes stdin too.
    io::stdout().write_all(&line).ok();
}

/// One model of each kind stays in memory, beside the file that it came from.
#[derive(Default)]
struct Models {
    generator: Option<(PathBuf, Generator)>,
    embedder: Option<(PathBuf, Embedder)>,
}

impl Models {
    fn run(&mut self, job: Job, cancellation: &Cancellation) -> Result<Output, Stopped> {
        match job {
            Job::Chat { file, chat } => {
                let generator = loaded(&mut self.generator, &file, Generator::load)?;
                let completion = chat::reply(
                    &chat,
                    &mut |prompt, listen| generator.generate(prompt, &chat, cancellation, listen),
                    &mut |text| report(&Report::Text(text.into())),
                );
                Ok(Output::Reply(Box::new(completion?)))
            }
            Job::Embed { file, texts } => {
                let embedder = loaded(&mut self.embedder, &file, Embedder::load)?;
                Ok(Output::Vectors(embedder.embed(&texts, cancellation)?))
            }
        }
    }
}

fn loaded<'a, T>(
    slot: &'a mut Option<(PathBuf, T)>,
    file: &Path,
    load: fn(Gguf) -> anyhow::Result<T>,
) -> anyhow::Result<&'a mut T> {
    let kept = slot.take().filter(|(path, _)| path == file).map(|(_, model)| model);
    let model = kept
        .map_or_else(|| Gguf::open(file).and_then(load), Ok)
        .with_context(|| format!("cannot load {}; delete it to have it downloaded again", file.display()))?;
    Ok(&mut slot.insert((file.into(), model)).1)
}
