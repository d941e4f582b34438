use std::time::{Duration, Instant};

use perennial_supervisor::{Exit, State, Supervisor};

use crate::probe::*;

#[tokio::test]
async fn too_many_restarts_escalate_until_the_root_gives_up() {
    let log = Log::default();
    let [a, b] = log.probes(["a", "b"]);
    let inner = Supervisor::one_for_one("inner").intensity(1, HOUR).children([a.child(), b.child()]);
    let tree = Supervisor::one_for_one("r").intensity(1, HOUR).child(inner).start().await.unwrap();
    a.tell(Do::Panic);
    log.expect(&["+a", "+b", "+a"]).await;
    a.tell(Do::Panic);
    log.expect(&["-b", "+a", "+b"]).await;
    assert_eq!(b.context().await.previous(), Some(Exit::Failed("inner/a keeps failing: boom".into())));
    let survivor = node(&tree, "inner/a").await;
    assert_eq!((survivor.restarts, survivor.last_failure.as_deref()), (2, Some("boom")));

    a.fail_starts(u32::MAX).tell(Do::Panic);
    let reason = "inner keeps failing: inner/a keeps failing: port 80 is taken";
    assert_eq!(soon(tree.stopped()).await, Exit::Failed(reason.into()));
}

#[tokio::test]
async fn restarts_outside_the_window_are_forgiven() {
    let a = Log::default().probe("a");
    let root = Supervisor::one_for_one("r").intensity(1, MS).backoff(5 * MS, 5 * MS).child(a.child());
    let tree = root.start().await.unwrap();
    for restarts in 1..=4 {
        a.tell(Do::Panic);
        reaches(&tree, "a", State::Running, restarts).await;
        tokio::time::sleep(2 * MS).await;
    }
}

#[tokio::test]
async fn the_first_restart_is_at_once_and_the_second_waits() {
    for root in [Supervisor::one_for_one("r"), Supervisor::one_for_all("r")] {
        let a = Log::default().probe("a");
        let tree = root.backoff(HOUR, HOUR).child(a.child()).start().await.unwrap();
        a.tell(Do::Panic);
        reaches(&tree, "a", State::Running, 1).await;
        a.tell(Do::Panic);
        reaches(&tree, "a", State::Restarting, 1).await;
        assert!(!a.address.cast(Do::Quit));
        soon(tree.stop()).await;
    }
}

#[tokio::test]
async fn the_wait_doubles() {
    for root in [Supervisor::one_for_one("r"), Supervisor::rest_for_one("r")] {
        let a = Log::default().probe("a");
        let tree = root.backoff(20 * MS, HOUR).child(a.child()).start().await.unwrap();
        let began = Instant::now();
        a.fail_starts(3).tell(Do::Panic);
        reaches(&tree, "a", State::Running, 4).await;
        assert!(began.elapsed() >= Duration::from_millis(20 + 40 + 80));
    }
}

#[tokio::test]
async fn a_degradable_child_holds_up_nobody_and_recovers() {
    let log = Log::default();
    let [a, b] = log.probes(["a", "b"]);
    let children = [a.fail_starts(u32::MAX).child().degradable(), b.child()];
    let root = Supervisor::one_for_all("r").intensity(0, HOUR).backoff(HOUR, HOUR).children(children);
    let tree = soon(root.start()).await.unwrap();
    reaches(&tree, "a", State::Degraded, 1).await;
    assert_eq!(node(&tree, "a").await.last_failure.as_deref(), Some("port 80 is taken"));

    a.fail_starts(0);
    tree.kill("a").await.unwrap();
    log.expect(&["+b", "+a"]).await;
}

#[tokio::test]
async fn an_isolated_supervisor_counts_per_child_and_never_gives_up() {
    let [a, b] = Log::default().probes(["a", "b"]);
    let root = Supervisor::one_for_one("r").isolated().intensity(1, HOUR).backoff(HOUR, HOUR);
    let tree = root.children([a.child(), b.child()]).start().await.unwrap();
    a.fail_starts(1).tell(Do::Panic);
    reaches(&tree, "a", State::Degraded, 1).await;
    b.tell(Do::Panic);
    reaches(&tree, "b", State::Running, 1).await;
}
