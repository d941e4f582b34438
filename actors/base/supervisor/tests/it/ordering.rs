use perennial_supervisor::{Exit, Pool, StartError, State, Supervisor, Tree};

use crate::probe::*;

#[tokio::test]
async fn children_start_in_order_and_stop_in_reverse_after_the_dynamic_ones() {
    let (log, pool) = (Log::default(), Pool::new());
    let [a, b, c, d, e] = log.probes(["a", "b", "c", "d", "e"]);
    let inner = Supervisor::one_for_one("inner").children([b.child(), c.child()]);
    let root = Supervisor::one_for_one("r").pool(&pool).child(a.child()).child(inner).child(d.child());
    let tree = root.start().await.unwrap();
    pool.start(e.child()).await.unwrap();
    soon(tree.stop()).await;
    assert_eq!(log.take(), ["+a", "+b", "+c", "+d", "+e", "-e", "-d", "-c", "-b", "-a"]);
    assert_eq!(tree.stopped().await, Exit::Normal);
}

#[tokio::test]
async fn a_failed_start_names_the_child_and_undoes_the_rest() {
    let log = Log::default();
    let [a, b, c] = log.probes(["a", "b", "c"]);
    let edge = Supervisor::one_for_one("edge").child(b.fail_starts(1).child());
    let error = Supervisor::one_for_one("r").child(a.child()).child(edge).child(c.child()).start().await;
    assert_eq!(error.err(), Some(StartError { path: "edge/b".into(), message: "port 80 is taken".into() }));
    assert_eq!(log.take(), ["+a", "-a"]);
    assert!(soon(c.address.send(Do::Quit)).await.is_err());
}

#[tokio::test]
async fn two_children_of_one_name_are_refused() {
    let twins = Log::default().probes(["a", "a"]).map(|probe| probe.child());
    let error = Supervisor::one_for_one("r").children(twins).start().await.unwrap_err();
    assert_eq!(error.to_string(), "two children are named `a`");
}

#[tokio::test]
async fn a_child_that_overstays_its_deadline_is_killed() {
    let log = Log::default();
    let (a, stuck) = (log.probe("a"), log.probe("stuck").slow_to_stop());
    let children = [a.child(), stuck.child().stop_within(50 * MS)];
    let tree = Supervisor::one_for_one("r").children(children).start().await.unwrap();
    soon(tree.stop()).await;
    assert_eq!(log.take(), ["+a", "+stuck", "-stuck", "-a"]);
    assert_eq!(node(&tree, "stuck").await.last_failure.as_deref(), Some("did not stop within 50ms"));
}

#[tokio::test]
async fn a_tree_can_be_stopped_while_it_starts() {
    let (log, tree) = (Log::default(), Tree::default());
    let (a, slow) = (log.probe("a"), log.probe("slow").slow_to_start());
    let root = Supervisor::one_for_one("r").children([a.child(), slow.child().stop_within(HOUR)]);
    let stop = async {
        reaches(&tree, "a", State::Running, 0).await;
        tree.stop().await;
    };
    let (start, ()) = soon(async { tokio::join!(root.start_as(&tree), stop) }).await;
    assert!(start.is_err());
    assert_eq!(log.take(), ["+a", "-a"]);
}
