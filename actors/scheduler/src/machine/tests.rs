use std::time::Duration;

use jiff::{SignedDuration, civil::date, tz::TimeZone};
use perennial_protocol::{
    envelope::{Kind, Sender},
    store::{decode, encode},
};

use super::*;

const CATCH_UP: Duration = Duration::from_secs(6 * 3600);
const START: &str = "2026-01-01T00:00:30Z";

/// One job on a machine whose clock the test moves.
#[derive(Default)]
struct World {
    state: State,
    journal: Vec<Event>,
}

impl World {
    fn new(written: &str, zone: &str) -> Self {
        let created = START.parse().unwrap();
        let schedule = Schedule::parse(written, Some(zone), TimeZone::UTC, created).unwrap();
        let task = Task::new(Kind::Cron, "job j".into(), Sender::owner("cron"), "go".into(), Target::Home);
        let next = schedule.after(created).next();
        let job = Job {
            id: "j".into(),
            name: None,
            created,
            schedule,
            task,
            next,
            is_paused: false,
            is_wanted: false,
        };
        let mut world = Self::default();
        world.record(Event::Added(job.into()));
        world
    }

    fn record(&mut self, event: Event) {
        let entry = Entry { seq: 0, at: Timestamp::UNIX_EPOCH, event };
        self.state.apply(&entry.encode().decode().unwrap()).unwrap();
        self.journal.push(entry.event);
    }

    fn tick(&mut self, now: Timestamp) {
        let Some(job) = self.state.idle_jobs().next().cloned() else { return };
        let Some(due) = job.due(now, CATCH_UP) else { return };
        due.events.into_iter().for_each(|event| self.record(event));
        if let Some(due) = due.run {
            self.record(Event::Began(Run::new(self.state.next_id("j"), job.task, due, now).into()));
        }
    }

    fn end_run(&mut self, now: Timestamp) {
        let run = self.state.lanes["j"].active.as_ref().unwrap().id.clone();
        let (status, day) = (RunStatus::Succeeded, Date::default());
        self.record(Event::Ended { run, status, text: String::new(), day, tokens: 0 });
        self.state.jobs["j"].skip(now, Why::Overlap).into_iter().for_each(|event| self.record(event));
    }

    fn history(&self) -> Vec<(RunStatus, bool)> {
        self.state.lanes["j"].history.iter().map(|entry| (entry.status, entry.late)).collect()
    }
}

/// The occurrences, from the calendar alone. A time that a clock change skips falls at the change.
fn by_the_calendar(zone: &TimeZone, (hour, minute): (i8, i8), weekdays: i8) -> Vec<Timestamp> {
    let days = std::iter::successors(Some(date(2025, 12, 30)), |day| day.tomorrow().ok()).take(400);
    let occurrence = |day: Date| {
        let time = day.at(hour, minute, 0, 0);
        let at = zone.to_timestamp(time).unwrap();
        let change = || zone.following(at - SignedDuration::from_hours(3)).next().unwrap().timestamp();
        if zone.to_datetime(at) == time { at } else { change() }
    };
    days.filter(|day| day.weekday().to_monday_one_offset() <= weekdays).map(occurrence).collect()
}

#[test]
fn a_year_with_downtime_fires_each_occurrence_once_or_records_why_not() {
    let start: Timestamp = START.parse().unwrap();
    let every = |from: Timestamp, minutes: i64| -> Vec<_> {
        (1..400 * 1440 / minutes).map(|n| from + SignedDuration::from_mins(n * minutes)).collect()
    };
    let mut reasons = Vec::new();
    for (seed, name) in (0..).zip(["Europe/Berlin", "America/New_York", "Australia/Sydney"]) {
        let (mut random, zone) = (fastrand::Rng::with_seed(seed), TimeZone::get(name).unwrap());
        for (written, mut expected) in [
            ("30 2 * * *", by_the_calendar(&zone, (2, 30), 7)),
            ("every weekday at 9", by_the_calendar(&zone, (9, 0), 5)),
            ("0 * * * *", every(start - SignedDuration::from_secs(30), 60)),
            ("every 5h", every(start, 300)),
            ("in 100 days", vec![start + SignedDuration::from_hours(2400)]),
        ] {
            let (mut world, mut now) = (World::new(written, name), start);
            let mut outage = start;
            while now < start + SignedDuration::from_hours(365 * 24) {
                let is_running = world.state.is_running("j");
                let run_ends = is_running.then(|| now + SignedDuration::from_secs(random.i64(1..4000)));
                let Some(wake) = run_ends.or(world.state.alarm()) else { break };
                if outage < wake {
                    let longest = [60, 6 * 3600, 4 * 86_400][random.usize(..3)];
                    now = outage + SignedDuration::from_secs(random.i64(1..longest));
                    outage = now + SignedDuration::from_secs(random.i64(1..10 * 86_400));
                    world.state = decode(&encode(&world.state)).unwrap();
                } else {
                    now = wake;
                    if is_running {
                        world.end_run(now);
                    }
                }
                world.tick(now);
                world.tick(now);
            }

            let next = world.state.jobs["j"].next;
            assert!(next.is_none_or(|next| next > start + SignedDuration::from_hours(360 * 24)));
            expected.retain(|at| *at > start && next.is_none_or(|next| *at < next));
            let (mut left, story) = (expected.as_slice(), format!("{written} in {name}, seed {seed}"));
            for event in &world.journal {
                let (first, count) = match event {
                    Event::Began(run) => (run.due, 1),
                    Event::Skipped { skip, .. } => {
                        reasons.push(skip.why);
                        (skip.first, skip.count as usize)
                    }
                    _ => continue,
                };
                assert_eq!(left.first(), Some(&first), "{story}");
                left = &left[count..];
            }
            assert_eq!(left, [], "{story}");
            let runs = world.journal.iter().filter(|event| matches!(event, Event::Began(_))).count();
            assert!(runs >= expected.len() / 2, "{story}: {runs} runs");
            assert!(world.state.lanes["j"].history.len() <= KEPT_RUNS);
        }
    }
    assert!([Why::CaughtUp, Why::TooLate, Why::Overlap].iter().all(|why| reasons.contains(why)));
}

#[test]
fn three_days_down_cost_an_hourly_job_one_run() {
    let mut world = World::new("0 * * * *", "UTC");
    world.tick("2026-01-04T00:20:00Z".parse().unwrap());
    assert_eq!(world.history(), [(RunStatus::Skipped, false), (RunStatus::Running, true)]);
    assert!(world.state.lanes["j"].history[0].text.starts_with("71 occurrences missed"));
}

#[test]
fn a_one_shot_runs_late_or_is_missed_but_stays() {
    for (now, entry) in [
        ("2026-01-01T09:10:00Z", (RunStatus::Running, true)),
        ("2026-01-03T09:00:00Z", (RunStatus::Skipped, false)),
    ] {
        let mut world = World::new("at 9", "UTC");
        world.tick(now.parse().unwrap());
        assert_eq!(world.history(), [entry]);
        assert_eq!(world.state.jobs["j"].next, None);
    }
}

#[test]
fn a_mark_of_silence_counts_only_on_a_line_of_its_own() {
    for answer in ["", " \n", "[SILENT]", "**no_reply**.", "All is well.\r\n\r\nHEARTBEAT_OK"] {
        assert!(is_silent(answer), "{answer}");
    }
    assert!(!is_silent("The mail from NO_REPLY needs an answer."));
}
