//! The reply that is being written.

use crate::cli::{markdown::Renderer, progress::dim};

/// Renders each piece of a reply once, although pieces can be missed, repeated or taken back.
#[derive(Default)]
pub struct Draft {
    text: String,
    renderer: Renderer,
}

impl Draft {
    /// The lines that this piece completes. After a gap, nothing more is shown until [`settle`](Self::settle).
    pub fn piece(&mut self, offset: usize, piece: &str) -> Vec<String> {
        match offset {
            0 => self.replace(piece),
            _ if offset == self.text.len() => self.append(piece),
            _ => Vec::new(),
        }
    }

    /// The rest of the reply, given the whole of it.
    pub fn settle(&mut self, whole: &str) -> Vec<String> {
        let mut lines =
            if whole.trim() == self.text.trim() { Vec::new() } else { self.replace(whole.trim()) };
        lines.extend(self.close());
        lines
    }

    /// The rest of what has arrived of a reply that will not be finished.
    pub fn close(&mut self) -> Vec<String> {
        self.text.clear();
        self.renderer.finish()
    }

    pub fn preview(&self) -> Option<String> {
        self.renderer.preview()
    }

    fn replace(&mut self, text: &str) -> Vec<String> {
        if let Some(rest) =
            text.strip_prefix(&self.text).or_else(|| text.strip_prefix(self.text.trim_start()))
        {
            return self.append(rest);
        }
        // Finished lines have scrolled away, and cannot be taken back.
        let warning = std::mem::take(self).text.trim().contains('\n').then(|| dim("(starting again)"));
        warning.into_iter().chain(self.append(text)).collect()
    }

    fn append(&mut self, piece: &str) -> Vec<String> {
        let shown = if self.text.trim_start().is_empty() { piece.trim_start_matches('\n') } else { piece };
        self.text.push_str(piece);
        self.renderer.push(shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missed_piece_is_made_up_for_at_the_end() {
        let mut draft = Draft::default();
        assert_eq!(draft.piece(0, "one\ntw"), ["one"]);
        assert!(draft.piece(8, "three\n").is_empty());
        assert_eq!(draft.settle("one\ntwo\nthree\n"), ["two", "three"]);
    }

    #[test]
    fn a_new_attempt_replaces_an_unfinished_line() {
        let mut draft = Draft::default();
        draft.piece(0, "cut sho");
        draft.piece(0, "whole");
        assert_eq!(draft.settle("whole again"), ["whole again"]);
    }
}
