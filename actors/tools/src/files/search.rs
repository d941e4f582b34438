//! `search_files`

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::WalkBuilder;
use ignore::overrides::{Override, OverrideBuilder};
use perennial_env::Live;
use perennial_protocol::text;
use perennial_protocol::tool::{Call, OnCrash, Output, Plan, TypedTool};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{TOOLSET, at_path, budget, locate, plan};
use crate::risk::{Access, Guarded};

const USUAL_MATCHES: usize = 50;
const SHOWN_CHARS: usize = 300;
const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_TIME: Duration = Duration::from_secs(20);

pub struct SearchFiles(pub Live);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    pattern: String,
    path: Option<String>,
    #[serde(default)]
    target: Target,
    file_glob: Option<String>,
    limit: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Target {
    #[default]
    Content,
    Files,
}

#[async_trait]
impl TypedTool for SearchFiles {
    type Args = Args;
    const NAME: &'static str = "search_files";
    const TOOLSET: &'static str = TOOLSET;

    fn description(&self, _: &[String]) -> String {
        "Search content by regex, or files by glob.".into()
    }

    fn plan(&self, args: &Args, call: &Call) -> Result<Plan, String> {
        let plan = plan(&self.0.config(), args.root(), Access::Read, OnCrash::ReadAgain, call)?;
        Ok(Plan { label: format!("{} in {}", args.pattern, plan.label), ..plan })
    }

    async fn run(&self, args: Args, call: &Call) -> Result<Output, String> {
        let search = Search {
            regex: (args.target == Target::Content).then(|| regex(&args.pattern)).transpose()?,
            guarded: Guarded::new(&self.0.config().home),
            cwd: locate(".", call),
            lines: Vec::new(),
            limit: args.limit.unwrap_or(USUAL_MATCHES).max(1),
            room: budget(&self.0.config()),
            is_full: false,
        };
        at_path(locate(args.root(), call), move |root| search.run(root, &args).map(Output::text)).await
    }
}

impl Args {
    fn root(&self) -> &str {
        self.path.as_deref().filter(|path| !path.is_empty()).unwrap_or(".")
    }
}

struct Search {
    regex: Option<RegexMatcher>,
    guarded: Guarded,
    /// Paths are shown from here.
    cwd: PathBuf,
    lines: Vec<String>,
    limit: usize,
    room: usize,
    is_full: bool,
}

impl Search {
    fn run(mut self, root: &Path, args: &Args) -> io::Result<String> {
        root.metadata()?;
        let names = Some(args.pattern.as_str()).filter(|_| args.target == Target::Files);
        let globs = names.into_iter().chain(args.file_glob.as_deref()).filter(|pattern| !pattern.is_empty());
        let globs = globs
            .map(|pattern| glob(root, pattern))
            .collect::<Result<Vec<_>, _>>()
            .map_err(io::Error::other)?;
        let mut walk = WalkBuilder::new(root);
        walk.hidden(false).filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);

        let (deadline, mut unread, mut notes) = (Instant::now() + MAX_TIME, 0, Vec::new());
        for entry in walk.build() {
            if Instant::now() > deadline {
                notes.push(format!("[stopped after {} s; narrow the path]", MAX_TIME.as_secs()));
                break;
            }
            let Ok(entry) = entry else {
                unread += 1;
                continue;
            };
            let path = entry.path();
            let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
            // A search that names a secret file has been approved; one that comes across it has not.
            let is_secret = path != root && !self.guarded.check(path, Access::Read).is_empty();
            if is_file && !is_secret && globs.iter().all(|glob| !glob.matched(path, false).is_ignore()) {
                unread += usize::from(self.file(path).is_err());
            }
            if self.is_full {
                notes.push("[there are more; narrow the search, or raise limit]".into());
                break;
            }
        }
        if self.lines.is_empty() && !self.is_full {
            self.lines.push("No matches.".into());
        }
        notes.extend((unread > 0).then(|| format!("[{unread} paths could not be read]")));
        Ok([self.lines, notes].concat().join("\n"))
    }

    fn file(&mut self, path: &Path) -> io::Result<()> {
        let name = path.strip_prefix(&self.cwd).unwrap_or(path).display();
        let mut add = |line: String| {
            self.is_full = self.lines.len() == self.limit || line.len() >= self.room;
            if !self.is_full {
                self.room -= line.len() + 1;
                self.lines.push(line);
            }
            !self.is_full
        };
        let Some(regex) = &self.regex else {
            add(name.to_string());
            return Ok(());
        };
        let mut searcher = SearcherBuilder::new();
        searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES));
        let found = |number, line: &str| {
            Ok(add(format!("{name}:{number}:{}", text::clip(line.trim_end(), SHOWN_CHARS))))
        };
        searcher.build().search_path(regex, path, Lossy(found))
    }
}

fn regex(pattern: &str) -> Result<RegexMatcher, String> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_smart(true).multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    builder
        .build(pattern)
        .map_err(|error| format!("Bad pattern: {error}\nTo match names, set target to files."))
}

fn glob(root: &Path, pattern: &str) -> Result<Override, ignore::Error> {
    OverrideBuilder::new(root).add(pattern)?.build()
}
