//! What a shell word stands for, as far as can be told without running anything.
//!
//! What cannot be told is one of the marks below, inside otherwise plain text. So it travels as text
//! does: through variables, pipes and `bash -c`.

use tree_sitter::Node;

use super::walk::{Walk, children, text};

/// Anything at all.
pub const UNKNOWN: &str = "\u{e000}";
/// Something from the network.
pub const FETCHED: &str = "\u{e001}";
/// The id of one of Perennial's processes.
pub const OURSELVES: &str = "\u{e002}";
/// Each of the files in a tree.
pub const ANY_FILE: &str = "\u{e003}";

pub fn is_known(text: &str) -> bool {
    [UNKNOWN, FETCHED, OURSELVES, ANY_FILE].iter().all(|mark| !text.contains(mark))
}

impl Walk<'_> {
    /// The arguments that a word becomes.
    pub fn fields(&mut self, node: Node, source: &str) -> Vec<String> {
        let word = self.word(node, source);
        match node.kind() {
            "simple_expansion" | "expansion" | "command_substitution" => {
                word.split_whitespace().map(str::to_owned).collect()
            }
            _ => vec![word],
        }
    }

    /// Also follows the commands inside the word.
    pub fn word(&mut self, node: Node, source: &str) -> String {
        self.deeper(|walk| walk.evaluate(node, source))
    }

    fn evaluate(&mut self, node: Node, source: &str) -> String {
        let raw = text(node, source);
        match node.kind() {
            "word" | "number" => match raw.strip_prefix('~') {
                Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                    self.variable("HOME") + &unescape(rest, None)
                }
                _ => unescape(raw, None),
            },
            "raw_string" => raw.trim_matches('\'').to_owned(),
            "ansi_c_string" => c_escapes(raw.get(2..raw.len().saturating_sub(1)).unwrap_or_default()),
            "string" => self.interpolate(node, source),
            "concatenation" | "translated_string" => {
                children(node).into_iter().map(|part| self.word(part, source)).collect()
            }
            "simple_expansion" | "expansion" => {
                let name = raw.trim_start_matches(['$', '{']).trim_end_matches('}');
                let parts = children(node).into_iter().skip(1).map(|part| self.word(part, source));
                let parts: String = parts.collect();
                match name.split_once(":-") {
                    Some((name, _)) if self.variables.contains_key(name) => self.variable(name),
                    Some(_) => parts,
                    None => self.variable(name),
                }
            }
            "command_substitution" | "process_substitution" => {
                let printed = self.subshell(|walk| walk.each(node, source, None));
                printed.trim_end_matches('\n').to_owned()
            }
            _ if !node.is_named() => raw.to_owned(),
            _ => {
                self.each(node, source, None);
                UNKNOWN.into()
            }
        }
    }

    /// Double-quoted text: literal, but for the expansions in it.
    fn interpolate(&mut self, node: Node, source: &str) -> String {
        let literal = |from, to| unescape(source.get(from..to).unwrap_or_default(), Some("$`\"\\\n"));
        let (mut value, mut at) = (String::new(), node.start_byte() + 1);
        for part in children(node).into_iter().filter(|part| !part.kind().ends_with("_content")) {
            // The grammar counts blanks before an expansion as part of it.
            let start = part.end_byte() - text(part, source).len();
            value += &literal(at, start);
            value += &self.word(part, source);
            at = part.end_byte();
        }
        value + &literal(at, node.end_byte().saturating_sub(1))
    }

    pub fn variable(&self, name: &str) -> String {
        match name {
            "PPID" => OURSELVES.into(),
            "PWD" => self.cwd.to_string_lossy().into_owned(),
            _ => self.variables.get(name).map_or(UNKNOWN, String::as_str).into(),
        }
    }
}

/// Drops the backslash before each of `special`, or before anything.
fn unescape(text: &str, special: Option<&str>) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && special.is_none_or(|special| special.contains(*next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

/// The escapes of `$'…'` and `printf`. A character given by its number is left unknown.
pub fn c_escapes(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars());
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            None => plain.push(c),
            Some('n') => plain.push('\n'),
            Some('t') => plain.push('\t'),
            Some(quoted @ ('\\' | '\'' | '"')) => plain.push(quoted),
            Some(_) => plain.push_str(UNKNOWN),
        }
    }
    plain
}
