use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use perennial_supervisor::{Gone, Pool, Supervisor};

use crate::probe::*;

async fn started() -> Probe {
    let a = Log::default().probe("a");
    Supervisor::one_for_one("r").backoff(MS, MS).child(a.child()).start().await.expect("a tree");
    a
}

#[tokio::test]
async fn a_call_is_sent_again_to_the_successor() {
    let (a, crashes) = (started().await, Arc::new(AtomicU32::new(2)));
    assert_eq!(soon(a.address.call(|reply| Do::TellAfterCrashes(crashes.clone(), reply))).await, Ok(()));
}

#[tokio::test]
async fn a_call_that_keeps_killing_is_given_up() {
    let (a, crashes) = (started().await, Arc::new(AtomicU32::new(10)));
    assert_eq!(soon(a.address.call(|reply| Do::TellAfterCrashes(crashes.clone(), reply))).await, Err(Gone));
    assert_eq!(crashes.load(SeqCst), 7);
}

#[tokio::test]
async fn call_once_is_never_sent_again() {
    let (a, crashes) = (started().await, Arc::new(AtomicU32::new(1)));
    assert_eq!(soon(a.address.call_once(|reply| Do::TellAfterCrashes(crashes, reply))).await, Err(Gone));
}

#[tokio::test]
async fn a_dropped_reply_does_not_hang_the_caller() {
    assert_eq!(soon(started().await.address.call(Do::Ignore)).await, Err(Gone));
}

#[tokio::test]
async fn messages_queue_during_start_up() {
    let log = Log::default();
    let a = log.probe("a").slow_to_start();
    assert!(!a.address.cast(Do::Quit));
    tokio::spawn(Supervisor::one_for_one("r").child(a.child()).start());
    soon(a.address.send(Do::Quit)).await.unwrap();
    assert!(a.address.is_up());
    a.starts.add_permits(1);
    log.expect(&["+a", "-a"]).await;
}

#[tokio::test]
async fn waiting_callers_carry_over_to_a_replacement() {
    let (log, pool) = (Log::default(), Pool::new());
    let a = log.probe("a").slow_to_stop();
    let subtree =
        |name| Supervisor::one_for_one("edge").child(Supervisor::one_for_one(name).child(a.child()));
    Supervisor::one_for_one("r").pool(&pool).child(subtree("old")).start().await.unwrap();
    let call = async {
        log.expect(&["+a", "-a"]).await;
        tokio::join!(biased; a.context(), async { a.stops.add_permits(1) }).0
    };
    let (replaced, context) = soon(async { tokio::join!(pool.replace(subtree("new")), call) }).await;
    assert_eq!((replaced, context.path()), (Ok(()), "edge/new/a"));
}
