use std::future::pending;

use perennial_supervisor::{Exit, State, Supervisor};

use crate::probe::*;

/// Takes its time to be dropped, so that a restart that did not wait would overtake it.
struct Resource(Log);

impl Drop for Resource {
    fn drop(&mut self) {
        std::thread::sleep(30 * MS);
        self.0.push("released".into());
    }
}

async fn hold(_resource: Resource) {
    pending().await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_restart_waits_until_the_tasks_of_the_whole_subtree_are_gone() {
    let log = Log::default();
    let a = log.probe("a");
    let root = Supervisor::one_for_one("r").child(Supervisor::one_for_one("inner").child(a.child()));
    let tree = root.start().await.unwrap();
    log.expect(&["+a"]).await;
    for path in ["inner/a", "inner"] {
        a.context().await.spawn(hold(Resource(log.clone())));
        tree.kill(path).await.unwrap();
        log.expect(&["released", "+a"]).await;
    }
}

#[tokio::test]
async fn a_panic_in_a_task_crashes_its_actor() {
    let a = Log::default().probe("a");
    let tree = Supervisor::one_for_one("r").child(a.child()).start().await.unwrap();
    a.context().await.spawn(async { panic!("task {}", 1) });
    reaches(&tree, "a", State::Running, 1).await;
    assert_eq!(a.context().await.previous(), Some(Exit::Failed("task 1".into())));
}

#[tokio::test]
async fn an_aborted_task_ends_alone() {
    let log = Log::default();
    let a = log.probe("a");
    Supervisor::one_for_one("r").child(a.child()).start().await.unwrap();
    a.context().await.spawn(hold(Resource(log.clone()))).abort();
    log.expect(&["+a", "released"]).await;
    assert_eq!(a.context().await.previous(), None);
}

#[tokio::test]
async fn the_context_of_a_dead_actor_does_nothing() {
    let log = Log::default();
    let [a, b] = log.probes(["a", "b"]);
    let tree = Supervisor::one_for_one("r").child(a.child()).start().await.unwrap();
    let stale = a.context().await;
    tree.kill("a").await.unwrap();
    reaches(&tree, "a", State::Running, 1).await;

    stale.degraded(Some("late".into()));
    assert!(stale.siblings().start(b.child()).await.is_err());
    let late = log.clone();
    let task = stale.spawn(async move { late.push("ran".into()) });
    until(async || task.is_finished()).await;
    assert_eq!(log.take(), ["+a", "+a"]);
    assert_eq!(node(&tree, "a").await.state, State::Running);
}
