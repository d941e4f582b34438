//! From a turn's updates to text that only ever grows.
//!
//! A draft can be replaced, but what an event stream has sent cannot. So a new attempt is passed on
//! only where it goes beyond what was sent, and only if it agrees with that.

use perennial_protocol::{event::Event, session::Update};

/// The answer is not what its draft began as.
#[derive(Debug, PartialEq)]
pub(super) struct Rewritten;

#[derive(Default)]
pub(super) struct Transcript {
    draft: String,
    /// What has been sent of this step. White space at its end waits for what follows it.
    sent: String,
    /// Whether the draft is known to begin with that.
    agrees: bool,
    /// Whether an earlier step sent anything.
    has_past: bool,
    /// The step's reply is in, so the next draft is another step's.
    is_whole: bool,
}

impl Transcript {
    /// What to send for an update, which is often nothing.
    pub fn advance(&mut self, update: &Update) -> String {
        match (update, update.event()) {
            (Update::Draft { offset, text, .. }, _) => {
                if *offset == 0 {
                    self.begin_attempt();
                }
                // After a missed piece, the rest waits for the whole reply.
                if *offset == self.draft.len() && !self.is_whole {
                    self.draft.push_str(text);
                }
            }
            (_, Some(Event::Replied(completion))) => {
                self.begin_attempt();
                self.draft.push_str(&completion.reply.text);
                self.is_whole = true;
                let more = self.catch_up();
                if !completion.reply.calls.is_empty() {
                    self.next_step();
                }
                return more;
            }
            _ => return String::new(),
        }
        self.catch_up()
    }

    /// What remains to be sent of the turn's answer.
    pub fn finish(&mut self, answer: &str) -> Result<String, Rewritten> {
        if self.draft.trim() != answer.trim() && !answer.trim().starts_with(&self.sent) {
            // The answer is not the last reply: it sums up, or joins several.
            if answer.trim().ends_with(&self.sent) {
                return Ok(String::new());
            }
            self.next_step();
        }
        (self.draft, self.agrees) = (answer.into(), false);
        let rest = self.catch_up();
        self.agrees.then_some(rest).ok_or(Rewritten)
    }

    fn begin_attempt(&mut self) {
        if self.is_whole {
            self.next_step();
        }
        self.draft.clear();
        self.agrees = false;
    }

    fn next_step(&mut self) {
        *self = Self { has_past: self.has_past || !self.sent.is_empty(), ..Self::default() };
    }

    fn catch_up(&mut self) -> String {
        let draft = self.draft.trim();
        self.agrees = self.agrees || draft.starts_with(&self.sent);
        let more = draft.get(self.sent.len()..).filter(|_| self.agrees).unwrap_or_default();
        let gap = if self.has_past && self.sent.is_empty() && !more.is_empty() { "\n\n" } else { "" };
        self.sent.push_str(more);
        format!("{gap}{more}")
    }
}

#[cfg(test)]
mod tests {
    use perennial_protocol::{
        CallId,
        message::{Reply, ToolCall},
        model::Completion,
        store::Entry,
    };

    use super::*;

    fn draft(offset: usize, text: &str) -> Update {
        Update::Draft { attempt: 0, offset, text: text.into() }
    }

    fn replied(text: &str, calls: usize) -> Update {
        let call =
            ToolCall { id: CallId::fresh(), name: "todo".into(), arguments: "{}".into(), opaque: None };
        let reply = Reply { text: text.into(), calls: vec![call; calls], ..Reply::default() };
        let event = Event::Replied(Completion { reply, ..Completion::default() }.into());
        Update::Event(Entry { seq: 1, at: jiff::Timestamp::UNIX_EPOCH, event }.into())
    }

    fn sent(updates: &[Update], answer: &str) -> Result<String, Rewritten> {
        let mut transcript = Transcript::default();
        let text: String = updates.iter().map(|update| transcript.advance(update)).collect();
        Ok(text + &transcript.finish(answer)?)
    }

    #[test]
    fn a_retry_that_says_the_same_goes_on_where_the_first_broke_off() {
        let updates = [draft(0, "héllo w"), draft(0, "hé"), draft(3, "llo world"), replied("héllo world", 0)];
        assert_eq!(sent(&updates, "héllo world").unwrap(), "héllo world");
    }

    #[test]
    fn a_retry_that_says_something_else_is_not_spliced_on() {
        let updates = [draft(0, "Yes, it"), draft(0, "No, it is not"), replied("No, it is not", 0)];
        assert_eq!(sent(&updates, "No, it is not"), Err(Rewritten));
    }

    #[test]
    fn a_rewritten_remark_before_a_call_does_not_spoil_the_answer() {
        let updates =
            [draft(0, "Let me"), draft(0, "Checking."), replied("Checking.", 1), replied("Four.", 0)];
        assert_eq!(sent(&updates, "Four.").unwrap(), "Let me\n\nFour.");
    }

    #[test]
    fn a_missed_piece_leaves_no_hole() {
        let updates = [draft(0, "one "), draft(8, "three"), replied("one two three", 0)];
        assert_eq!(sent(&updates, "one two three").unwrap(), "one two three");
    }

    #[test]
    fn white_space_that_the_reply_loses_is_no_rewrite() {
        assert_eq!(sent(&[draft(0, "\nHi\n\n"), replied("Hi", 0)], "Hi").unwrap(), "Hi");
    }
}
