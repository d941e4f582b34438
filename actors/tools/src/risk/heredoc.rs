//! Here-documents. The grammar finds where one opens, but rejects much that may follow on that line, and
//! overlooks some substitutions in its body. So each is lifted out, and its body is read here.

use tree_sitter::Node;

use super::walk::Walk;
use super::words::UNKNOWN;

/// These open a word that holds a lifted body.
const LITERAL: char = '\u{e010}';
const EXPANDING: char = '\u{e011}';

/// The script with its first here-document turned into `< 'body'`, if it has one.
pub fn lift(root: Node, source: &str) -> Option<String> {
    let (before, rest) = source.split_at_checked(opening(root, source)?)?;
    let before = before.trim_end_matches([' ', '\t']);
    let (before, strips_tabs) = before.strip_suffix('-').map_or((before, false), |before| (before, true));
    let (word, rest) = rest.split_at(delimiter_length(rest));
    let delimiter = word.replace(['\'', '"', '\\'], "");

    let mut lines = rest.split_inclusive('\n');
    let mut line = lines.next().unwrap_or_default().to_owned();
    while line.ends_with("\\\n") {
        line += lines.next()?;
    }
    let body = lines.by_ref().map(|line| if strips_tabs { line.trim_start_matches('\t') } else { line });
    let body: String = body.take_while(|line| line.trim_end_matches('\n') != delimiter).collect();
    let kind = if word == delimiter { EXPANDING } else { LITERAL };
    let (before, body) = (before.strip_suffix("<<")?, body.replace('\'', r"'\''"));
    Some(format!("{before}< '{kind}{body}' {line}{}", lines.collect::<String>()))
}

/// Where the first delimiter starts.
fn opening(root: Node, source: &str) -> Option<usize> {
    source.match_indices("<<").find_map(|(at, _)| {
        let after = source.get(at + 2..)?;
        let start =
            source.len() - after.strip_prefix('-').unwrap_or(after).trim_start_matches([' ', '\t']).len();
        (root.descendant_for_byte_range(start, start + 1)?.kind() == "heredoc_start").then_some(start)
    })
}

fn delimiter_length(text: &str) -> usize {
    let mut is_quoted = false;
    let ends = |c: char| {
        is_quoted ^= matches!(c, '\'' | '"');
        c == '\n' || (!is_quoted && " \t;&|<>()".contains(c))
    };
    text.find(ends).unwrap_or(text.len())
}

impl Walk<'_> {
    /// What a command reads from a redirect's target, if that is a lifted body.
    pub fn document(&mut self, target: &str) -> Option<String> {
        match target.strip_prefix(EXPANDING) {
            Some(body) => Some(self.expand(body)),
            None => target.strip_prefix(LITERAL).map(str::to_owned),
        }
    }

    fn expand(&mut self, mut body: &str) -> String {
        let mut text = String::new();
        while let Some(at) = body.find(['\\', '`', '$']) {
            let (plain, rest) = body.split_at(at);
            text += plain;
            let (opener, rest) = rest.split_at(1);
            let (inside, after) = match (opener, rest.chars().next()) {
                ("\\", Some('$' | '`' | '\\' | '\n')) => rest.split_at(1),
                ("`", _) => rest.split_once('`').unwrap_or((rest, "")),
                ("$", Some('(')) => enclosed(rest, '(', ')'),
                ("$", Some('{')) => enclosed(rest, '{', '}'),
                ("$", _) => rest.split_at(
                    rest.find(|c: char| c != '_' && !c.is_ascii_alphanumeric()).unwrap_or(rest.len()),
                ),
                _ => ("", rest),
            };
            text += &self.deeper(|walk| match opener {
                _ if inside.is_empty() => opener.into(),
                "\\" => inside.trim_start_matches('\n').into(),
                "$" if rest.starts_with("((") => walk.expand(inside) + UNKNOWN,
                "$" if !rest.starts_with('(') => {
                    let name = walk.expand(inside);
                    walk.variable(&name)
                }
                _ => walk.subshell(|walk| walk.script(inside, None)).trim_end_matches('\n').into(),
            });
            body = after;
        }
        text + body
    }
}

/// What lies between the bracket that `text` starts with and its partner, and what follows.
fn enclosed(text: &str, open: char, close: char) -> (&str, &str) {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    });
    let end = end.unwrap_or(text.len());
    (text.get(1..end).unwrap_or_default(), text.get(end + 1..).unwrap_or_default())
}
