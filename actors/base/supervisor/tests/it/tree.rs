use perennial_supervisor::{Exit, NoSuchActor, State, Supervisor, Tree};

use crate::probe::*;

#[tokio::test]
async fn a_snapshot_is_in_tree_order_and_names_may_hold_slashes() {
    let [store, provider, gateway] = Log::default().probes(["store", "provider/openai", "gateway"]);
    let services = Supervisor::one_for_one("services").child(provider.child());
    let root = Supervisor::one_for_one("r").child(store.child()).child(services).child(gateway.child());
    let tree = root.start().await.unwrap();
    let nodes = tree.snapshot().await;
    let shape: Vec<_> = nodes.iter().map(|node| (&*node.path, node.depth)).collect();
    assert_eq!(shape, [("store", 0), ("services", 0), ("services/provider/openai", 1), ("gateway", 0)]);
    assert_eq!(tree.kill("services/provider/openai").await, Ok(()));
    assert_eq!(tree.kill("services/provider").await, Err(NoSuchActor("services/provider".into())));
}

#[tokio::test]
async fn a_requested_kill_restarts_at_once_and_never_counts() {
    let a = Log::default().probe("a");
    let strict = |name| Supervisor::one_for_all(name).intensity(0, HOUR).backoff(HOUR, HOUR);
    let tree = strict("r").child(strict("inner").child(a.child())).start().await.unwrap();
    for (path, restarts) in ["inner/a", "inner", "inner/a", "inner"].into_iter().zip(1..) {
        tree.kill(path).await.unwrap();
        reaches(&tree, "inner/a", State::Running, restarts).await;
        assert_eq!(a.context().await.previous(), Some(Exit::Killed));
    }
}

#[tokio::test]
async fn events_tell_each_change_of_state_and_its_reason() {
    let (a, tree) = (Log::default().probe("a"), Tree::default());
    let mut events = tree.events();
    Supervisor::one_for_one("r").child(a.child()).start_as(&tree).await.unwrap();
    let context = a.context().await;
    context.degraded(Some("offline".into()));
    context.degraded(None);
    a.tell(Do::Panic);
    reaches(&tree, "a", State::Running, 1).await;
    tree.stop().await;

    let seen: Vec<_> = std::iter::from_fn(|| events.try_recv().ok())
        .map(|event| event.reason.map_or(event.state.to_string(), |why| format!("{}: {why}", event.state)))
        .collect();
    let story = "starting, running, degraded: offline, running, restarting: boom, starting, running, stopping, stopped";
    assert_eq!(seen.join(", "), story);
}

#[tokio::test]
async fn a_tree_stopped_before_its_start_stays_stopped() {
    let tree = Tree::default();
    soon(tree.stop()).await;
    assert!(Supervisor::one_for_one("r").start_as(&tree).await.is_err());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_tree_heals_after_any_storm_of_kills_and_crashes() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let probes = Log::default().probes(["a", "b", "c", "d", "e"]);
        let [a, b, c, d, e] = probes.each_ref().map(Probe::child);
        let lax = |supervisor: Supervisor| supervisor.intensity(u32::MAX, HOUR).backoff(MS, MS);
        let all = lax(Supervisor::one_for_all("all")).intensity(1, HOUR).children([a, b.degradable()]);
        let rest = lax(Supervisor::rest_for_one("rest")).child(c).child(all).child(d);
        let tree = lax(Supervisor::one_for_one("r")).child(rest).child(e).start().await.unwrap();
        let paths: Vec<_> = tree.snapshot().await.into_iter().map(|node| node.path).collect();

        for _ in 0..60 {
            let probe = &probes[random.usize(..probes.len())];
            match random.u8(..4) {
                0 => drop(soon(tree.kill(&paths[random.usize(..paths.len())])).await),
                1 => drop(probe.fail_starts(1).address.cast(Do::Panic)),
                2 => drop(probe.address.cast(Do::Quit)),
                _ => drop(soon(probe.address.call(Do::Tell)).await),
            }
        }
        println!("seed {seed}");
        until(async || tree.snapshot().await.iter().all(|node| node.state == State::Running)).await;
        soon(tree.stop()).await;
        assert_eq!(tree.stopped().await, Exit::Normal);
        assert!(probes.iter().all(|probe| !probe.address.is_up()));
    }
}
