//! One step of a conversation with a model that can either call tools or talk, but not both at once.
//!
//! With tools in its prompt, SmolLM2 answers a plain question with an empty list of calls or an excuse.
//! So it is first asked for calls; if it has none, it is asked again with the tools left out.

mod calls;
mod prompt;

use std::ops::ControlFlow;

use perennial_protocol::{message::Reply, model::Completion, usage::Usage};

pub use self::prompt::Turn;
use crate::wire::{Chat, Stopped};

/// Hears each piece of text, and says whether to go on.
pub type Listener<'a> = &'a mut dyn FnMut(&str) -> ControlFlow<()>;
/// Continues the last turn of a prompt.
type Generate<'a> = &'a mut dyn FnMut(&[Turn], Listener) -> Result<Generated, Stopped>;

pub struct Generated {
    pub usage: Usage,
    pub truncated: bool,
}

pub fn reply(chat: &Chat, generate: Generate, show: &mut dyn FnMut(&str)) -> Result<Completion, Stopped> {
    let mut completion =
        Completion { usage: Usage { calls: 1, ..Usage::default() }, ..Completion::default() };
    if !chat.tools.is_empty() {
        let mut said = String::new();
        let generated = generate(&prompt::for_calls(chat), &mut |text| {
            said.push_str(text);
            if calls::may_go_on(&said) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let calls = calls::recover(&said, chat);
        if !calls.is_empty() {
            completion.usage += generated.usage;
            return Ok(Completion { reply: Reply { calls, ..Reply::default() }, ..completion });
        }
        // The prompt is counted once, so that usage tells how full the window is.
        completion.usage.output_tokens = generated.usage.output_tokens;
    }

    let answer = &mut completion.reply.text;
    let generated = generate(&prompt::for_answer(chat), &mut |text| {
        let text = if answer.is_empty() { text.trim_start() } else { text };
        if !text.is_empty() {
            answer.push_str(text);
            show(text);
        }
        ControlFlow::Continue(())
    })?;
    if answer.is_empty() {
        return Err(Stopped::Failed("the built-in model gave no answer; put it in other words".into()));
    }
    completion.usage += generated.usage;
    Ok(Completion { truncated: generated.truncated, ..completion })
}
