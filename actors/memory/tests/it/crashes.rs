use perennial_protocol::{
    CallId,
    services::memory::{ChangeState, MemoryAction},
    tool::Verdict,
};
use perennial_testkit::in_time;
use serde_json::{Value, json};

use crate::rig::{Rig, skill};

/// Before and after each of the intent, its settling, and the release.
const POINTS: usize = 6;

/// It would be seen in the file if it were applied twice.
fn patch() -> Value {
    json!({"action": "patch", "name": "tea", "old_string": "Boil.", "new_string": "Boil. Wait."})
}

/// Makes the call, and ends the whole node when it reaches the point.
async fn die_at(rig: Rig, point: usize, id: &CallId, meanwhile: impl FnOnce(&Rig)) -> Rig {
    rig.store.stall_at(point);
    tokio::select! {
        _ = rig.call_as(id.clone(), "skill_manage", patch()) => panic!("point {point} was not reached"),
        () = rig.store.stalled.notified() => {}
    }
    meanwhile(&rig);
    // The curator's successor stalls too, so that the journal stays as it was left.
    rig.store.stall_at(1);
    rig.tree.kill("curator/main").await.unwrap();
    rig.tree.stop().await;
    let folder = rig.folder.clone();
    drop(rig);
    Rig::over(folder, "").await
}

#[tokio::test]
async fn a_curator_killed_at_any_point_applies_a_change_once() {
    for point in 1..=POINTS {
        let rig = Rig::new("").await;
        rig.create("tea", "Boil.").await;
        rig.store.stall_at(point);
        let kill = async {
            rig.store.stalled.notified().await;
            rig.tree.kill("curator/main").await.unwrap();
        };

        in_time("the patch", async { tokio::join!(rig.ok("skill_manage", patch()), kill) }).await;

        assert_eq!(rig.read("skills/tea/SKILL.md"), skill("tea", "", "Boil. Wait."), "point {point}");
        assert_eq!(rig.log().await.len(), 2, "point {point}");
    }
}

#[tokio::test]
async fn an_intent_left_by_a_dead_node_is_finished_by_the_next() {
    let (rig, id) = (Rig::new("").await, CallId::fresh());
    rig.create("tea", "Boil.").await;

    let rig = die_at(rig, 2, &id, |_| ()).await;

    assert_eq!(rig.log().await[0].state, ChangeState::Applied);
    assert_eq!(rig.call_as(id, "skill_manage", patch()).await.verdict, Verdict::Done);
    assert_eq!(rig.read("skills/tea/SKILL.md"), skill("tea", "", "Boil. Wait."));
}

#[tokio::test]
async fn an_edit_by_hand_between_intent_and_effect_wins() {
    let (rig, id) = (Rig::new("").await, CallId::fresh());
    rig.create("tea", "Boil.").await;
    let by_hand = skill("tea", "", "Boil. Mine.");

    let rig = die_at(rig, 2, &id, |rig| rig.write("skills/tea/SKILL.md", &by_hand)).await;

    assert!(rig.call_as(id, "skill_manage", patch()).await.content.text.contains("edited by hand"));
    assert_eq!(rig.read("skills/tea/SKILL.md"), by_hand);
    assert_eq!(rig.log().await[0].state, ChangeState::Skipped);
    assert!(rig.ask(MemoryAction::Undo { id: Some(2) }).await.is_err());
}
