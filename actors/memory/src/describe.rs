//! Answers in words, for a chat or a terminal.

use jiff::tz::TimeZone;
use perennial_protocol::{
    services::memory::{Book, Change, ChangeState, Dream, MemoryAnswer, Offer, SkillInfo},
    text,
};

/// Plain text that is Markdown too.
pub fn describe(answer: &MemoryAnswer, zone: &TimeZone) -> String {
    let change = |change: &Change| self::change(change, zone);
    match answer {
        MemoryAnswer::Books(books) => books.iter().map(book).collect::<Vec<_>>().join("\n\n"),
        MemoryAnswer::Changes(changes) => list(changes.iter().map(change), "No changes."),
        MemoryAnswer::Diff(diff) if diff.is_empty() => "It changes no file.".into(),
        MemoryAnswer::Diff(diff) => diff.trim_end().into(),
        MemoryAnswer::Reviewed(sessions) => {
            list(sessions.iter().map(|session| format!("reviewed {session}")), "No review is due.")
        }
        MemoryAnswer::Dreamt(Dream { staged, themes, changes, remarks }) => {
            let themes = themes.iter().map(|theme| {
                let (text, notes, recalls) = (text::line(&theme.text, 100), theme.notes, theme.recalls);
                format!("{:.2} {text} (notes: {notes}, recalls: {recalls})", theme.score)
            });
            let done = changes.iter().map(change).chain(remarks.iter().cloned());
            format!(
                "Notes weighed: {staged}\n\n{}\n\n{}",
                list(themes, "No themes."),
                list(done, "No changes.")
            )
        }
        MemoryAnswer::Skills(skills) => list(skills.iter().map(skill), "No skills."),
        MemoryAnswer::Listings { found, failures } => {
            let found = found.iter().map(|listing| format!("{}: {}", listing.source, listing.description));
            list(found.chain(failures.iter().cloned()), "No skill matches.")
        }
        MemoryAnswer::Offers { offers, failures } => {
            offers.iter().map(offer).chain(failures.iter().cloned()).collect::<Vec<_>>().join("\n\n")
        }
        MemoryAnswer::Secrets(names) if names.is_empty() => "The skill gets no secrets.".into(),
        MemoryAnswer::Secrets(names) => format!("From its next load, the skill gets {}.", names.join(", ")),
    }
}

fn list(items: impl Iterator<Item = String>, or: &str) -> String {
    let lines: Vec<_> = items.map(|item| format!("- {}", item.replace('\n', "\n  "))).collect();
    if lines.is_empty() { or.into() } else { lines.join("\n") }
}

fn book(Book { file, entries, characters, limit }: &Book) -> String {
    format!("{file} ({characters}/{limit} characters)\n{}", list(entries.iter().cloned(), "Empty."))
}

fn change(Change { id, at, author, session, summary, state, .. }: &Change, zone: &TimeZone) -> String {
    let at = zone.to_datetime(*at).strftime("%F %R");
    let session = session.as_ref().map(|session| format!(" in {session}")).unwrap_or_default();
    let state = if *state == ChangeState::Applied { String::new() } else { format!(", {state}") };
    format!("#{id} {summary} ({at}, {author}{session}{state})")
}

fn skill(skill: &SkillInfo) -> String {
    match &skill.reason {
        Some(reason) => format!("{} is {}: {reason}", skill.name, skill.state),
        None => format!("{}: {}", skill.name, text::clip(&skill.description, 100)),
    }
}

fn offer(Offer { name, description, revision, hash, files, secrets, findings }: &Offer) -> String {
    let mut lines = vec![format!("{name}: {}", text::clip(description, 300))];
    lines.extend(revision.iter().map(|revision| format!("  revision  {revision}")));
    lines.push(format!("  sha256    {hash}"));
    lines.push(format!("  files     {}: {}", files.len(), text::clip(&files.join(", "), 400)));
    if !secrets.is_empty() {
        lines.push(format!("  secrets   {}", secrets.join(", ")));
    }
    if findings.is_empty() {
        lines.push("  scan      nothing found".into());
    }
    lines.extend(findings.iter().map(|finding| format!("  scan      {finding}")));
    lines.join("\n")
}
