//! How a model says where its goal stands: in the last line of its answer.
//!
//! Unlike a tool, that is open to every model, toolset and role, and takes no further model call.

use std::time::Duration;

use perennial_config::Span;

pub const INSTRUCTIONS: &str = "\
This is a long job that runs unattended, over as many turns as it takes. End your answer with one of these lines:
JOB DONE (the goal is reached; your answer is the result)
JOB BLOCKED (only a person can get you further; your answer says what you need)
JOB SLEEP 30m (there is nothing to do until that much time has passed; any duration will do)
With none of them, you get another turn at once.";

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Done,
    Blocked,
    Sleep(Duration),
}

/// The answer without its verdict, and the verdict.
pub fn split(answer: &str) -> (&str, Option<Verdict>) {
    let answer = answer.trim();
    let (before, last) = answer.rsplit_once('\n').unwrap_or(("", answer));
    let line = last.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let words: Vec<_> = line.split([' ', ':', '_', '*']).filter(|word| !word.is_empty()).collect();
    let verdict = match words.as_slice() {
        ["job", "done"] => Verdict::Done,
        ["job", "blocked"] => Verdict::Blocked,
        ["job", "sleep", time @ ..] => match time.join(" ").parse::<Span>() {
            Ok(time) => Verdict::Sleep(time.get()),
            Err(_) => return (answer, None),
        },
        _ => return (answer, None),
    };
    (before.trim_end(), Some(verdict))
}
