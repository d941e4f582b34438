//! Images and efforts that a model does not take.

use perennial_protocol::message::Message;
use perennial_protocol::model::{Effort, Repair, Request};

use crate::rig::*;
use crate::server::Server;

fn looking() -> Request {
    request([Message::User(picture("What is this?"))])
}

#[tokio::test]
async fn a_refused_image_becomes_a_note() {
    let (rig, server) = Rig::playing("", [refusal(400, "image exceeds 5 MB maximum"), say("fine")]).await;
    assert_eq!(rig.send(looking()).await.unwrap().repairs, [Repair::DropImages]);
    assert_eq!(server.seen()[1].json["messages"][1]["content"], "What is this?\n[An image was left out.]");
}

#[tokio::test]
async fn the_auxiliary_model_describes_an_image_once_for_a_model_that_cannot_see() {
    let blind = Server::playing([refusal(500, "image input is not supported"), say("one"), say("two")]).await;
    let seeing = Server::playing([say("A red bicycle.")]).await;
    let tables = table("a", &blind, "") + &table("b", &seeing, "");
    let rig = Rig::new(&format!("model = 'a/m'\naux_model = 'b/m'\nlimits.model_calls = 1\n{tables}")).await;
    assert_eq!(rig.send(looking()).await.unwrap().repairs, []);
    rig.send(looking()).await.unwrap();

    let seen = blind.seen();
    assert!(seen[1].text.contains("A red bicycle.") && !seen[1].text.contains("base64"));
    assert_eq!((&seen[1].text, seeing.seen().len()), (&seen[2].text, 1));
}

#[tokio::test]
async fn with_no_model_that_sees_the_user_is_told_what_to_set() {
    let (rig, server) = Rig::playing("models.m.sees_images = false", [say("fine")]).await;
    assert!(rig.send(looking()).await.unwrap().notices.concat().contains("aux_model"));
    assert!(!server.seen()[0].text.contains("base64"));
}

#[tokio::test]
async fn an_effort_that_is_refused_is_not_sent_again_but_another_is() {
    let server =
        Server::playing([refusal(400, "Unknown field: reasoning_effort"), say("."), say("."), say(".")])
            .await;
    let rig =
        Rig::new(&format!("model = 'a/m'\nreasoning_effort = 'minimal'\n{}", table("a", &server, ""))).await;
    assert_eq!(rig.ask().await.unwrap().notices.len(), 1);
    rig.ask().await.unwrap();
    rig.send(Request { effort: Some(Effort::High), ..request([user("hi")]) }).await.unwrap();
    let seen = server.seen();
    let efforts: Vec<_> = seen.iter().map(|seen| seen.json["reasoning_effort"].as_str()).collect();
    assert_eq!(efforts, [Some("minimal"), None, None, Some("high")]);
}
