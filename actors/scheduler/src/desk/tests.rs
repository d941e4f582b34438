//! The desk on a real store. The test plays the sessions and the channel, by reading their inboxes.

use perennial_config::{Config, Home};
use perennial_protocol::{
    SessionId,
    envelope::{Body, News, ReplyTo, Report, Role, Sender},
    event::{About, Outcome, Question, Status},
    services::cron::{CronAnswer, CronDelivery, CronQuery, NewCronJob, RunStatus},
    session::Refusal,
};
use perennial_supervisor::Supervisor;

use super::*;
use crate::machine::Chat;

struct Office {
    desk: Desk,
    folder: tempfile::TempDir,
}

fn chat(name: &str) -> Chat {
    let outbox = ReplyTo { inbox: StreamId::new("channel/tg"), tag: name.into() };
    Chat::of(&name.parse().unwrap(), Some(&outbox))
}

fn member(name: &str) -> Maker {
    let sender = Sender { person: name.into(), role: Role::Member, ..Sender::owner("tg") };
    Maker { chat: Some(chat(name)), ceiling: Some(vec!["todo".into()]), ..sender.into() }
}

fn tea() -> NewCronJob {
    NewCronJob {
        schedule: "in 1h".into(),
        prompt: "tea".into(),
        name: Some("tea".into()),
        ..Default::default()
    }
}

impl Office {
    async fn new(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        home.create().unwrap();
        let store = perennial_store::Handle::new(&home);
        Supervisor::one_for_one("root").child(store.child()).start().await.unwrap();
        let (store, live): (Arc<dyn Store>, _) =
            (Arc::new(store), Live::new(Config::parse(&home, settings).unwrap()));
        Self { desk: Desk::open(&store, &live, Mode::Daemon).await.unwrap(), folder }
    }

    async fn ask(&mut self, maker: &Maker, key: &str, query: CronQuery) -> Result<CronAnswer, Refusal> {
        let request = Request { maker: maker.clone(), key: key.into(), query };
        self.desk.step(|desk| desk.serve(&request)).await.unwrap()
    }

    /// Adds the job and begins a run of it.
    async fn run(&mut self, maker: &Maker, job: NewCronJob) {
        self.ask(maker, "add", CronQuery::Add(job.into())).await.unwrap();
        self.ask(maker, "run", CronQuery::Run { job: "tea".into() }).await.unwrap();
        self.desk.step(Desk::tick).await.unwrap();
    }

    async fn inbox(&self, stream: &str) -> Vec<Envelope> {
        self.desk.store.inbox(&StreamId::new(stream)).await.unwrap()
    }

    async fn report(&mut self, tag: &str, news: News) {
        let input = Envelope::new(Sender::owner("test"), Report::new(None, tag, news).into());
        self.desk.step(|desk| desk.read(&input)).await.unwrap();
    }

    fn active(&self) -> Option<crate::machine::Run> {
        self.desk.state().lanes.values().find_map(|lane| lane.active.clone())
    }

    async fn end(&mut self, outcome: Outcome) {
        self.report(&self.active().unwrap().id.key(), News::Ended(outcome)).await;
    }

    fn last(&self) -> (RunStatus, CronDelivery) {
        let last = self.desk.state().lanes.values().next().unwrap().history.back().unwrap();
        (last.status, last.delivery.clone())
    }

    fn write_checklist(&self, text: &str) {
        perennial_config::write_atomic(self.folder.path().join("agents/main/HEARTBEAT.md"), text).unwrap();
    }

    /// Whether a beat so many hours from now begins a run.
    async fn beats(&mut self, hours: i64) -> bool {
        let beat = |desk: &mut Desk| {
            desk.now += jiff::SignedDuration::from_hours(hours);
            desk.beat();
        };
        self.desk.step(beat).await.unwrap();
        self.active().is_some()
    }
}

#[tokio::test]
async fn only_the_platforms_receipt_makes_an_answer_delivered() {
    for (receipt, delivery, notices) in [
        (Outcome::new(Status::Answered, ""), CronDelivery::Delivered, 0),
        (Outcome::new(Status::Failed, "blocked"), CronDelivery::Failed("blocked".into()), 1),
    ] {
        let mut office = Office::new("").await;
        office.desk.step(|desk| desk.set_home(Some(chat("b")))).await.unwrap();
        office.run(&member("a"), tea()).await;
        office.end(Outcome::new(Status::Answered, "Tea time.")).await;

        assert_eq!(office.last(), (RunStatus::Succeeded, CronDelivery::Pending));
        assert_eq!(office.inbox("session/a").await[0].body, Body::Note("Tea time.".into()));
        assert_eq!(office.inbox("session/b").await, []);
        let [Envelope { body: Body::Report(sent), .. }] = &office.inbox("channel/tg").await[..] else {
            panic!()
        };
        assert_eq!((sent.tag.as_str(), &sent.news), ("a", &News::Notice("Tea time.".into())));

        office.report(&sent.receipt_to.as_ref().unwrap().tag, News::Ended(receipt)).await;
        assert_eq!(office.last(), (RunStatus::Succeeded, delivery));
        assert_eq!(office.inbox("owner").await.len(), notices);
    }
}

