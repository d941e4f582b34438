//! What every adapter must do. Each story runs once for each of them.

use perennial_testkit::*;

use super::mock::{BOT_TOKEN, Fault, Telegram};
use super::{Adapter, GROUP, OWNER, STRANGER, echo, state};

macro_rules! suite {
    ($($story:ident),* $(,)?) => {
        $(mod $story {
            #[tokio::test]
            async fn telegram() {
                super::$story(super::Adapter::Telegram).await;
            }

            #[tokio::test]
            async fn bridge() {
                super::$story(super::Adapter::Bridge).await;
            }
        })*
    };
}

suite![
    a_message_is_answered_once_however_often_it_is_delivered,
    a_long_reply_is_split_and_nothing_is_lost,
    an_unknown_sender_must_pair,
    a_group_is_answered_on_a_mention_with_its_context,
    a_refused_send_is_reported_and_the_next_goes_on,
    a_rate_limit_pauses_one_chat,
    a_dropped_connection_is_made_again,
    a_bad_token_degrades_one_account,
    a_kill_between_receiving_and_replying_loses_nothing,
    a_send_without_a_receipt_is_repeated_and_marked,
    every_message_is_answered_in_order_under_kills,
];

async fn a_message_is_answered_once_however_often_it_is_delivered(adapter: Adapter) {
    let (daemon, platform) = adapter.serve(echo()).await;
    let update = platform.write(OWNER, "#1 你好");
    platform.sees(OWNER, "re: #1").await;
    platform.deliver(update);
    platform.write(OWNER, "#2");
    platform.sees(OWNER, "re: #2").await;

    assert_eq!(platform.texts(OWNER), ["re: #1", "re: #2"]);
    assert_eq!(daemon.model().count(), 2);
    assert!(daemon.model().last_request().first_user().starts_with("#1 你好"));
}

async fn a_long_reply_is_split_and_nothing_is_lost(adapter: Adapter) {
    let reply = format!("{}{}end", "😀".repeat(2100), "!".repeat(4096));
    let (_daemon, platform) = adapter.serve([say(&reply)]).await;
    platform.write(OWNER, "go");
    platform.sees(OWNER, "end").await;
    assert_eq!(platform.texts(OWNER).len(), 3);
    assert_eq!(platform.texts(OWNER).concat(), reply);
}

async fn an_unknown_sender_must_pair(adapter: Adapter) {
    let (daemon, platform) = adapter.serve(echo()).await;
    platform.write(STRANGER, "#1");
    let invitation = platform.sees(STRANGER, "perennial pair approve").await.text;
    assert_eq!(daemon.model().count(), 0);

    daemon.cli(&["pair", "approve", invitation.rsplit(' ').next().unwrap()]).await.ok();
    platform.write(STRANGER, "#2");
    platform.sees(STRANGER, "re: #2").await;
    let request = daemon.model().last_request();
    assert!(!request.mentions("#1") && !request.offers("terminal"));
    assert!(platform.texts(OWNER).is_empty());
}

async fn a_group_is_answered_on_a_mention_with_its_context(adapter: Adapter) {
    let (daemon, platform) = adapter.serve(echo()).await;
    platform.write_in(GROUP, STRANGER, "lunch is at noon");
    platform.write_in(GROUP, OWNER, "fine by me");
    platform.write_in(GROUP, OWNER, "😀 @perennial_bot #when");
    platform.sees(GROUP, "re: #when").await;

    assert_eq!((platform.texts(GROUP).len(), daemon.model().count()), (1, 1));
    let request = daemon.model().last_request();
    assert!(request.mentions("User8: lunch is at noon") && request.mentions("User7: fine by me"));
    assert_eq!(daemon.cli(&["sessions", "list", "--json"]).await.json()[0]["tainted"], true);
}

async fn a_refused_send_is_reported_and_the_next_goes_on(adapter: Adapter) {
    let tell = call(
        "send_message",
        json!({ "target": format!("{}:{STRANGER}", adapter.account()), "message": "hi" }),
    );
    let (daemon, platform) = adapter.serve([tell, repeat_last_result(), say("lost"), say("fine")]).await;
    let blocked = Fault::Refuse(403, "Forbidden: bot was blocked by the user");
    platform.fail("sendMessage", blocked.clone());
    platform.write(OWNER, "tell them");
    platform.sees(OWNER, "bot was blocked").await;

    platform.fail("sendMessage", blocked);
    platform.write(OWNER, "again");
    platform.called("sendMessage", 3).await;
    platform.write(OWNER, "and again");
    platform.sees(OWNER, "fine").await;
    assert!(platform.texts(STRANGER).is_empty());
    assert!(daemon.cli(&["status"]).await.ok().contains("was not delivered"));
}

