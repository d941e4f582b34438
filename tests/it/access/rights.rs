//! What each role may do, see and spend.

use perennial_protocol::event::Status;
use perennial_protocol::session::Refusal;
use perennial_testkit::{Gate, Script, call, json, repeat_last_result, say, shell};

use super::{Talker, notices, pair, recite};
use crate::{harness, serve};

#[tokio::test]
async fn only_the_owner_has_a_shell_and_files_until_a_role_is_given_them() {
    let settings = "toolsets.reading = ['read_file']\naccess.guest.tools = ['Reading']";
    let daemon = harness(recite()).with_config(settings).serve().await;
    for (talker, expected) in [
        (Talker::owner(&daemon, "irc:me").await.in_group("club"), [true, true, true, true]),
        (Talker::with_role(&daemon, "irc:ann", "member").await.in_group("club"), [false, false, false, true]),
        (Talker::with_role(&daemon, "irc:bob", "guest").await, [false, false, true, false]),
    ] {
        talker.ask("hi").await;
        let request = daemon.model().last_request();
        assert_eq!(
            ["terminal", "write_file", "read_file", "todo"].map(|tool| request.offers(tool)),
            expected
        );
    }
}

#[tokio::test]
async fn a_roles_commands_can_be_chosen() {
    let daemon = harness(recite()).with_config("access.guest.commands = ['/Usage']").serve().await;
    let ann = Talker::with_role(&daemon, "irc:ann", "member").await;
    let bob = Talker::with_role(&daemon, "irc:bob", "guest").await;

    assert!(bob.ask("/usage").await.contains("Model calls"));
    assert!(matches!(bob.write("/new").await, Err(Refusal::Forbidden(_))));
    assert!(matches!(ann.write("/insights").await, Err(Refusal::Forbidden(_))));
}

#[tokio::test]
async fn the_owners_sessions_are_out_of_reach() {
    let daemon = serve(recite()).await;
    daemon.run_in("diary", "secret").await.ok();
    let ann = Talker::with_role(&daemon, "irc:ann", "owner").await;
    ann.ask("/resume diary").await;
    assert_eq!(ann.ask("one").await, "secret | one");
    assert!(matches!(ann.in_group("club").write("/resume diary").await, Err(Refusal::NotFound(_))));

    pair(&daemon, &["approve", "irc:ann", "--role", "member"]).await;
    assert_eq!(ann.ask("two").await, "two");
    assert!(matches!(ann.write("/resume diary").await, Err(Refusal::NotFound(_))));
    assert!(matches!(ann.write("/new work").await, Err(Refusal::Forbidden(_))));
}

#[tokio::test]
async fn a_revoked_persons_sub_agent_runs_nothing_more() {
    let gate = Gate::new();
    let child = Script::from([shell("touch before"), shell("touch after").behind(&gate), say("done")]);
    let parent = Script::from([call("delegate_task", json!({ "goal": "errand" })), repeat_last_result()]);
    let script =
        Script::by(move |it| if it.first_user().starts_with("errand") { &child } else { &parent }.step(it));
    let daemon = harness(script).with_config("access.member.tools = ['all']").serve().await;
    let ann = Talker::with_role(&daemon, "irc:ann", "member").await;
    let sent = ann.send("go").await;
    gate.reached().await;
    pair(&daemon, &["revoke", "irc:ann"]).await;
    gate.open();

    let outcome = ann.outcome(&sent).await;
    assert_eq!(outcome.status, Status::Failed);
    assert!(outcome.text.contains("withdrawn"), "{outcome:?}");
    assert_eq!((daemon.exists("before"), daemon.exists("after")), (true, false));
}

#[tokio::test]
async fn a_turn_does_not_resume_once_its_workspace_has_lost_its_role() {
    let gate = Gate::new();
    let script = [shell("touch ran").behind(&gate), say("done")];
    let mut daemon = harness(script).with_config("access.member.tools = ['terminal']").serve().await;
    pair(&daemon, &["approve", "workspace:slack:T1"]).await;
    let mut ann = Talker::new(&daemon, "slack:ann").await.in_group("club");
    ann.chat.workspace = Some("T1".into());
    let sent = ann.send("go").await;
    gate.reached().await;
    daemon.kill().await;
    pair(&daemon, &["revoke", "workspace:slack:T1"]).await;
    gate.open();
    daemon.start().await;

    assert!(ann.outcome(&sent).await.text.contains("withdrawn"));
    assert!(!daemon.exists("ran"));
}

#[tokio::test]
async fn one_person_does_not_interrupt_anothers_turn() {
    let gate = Gate::new();
    let daemon = serve([say("first").behind(&gate), say("second")]).await;
    let me = Talker::owner(&daemon, "irc:me").await.in_group("club");
    let ann = Talker::with_role(&daemon, "irc:ann", "member").await.in_group("club");
    let mine = me.send("one").await;
    gate.reached().await;
    assert_eq!(ann.ask("/stop").await, "Nothing is running.");
    let hers = ann.send("two").await;
    gate.open();

    assert_eq!([me.outcome(&mine).await.text, ann.outcome(&hers).await.text], ["first", "second"]);
}

#[tokio::test]
async fn a_spend_cap_stops_one_person_and_the_owner_is_told_once() {
    let settings = "access.guest.daily = 0.5\nproviders.mock.models.scripted = { input_price = 1000.0, output_price = 0.0 }";
    let script = Script::each_turn([say("ok").billing(1000)]);
    let daemon = harness(script).with_config(settings).serve().await;
    let ann = Talker::with_role(&daemon, "irc:ann", "guest").await;
    let bob = Talker::with_role(&daemon, "irc:bob", "guest").await;
    assert_eq!(ann.ask("one").await, "ok");

    assert!(ann.ask("two").await.contains("daily cap of $0.50"));
    assert_eq!(ann.outcome(&ann.send("three").await).await.status, Status::Unavailable);
    assert_eq!(bob.ask("one").await, "ok");
    let told = notices(&ann.client).await;
    assert!(matches!(&told[..], [only] if only.contains("irc:ann")), "{told:?}");
}

#[tokio::test]
async fn a_guest_s_prompt_says_nothing_of_the_owner_s_machine() {
    let daemon = crate::serve([say("hi")]).await;
    daemon.write_home("agents/main/TOOLS.md", "The safe is behind the clock.");
    daemon.write("AGENTS.md", "The project is called Nightjar.");
    let guest = Talker::with_role(&daemon, "irc:7", "guest").await;
    guest.deliver(guest.message("one", "hello")).await.unwrap();
    daemon.model().wait_for_requests(1).await;

    let request = daemon.model().last_request();
    for private in ["behind the clock", "Nightjar", daemon.workspace().to_str().unwrap()] {
        assert!(!request.mentions(private), "{private}");
    }
}