#[tokio::test]
async fn a_job_has_no_more_rights_than_its_maker() {
    let mut office = Office::new("").await;
    for job in [
        NewCronJob { deliver: Some("tg:b".into()), ..tea() },
        NewCronJob { session: "b".parse().ok(), ..tea() },
        NewCronJob { script: Some("x.sh".into()), ..tea() },
    ] {
        assert!(matches!(
            office.ask(&member("a"), "k", CronQuery::Add(job.into())).await,
            Err(Refusal::Forbidden(_))
        ));
    }
    office.run(&member("a"), tea()).await;
    let sent = office.inbox(office.active().unwrap().session.unwrap().stream().as_str()).await;
    let [Envelope { sender, body: Body::Prompt(prompt), .. }] = &sent[..] else { panic!() };
    assert_eq!(
        (sender, &prompt.charter.ceiling),
        (&member("a").sender.through("cron"), &member("a").ceiling)
    );

    assert_eq!(office.ask(&member("b"), "l", CronQuery::List).await, Ok(CronAnswer::Jobs(vec![])));
    assert_eq!(
        office.ask(&member("b"), "h", CronQuery::History { job: None }).await,
        Ok(CronAnswer::Runs(vec![]))
    );
    assert!(office.ask(&member("b"), "r", CronQuery::Remove { job: "tea".into() }).await.is_err());
}

#[tokio::test]
async fn a_request_that_is_sent_again_changes_nothing() {
    let mut office = Office::new("").await;
    let first = office.ask(&member("a"), "k", CronQuery::Add(tea().into())).await.unwrap();
    assert_eq!(office.ask(&member("a"), "k", CronQuery::Add(tea().into())).await, Ok(first));
    assert_eq!(office.desk.state().jobs.len(), 1);
}

#[tokio::test]
async fn a_full_inbox_fails_one_run_and_not_the_scheduler() {
    let mut office = Office::new("").await;
    let session: SessionId = "a".parse().unwrap();
    let note = |_| Op::Put {
        stream: session.stream(),
        envelope: Envelope::new(Sender::owner("t"), Body::Note("x".into())),
    };
    office.desk.store.commit((0..perennial_store::INBOX_LIMIT).map(note).collect()).await.unwrap();
    office.run(&member("a"), NewCronJob { session: Some(session), ..tea() }).await;
    assert_eq!(office.last().0, RunStatus::Failed);
    assert_eq!(office.inbox("owner").await.len(), 1);
}

#[tokio::test]
async fn a_parked_question_waits_until_there_is_a_home_chat() {
    let mut office = Office::new("").await;
    let about = About::Approval { tool: "terminal".into(), preview: "ls".into(), risks: vec![] };
    let asked = |id: &str| {
        News::Asked(Question {
            id: id.into(),
            session: "s".parse().unwrap(),
            about: about.clone(),
            expires: None,
        })
    };
    for news in [asked("q1"), asked("q2"), News::Settled("q1".into())] {
        office.report("j.1", news).await;
    }
    for (home, left) in [(None, 1), (Some(chat("home")), 0)] {
        let waiting = office.inbox("owner").await;
        office.desk.step(|desk| desk.set_home(home.clone())).await.unwrap();
        office.desk.step(|desk| desk.forward(&waiting)).await.unwrap();
        assert_eq!(office.inbox("owner").await.len(), left);
    }
    for stream in ["session/home", "channel/tg"] {
        let inbox = office.inbox(stream).await;
        assert!(inbox.iter().any(|input| matches!(&input.body, Body::Report(it) if it.news == asked("q2"))));
        assert!(format!("{inbox:?}").contains("/approve q2") && !format!("{inbox:?}").contains("\"q1\""));
    }
}

#[tokio::test]
async fn a_checklist_of_comments_costs_nothing_all_day() {
    let mut office = Office::new("").await;
    office.write_checklist(
        "\u{feff}# Checks\r\n\r\n<!-- one\r\n- water the plants\r\n-->\r\n- [ ]\r\n1.\r\n---\r\n",
    );
    for hours in 0..24 {
        assert!(!office.beats(hours).await);
    }
    assert_eq!(office.desk.journal.head(), 0);
}

#[tokio::test]
async fn the_heartbeat_keeps_to_its_hours() {
    let mut office = Office::new("timezone = 'Asia/Tokyo'\nheartbeat.active_hours = '22:00-6:00'").await;
    office.write_checklist("- check the disk");
    let mut active = Vec::new();
    for hours in 0..24 {
        if office.beats(hours).await {
            active.push(office.desk.now.in_tz("Asia/Tokyo").unwrap().hour());
            office.end(Outcome::new(Status::Answered, "[SILENT]")).await;
        }
    }
    active.sort();
    active.dedup();
    assert_eq!(active, [0, 1, 2, 3, 4, 5, 22, 23]);
}

#[tokio::test]
async fn the_heartbeat_rests_for_a_day_after_three_failures_or_when_its_budget_is_used() {
    for (status, runs, notices) in [(Status::Failed, 3, 2), (Status::OutOfBudget, 1, 1)] {
        let mut office = Office::new("").await;
        office.write_checklist("- check the disk");
        for _ in 0..runs {
            assert!(office.beats(0).await);
            office.end(Outcome::new(status, "no")).await;
        }
        assert!(!office.beats(0).await);
        assert_eq!(office.inbox("owner").await.len(), notices);
        assert!(office.beats(25).await);
    }
}
