use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use perennial_shell::{Command, Exit, Shell};

use crate::{GATE, Place, finished, process_state, stories, until};

stories![
    output_and_exit_status_come_back,
    directory_and_exports_carry_over_however_the_script_ends,
    an_environment_larger_than_a_pipe_never_reaches_the_disk,
    a_flood_keeps_its_head_and_tail_and_counts_the_rest,
    cuts_fall_between_characters,
    the_time_limit_ends_a_command_that_never_stops_printing,
    what_is_left_in_the_background_neither_delays_the_result_nor_dies,
    nothing_runs_in_a_directory_that_is_gone,
    an_overlong_script_is_refused,
    spools_may_lie_deeper_than_a_socket_path,
    the_keeper_leaves_no_zombie,
];

async fn output_and_exit_status_come_back(place: Place) {
    for (script, exit, output) in [
        ("echo a; echo b >&2; echo c", Exit::Code(0), "a\nb\nc\n"),
        ("echo \"it's $#\" # a comment", Exit::Code(0), "it's 0\n"),
        ("cat; exit 3", Exit::Code(3), ""),
        ("set -e; false; echo no", Exit::Code(1), ""),
        ("trap 'echo bye' EXIT; (exit 4)", Exit::Code(4), "bye\n"),
        ("kill -9 $$", Exit::Signal(9), ""),
        ("exec echo replaced", Exit::Code(0), "replaced\n"),
    ] {
        let done = place.run(script, &place.command(script)).await;
        assert_eq!((done.exit, done.output.to_string().as_str()), (exit, output), "{script}");
    }
}

async fn directory_and_exports_carry_over_however_the_script_ends(place: Place) {
    fs::create_dir(place.dir.join("a b")).unwrap();
    let endings = ["true", "false", "exit 3", "set -eux; false", "trap : EXIT", "set -a", "exec 3>&- >&-"];
    for ending in endings {
        let mut command = place.command(&format!("cd 'a b'; export NEW=$'x\\ny=z'; unset OLD; {ending}"));
        command.env.insert("OLD".into(), "old".into());
        let state = place.run(ending, &command).await.state.expect(ending);
        let exports = BTreeMap::from([
            ("NEW".into(), Some("x\ny=z".into())),
            ("OLD".into(), None),
            ("OLDPWD".into(), Some(place.dir.display().to_string())),
        ]);
        assert_eq!((&state.cwd, &state.exports), (&place.dir.join("a b"), &exports), "{ending}");

        let next = Command { script: "echo \"${PWD##*/} $NEW ${OLD-unset}\"".into(), state, ..command };
        let done = place.run(&format!("after {ending}"), &next).await;
        assert_eq!(done.output.head, "a b x\ny=z unset\n");
        assert_eq!(done.state, Some(next.state));
    }
}

async fn an_environment_larger_than_a_pipe_never_reaches_the_disk(place: Place) {
    let mut command = place.command("echo ${#KEY}");
    command.env.insert("KEY".into(), "hush".repeat(25_000));
    let done = place.run("call", &command).await;
    assert_eq!((done.output.head.as_str(), done.state), ("100000\n", Some(command.state)));
    for file in fs::read_dir(place.dir.join("spools/call")).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("hush"));
    }
}

async fn a_flood_keeps_its_head_and_tail_and_counts_the_rest(place: Place) {
    let script = "printf start; head -c 100000000 /dev/zero; printf -- --end";
    let output = place.run("call", &Command { keep: 10, save: 1000, ..place.command(script) }).await.output;
    assert_eq!((output.head.as_str(), output.omitted, output.tail.as_str()), ("start", 100_000_000, "--end"));

    let file = output.file.unwrap();
    place.shell.prune(0).unwrap();
    place.shell.forget("call").unwrap();
    place.shell.prune(1000).unwrap();
    assert_eq!(fs::read(&file).unwrap(), [b"start".as_slice(), &[0; 995]].concat());
    place.shell.prune(999).unwrap();
    assert_eq!(fs::read_dir(place.dir.join("spools")).unwrap().count(), 0);
}

async fn cuts_fall_between_characters(place: Place) {
    for letters in ["", "a", "ab", "abc"] {
        let text = format!("{letters}{}", "中".repeat(5000));
        let output = place
            .run(letters, &Command { keep: 200, ..place.command(&format!("printf {text}")) })
            .await
            .output;
        assert!(text.starts_with(&output.head) && text.ends_with(&output.tail));
        assert_eq!(output.head.len() + output.omitted as usize + output.tail.len(), text.len());
        assert_eq!(fs::read_to_string(output.file.unwrap()).unwrap(), text);
    }
}

async fn the_time_limit_ends_a_command_that_never_stops_printing(place: Place) {
    let command = Command { timeout: Some(Duration::from_millis(500)), save: 0, ..place.command("yes") };
    assert_eq!(place.run("call", &command).await.exit, Exit::TimedOut);
}

async fn what_is_left_in_the_background_neither_delays_the_result_nor_dies(place: Place) {
    let script = format!("({GATE}; echo late; echo alive > log) & echo early");
    assert_eq!(place.run("call", &place.command(&script)).await.output.head, "early\n");
    place.shell.forget("call").unwrap();
    place.touch("gate");
    assert_eq!(place.line("log").await, "alive");
}

async fn nothing_runs_in_a_directory_that_is_gone(place: Place) {
    let mut command = place.command("echo ran");
    command.state.cwd.push("gone/deeper");
    let done = place.run("call", &command).await;
    assert!(done.exit.to_string().ends_with("gone/deeper does not exist"), "{}", done.exit);
    assert_eq!((done.output.head.as_str(), done.state.unwrap().cwd), ("", place.dir));
}

async fn an_overlong_script_is_refused(place: Place) {
    let done = place.run("call", &place.command(&"#".repeat(200_000))).await;
    assert!(done.exit.to_string().contains("over the limit of 120000"), "{}", done.exit);
}

async fn spools_may_lie_deeper_than_a_socket_path(place: Place) {
    let shell = Shell::new(place.dir.join("deep".repeat(50)));
    let outcome = shell.run("call", &place.boot, &place.command("sleep 0.1; echo ok")).await.unwrap();
    assert_eq!(finished(outcome).output.head, "ok\n");
}

async fn the_keeper_leaves_no_zombie(place: Place) {
    let keeper = place.run("call", &place.command("printf $PPID")).await.output.head;
    assert!(keeper.parse::<u32>().is_ok());
    until(|| process_state(&keeper).is_empty()).await;
}
