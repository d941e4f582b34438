//! From a prompt to text, always by the likeliest token, reading only what is new in the prompt.

use anyhow::{Error, Result};
use perennial_protocol::usage::Usage;
use tokenizers::Tokenizer;

use super::Cancellation;
use crate::{
    chat::{Generated, Listener, Turn},
    gguf::Gguf,
    llama::{Cache, Llama},
    wire::{Chat, Stopped},
};

/// Prompt tokens that go through the model together. A cancellation waits for one batch at most.
const BATCH: usize = 64;
/// A prompt must leave this many tokens for the reply.
const REPLY_ROOM: usize = 64;
/// Prompts that share fewer tokens than this belong to different conversations.
const SAME_CONVERSATION: usize = 32;

pub struct Generator {
    model: Llama,
    tokenizer: Tokenizer,
    /// The latest first. With two, a side request such as for a title does not evict the conversation.
    caches: [Cache; 2],
}

impl Generator {
    pub fn load(file: Gguf) -> Result<Self> {
        let tokenizer = file.tokenizer()?;
        let model = Llama::load(file)?;
        Ok(Self { caches: [model.cache(), model.cache()], model, tokenizer })
    }

    pub fn generate(
        &mut self,
        prompt: &[Turn],
        limits: &Chat,
        cancellation: &Cancellation,
        listen: Listener,
    ) -> Result<Generated, Stopped> {
        let prompt = self.encode(prompt)?;
        let room = limits.context_tokens.saturating_sub(prompt.len());
        if room < REPLY_ROOM {
            return Err(Stopped::Overflow);
        }
        let cached = self.rewind(&prompt);
        let Self { model, tokenizer, caches: [cache, _] } = self;
        let mut state = Vec::new();
        for batch in prompt[cached..].chunks(BATCH) {
            cancellation.check()?;
            state = model.read(batch, cache)?;
        }

        let mut usage =
            Usage { input_tokens: prompt.len() as u64, cached_tokens: cached as u64, ..Usage::default() };
        let mut decoder = tokenizer.decode_stream(true);
        for _ in 0..limits.output_tokens.min(room) {
            cancellation.check()?;
            let token = model.likeliest(&state)?;
            usage.output_tokens += 1;
            let text = decoder.step(token).map_err(Error::from_boxed)?;
            let ends_turn = [model.shape.eos_token_id, model.shape.bos_token_id].contains(&token);
            if ends_turn || text.is_some_and(|text| listen(&text).is_break()) {
                return Ok(Generated { usage, truncated: false });
            }
            state = model.read(&[token], cache)?;
        }
        Ok(Generated { usage, truncated: true })
    }

    /// ChatML, with the last turn left open. Its markers are put in as tokens, so no text can forge them.
    fn encode(&self, prompt: &[Turn]) -> Result<Vec<u32>> {
        let text = |text: &str| self.tokenizer.encode_fast(text, false).map_err(Error::from_boxed);
        let mut tokens = Vec::new();
        for turn in prompt {
            if !tokens.is_empty() {
                tokens.push(self.model.shape.eos_token_id);
                tokens.extend(text("\n")?.get_ids());
            }
            tokens.push(self.model.shape.bos_token_id);
            tokens.extend(text(&format!("{}\n{}", turn.role, turn.text))?.get_ids());
        }
        Ok(tokens)
    }

    /// Puts the cache to use first, cut back to what it shares with the prompt. Returns how much that is.
    fn rewind(&mut self, prompt: &[u32]) -> usize {
        // The last token is always read again, for the state that it leads to.
        let known = &prompt[..prompt.len() - 1];
        let [latest, older] = self.caches.each_ref().map(|cache| cache.shared_with(known));
        if older > latest || latest < SAME_CONVERSATION.min(known.len()) {
            self.caches.swap(0, 1);
        }
        let shared = self.caches[0].shared_with(known);
        self.caches[0].truncate(shared);
        shared
    }
}
