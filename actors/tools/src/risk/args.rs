//! Reads a program's arguments the way `getopt` does.

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [String]);

impl<'a> Args<'a> {
    /// Whether any of the space-separated `options` is given: `-r` in a cluster too, `--recursive` also
    /// with a value or cut short.
    pub fn has(self, options: &str) -> bool {
        let is = |arg: &str, option: &str| match (arg.strip_prefix("--"), option.strip_prefix("--")) {
            (Some(arg), Some(option)) => option.starts_with(arg.split('=').next().unwrap_or(arg)),
            (None, None) => arg.starts_with('-') && arg.contains(option.trim_start_matches('-')),
            _ => false,
        };
        let mut given = self.iter().take_while(|arg| *arg != "--");
        given.any(|arg| options.split(' ').any(|option| is(arg, option)))
    }

    /// Whether any of the space-separated `words` is an argument, exactly.
    pub fn any(self, words: &str) -> bool {
        self.iter().any(|arg| among(arg, words))
    }

    /// The arguments that are not options, and the values of options.
    pub fn operands(self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.iter().filter(|arg| !arg.starts_with('-'))
    }

    /// The value of the first of the space-separated `options` that is given.
    pub fn value(self, options: &str) -> Option<&'a str> {
        self.iter().enumerate().find_map(|(at, arg)| match arg.split_once('=') {
            Some((option, value)) if among(option, options) => Some(value),
            _ if awaits_value(arg, options) => self.0.get(at + 1).map(String::as_str),
            _ => None,
        })
    }

    /// Splits off the leading options, of which those in `valued` take a value.
    pub fn split(self, valued: &str) -> (Self, Self) {
        let mut at = 0;
        while let Some(arg) = self.0.get(at).filter(|arg| arg.starts_with('-')) {
            at += if awaits_value(arg, valued) { 2 } else { 1 };
            if arg == "--" {
                break;
            }
        }
        let (options, rest) = self.0.split_at(at.min(self.0.len()));
        (Self(options), Self(rest))
    }

    pub fn first(self) -> &'a str {
        self.0.first().map_or("", String::as_str)
    }

    pub fn skip(self, count: usize) -> Self {
        Self(self.0.get(count..).unwrap_or_default())
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a str> {
        self.0.iter().map(String::as_str)
    }
}

pub fn among(word: &str, words: &str) -> bool {
    !word.is_empty() && words.split(' ').any(|candidate| candidate == word)
}

/// In `-Eu root` the value is the next argument; in `-uroot` it is not.
fn awaits_value(arg: &str, valued: &str) -> bool {
    match arg.strip_prefix('-') {
        Some(cluster) if !cluster.starts_with('-') => {
            let first = cluster.char_indices().find(|(_, letter)| among(&format!("-{letter}"), valued));
            first.is_some_and(|(at, _)| at + 1 == cluster.len())
        }
        _ => among(arg, valued),
    }
}
