//! An actor that does as it is told and writes down what happens to it.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use perennial_supervisor::{Address, Child, Context, Node, Reply, State, Tree};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use tokio::sync::Semaphore;

pub const MS: Duration = Duration::from_millis(1);
pub const HOUR: Duration = Duration::from_secs(3600);

pub enum Do {
    Tell(Reply<Context>),
    /// Answers, unless it still has this many times to crash first.
    TellAfterCrashes(Arc<AtomicU32>, Reply<()>),
    Ignore(Reply<()>),
    StartSibling(Child, Reply<bool>),
    Panic,
    Quit,
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, line: String) {
        self.0.lock().expect("log").push(line);
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().expect("log"))
    }

    /// Waits for as many lines as expected, and compares them.
    pub async fn expect(&self, lines: &[&str]) {
        until(async || self.0.lock().expect("log").len() >= lines.len()).await;
        assert_eq!(self.take(), lines);
    }

    pub fn probe(&self, name: &str) -> Probe {
        let open = || Arc::new(Semaphore::new(Semaphore::MAX_PERMITS));
        let (address, bad_starts) = Default::default();
        Probe { name: name.to_owned(), log: self.clone(), address, bad_starts, starts: open(), stops: open() }
    }

    pub fn probes<const N: usize>(&self, names: [&str; N]) -> [Probe; N] {
        names.map(|name| self.probe(name))
    }
}

#[derive(Clone)]
pub struct Probe {
    name: String,
    log: Log,
    pub address: Address<Do>,
    bad_starts: Arc<AtomicU32>,
    /// `pre_start` and `post_stop` each wait for a permit.
    pub starts: Arc<Semaphore>,
    pub stops: Arc<Semaphore>,
}

impl Probe {
    pub fn child(&self) -> Child {
        Child::worker(&self.name, &self.address, self.clone())
    }

    pub fn fail_starts(&self, times: u32) -> &Self {
        self.bad_starts.store(times, SeqCst);
        self
    }

    pub fn slow_to_start(self) -> Self {
        Self { starts: Arc::new(Semaphore::new(0)), ..self }
    }

    pub fn slow_to_stop(self) -> Self {
        Self { stops: Arc::new(Semaphore::new(0)), ..self }
    }

    pub async fn context(&self) -> Context {
        soon(self.address.call(Do::Tell)).await.expect("an answer")
    }

    pub fn tell(&self, what: Do) {
        assert!(self.address.cast(what), "{} is down", self.name);
    }
}

fn count_down(counter: &AtomicU32) -> bool {
    let left = counter.load(SeqCst);
    counter.store(left.saturating_sub(1), SeqCst);
    left > 0
}

impl Actor for Probe {
    type Msg = Do;
    type State = Context;
    type Arguments = Context;

    async fn pre_start(&self, _: ActorRef<Do>, context: Context) -> Result<Context, ActorProcessingErr> {
        self.starts.acquire().await?.forget();
        if count_down(&self.bad_starts) {
            return Err("port 80 is taken".into());
        }
        self.log.push(format!("+{}", self.name));
        Ok(context)
    }

    async fn handle(&self, me: ActorRef<Do>, what: Do, cx: &mut Context) -> Result<(), ActorProcessingErr> {
        match what {
            Do::Tell(reply) => drop(reply.send(cx.clone())),
            Do::TellAfterCrashes(left, _) if count_down(&left) => return Err("poison".into()),
            Do::TellAfterCrashes(_, reply) => drop(reply.send(())),
            Do::Ignore(reply) => drop(reply),
            Do::StartSibling(child, reply) => drop(reply.send(cx.siblings().start(child).await?)),
            Do::Panic => panic!("boom"),
            Do::Quit => me.stop(None),
        }
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<Do>, _: &mut Context) -> Result<(), ActorProcessingErr> {
        self.log.push(format!("-{}", self.name));
        self.stops.acquire().await?.forget();
        Ok(())
    }
}

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), future).await.expect("it took too long")
}

pub async fn until(condition: impl AsyncFn() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(MS).await;
        }
    })
    .await;
}

pub async fn node(tree: &Tree, path: &str) -> Node {
    tree.snapshot().await.into_iter().find(|node| node.path == path).expect("a node at that path")
}

pub async fn reaches(tree: &Tree, path: &str, state: State, restarts: u32) {
    let wanted = |node: &Node| (&*node.path, node.state, node.restarts) == (path, state, restarts);
    until(async || tree.snapshot().await.iter().any(wanted)).await;
}
