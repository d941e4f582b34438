//! A file as a list of entries.

use perennial_protocol::{session::Refusal, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Between lines that hold only `§`.
    Sections,
    /// Between blank lines.
    Paragraphs,
}

impl Layout {
    /// That of a file under the agent's folder, unless it is a skill's.
    pub fn of(path: &str) -> Option<Self> {
        let steps: Vec<_> = path.split('/').collect();
        let in_scope = match steps.as_slice() {
            ["people" | "groups", _, rest @ ..] | rest => rest,
        };
        match in_scope {
            [super::MEMORY | super::USER] => Some(Self::Sections),
            [super::IDENTITY] | [super::NOTES, _] => Some(Self::Paragraphs),
            _ => None,
        }
    }

    fn separator(self) -> &'static str {
        match self {
            Self::Sections => "\n§\n",
            Self::Paragraphs => "\n\n",
        }
    }

    pub fn split(self, text: &str) -> Vec<String> {
        let lines: Vec<_> = text.lines().collect();
        let entries = lines.split(|line| line.trim() == self.separator().trim());
        let entries = entries.map(|lines| lines.join("\n").trim_end().trim_start_matches('\n').to_owned());
        entries.filter(|entry| !entry.is_empty()).collect()
    }

    pub fn join(self, entries: &[String]) -> String {
        if entries.is_empty() { String::new() } else { entries.join(self.separator()) + "\n" }
    }

    /// In characters, separators included.
    pub fn size(self, entries: &[String]) -> usize {
        entries.join(self.separator()).chars().count()
    }
}

/// Puts `content` in place of the one entry that contains `words`, and returns what went.
///
/// A page that someone wrote by hand is one entry too, so of such a page only the lines that match go.
pub fn replace(entries: &mut Vec<String>, words: &str, content: &str) -> Result<String, Refusal> {
    let index = find(entries, words.trim())?;
    let entry = &entries[index];
    let (start, end) = match entry.find(words.trim()) {
        Some(at) if is_page(entry) => {
            let (before, after) = (entry.split_at(at).0, entry.split_at(at + words.trim().len()).1);
            let start = before.rfind('\n').map_or("", |at| before.split_at(at + 1).0);
            (start, after.find('\n').map_or("", |at| after.split_at(at).1))
        }
        _ => ("", ""),
    };
    let gone = entry.split_at(entry.len() - end.len()).0.split_at(start.len()).1.to_owned();
    let new = match content.trim() {
        "" => format!("{start}{}", end.strip_prefix('\n').unwrap_or(end)),
        content => format!("{start}{content}{end}"),
    };
    match new.trim_end() {
        "" => drop(entries.remove(index)),
        new => entries[index] = new.into(),
    }
    Ok(gone)
}

fn is_page(entry: &str) -> bool {
    let is_marked = |line: &str| line.trim().is_empty() || line.trim_start().starts_with(['#', '-', '*']);
    entry.lines().count() > 1 && entry.lines().any(is_marked)
}

fn find(entries: &[String], words: &str) -> Result<usize, Refusal> {
    let list = |entries: Vec<&String>| {
        entries.iter().take(40).map(|entry| format!("\n- {}", text::line(entry, 80))).collect::<String>()
    };
    if let Some(exact) = entries.iter().position(|entry| entry == words) {
        return Ok(exact);
    }
    let found: Vec<_> = (0..entries.len()).filter(|index| entries[*index].contains(words)).collect();
    match found.as_slice() {
        [] if entries.is_empty() => Err(Refusal::NotFound("there are no entries yet".into())),
        [] => Err(Refusal::NotFound(format!(
            "no entry contains that text. The entries are:{}",
            list(entries.iter().collect())
        ))),
        [only] if !is_page(&entries[*only]) || entries[*only].matches(words).count() == 1 => Ok(*only),
        several => Err(Refusal::Invalid(format!(
            "that text is found more than once; give more of it. It is in:{}",
            list(several.iter().map(|index| &entries[*index]).collect())
        ))),
    }
}
