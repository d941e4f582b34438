//! Notes, as the curator and people write them.

use std::fs;

use perennial_protocol::{StreamId, envelope::Body, store::Store};
use serde_json::json;

use crate::rig::{Rig, facts, member, owner};

const NOTE: &str = "agents/main/memory/2026-03-29.md";

#[tokio::test]
async fn an_edit_by_hand_shows_in_the_next_search() {
    let rig = Rig::new("timezone = 'Pacific/Auckland'").await;
    rig.write(NOTE, "The walrus sleeps.\n\nTea is at four.\n");
    let found = rig.call(&facts("a", &owner()), "session_search", json!({"query": "walrus"})).await;
    assert_eq!(found.content.text, "[2026-03-29, note memory/2026-03-29.md of main]\n The walrus sleeps.");

    rig.write(NOTE, "The walrus has woken.\n");
    assert_eq!(rig.find("walrus tea").await, ["The walrus has woken."]);
    fs::remove_file(rig.home.root().join(NOTE)).unwrap();
    assert!(rig.find("walrus").await.is_empty());
}

#[tokio::test]
async fn a_note_reads_the_same_however_it_was_saved() {
    let rig = Rig::new("").await;
    let clean = "# Zoo\n\nThe walrus sleeps.\n\nTea is at four.\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}\r\n{}", clean.replace("\n\n", "\n \n\n").replace('\n', "\r\n"));
    for (name, bytes) in [("a.md", clean.into()), ("B.MD", windows.into_bytes()), ("c.md", utf16)] {
        rig.write(format!("agents/main/memory/{name}"), bytes);
    }
    rig.write("agents/main/memory/.#a.md", clean);
    assert_eq!(rig.find("walrus").await, ["# Zoo\nThe walrus sleeps."; 3]);
}

#[tokio::test]
async fn the_owner_is_told_of_a_note_that_cannot_be_read() {
    let rig = Rig::new("").await;
    rig.write(NOTE, "The walrus sleeps.");
    rig.write("agents/main/memory/old.md", b"caf\xe9");
    let answer = rig.answer(&owner(), "walrus").await;
    let notice = "agents/main/memory/old.md was not searched: the file is not UTF-8 text; save it as UTF-8";
    assert_eq!((answer.hits.len(), answer.notices), (1, vec![notice.to_owned()]));
    assert!(rig.answer(&member("1", None), "walrus").await.notices.is_empty());
}

#[tokio::test]
async fn notes_stay_within_their_scope_and_agent() {
    let rig = Rig::new("").await;
    rig.write(NOTE, "plan of the owner");
    rig.write("agents/main/people/chat%3A1/memory/a.md", "plan of a person");
    rig.write("agents/main/groups/chat%3A1/memory/a.md", "plan of a group");
    rig.write("agents/coder/memory/a.md", "plan of a coder");
    assert_eq!(rig.find_as(&member("chat:1", None), "plan").await, ["plan of a person"]);
    assert_eq!(rig.find_as(&member("chat:1", Some("chat:1")), "plan").await, ["plan of a group"]);
    assert!(rig.find_as(&member("chat:2", None), "plan").await.is_empty());
    assert_eq!(rig.find("plan").await.len(), 4);

    let search =
        async |query| rig.call(&facts("a", &owner()), "session_search", json!({"query": query})).await;
    assert!(search("coder").await.content.text.starts_with("Nothing was found"));
    assert_eq!((search("owner").await.tainted, search("person").await.tainted), (false, true));
}

#[tokio::test]
async fn the_curator_hears_once_of_each_note_found_and_may_fall_behind() {
    let rig = Rig::new("").await;
    let curator = StreamId::new("memory/main");
    rig.write(NOTE, "The walrus sleeps.");
    rig.find("walrus").await;
    rig.find("walrus").await;
    let inbox = rig.store.inbox(&curator).await.unwrap();
    let recalled = json!({"file": "memory/2026-03-29.md", "text": "The walrus sleeps.", "query": "walrus", "score": 1.0});
    assert_eq!(
        inbox.iter().map(|input| &input.body).collect::<Vec<_>>(),
        [&Body::Other(json!({"recalled": recalled}))]
    );

    let put = |number: usize| perennial_protocol::store::Op::Put {
        stream: curator.clone(),
        envelope: perennial_protocol::envelope::Envelope { key: number.to_string(), ..inbox[0].clone() },
    };
    rig.store.commit((1..perennial_store::INBOX_LIMIT).map(put).collect()).await.unwrap();
    assert_eq!(rig.find("sleeps").await, ["The walrus sleeps."]);
}
