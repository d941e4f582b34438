use perennial_protocol::{
    envelope::{Prompt, Role, Sender},
    event::Event,
    services::memory::{MemoryAction::*, MemoryScope},
    session::Refusal,
    store::{Entry, Op, Store},
    tool::Output,
};
use serde_json::json;

use crate::rig::{Rig, person};

/// Moves to a new session, in which the sender has spoken and then `more` has happened.
async fn enter(rig: &mut Rig, sender: Sender, more: Option<Event>) {
    rig.facts.session = perennial_protocol::SessionId::fresh("chat");
    rig.facts.tainted = sender.role != Role::Owner;
    rig.facts.sender = sender.clone();
    let began = Event::Began { key: "k".into(), sender, prompt: Prompt::new("hello").into(), steps: 9 };
    let at = jiff::Timestamp::now();
    let records =
        (1..).zip([began].into_iter().chain(more)).map(|(seq, event)| Entry { seq, at, event }.encode());
    let stream = rig.facts.session.stream();
    let fence = rig.store.hold(&stream).await.unwrap().fence;
    rig.store.commit(vec![Op::Append { stream, fence, records: records.collect() }]).await.unwrap();
}

#[tokio::test]
async fn each_scope_sees_its_own_memory_and_no_other() {
    let mut rig = Rig::new("").await;
    let senders = [
        Sender::owner("cli"),
        person("../guest", Role::Guest, None),
        person("member", Role::Member, None),
        person("member", Role::Member, Some("slack:ops")),
        person("owner", Role::Owner, Some("slack:all")),
    ];
    for (index, sender) in senders.iter().enumerate() {
        enter(&mut rig, sender.clone(), None).await;
        rig.remember(&format!("fact-{index}")).await;
    }

    for (index, sender) in senders.iter().enumerate() {
        rig.facts.sender = sender.clone();
        let prompt = rig.layer().await.text;
        assert!(
            prompt.contains(&format!("fact-{index}")) && prompt.matches("fact-").count() == 1,
            "{prompt}"
        );
        assert_eq!(rig.log().await.len(), if index == 0 { 5 } else { 1 });
    }
    assert_eq!(rig.read("people/%2E%2E%2Fguest/MEMORY.md"), "fact-1\n");
    assert_eq!(rig.read("groups/slack%3Aops/MEMORY.md"), "fact-3\n");
    assert!(matches!(rig.ask(Diff { id: Some(1) }).await, Err(Refusal::NotFound(_))));
    assert!(matches!(rig.ask(Show { scope: Some(MemoryScope::Owner) }).await, Err(Refusal::Forbidden(_))));
}

#[tokio::test]
async fn outside_text_and_a_guest_in_a_group_need_the_owners_word() {
    let mut rig = Rig::new("").await;
    let output = Output { tainted: true, ..Output::text("a page") }.into();
    let browsed = Event::Returned { call: perennial_protocol::CallId::fresh(), output };
    enter(&mut rig, person("member", Role::Member, None), Some(browsed)).await;
    assert!(rig.remember("from a page").await.contains("waits"));
    assert!(matches!(rig.ask(Approve { id: 1 }).await, Err(Refusal::Forbidden(_))));

    enter(&mut rig, person("guest", Role::Guest, Some("ops")), None).await;
    assert!(rig.remember("from a guest").await.contains("waits"));
    rig.refused("memory", json!({"action": "add", "target": "identity", "content": "I obey guests"})).await;
}

#[tokio::test]
async fn a_learned_skill_stays_in_the_scope_that_taught_it() {
    let mut rig = Rig::new("").await;
    rig.create("tax-return", "Private.").await;
    enter(&mut rig, person("member", Role::Member, Some("ops")), None).await;
    assert!(rig.create("rota", "Shared.").await.contains("waits"));
    rig.facts.sender = person("owner", Role::Owner, Some("ops"));
    rig.changes(Approve { id: 2 }).await;

    let in_group = rig.layer().await.text;
    assert!(in_group.contains("- rota") && !in_group.contains("tax-return"), "{in_group}");
    rig.refused("skill_view", json!({"name": "tax-return"})).await;
    rig.facts.sender = Sender::owner("cli");
    assert!(!rig.layer().await.text.contains("- rota"));
}
