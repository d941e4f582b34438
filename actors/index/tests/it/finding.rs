//! What a query finds, and for whom.

use perennial_protocol::{
    CallId,
    event::Event,
    message::{Reply, ToolCall},
    session::Facts,
    tool::Output,
};
use serde_json::json;

use crate::rig::{Rig, asked, facts, member, owner, replied};

#[tokio::test]
async fn words_are_found_in_any_form_and_script() {
    let rig = Rig::new("").await;
    let cases = [
        ("We were running to the Café.", ["runs", "CAFE", "cafe\u{301}"]),
        ("我下周要去北京开会，带着猫。", ["北京", "猫", "什么时候去北京"]),
        ("明日は東京のﾗｰﾒﾝ屋でiPhoneを買う", ["東京", "ラーメン", "ｉｐｈｏｎｅ"]),
        ("서울에서 김치찌개를 먹었어요", ["서울", "김치", "찌개는"]),
        ("Встреча перенесена 🎉 see ERR_4021", ["ВСТРЕЧА", "🎉", "err-4021"]),
    ];
    for (number, (text, _)) in cases.iter().enumerate() {
        rig.say(&format!("s{number}"), text).await;
    }
    for (text, queries) in cases {
        for query in queries {
            assert_eq!(rig.find(query).await, [text], "{query}");
        }
    }
    assert!(rig.find("南京").await.is_empty());
}

#[tokio::test]
async fn any_text_is_a_valid_query() {
    let rig = Rig::new("").await;
    rig.say("a", "a needle here").await;
    rig.say("b", "to be or not").await;
    let pieces =
        ["\"", "(", ")", "*", "text:", "AND", "NEAR/2", "^", "\\", "\0", "\u{202e}", "中", "-", "[1 TO", "'"];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..30 {
        let noise: String = (0..6).map(|_| random.choice(pieces).unwrap()).collect();
        rig.find(&noise).await;
        assert_eq!(rig.find(&format!("{noise} needle {noise}")).await, ["a needle here"], "{noise:?}");
    }
    assert_eq!(rig.find(&"needle ".repeat(500_000)).await, ["a needle here"]);
    assert_eq!(rig.find("to be").await, ["to be or not"]);
    assert!(rig.find(" ").await.is_empty());
}

#[tokio::test]
async fn the_exact_phrase_comes_before_its_scattered_words() {
    let rig = Rig::new("").await;
    rig.say("a", "please order the green tea today").await;
    rig.say("b", "tea stains on the green sofa").await;
    rig.say("c", "a green car").await;
    let expected = ["please order the green tea today", "tea stains on the green sofa", "a green car"];
    assert_eq!(rig.find("Green tea").await, expected);
}

#[tokio::test]
async fn a_long_message_gives_only_the_part_that_matches() {
    let rig = Rig::new("").await;
    rig.say("a", &format!("{0}The walrus sleeps. {0}", "Nothing new today. ".repeat(500))).await;
    rig.say("b", &format!("{0}海象{0}", "中".repeat(5000))).await;
    for word in ["walrus", "海象"] {
        let found = rig.find(word).await;
        assert!(
            matches!(&found[..], [part] if part.contains(word) && part.chars().count() <= 800),
            "{found:?}"
        );
    }
}

#[tokio::test]
async fn a_sender_finds_only_what_they_may_see_however_much_else_matches() {
    let rig = Rig::new("").await;
    rig.append(&facts("own", &owner()), vec![asked(&owner(), "plan"); 300]).await;
    let (alone, other, in_team) = (member("1", None), member("2", None), member("1", Some("team")));
    for (session, sender) in [("alone", &alone), ("other", &other), ("team", &in_team)] {
        rig.append(&facts(session, sender), vec![asked(sender, &format!("the plan of {session}"))]).await;
    }
    let owner_in_team = perennial_protocol::envelope::Sender { group: Some("team".into()), ..owner() };

    assert_eq!(rig.find_as(&alone, "plan").await, ["the plan of alone"]);
    assert_eq!(rig.find_as(&member("2", Some("team")), "plan").await, ["the plan of team"]);
    assert_eq!(rig.find_as(&owner_in_team, "plan").await, ["the plan of team"]);
    assert!(rig.find_as(&member("3", None), "plan").await.is_empty());
    assert_eq!(rig.find("alone other team").await.len(), 3);
}

#[tokio::test]
async fn a_session_that_is_tainted_later_taints_what_is_found_in_it() {
    let rig = Rig::new("").await;
    rig.say("old", "the walrus sleeps").await;
    let now = facts("now", &owner());
    assert!(!rig.call(&now, "session_search", json!({"query": "walrus"})).await.tainted);
    rig.append(&Facts { tainted: true, ..facts("old", &owner()) }, vec![Event::Woke]).await;
    assert!(rig.call(&now, "session_search", json!({"query": "walrus"})).await.tainted);
}

#[tokio::test]
async fn tool_results_are_found_but_not_those_of_searches() {
    let rig = Rig::new("").await;
    let session = facts("a", &owner());
    for name in ["terminal", "session_search"] {
        let call = ToolCall { id: CallId::fresh(), name: name.into(), arguments: "{}".into(), opaque: None };
        let result =
            Event::Returned { call: call.id.clone(), output: Output::text(format!("walrus {name}")).into() };
        rig.append(&session, vec![replied(Reply { calls: vec![call], ..Reply::default() })]).await;
        rig.find("anything").await;
        rig.append(&session, vec![result]).await;
    }
    assert_eq!(rig.find("walrus").await, ["walrus terminal"]);
}

#[tokio::test]
async fn passages_are_returned_when_no_summary_can_be_made() {
    let rig = Rig::new("").await;
    rig.say("old", "the walrus sleeps").await;
    let args = json!({"query": "walrus", "summarize": true});
    let text = rig.call(&facts("now", &owner()), "session_search", args).await.content.text;
    assert!(text.starts_with("There is no summary: there is no model") && text.ends_with("sleeps"), "{text}");
}
