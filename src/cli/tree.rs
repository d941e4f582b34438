//! `perennial tree`.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use perennial_gateway::wire::ActorInfo;
use perennial_protocol::text;
use serde_json::json;

use super::{Context, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: output::Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Crash one actor; its supervisor starts it again
    Kill {
        /// Such as `store` or `edge/gateway`
        path: String,
    },
}

pub async fn run(args: Args, cx: &Context) -> Result<()> {
    let client = cx.client().await?;
    match args.action {
        Some(Action::Kill { path }) => {
            ensure!(client.is_daemon(), "no daemon is running; start one with `perennial serve`");
            client.kill(&path).await?;
            args.format.print(&json!({ "killed": path }), |_| format!("Killed {path}."))
        }
        None => {
            if !client.is_daemon() {
                output::note("No daemon is running, so this is the tree of this command alone.");
            }
            args.format.print(&client.tree().await?, |actors| draw(actors))
        }
    }
}

/// The actors under each path. The root's is empty.
type Family<'a> = HashMap<&'a str, Vec<&'a ActorInfo>>;

fn draw(actors: &[ActorInfo]) -> String {
    // A sub-agent's session is supervised like any other, and drawn under the delegate that watches it.
    let delegates: HashMap<_, _> = actors
        .iter()
        .filter_map(|actor| Some((actor.name.strip_prefix("delegate/")?, &*actor.path)))
        .collect();
    let (mut family, mut ancestors) = (Family::new(), Vec::new());
    for actor in actors {
        ancestors.truncate(actor.depth);
        let delegate = actor.name.strip_prefix("session/").and_then(|name| delegates.get(name));
        family.entry(delegate.or(ancestors.last()).copied().unwrap_or("")).or_default().push(actor);
        ancestors.push(&*actor.path);
    }
    let mut rows = Vec::new();
    descend(&family, "", "", &mut rows);
    let width = rows.iter().map(|(label, _)| console::measure_text_width(label)).max().unwrap_or(0).min(60);
    let lines = rows.into_iter().map(|(label, actor)| {
        let label = console::pad_str(&label, width, console::Alignment::Left, None);
        format!("\n{label}  {}", describe(actor))
    });
    "root".to_owned() + &lines.collect::<String>()
}

fn descend<'a>(family: &Family<'a>, path: &str, indent: &str, rows: &mut Vec<(String, &'a ActorInfo)>) {
    let children = family.get(path).map_or(&[][..], Vec::as_slice);
    for (index, actor) in children.iter().enumerate() {
        let (branch, below) = output::branch(index + 1 == children.len());
        rows.push((format!("{indent}{branch}{}", actor.name), actor));
        descend(family, &actor.path, &format!("{indent}{below}"), rows);
    }
}

fn describe(actor: &ActorInfo) -> String {
    let mut facts = vec![format!("{} {}", actor.state, output::duration(actor.uptime_seconds))];
    facts.extend((actor.restarts > 0).then(|| output::count(actor.restarts, "restart")));
    facts.extend(actor.last_failure.as_ref().map(|why| format!("last failure: {}", text::line(why, 200))));
    facts.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sub_agent_is_drawn_under_its_delegate() {
        let paths =
            ["sessions", "sessions session/a", "sessions session/a delegate/b", "sessions session/b", "edge"];
        let actors = paths.map(|path| ActorInfo {
            path: path.replace(' ', "/"),
            name: path.rsplit(' ').next().unwrap().into(),
            depth: path.matches(' ').count(),
            state: "running".into(),
            restarts: 0,
            uptime_seconds: 0,
            last_failure: None,
        });
        let drawn = draw(&actors).replace("running 0s", "");
        let lines: Vec<_> = drawn.lines().map(str::trim_end).collect();
        let expected = [
            "root",
            "├─ sessions",
            "│  └─ session/a",
            "│     └─ delegate/b",
            "│        └─ session/b",
            "└─ edge",
        ];
        assert_eq!(lines, expected);
    }
}
