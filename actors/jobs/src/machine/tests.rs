use std::time::Duration;

use perennial_protocol::{
    envelope::{News, Sender, Settings},
    event::{Outcome, Status},
    store,
};
use perennial_shell::Exit;

use super::{verdict::Verdict, *};
use crate::{flow, plan::Origin};

const POLICY: Policy = Policy { now: Timestamp::UNIX_EPOCH, boot: "boot", may_start: true };

struct Rig(State);

impl Rig {
    fn new(source: &str, budget: Budget) -> Self {
        let plan = Plan {
            id: "j".into(),
            title: "Test".into(),
            steps: flow::parse("f.toml", source, Duration::from_secs(1)).unwrap().steps,
            parallel: 2,
            origin: Origin::new(&Sender::owner("cli")),
            settings: Settings::default(),
            workspace: "/".into(),
            grants: Vec::new(),
            max_turns: 10,
            budget,
            time: Some(Duration::from_secs(60)),
        };
        let mut rig = Self(State::default());
        rig.feed(vec![Event::Started(Box::new(plan))]);
        rig
    }

    fn job(&self) -> &Job {
        self.0.0.as_ref().unwrap()
    }

    /// Each event and each state passes through its stored form, as after a crash.
    fn feed(&mut self, events: Vec<Event>) {
        let mut events = events.into_iter();
        while let Some(event) = events.next().or_else(|| self.job().decide(POLICY)) {
            let seq = self.0.0.as_ref().map_or(1, |job| job.head + 1);
            self.0.apply(&Entry { seq, at: POLICY.now, event }.encode().decode().unwrap()).unwrap();
            self.0 = store::decode(&store::encode(&self.0)).unwrap();
        }
    }

    fn under_way(&self) -> Vec<&Task> {
        self.job().tasks().map(|(_, task)| task).filter(|task| task.phase.is_under_way()).collect()
    }

    fn end_turn(&mut self, status: Status, text: &str, steps: u32, tokens: u64) {
        let usage = Usage { input_tokens: tokens, ..Usage::default() };
        let news = News::Ended(Outcome { steps, usage, ..Outcome::new(status, text) });
        self.feed(self.job().hear_news(&self.under_way()[0].since.to_string(), news, POLICY.now));
    }

    fn end_command(&mut self, ran: Result<(Exit, String, bool), String>) {
        self.feed(self.job().hear_exit(self.under_way()[0].since, ran, POLICY.now));
    }

    fn shares(&self) -> Vec<u64> {
        let share =
            |task: &&Task| if let Phase::Turn { budget, .. } = task.phase { budget.tokens } else { None };
        self.under_way().iter().filter_map(share).collect()
    }

    fn state(&self) -> JobState {
        self.job().view().state
    }
}

#[test]
fn a_verdict_is_read_as_models_write_it() {
    let hours = Some(Verdict::Sleep(Duration::from_secs(7200)));
    assert_eq!(verdict::split("All green.\n\n**Job done.**\n"), ("All green.", Some(Verdict::Done)));
    assert_eq!(verdict::split("Which key?\r\n`JOB: BLOCKED`"), ("Which key?", Some(Verdict::Blocked)));
    assert_eq!(verdict::split("JOB SLEEP 2 hours"), ("", hours));
    for text in ["JOB DONE\nBut not quite.", "I will get the job done", "JOB SLEEP soon", "JOB SLEEP"] {
        assert_eq!(verdict::split(text), (text, None));
    }
}

#[test]
fn only_idle_turns_in_a_row_block_a_goal() {
    let mut rig = Rig::new("[steps.a]\ngoal = 'g'", Budget::default());
    for steps in [1, 1, 2, 1, 1] {
        rig.end_turn(Status::Answered, "Hm.", steps, 0);
        assert_eq!(rig.state(), JobState::Running);
    }
    rig.end_turn(Status::Answered, "Hm.", 1, 0);
    assert_eq!(rig.state(), JobState::Blocked);
}

#[test]
fn claiming_done_against_a_failing_check_blocks_a_goal() {
    let mut rig = Rig::new("[steps.a]\ngoal = 'g'\ncheck = 'false'", Budget::default());
    for _ in 0..3 {
        assert_eq!(rig.state(), JobState::Running);
        rig.end_turn(Status::Answered, "JOB DONE", 1, 0);
        rig.end_command(Ok((Exit::Code(1), String::new(), false)));
    }
    assert_eq!(rig.state(), JobState::Blocked);
}

#[test]
fn parallel_turns_share_the_budget_and_one_that_runs_short_gets_the_rest() {
    let budget = Budget { tokens: Some(1000), cost: None };
    let mut rig = Rig::new("[steps.a]\nprompt = 'p'\nfor_each = [1, 2]", budget);
    assert_eq!(rig.shares(), [500, 500]);
    rig.end_turn(Status::OutOfBudget, "", 2, 450);
    assert_eq!(rig.shares(), [500]);
    rig.end_turn(Status::Answered, "two", 1, 100);
    assert_eq!(rig.shares(), [450]);
    rig.end_turn(Status::OutOfBudget, "", 2, 440);
    assert_eq!(rig.state(), JobState::OutOfBudget);

    rig.feed(rig.job().hear_order(&Order::Resume { words: None }));
    assert_eq!(rig.shares(), [1000]);
}

#[test]
fn a_command_of_unknown_outcome_is_not_retried() {
    let mut rig = Rig::new("[steps.a]\ncommand = 'pay'\nretries = 3", Budget::default());
    rig.end_command(Err("unknown".into()));
    assert_eq!(rig.state(), JobState::Failed);
}

#[test]
fn a_list_that_was_cut_fails_its_fan_out() {
    let source = "[steps.a]\ncommand = 'ls'\n[steps.b]\ncommand = 'x'\nfor_each = 'a'";
    let mut rig = Rig::new(source, Budget::default());
    rig.end_command(Ok((Exit::Code(0), "one\ntw".into(), true)));
    assert!(rig.job().view().result.unwrap().starts_with("Step b: Its list was too long"));
}

#[test]
fn a_deadline_ends_a_sleep() {
    let mut rig = Rig::new("[steps.a]\ngoal = 'g'", Budget::default());
    rig.end_turn(Status::Answered, "JOB SLEEP 1d", 1, 0);
    assert_eq!(rig.state(), JobState::Sleeping);
    let late = Policy { now: rig.job().deadline.unwrap(), ..POLICY };
    rig.feed(rig.job().decide(late).into_iter().collect());
    assert_eq!(rig.job().view().result.unwrap(), "Its time is up.");
}
