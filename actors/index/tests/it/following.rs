//! The index stays level with the journal, whatever happens to either.

use std::fs;

use perennial_env::Mode;
use perennial_protocol::event::Event;
use perennial_testkit::eventually;

use crate::rig::{Rig, asked, facts, owner};

const WORD: &str = "qzjxvk7wmb3";

#[tokio::test]
async fn nodes_that_share_a_home_each_see_every_message_once() {
    let first = Rig::new("").await;
    let second = first.beside(Mode::Embedded).await;
    let chat = async |rig: &Rig, word: &str| {
        for count in 1..=10 {
            rig.say(word, word).await;
            assert_eq!(rig.find(word).await.len(), count);
        }
    };
    tokio::join!(chat(&first, "walrus"), chat(&second, "narwhal"));
    assert_eq!(first.find("narwhal").await.len(), 10);
    assert!(first.index_files().len() < 80, "small segments are merged");
}

#[tokio::test]
async fn a_session_larger_than_a_batch_is_indexed_whole() {
    let rig = Rig::new("").await;
    let mut events = vec![asked(&owner(), "walrus first")];
    events.extend(vec![asked(&owner(), &"x".repeat(1 << 20)); 16]);
    events.push(asked(&owner(), "walrus last"));
    rig.append(&facts("long", &owner()), events).await;
    assert_eq!(rig.find("walrus").await, ["walrus last", "walrus first"]);
}

#[tokio::test]
async fn a_daemon_takes_a_deleted_session_off_the_disk_unasked() {
    let rig = Rig::new("").await.beside(Mode::Daemon).await;
    rig.say("kept", "a walrus").await;
    rig.say("gone", WORD).await;
    eventually("the session to be indexed", async || rig.is_on_disk(WORD)).await;
    rig.delete("gone").await;
    eventually("the session to leave", async || !rig.is_on_disk(WORD)).await;
    assert_eq!(rig.find(&format!("{WORD} walrus")).await, ["a walrus"]);
}

#[tokio::test]
async fn a_command_takes_a_deleted_session_off_the_disk_before_it_ends() {
    for config in ["search.enabled = true", "search.enabled = false"] {
        let rig = Rig::new("").await;
        rig.say("gone", WORD).await;
        rig.say("kept", "a walrus").await;
        rig.find("walrus").await;
        assert!(rig.is_on_disk(WORD));
        rig.configure(config);
        rig.delete("gone").await;
        rig.tree.stop().await;
        assert!(!rig.is_on_disk(WORD), "{config}");
    }
}

#[tokio::test]
async fn a_new_session_inherits_nothing_from_a_deleted_namesake() {
    let rig = Rig::new("").await;
    rig.say("work", "old walrus").await;
    rig.say("other", "hello").await;
    rig.find("walrus").await;
    rig.delete("work").await;
    rig.say("work", "new walrus").await;
    assert_eq!(rig.find("walrus").await, ["new walrus"]);
}

#[tokio::test]
async fn an_undone_turn_is_not_found() {
    let rig = Rig::new("").await;
    let session = facts("a", &owner());
    rig.say("a", "walrus one").await;
    rig.say("a", "walrus two").await;
    rig.find("walrus").await;
    let three = asked(&owner(), "walrus three");
    let events =
        vec![Event::Undone { from: 2 }, three, Event::Undone { from: 4 }, asked(&owner(), "walrus four")];
    rig.append(&session, events).await;
    let mut found = rig.find("walrus").await;
    found.sort();
    assert_eq!(found, ["walrus four", "walrus one"]);
}

#[tokio::test]
async fn damage_to_any_file_is_mended_by_the_next_search() {
    let rig = Rig::new("").await;
    rig.say("a", "the walrus sleeps").await;
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let harms: [Harm; 4] = [
        |_| None,
        |_| Some(Vec::new()),
        |bytes| Some(bytes[..bytes.len() / 2].to_vec()),
        |bytes| Some([!bytes[0]].into_iter().chain(bytes.into_iter().skip(1)).collect()),
    ];
    for ending in ["meta.json", ".managed.json", ".store", ".idx", ".term", ".fast", ".fieldnorm"] {
        for harm in harms {
            rig.find("walrus").await;
            let file =
                rig.index_files().into_iter().find(|file| file.to_str().unwrap().ends_with(ending)).unwrap();
            let harmed = harm(fs::read(&file).unwrap());
            fs::remove_file(&file).unwrap();
            harmed.into_iter().for_each(|bytes| fs::write(&file, bytes).unwrap());
            assert_eq!(rig.find("walrus").await, ["the walrus sleeps"], "{ending}");
        }
    }
}

#[tokio::test]
async fn a_store_that_was_restored_and_has_moved_on_is_indexed_anew() {
    let rig = Rig::new("").await;
    let backup = rig.home.root().join("backup");
    rig.say("a", "walrus before").await;
    rig.store.backup(&backup).await.unwrap();
    rig.say("a", "walrus lost").await;
    rig.find("walrus").await;
    rig.tree.stop().await;

    fs::rename(backup, perennial_store::file(&rig.home)).unwrap();
    let rig = rig.beside(Mode::Embedded).await;
    rig.say("a", "walrus after").await;
    rig.say("a", "hello").await;
    let mut found = rig.find("walrus").await;
    found.sort();
    assert_eq!(found, ["walrus after", "walrus before"]);
}

#[tokio::test]
async fn ordinary_changes_cause_no_rebuild() {
    let rig = Rig::new("").await;
    rig.say("first", "a walrus").await;
    rig.find("walrus").await;
    let witness = rig.home.state().join("index/data/witness");
    fs::write(&witness, "").unwrap();
    for _ in 0..2 {
        for text in ["hello", "again"] {
            rig.say("latest", text).await;
            assert_eq!(rig.find(text).await, [text]);
        }
        rig.delete("latest").await;
        assert!(rig.find("hello").await.is_empty());
    }
    assert!(witness.exists());
}
