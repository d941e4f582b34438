//! Codes, and the owner's decisions.

use futures_util::future::join_all;
use perennial_protocol::envelope::ReplyTo;
use perennial_protocol::services::access::{AccessAnswer, ChatMessage};
use perennial_protocol::{StreamId, session::Refusal};
use perennial_testkit::{eventually, json};

use super::{Talker, notices, pair, recite};
use crate::{harness, serve};

#[tokio::test]
async fn a_stranger_gets_one_code_and_is_heard_once_approved() {
    let mut daemon = serve(recite()).await;
    let ann = Talker::new(&daemon, "telegram:ann").await;
    let reply_to = Some(ReplyTo { inbox: StreamId::owner(), tag: "ann".into() });
    let first = ChatMessage { reply_to, ..ann.message("1", "let me in") };
    let answer = ann.deliver(first.clone()).await.unwrap();
    let AccessAnswer::Pairing { code, .. } = &answer else { panic!("{answer:?}") };

    assert_eq!(ann.deliver(first).await.unwrap(), answer);
    assert!(ann.is_ignored().await);
    let told = notices(&ann.client).await;
    assert!(matches!(&told[..], [only] if only.contains(code) && only.contains("telegram:ann")), "{told:?}");
    assert!(pair(&daemon, &[]).await.contains(code));

    daemon.stop().await;
    let approved = pair(&daemon, &["approve", &code.to_lowercase(), "--role", "Guest"]).await;
    assert_eq!(approved, "telegram:ann has the role guest.");
    daemon.start().await;

    assert_eq!(ann.ask("hi").await, "hi");
    assert_eq!(notices(&ann.client).await[1], "The owner has let you in. Go ahead.");
    let grant = json!({ "who": "telegram:ann", "name": "ANN", "role": "guest", "linked_to": null });
    assert_eq!(daemon.cli(&["pair", "--json"]).await.json(), json!({ "requests": [], "grants": [grant] }));
}

#[tokio::test]
async fn a_stranger_in_a_group_gets_nothing() {
    let daemon = serve(recite()).await;
    let ann = Talker::new(&daemon, "telegram:ann").await.in_group("club");

    assert!(ann.is_ignored().await);
    assert_eq!(ann.write("/help").await.unwrap(), AccessAnswer::Ignored);
    assert_eq!((notices(&ann.client).await.len(), daemon.model().count()), (0, 0));
}

#[tokio::test]
async fn each_account_has_only_so_many_open_codes() {
    let daemon = harness(recite()).with_config("access.pairing.max_open = 2").serve().await;
    let crowd =
        join_all(["irc:a", "irc:b", "irc:c", "irc:d", "irc:e"].map(|it| Talker::new(&daemon, it))).await;
    let ignored = join_all(crowd.iter().map(Talker::is_ignored)).await;
    assert_eq!(ignored.into_iter().filter(|it| *it).count(), 3);

    let mut elsewhere = crowd[0].clone();
    elsewhere.chat.account = Some("Work".into());
    let approved = pair(&daemon, &["approve", &elsewhere.code().await]).await;
    assert_eq!(approved, "irc@work:a has the role member.");
}

#[tokio::test]
async fn a_code_expires() {
    let daemon = harness(recite()).with_config("access.pairing.expire_after = '3s'").serve().await;
    let ann = Talker::new(&daemon, "telegram:ann").await;
    let code = ann.code().await;
    eventually("the code to expire", async || !pair(&daemon, &[]).await.contains(&code)).await;

    assert!(daemon.cli(&["pair", "approve", &code]).await.failed(1).contains("expired"));
    assert_ne!(ann.code().await, code);
}

#[tokio::test]
async fn only_the_owner_pairs_from_a_chat() {
    let daemon = harness(recite()).with_config("access.member.commands = ['pair']").serve().await;
    let (me, ann) = (Talker::owner(&daemon, "slack:me").await, Talker::new(&daemon, "slack:ann").await);
    let code = ann.code().await;
    assert!(me.ask("/pair").await.contains(&code));
    assert!(matches!(me.in_group("club").write("/pair").await, Err(Refusal::Invalid(_))));

    let approve = format!("/pair approve {code}");
    let approved = me.send_keyed("1", &approve).await;
    assert_eq!(approved.1.text, "slack:ann has the role member.");
    assert_eq!(me.send_keyed("1", &approve).await, approved);
    assert!(matches!(ann.write("/pair approve slack:ann owner").await, Err(Refusal::Forbidden(_))));
}

#[tokio::test]
async fn a_persons_role_wins_over_the_chats_and_that_over_the_workspaces() {
    let daemon = serve(recite()).await;
    let (me, mut ann) = (Talker::owner(&daemon, "slack:me").await, Talker::new(&daemon, "slack:ann").await);
    ann.chat.workspace = Some("T1".into());
    pair(&daemon, &["approve", "workspace:slack:T1", "--role", "guest"]).await;
    me.in_group("club").ask("/pair approve here member").await;

    assert!(ann.ask("/whoami").await.contains("Guest"));
    assert!(ann.in_group("club").ask("/whoami").await.contains("Member"));
    pair(&daemon, &["approve", "slack:ann", "--role", "guest"]).await;
    assert!(ann.in_group("club").ask("/whoami").await.contains("Guest"));
    pair(&daemon, &["revoke", "slack:ann"]).await;
    assert!(ann.in_group("club").is_ignored().await && ann.is_ignored().await);
}

#[tokio::test]
async fn processes_that_share_a_home_lose_no_change() {
    let home = &harness(recite());
    let people = ["irc:a", "irc:b", "irc:c", "irc:d", "irc:e", "irc:f"];
    join_all(people.map(|who| async move { pair(home, &["approve", who]).await })).await;

    let list = home.cli(&["pair", "list", "--json"]).await.json();
    assert_eq!(Vec::from_iter(list["grants"].as_array().unwrap().iter().map(|it| it["who"].clone())), people);
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_fix() {
    let home = harness(recite());
    for (args, code, words) in [
        (&["approve", "irc:a", "--role", "boss"][..], 2, "owner, member or guest"),
        (&["approve", "chat:123"], 2, "name the channel too"),
        (&["approve", "device:kiosk"], 2, "Perennial's own"),
        (&["revoke", "irc:nobody"], 1, "no one is known as irc:nobody"),
        (&["link", "irc:a", "irc:b"], 1, "approve it first"),
    ] {
        let output = home.cli(&[&["pair"], args].concat()).await;
        assert!(output.failed(code).contains(words), "{args:?}: {}", output.failed(code));
    }
    home.configure("access.reset.daily_at = 'dawn'");
    assert!(home.cli(&["pair"]).await.failed(2).contains("a time of day"));
}
