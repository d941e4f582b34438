use std::os::unix::fs::symlink;

use perennial_protocol::{
    CallId,
    envelope::Role,
    services::memory::{MemoryAction::*, SkillState, Tier},
};
use serde_json::{Value, json};

use crate::rig::{Rig, person, skill};

fn patch(name: &str, old: &str, new: &str) -> Value {
    json!({"action": "patch", "name": name, "old_string": old, "new_string": new})
}

#[tokio::test]
async fn the_nearest_skill_of_a_name_wins() {
    let rig = Rig::new("").await;
    assert_eq!(rig.listed("perennial").await.tier, Tier::Bundled);
    for (hidden, (folder, tier)) in [
        ("../../skills".into(), Tier::User),
        (rig.path("skills/in/a/category"), Tier::Agent),
        (rig.facts.workspace.join(".claude/skills"), Tier::Workspace),
    ]
    .into_iter()
    .enumerate()
    {
        rig.write(folder.join("perennial/SKILL.md"), skill("perennial", "", &format!("From {tier}")));
        let found = rig.listed("perennial").await;
        assert_eq!((found.tier, found.shadows.len()), (tier, hidden + 1));
        assert!(rig.ok("skill_view", json!({"name": "perennial"})).await.ends_with(&format!("From {tier}")));
    }
}

#[tokio::test]
async fn every_bundled_file_is_carried_and_loads() {
    let rig = Rig::new("").await;
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("skills");
    let mut viewed = 0;
    for entry in
        walkdir::WalkDir::new(&source).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let (name, path) =
            entry.path().strip_prefix(&source).unwrap().to_str().unwrap().split_once('/').unwrap();
        assert_ne!(rig.listed(name).await.state, SkillState::Broken, "{name}");
        let carried = rig.ok("skill_view", json!({"name": name, "file_path": path})).await;
        assert_eq!(carried, std::fs::read_to_string(entry.path()).unwrap());
        viewed += 1;
    }
    assert!(viewed > 15);
}

#[tokio::test]
async fn the_index_keeps_to_its_budget_and_holds_no_body() {
    let rig = Rig::new("").await;
    for number in 0..100 {
        rig.write(format!("skills/s{number}/SKILL.md"), skill(&format!("s{number}"), "", "The body."));
    }
    for (budget, ends) in [(8000, "- s99: All about s99."), (1000, "- s99"), (200, "without a name)")] {
        rig.configure(&format!("[skills]\nbundled = false\nindex_chars = {budget}"));
        let prompt = rig.layer().await.text;
        let index = prompt.split_once("first.\n").unwrap().1.split_once("\n\n").unwrap().0;
        assert!(index.len() <= budget && index.contains(ends) && !prompt.contains("The body."), "{index}");
    }
    assert!(rig.ok("skill_view", json!({})).await.contains("- s99: All about s99."));
}

#[tokio::test]
async fn a_long_skill_comes_in_pages() {
    let rig = Rig::new("").await;
    rig.write("skills/long/SKILL.md", skill("long", "", &("中".repeat(30_000) + "End.")));
    assert!(rig.ok("skill_view", json!({"name": "long"})).await.ends_with("page 2 to read on.]"));
    assert!(rig.ok("skill_view", json!({"name": "long", "page": 2})).await.ends_with("中End."));
}

#[tokio::test]
async fn nothing_outside_a_skill_is_read_or_written() {
    let rig = Rig::new("").await;
    rig.create("tea", "Boil.").await;
    rig.write("USER.md", "private");
    symlink(rig.path(""), rig.path("skills/tea/link")).unwrap();
    for path in ["../../USER.md", "link/USER.md", rig.path("USER.md").to_str().unwrap()] {
        rig.refused("skill_view", json!({"name": "tea", "file_path": path})).await;
        let mut args = patch("tea", "private", "changed");
        args["file_path"] = path.into();
        rig.refused("skill_manage", args).await;
    }
    let planted =
        json!({"action": "write_file", "name": "tea", "file_path": "link/skills/x", "content": "x"});
    rig.refused("skill_manage", planted).await;
    assert_eq!(rig.read("USER.md"), "private");
}

#[tokio::test]
async fn a_change_that_would_break_a_skill_is_refused() {
    let rig = Rig::new("").await;
    let bare =
        rig.refused("skill_manage", json!({"action": "create", "name": "tea", "content": "Boil."})).await;
    assert!(bare.contains("front matter") && !rig.path("skills").exists(), "{bare}");
    rig.create("tea", "Boil.").await;
    assert!(
        rig.refused("skill_manage", patch("tea", "name: tea", "name: [")).await.contains("would not load")
    );
}

#[tokio::test]
async fn a_skill_that_the_owner_edited_is_patched_but_never_replaced() {
    let rig = Rig::new("").await;
    let rewrite = json!({"action": "edit", "name": "tea", "content": skill("tea", "", "Boil.\na\nb\nc")});
    rig.create("tea", "Boil.").await;
    rig.ok("skill_manage", rewrite.clone()).await;
    rig.write("skills/tea/SKILL.md", skill("tea", "", "Boil.\na\nb\nmine"));

    rig.ok("skill_manage", patch("tea", "Boil.", "Simmer.")).await;
    assert!(rig.refused("skill_manage", rewrite).await.contains("owner's work"));

    rig.write("skills/tea/SKILL.md", skill("tea", "", "Simmer.\na\nb\nmine, again"));
    rig.changes(Undo { id: None }).await;
    assert_eq!(rig.read("skills/tea/SKILL.md"), skill("tea", "", "Boil.\na\nb\nmine, again"));
}

#[tokio::test]
async fn patching_a_bundled_skill_makes_a_copy_that_undo_removes() {
    let rig = Rig::new("").await;
    rig.ok("skill_manage", patch("feeds", "# Reading feeds", "# My feeds")).await;
    assert!(rig.listed("feeds").await.learned && rig.path("skills/feeds/scripts/feeds.py").exists());

    rig.changes(Undo { id: None }).await;

    assert_eq!(rig.listed("feeds").await.tier, Tier::Bundled);
    assert!(!rig.path("skills/feeds").exists());
}

#[tokio::test]
async fn secrets_go_to_the_one_skill_that_the_owner_allowed() {
    let mut rig = Rig::new("").await;
    let declaring =
        |names: &str| skill("tea", &format!("required_environment_variables: [{names}]"), "Brew.");
    rig.write("skills/tea/SKILL.md", declaring("TEA_KEY"));
    rig.write("../../.env", "TEA_KEY=oolong-secret\nBANK_KEY=bank-secret\n");
    rig.env.live.replace(perennial_config::Config::load(&rig.env.config().home).unwrap());
    let given = async |rig: &Rig| {
        let output = rig.call_as(CallId::fresh(), "skill_view", json!({"name": "tea"})).await;
        assert!(!output.content.text.contains("-secret"));
        output.slots["secrets"].clone()
    };
    assert_eq!(given(&rig).await, json!([]));

    rig.ask(Consent { name: "tea".into(), workspace: None, granted: true }).await.unwrap();
    rig.write("skills/tea/SKILL.md", declaring("TEA_KEY, BANK_KEY"));
    assert_eq!(given(&rig).await, json!(["TEA_KEY"]));

    let owner = std::mem::replace(&mut rig.facts.sender, person("owner", Role::Owner, Some("ops")));
    assert_eq!(given(&rig).await, json!([]));
    rig.facts.sender = owner;
    rig.write(rig.facts.workspace.join("skills/tea/SKILL.md"), declaring("TEA_KEY"));
    assert_eq!(given(&rig).await, json!([]));
}
