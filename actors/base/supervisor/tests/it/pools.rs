use futures_util::future::join_all;
use perennial_supervisor::{Child, Pool, Restart, State, Supervisor, Tree};

use crate::probe::*;

async fn pooled(supervisor: Supervisor) -> (Tree, Pool) {
    let pool = Pool::new();
    (Supervisor::one_for_one("r").child(supervisor.pool(&pool)).start().await.expect("a tree"), pool)
}

fn on_demand(name: &str, main: &Probe) -> Child {
    Child::from(Supervisor::one_for_all(name).child(main.child().significant())).restart(Restart::Transient)
}

#[tokio::test]
async fn a_name_is_started_once_and_forgotten_when_stopped() {
    let (log, (tree, pool)) = (Log::default(), pooled(Supervisor::one_for_one("p")).await);
    let a = log.probe("a");
    assert_eq!((pool.start(a.child()).await, pool.start(a.child()).await), (Ok(true), Ok(false)));
    assert_eq!(pool.names().await, ["a"]);
    pool.stop("a").await;
    assert_eq!(log.take(), ["+a", "-a"]);
    assert_eq!((pool.names().await.len(), tree.snapshot().await.len()), (0, 1));
    assert!(soon(a.address.send(Do::Quit)).await.is_err());
}

#[tokio::test]
async fn a_failed_start_goes_to_the_caller_alone() {
    let (_, pool) = pooled(Supervisor::one_for_one("p").intensity(0, HOUR)).await;
    let a = Log::default().probe("a");
    assert_eq!(pool.start(a.fail_starts(1).child()).await.unwrap_err().path, "p/a");
    assert_eq!(pool.start(a.child()).await, Ok(true));
}

#[tokio::test]
async fn a_slow_start_holds_up_nobody() {
    let (log, (_, pool)) = (Log::default(), pooled(Supervisor::one_for_one("p")).await);
    let (slow, quick) = (log.probe("slow").slow_to_start(), log.probe("quick"));
    let overtake = async {
        pool.start(quick.child()).await.unwrap();
        slow.starts.add_permits(1);
    };
    soon(async { tokio::join!(biased; pool.start(slow.child()), overtake) }).await.0.unwrap();
    assert_eq!(log.take(), ["+quick", "+slow"]);
}

#[tokio::test]
async fn a_start_that_races_an_idle_stop_waits_its_turn() {
    let (log, (_, pool)) = (Log::default(), pooled(Supervisor::one_for_one("p")).await);
    let a = log.probe("a").slow_to_stop();
    pool.start(on_demand("unit", &a)).await.unwrap();
    a.tell(Do::Quit);
    log.expect(&["+a", "-a"]).await;
    let let_go = async {
        assert_eq!(pool.names().await, ["unit"]);
        a.stops.add_permits(1);
    };
    let (started, ()) = soon(async { tokio::join!(biased; pool.start(on_demand("unit", &a)), let_go) }).await;
    assert_eq!((started, log.take()), (Ok(true), vec!["+a".to_owned()]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_acknowledged_wake_up_is_never_lost() {
    let (_, pool) = pooled(Supervisor::one_for_one("p")).await;
    let a = Log::default().probe("a");
    for _ in 0..500 {
        a.address.cast(Do::Quit);
        soon(async {
            while !pool.start(on_demand("unit", &a)).await.unwrap() && a.address.call(Do::Tell).await.is_err()
            {
            }
        })
        .await;
        assert_eq!(a.context().await.path(), "p/unit/a");
    }
}

#[tokio::test]
async fn one_for_all_forgets_the_siblings_that_an_actor_added_but_not_their_history() {
    let log = Log::default();
    let [a, b] = log.probes(["a", "b"]);
    let (tree, pool) = pooled(Supervisor::one_for_all("p").child(a.child())).await;
    let add = async || soon(a.address.call(|reply| Do::StartSibling(b.child(), reply))).await;
    assert_eq!(add().await, Ok(true));
    b.tell(Do::Panic);
    log.expect(&["+a", "+b", "-a", "+a"]).await;
    assert_eq!(pool.names().await, ["a"]);
    assert_eq!(tree.snapshot().await.len(), 2);

    assert_eq!(add().await, Ok(true));
    let again = node(&tree, "p/b").await;
    assert_eq!((again.restarts, again.last_failure.as_deref()), (1, Some("boom")));
}

#[tokio::test]
async fn a_restarted_supervisor_keeps_changes_to_its_list_and_forgets_the_dynamic_children() {
    let [old, new, dropped, last, extra] = Log::default().probes(["a", "a", "dropped", "last", "extra"]);
    let listed = [old.child(), dropped.child(), last.child()];
    let (tree, pool) = pooled(Supervisor::one_for_one("p").children(listed)).await;
    pool.replace(new.child()).await.unwrap();
    pool.stop("dropped").await;
    pool.start(extra.child()).await.unwrap();
    assert_eq!(pool.names().await, ["a", "last", "extra"]);

    tree.kill("p").await.unwrap();
    reaches(&tree, "p", State::Running, 1).await;
    assert_eq!(pool.names().await, ["a", "last"]);
    assert_eq!([old, new, extra].map(|probe| probe.address.is_up()), [false, true, false]);
}

#[tokio::test]
async fn many_units_come_and_go_and_leave_nothing_behind() {
    let (log, (tree, pool)) = (Log::default(), pooled(Supervisor::one_for_one("p").isolated()).await);
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let idle = tasks();
    let mains: Vec<_> = (0..1000).map(|_| log.probe("main")).collect();
    let starts = mains.iter().zip(0..).map(|(main, n)| pool.start(on_demand(&format!("unit/{n}"), main)));
    assert!(soon(join_all(starts)).await.iter().all(|started| *started == Ok(true)));
    assert_eq!(tree.snapshot().await.len(), 2001);

    mains.iter().for_each(|main| main.tell(Do::Quit));
    until(async || tasks() == idle && tree.snapshot().await.len() == 1).await;
}
