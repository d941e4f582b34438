//! Git commands that lose work.

use super::args::{Args, among};

pub fn is_destructive(args: Args) -> bool {
    let (_, command) = args.split("-C -c --git-dir --work-tree --namespace");
    let args = command.skip(1);
    match command.first() {
        "reset" => args.has("--hard"),
        "clean" => !args.has("-n --dry-run"),
        "push" if args.has("-n --dry-run") => false,
        "push" => {
            args.has("-f -d --force-with-lease --delete --mirror --prune")
                || args.operands().any(|refspec| refspec.starts_with(['+', ':']))
        }
        "branch" => args.has("-D") || (args.has("-d --delete") && args.has("-f --force")),
        "checkout" => args.has("-f --force") || args.any("-- ."),
        "switch" => args.has("-f --force --discard-changes") && !args.any("--force-create"),
        "restore" => args.has("-W --worktree") || !args.has("-S --staged"),
        "stash" => among(args.first(), "drop clear"),
        "reflog" => among(args.first(), "expire delete"),
        "worktree" => args.first() == "remove" && args.has("-f --force"),
        "update-ref" => args.has("-d"),
        "filter-branch" | "filter-repo" => true,
        _ => false,
    }
}
