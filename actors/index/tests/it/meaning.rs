//! Hybrid search.

use axum::http::StatusCode;
use perennial_config::Config;
use perennial_env::Mode;
use perennial_testkit::eventually;

use crate::{
    mock::{KEY, Mock},
    rig::{Rig, asked, facts, member, owner},
};

fn settings(mock: &Mock, model: &str) -> String {
    format!("search.embeddings = {{ model = '{model}', base_url = '{}/v1/', api_key = '{KEY}' }}", mock.url)
}

#[tokio::test]
async fn a_passage_is_found_by_its_meaning_by_those_who_may_see_it() {
    let mock = Mock::start().await;
    let rig = Rig::new(&settings(&mock, "first")).await;
    for (session, text) in [("a", "we got a puppy"), ("b", "a double espresso"), ("c", "the dog barks")] {
        rig.say(session, text).await;
    }
    assert_eq!(rig.find("dog").await, ["the dog barks", "we got a puppy"]);
    assert!(rig.find_as(&member("1", None), "coffee").await.is_empty());
    rig.delete("a").await;
    assert_eq!(rig.find("dog").await, ["the dog barks"]);
}

#[tokio::test]
async fn a_passage_is_embedded_once_for_each_model_and_without_secrets() {
    let mock = Mock::start().await;
    let rig = Rig::new(&settings(&mock, "first")).await;
    rig.say("a", &format!("the puppy ate {KEY}")).await;
    rig.say("b", "a double espresso").await;
    for model in ["first", "first", "second", "second"] {
        rig.configure(&settings(&mock, model));
        assert_eq!(rig.find(&format!("dog {KEY}")).await, ["the puppy ate [redacted]"]);
    }
    assert_eq!(mock.world().heard.iter().filter(|body| body.to_string().contains("puppy")).count(), 2);
    assert!(!mock.has_heard(KEY) && !rig.is_on_disk(KEY));
}

#[tokio::test]
async fn words_are_still_found_while_the_endpoint_is_down() {
    let mock = Mock::start().await;
    let rig = Rig::new(&settings(&mock, "first")).await;
    rig.say("a", "we got a puppy").await;
    mock.world().failing = Some(StatusCode::BAD_GATEWAY);
    let answer = rig.answer(&owner(), "puppy").await;
    assert!(answer.hits.len() == 1 && answer.notices[0].contains("502"), "{answer:?}");
    mock.world().failing = None;
    assert_eq!(rig.find("dog").await, ["we got a puppy"]);
}

#[tokio::test]
async fn a_daemon_works_off_a_backlog_unasked() {
    let mock = Mock::start().await;
    let rig = Rig::new("").await.beside(Mode::Daemon).await;
    rig.configure(&settings(&mock, "first"));
    let mut events = vec![asked(&owner(), "hello"); 1100];
    events.push(asked(&owner(), "we got a puppy"));
    rig.append(&facts("a", &owner()), events).await;
    eventually("the last passage to be embedded", async || mock.has_heard("puppy")).await;
    let answer = rig.answer(&owner(), "dog").await;
    assert_eq!((answer.hits[0].text.as_str(), answer.unembedded), ("we got a puppy", 0));
}

#[tokio::test]
async fn a_model_that_may_be_slow_is_first_given_little() {
    let mock = Mock::start().await;
    let rig = Rig::new(&settings(&mock, "first")).await;
    rig.append(&facts("a", &owner()), vec![asked(&owner(), "hello"); 40]).await;
    rig.find("dog").await;
    assert_eq!(mock.world().heard[1]["input"], serde_json::json!(["hello", "hello"]));
}

#[test]
fn a_model_without_an_endpoint_is_refused() {
    let error =
        Config::parse(&Default::default(), "[search.embeddings]\nmodel = 'nomic-embed-text'").unwrap_err();
    assert!(error.to_string().contains("base_url"), "{error}");
}
