use std::time::{Duration, SystemTime};

use jiff::ToSpan;
use perennial_protocol::{
    StreamId,
    envelope::{Body, Envelope, Sender},
    services::memory::{Dream, MemoryAction, MemoryAnswer},
    store::{Op, Store},
};
use serde_json::json;

use crate::rig::{Rig, skill};

async fn dream(rig: &Rig) -> Dream {
    let Ok(MemoryAnswer::Dreamt(dream)) = rig.ask(MemoryAction::Dream).await else { panic!("no dream") };
    dream
}

async fn recall(rig: &Rig, file: &str, text: &str, query: &str) {
    let body = Body::Other(json!({"recalled": {"file": file, "text": text, "query": query, "score": 0.8}}));
    let envelope = Envelope::new(Sender::owner("index"), body);
    rig.store.commit(vec![Op::Put { stream: StreamId::new("memory/main"), envelope }]).await.unwrap();
}

#[tokio::test]
async fn a_note_that_searches_keep_finding_is_promoted_once_within_its_scope() {
    let rig = Rig::new("").await;
    let file = format!("groups/ops/memory/{}.md", rig.env.today());
    let (useful, idle) = ("The staging database listens on port 6543", "Lunch was noodles");
    rig.write(&file, format!("# Monday\n- {useful}\n- {idle}\n"));
    recall(&rig, &file, idle, "lunch").await;
    for query in ["staging port", "database", "connect"] {
        recall(&rig, &file, useful, query).await;
    }

    let first = dream(&rig).await;

    assert_eq!((first.staged, first.themes.len(), first.changes.len()), (2, 2, 1));
    assert_eq!(rig.read("groups/ops/MEMORY.md"), format!("{useful}\n"));
    assert!(!rig.path("MEMORY.md").exists());
    rig.changes(MemoryAction::Undo { id: None }).await;
    assert_eq!(dream(&rig).await.changes, []);
}

#[tokio::test]
async fn a_theme_that_recurs_is_promoted_in_its_latest_words() {
    let rig = Rig::new("").await;
    let notes = [
        "备份任务又失败了，因为磁盘满了",
        "备份任务失败，因为磁盘满了",
        "夜里备份任务又失败了，磁盘满了",
        "备份任务又失败了，磁盘满",
    ];
    for (age, note) in (0..).zip(notes) {
        rig.write(format!("memory/{}.md", rig.env.today() - i64::days(age)), note);
    }
    dream(&rig).await;
    assert_eq!(rig.read("MEMORY.md"), format!("{}\n", notes[0]));
}

#[tokio::test]
async fn only_unused_skills_that_the_agent_alone_wrote_are_retired() {
    let rig = Rig::new("").await;
    for name in ["unused", "used", "edited"] {
        rig.create(name, "Steps.").await;
    }
    rig.write("skills/edited/SKILL.md", skill("edited", "", "My steps."));
    rig.write("skills/mine/SKILL.md", skill("mine", "", "My steps."));
    for name in ["unused", "used", "edited", "mine"] {
        let file = std::fs::File::open(rig.path(format!("skills/{name}/SKILL.md"))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(91 * 86_400)).unwrap();
    }
    rig.ok("skill_view", json!({"name": "used"})).await;

    let changes = dream(&rig).await.changes;

    let summaries: Vec<_> = changes.iter().map(|change| change.summary.as_str()).collect();
    assert_eq!(summaries, ["retire the unused skill unused to skills/.retired/unused"]);
    assert!(!rig.layer().await.text.contains("- unused") && rig.notices().await.contains("/memory undo 4"));
    rig.changes(MemoryAction::Undo { id: None }).await;
    assert!(rig.layer().await.text.contains("- unused"));
}
