use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use perennial_protocol::text::tokens;
use perennial_protocol::tool::Claim;
use serde_json::json;

use crate::desk::Desk;

crate::stories![
    relative_paths_follow_the_shells_directory,
    a_write_keeps_modes_and_links,
    a_file_reads_and_searches_the_same_however_it_was_saved,
    a_long_file_comes_in_pages,
    a_long_line_comes_in_pages_cut_between_characters,
    what_is_not_text_is_refused_with_the_reason,
    a_tall_picture_is_made_to_fit,
    a_search_skips_what_git_ignores_and_stops_at_its_limit,
    a_search_passes_over_the_secrets_that_it_meets,
    the_checklist_lives_in_the_session,
    three_tools_leave_room_for_a_brief_prompt,
];

async fn relative_paths_follow_the_shells_directory(desk: &mut Desk) {
    desk.sh("mkdir sub && cd sub").await;
    let args = json!({"path": "new/a.txt", "content": "hello\n"});
    assert_eq!(desk.plan("write_file", &args).unwrap().claims, [Claim::Write(desk.path("sub/new/a.txt"))]);
    desk.ok("write_file", args).await;
    assert_eq!(desk.read("sub/new/a.txt"), "hello\n");
    assert_eq!(desk.ok("read_file", json!({"path": "new/a.txt"})).await, "hello\n");
}

async fn a_write_keeps_modes_and_links(desk: &mut Desk) {
    desk.write("usual", "");
    desk.write("script", "old");
    fs::set_permissions(desk.path("script"), Permissions::from_mode(0o750)).unwrap();
    symlink("script", desk.path("link")).unwrap();
    for path in ["link", "fresh"] {
        desk.ok("write_file", json!({"path": path, "content": "new"})).await;
    }
    let mode = |name| desk.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("script"), mode("fresh")), (0o750, mode("usual")));
    assert!(desk.path("link").is_symlink());
    assert_eq!(desk.read("script"), "new");
}

async fn a_file_reads_and_searches_the_same_however_it_was_saved(desk: &mut Desk) {
    let utf16: Vec<u8> = "\u{feff}é one\r\ntwo\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in ["é one\ntwo\n".as_bytes(), "\u{feff}é one\r\ntwo\r\n".as_bytes(), &utf16] {
        desk.write("a", saved);
        assert_eq!(desk.ok("read_file", json!({"path": "a"})).await, "é one\ntwo\n");
        assert_eq!(desk.ok("search_files", json!({"pattern": "^é one$"})).await, "a:1:é one");
    }
}

async fn a_long_file_comes_in_pages(desk: &mut Desk) {
    desk.write("a", "1\n2\n3\n4");
    assert_eq!(
        desk.ok("read_file", json!({"path": "a", "offset": 2, "limit": 2})).await,
        "2\n3\n[more from offset 4]"
    );
    assert_eq!(desk.ok("read_file", json!({"path": "a", "offset": 4})).await, "4");
    assert!(
        desk.err("read_file", json!({"path": "a", "offset": 9})).await.ends_with("past the end, at line 4")
    );
}

async fn a_long_line_comes_in_pages_cut_between_characters(desk: &mut Desk) {
    desk.configure("[limits]\nresult_chars = 4000");
    for letters in ["", "a", "ab", "abc"] {
        let line = format!("{letters}{}", "中".repeat(5000));
        desk.write("a", &line);
        let (mut seen, mut skip) = (String::new(), 0);
        loop {
            let page = desk.ok("read_file", json!({"path": "a", "skip": skip})).await;
            assert!(page.len() <= 4000);
            let Some((text, note)) = page.split_once("\n[line 1 goes on: offset 1, skip ") else {
                break assert_eq!(seen + &page, line);
            };
            seen += text;
            skip = note.trim_end_matches(']').parse().unwrap();
        }
    }
}

async fn what_is_not_text_is_refused_with_the_reason(desk: &mut Desk) {
    desk.sh("mkfifo pipe; printf 'a\\0b' > binary; echo no > fake.png").await;
    for (path, why) in [
        ("pipe", "not a regular file"),
        ("binary", "a binary file"),
        (".", "a directory"),
        ("missing", "No such file"),
        ("fake.png", "fake.png: "),
    ] {
        let error = desk.err("read_file", json!({"path": path})).await;
        assert!(error.contains(why), "{error}");
    }
    assert!(
        desk.err("write_file", json!({"path": "pipe", "content": ""})).await.contains("not a regular file")
    );
}

async fn a_tall_picture_is_made_to_fit(desk: &mut Desk) {
    image::RgbaImage::new(90, 9000).save(desk.path("tall.PNG")).unwrap();
    let content = desk.call("read_file", json!({"path": "tall.PNG"})).await.content;
    let sent = image::load_from_memory(&content.images[0].data).unwrap().into_rgb8();
    assert_eq!(
        (content.text.as_str(), sent.height(), sent.get_pixel(0, 0).0),
        ("[image, 90x9000]", 1568, [255; 3])
    );
}

async fn a_search_skips_what_git_ignores_and_stops_at_its_limit(desk: &mut Desk) {
    desk.sh("mkdir .git src out; echo out > .gitignore; for f in .git/x out/x.rs src/a.rs src/b.py .hidden; do echo Needle > $f; done").await;
    for (args, found) in [
        (json!({"pattern": "needle"}), ".hidden:1:Needle\nsrc/a.rs:1:Needle\nsrc/b.py:1:Needle"),
        (json!({"pattern": "N.*e", "file_glob": "*.rs"}), "src/a.rs:1:Needle"),
        (json!({"pattern": "*.py", "target": "files"}), "src/b.py"),
        (
            json!({"pattern": "e", "path": "src", "limit": 1}),
            "src/a.rs:1:Needle\n[there are more; narrow the search, or raise limit]",
        ),
        (json!({"pattern": "NEEDLE"}), "No matches."),
    ] {
        assert_eq!(desk.ok("search_files", args).await, found);
    }
    assert!(desk.err("search_files", json!({"pattern": "*.rs("})).await.starts_with("Bad pattern"));
}

async fn a_search_passes_over_the_secrets_that_it_meets(desk: &mut Desk) {
    desk.write("../.perennial/.env", "KEY=needle");
    desk.write("a", "needle");
    assert_eq!(desk.ok("search_files", json!({"pattern": "needle", "path": ".."})).await, "a:1:needle");
}

async fn the_checklist_lives_in_the_session(desk: &mut Desk) {
    assert_eq!(desk.ok("todo", json!({})).await, "The list is empty.");
    desk.ok(
        "todo",
        json!({"todos": [{"content": "plan", "status": "completed"}, {"id": "2", "content": "do"}]}),
    )
    .await;
    assert_eq!(desk.ok("todo", json!({})).await, "[x] plan\n[ ] do");
    assert_eq!(desk.slots["todo"], json!({"text": "[x] plan\n[ ] do"}));
    assert!(
        desk.err("todo", json!({"todos": vec![json!({"content": "x"}); 101]})).await.contains("at most 100")
    );
}

async fn three_tools_leave_room_for_a_brief_prompt(desk: &mut Desk) {
    let specs = ["terminal", "read_file", "write_file"].map(|name| desk.tool(name).spec(&[]));
    let cost = tokens(&serde_json::to_string(&specs).unwrap());
    assert!(cost <= 260, "{cost}");
}