/// The mock fails the test if the chat is sent anything too early.
async fn a_rate_limit_pauses_one_chat(adapter: Adapter) {
    let (mut daemon, platform) = adapter.serve(echo()).await;
    platform.fail("sendMessage", Fault::RetryAfter(1000));
    platform.write(OWNER, "#1");
    platform.called("sendMessage", 1).await;

    platform.fail("sendMessage", Fault::RetryAfter(2));
    platform.write_in(GROUP, OWNER, "@perennial_bot #2");
    platform.sees(GROUP, "re: #2").await;
    daemon.stop().await;
    daemon.start().await;
    platform.write_in(GROUP, OWNER, "@perennial_bot #3");
    platform.sees(GROUP, "re: #3").await;
    assert_eq!((platform.texts(GROUP)[0].as_str(), platform.texts(OWNER).len()), ("re: #2", 0));
}

async fn a_dropped_connection_is_made_again(adapter: Adapter) {
    let (daemon, platform) = adapter.home(echo());
    (0..2).for_each(|_| platform.fail("getUpdates", Fault::Drop));
    let daemon = daemon.serve().await;
    platform.write(OWNER, "#1");
    platform.sees(OWNER, "re: #1").await;

    state(&daemon, adapter.account(), "running").await;
    let log = daemon.daemon().stderr();
    assert!(log.contains("not listening") && !log.contains(BOT_TOKEN), "{log}");
}

async fn a_bad_token_degrades_one_account(adapter: Adapter) {
    let ((daemon, platform), other) = (adapter.home(echo()), Telegram::start());
    let bad = format!("{}-bad", adapter.account());
    let daemon = daemon.with_config(&adapter.table(&bad, &other, "1:revokedToken")).serve().await;
    platform.write(OWNER, "#1");
    platform.sees(OWNER, "re: #1").await;

    let problem = state(&daemon, &bad, "degraded").await;
    assert!(problem.contains("Unauthorized") && !problem.contains("revokedToken"), "{problem}");
    assert!(daemon.cli(&["status"]).await.ok().contains(&format!("edge/channel/{bad}")));
}

async fn a_kill_between_receiving_and_replying_loses_nothing(adapter: Adapter) {
    let gate = Gate::new();
    let (mut daemon, platform) = adapter.serve([say("here it is").behind(&gate)]).await;
    platform.write(OWNER, "go");
    gate.reached().await;
    platform.acknowledged().await;
    daemon.kill_and_restart().await;

    // The second kill comes when the reply is stored, and not yet sent.
    platform.fail("sendMessage", Fault::Hang);
    gate.open();
    platform.called("sendMessage", 1).await;
    let asked = daemon.model().count();
    daemon.kill_and_restart().await;
    platform.sees(OWNER, "here it is").await;
    assert_eq!(daemon.model().count(), asked);
}

async fn a_send_without_a_receipt_is_repeated_and_marked(adapter: Adapter) {
    let (first, second) = ("a".repeat(3950), "b".repeat(200));
    let (mut daemon, platform) = adapter.serve([say(format!("{first}\n\n{second}"))]).await;
    platform.fail("sendMessage", Fault::None);
    platform.fail("sendMessage", Fault::Swallow);
    platform.write(OWNER, "go");
    platform.sees(OWNER, "bbb").await;
    daemon.kill_and_restart().await;

    platform.sees(OWNER, "may be a repeat").await;
    assert_eq!(platform.texts(OWNER), [first, second.clone(), second + "\n\n(This may be a repeat.)"]);
}

async fn every_message_is_answered_in_order_under_kills(adapter: Adapter) {
    const EACH: usize = 6;
    let (chats, (daemon, platform)) = ([1, 2, 3, 4, 5], adapter.home(echo()));
    let settings = format!("when_busy = 'queue'\nchannels.{}.owners = {chats:?}", adapter.account());
    let mut daemon = daemon.with_config(&settings).serve().await;
    for number in 0..EACH {
        chats.iter().for_each(|chat| _ = platform.write(*chat, &format!("#{chat}.{number}")));
        // Each kill falls at another point of the work.
        let (wanted, replies) = (number * chats.len() + number % 3, || platform.world().messages.len());
        platform.acknowledged().await;
        eventually("some replies", async || replies() >= wanted).await;
        daemon.kill_and_restart().await;
    }
    for chat in chats {
        platform.sees(chat, &format!("re: #{chat}.{}", EACH - 1)).await;
        let mut answers = platform.texts(chat);
        answers.retain(|text| text.starts_with("re: "));
        answers.dedup_by(|later, earlier| {
            later.ends_with("repeat.)") && later.lines().next() == earlier.lines().next()
        });
        let answers = Vec::from_iter(answers.iter().filter_map(|text| text.lines().next()));
        assert_eq!(answers, Vec::from_iter((0..EACH).map(|number| format!("re: #{chat}.{number}"))));
    }
}
