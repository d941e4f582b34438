use perennial_supervisor::{Child, Exit, Gone, Restart, State, Supervisor};

use crate::probe::*;

async fn crash_the_middle_child(supervisor: Supervisor, expected: &[&str]) -> [Option<Exit>; 3] {
    let log = Log::default();
    let [a, b, c] = log.probes(["a", "b", "c"]);
    supervisor.children([a.child(), b.child(), c.child()]).start().await.expect("a tree");
    log.expect(&["+a", "+b", "+c"]).await;
    b.tell(Do::Panic);
    log.expect(expected).await;
    [a.context().await.previous(), b.context().await.previous(), c.context().await.previous()]
}

fn boom() -> Option<Exit> {
    Some(Exit::Failed("boom".into()))
}

#[tokio::test]
async fn one_for_one_restarts_only_the_child() {
    assert_eq!(crash_the_middle_child(Supervisor::one_for_one("r"), &["+b"]).await, [None, boom(), None]);
}

#[tokio::test]
async fn one_for_all_restarts_every_child_and_tells_each_the_cause() {
    let causes = crash_the_middle_child(Supervisor::one_for_all("r"), &["-c", "-a", "+a", "+b", "+c"]).await;
    assert_eq!(causes, [boom(), boom(), boom()]);
}

#[tokio::test]
async fn rest_for_one_restarts_the_child_and_those_after_it() {
    let causes = crash_the_middle_child(Supervisor::rest_for_one("r"), &["-c", "+b", "+c"]).await;
    assert_eq!(causes, [None, boom(), boom()]);
}

#[tokio::test]
async fn the_restart_kind_decides_who_comes_back() {
    for (kind, what, returns) in [
        (Restart::Permanent, Do::Quit, true),
        (Restart::Permanent, Do::Panic, true),
        (Restart::Transient, Do::Quit, false),
        (Restart::Transient, Do::Panic, true),
        (Restart::Temporary, Do::Quit, false),
        (Restart::Temporary, Do::Panic, false),
    ] {
        let a = Log::default().probe("a");
        let tree = Supervisor::one_for_one("r").child(a.child().restart(kind)).start().await.unwrap();
        a.tell(what);
        assert_eq!(soon(a.address.call(Do::Tell)).await.is_ok(), returns, "{kind:?}");
        reaches(&tree, "a", if returns { State::Running } else { State::Stopped }, returns.into()).await;
    }
}

#[tokio::test]
async fn a_temporary_child_is_not_restarted_with_its_siblings() {
    let log = Log::default();
    let [a, b] = log.probes(["a", "b"]);
    let children = [a.child().restart(Restart::Temporary), b.child()];
    Supervisor::one_for_all("r").children(children).start().await.unwrap();
    b.tell(Do::Panic);
    log.expect(&["+a", "+b", "-a", "+b"]).await;
    assert_eq!(soon(a.address.call(Do::Tell)).await.err(), Some(Gone));
}

#[tokio::test]
async fn a_significant_child_takes_its_supervisor_along_only_when_it_stops_normally() {
    let log = Log::default();
    let [main, helper] = log.probes(["main", "helper"]);
    let unit = Supervisor::one_for_one("unit").child(main.child().significant()).child(helper.child());
    let root = Supervisor::one_for_one("r").child(Child::from(unit).restart(Restart::Transient));
    let tree = root.start().await.unwrap();
    main.tell(Do::Panic);
    log.expect(&["+main", "+helper", "+main"]).await;
    main.tell(Do::Quit);
    log.expect(&["-main", "-helper"]).await;
    reaches(&tree, "unit", State::Stopped, 0).await;
}
