//! One step of a conversation with a model that, shown any tool, calls one whatever it is asked.
//!
//! So it is offered one more, `chat`. If it picks that, or makes no usable call, it is asked again with
//! no tools in sight.

mod calls;
mod prompt;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

use perennial_protocol::{message::Message, model::Completion, usage::Usage};

pub use self::prompt::Turn;
use crate::wire::{Chat, Stopped};

/// How many bytes of talk may come before a call.
const PREFACE: usize = 100;

/// Hears each piece of text, and says whether to go on.
pub type Listener<'a> = &'a mut dyn FnMut(&str) -> ControlFlow<()>;
/// Continues the last turn of a prompt.
type Generate<'a> = &'a mut dyn FnMut(&[Turn], Listener) -> Result<Generated, Stopped>;

pub struct Generated {
    pub usage: Usage,
    pub truncated: bool,
}

pub fn reply(chat: &Chat, generate: Generate, show: &mut dyn FnMut(&str)) -> Result<Completion, Stopped> {
    let mut step = Step { chat, generate, show, completion: Completion::default() };
    if !chat.tools.is_empty() {
        step.with_tools()?;
    }
    if step.is_empty() {
        step.without_tools()?;
    }
    if step.is_empty() {
        return Err(Stopped::Failed("the built-in model gave no answer; put it in other words".into()));
    }
    Ok(step.completion)
}

struct Step<'a, 'b> {
    chat: &'a Chat,
    generate: Generate<'b>,
    show: &'a mut dyn FnMut(&str),
    completion: Completion,
}

impl Step<'_, '_> {
    /// Talk is an answer only after a tool's result. Before one, it is an excuse or a preface.
    fn with_tools(&mut self) -> Result<(), Stopped> {
        let has_result = matches!(self.chat.messages.last(), Some(Message::Tool(_)));
        let mut said = String::new();
        let generated = (self.generate)(&prompt::with_tools(self.chat), &mut |text| {
            said.push_str(text);
            let (talk, calling) = calls::split(&said);
            if has_result {
                reveal(talk, &mut self.completion.reply.text, self.show);
            }
            let is_excuse = !has_result && talk.len() > PREFACE;
            if is_excuse || calls::are_over(calling) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        let calling = calls::split(&said).1;
        self.completion.reply.calls = calls::recover(calling, self.chat);
        if generated.truncated && self.is_empty() && calling.starts_with(calls::OPEN) {
            // Asked to talk instead, it would claim to have done the work.
            return Err(Stopped::Failed("the built-in model's tool call was too long; ask for less".into()));
        }
        self.account(generated);
        Ok(())
    }

    fn without_tools(&mut self) -> Result<(), Stopped> {
        let mut said = String::new();
        let generated = (self.generate)(&prompt::without_tools(self.chat), &mut |text| {
            said.push_str(text);
            reveal(&said, &mut self.completion.reply.text, self.show);
            ControlFlow::Continue(())
        })?;
        self.account(generated);
        Ok(())
    }

    /// Only the last prompt counts, so that usage tells how full the window is.
    fn account(&mut self, Generated { usage, truncated }: Generated) {
        let output_tokens = self.completion.usage.output_tokens + usage.output_tokens;
        self.completion.usage = Usage { calls: 1, output_tokens, ..usage };
        self.completion.truncated = truncated;
    }

    fn is_empty(&self) -> bool {
        self.completion.reply.text.is_empty() && self.completion.reply.calls.is_empty()
    }
}

/// Shows as much of `talk` as has not been shown.
fn reveal(talk: &str, shown: &mut String, show: &mut dyn FnMut(&str)) {
    if let Some(new) = talk.trim_start().strip_prefix(shown.as_str()).filter(|new| !new.is_empty()) {
        show(new);
        shown.push_str(new);
    }
}
