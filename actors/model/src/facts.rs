//! What is known of a model: its window, its senses and its prices.

use serde::{Deserialize, Serialize};

use crate::catalog::{Known, Quirk};
use crate::draft::Tokens;
use crate::endpoint::Endpoint;

/// Prices are US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub context_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub sees_images: Option<bool>,

    pub input_price: Option<f64>,
    pub cached_price: Option<f64>,
    pub output_price: Option<f64>,
}

/// A model, its window for input, its output limit, whether it sees, and its list prices for input, cached
/// input and output. The figures are mostly from models.dev, as of July 2026.
#[rustfmt::skip]
const USUAL: &[(&str, u64, u64, bool, [f64; 3])] = &[
    ("claude-fable-5",          1_000_000, 128_000, true,  [10.0, 1.0, 50.0]),
    ("claude-sonnet-5",         1_000_000, 128_000, true,  [2.0, 0.2, 10.0]),
    ("claude-opus-4-8",         1_000_000, 128_000, true,  [5.0, 0.5, 25.0]),
    ("claude-opus-4-7",         1_000_000, 128_000, true,  [5.0, 0.5, 25.0]),
    ("claude-opus-4-6",         1_000_000, 128_000, true,  [5.0, 0.5, 25.0]),
    ("claude-opus-4-5",         200_000,   64_000,  true,  [5.0, 0.5, 25.0]),
    ("claude-sonnet-4-6",       1_000_000, 64_000,  true,  [3.0, 0.3, 15.0]),
    ("claude-sonnet-4-5",       200_000,   64_000,  true,  [3.0, 0.3, 15.0]),
    ("claude-haiku-4-5",        200_000,   64_000,  true,  [1.0, 0.1, 5.0]),
    ("gpt-5.5",                 272_000,   128_000, true,  [5.0, 0.5, 30.0]),
    ("gpt-5.4",                 272_000,   128_000, true,  [2.5, 0.25, 15.0]),
    ("gpt-5.4-mini",            272_000,   128_000, true,  [0.75, 0.075, 4.5]),
    ("gpt-5.4-nano",            272_000,   128_000, true,  [0.2, 0.02, 1.25]),
    ("gpt-5.2",                 272_000,   128_000, true,  [1.75, 0.175, 14.0]),
    ("gpt-5.1",                 272_000,   128_000, true,  [1.25, 0.125, 10.0]),
    ("gpt-5",                   272_000,   128_000, true,  [1.25, 0.125, 10.0]),
    ("gpt-5-mini",              272_000,   128_000, true,  [0.25, 0.025, 2.0]),
    ("gpt-5-nano",              272_000,   128_000, true,  [0.05, 0.005, 0.4]),
    ("gpt-4.1",                 1_047_576, 32_768,  true,  [2.0, 0.5, 8.0]),
    ("gpt-4.1-mini",            1_047_576, 32_768,  true,  [0.4, 0.1, 1.6]),
    ("gpt-4o",                  128_000,   16_384,  true,  [2.5, 1.25, 10.0]),
    ("gpt-4o-mini",             128_000,   16_384,  true,  [0.15, 0.075, 0.6]),
    ("o3",                      200_000,   100_000, true,  [2.0, 0.5, 8.0]),
    ("o4-mini",                 200_000,   100_000, true,  [1.1, 0.275, 4.4]),
    ("gemini-3.5-flash",        1_048_576, 65_536,  true,  [1.5, 0.15, 9.0]),
    ("gemini-3.1-pro-preview",  1_048_576, 65_536,  true,  [2.0, 0.2, 12.0]),
    ("gemini-3.1-flash-lite",   1_048_576, 65_536,  true,  [0.25, 0.025, 1.5]),
    ("gemini-2.5-pro",          1_048_576, 65_536,  true,  [1.25, 0.125, 10.0]),
    ("gemini-2.5-flash",        1_048_576, 65_536,  true,  [0.3, 0.03, 2.5]),
    ("deepseek-v4-pro",         1_000_000, 384_000, false, [0.435, 0.003625, 0.87]),
    ("deepseek-v4-flash",       1_000_000, 384_000, false, [0.14, 0.0028, 0.28]),
    ("kimi-k2.6",               262_144,   262_144, true,  [0.95, 0.16, 4.0]),
    ("glm-5.2",                 1_000_000, 131_072, false, [1.4, 0.26, 4.4]),
    ("MiniMax-M3",              1_000_000, 128_000, true,  [0.3, 0.06, 1.2]),
    ("qwen3.7-plus",            1_000_000, 65_536,  true,  [0.5, 0.05, 3.0]),
    ("grok-4.3",                1_000_000, 30_000,  true,  [1.25, 0.2, 2.5]),
    ("mistral-medium-latest",   262_144,   262_144, true,  [0.4, 0.4, 2.0]),
    ("gpt-oss-120b",            131_072,   32_768,  false, [0.15, 0.075, 0.6]),
];

impl Facts {
    pub fn configured(endpoint: &Endpoint, model: &str) -> Self {
        let set = endpoint.settings.models.get(model).cloned().unwrap_or_default();
        Self {
            context_tokens: set.context_tokens.or(endpoint.settings.context_tokens),
            max_output_tokens: set.max_output_tokens,
            sees_images: set.sees_images,

            input_price: set.input_price,
            cached_price: set.cached_price,
            output_price: set.output_price,
        }
    }

    /// A model is known by its name, with or without its date.
    pub fn usual(endpoint: &Endpoint, model: &str) -> Self {
        let model = model.rsplit('/').next().unwrap_or(model);
        let model = model.rsplit("anthropic.").next().unwrap_or(model);
        let dated = |rest: &str| rest.is_empty() || rest.starts_with("-20") || rest.starts_with("@20");
        let row = USUAL.iter().find(|(name, ..)| model.strip_prefix(name).is_some_and(dated));
        // Whatever a server of the user's own calls its model, its window and price are its own.
        let row = row
            .filter(|_| endpoint.known != &Known::OTHER && endpoint.known.host.is_none() || !endpoint.local);
        let Some(&(_, window, output, sees, prices)) = row else { return Self::default() };
        let [input_price, cached_price, output_price] =
            prices.map(|price| (!endpoint.is_prepaid()).then_some(price));
        Self {
            context_tokens: Some(window),
            max_output_tokens: Some(output),
            sees_images: Some(sees),
            input_price,
            cached_price,
            output_price,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            context_tokens: self.context_tokens.or(other.context_tokens),
            max_output_tokens: self.max_output_tokens.or(other.max_output_tokens),
            sees_images: self.sees_images.or(other.sees_images),

            input_price: self.input_price.or(other.input_price),
            cached_price: self.cached_price.or(other.cached_price),
            output_price: self.output_price.or(other.output_price),
        }
    }

    /// An overflow corrects a guess that is too large, except at Ollama, which cuts the prompt unasked.
    pub fn window(&self, endpoint: &Endpoint) -> u64 {
        self.context_tokens.unwrap_or(if endpoint.has(Quirk::OllamaPs) { 4096 } else { 128_000 })
    }

    /// In US dollars.
    pub fn cost(&self, tokens: &Tokens) -> f64 {
        const CACHE_WRITE_PREMIUM: f64 = 0.25;
        let input = self.input_price.unwrap_or_default();
        let millionths = tokens.input.saturating_sub(tokens.cached) as f64 * input
            + tokens.cache_written as f64 * input * CACHE_WRITE_PREMIUM
            + tokens.cached as f64 * self.cached_price.unwrap_or(input)
            + tokens.output as f64 * self.output_price.unwrap_or_default();
        tokens.billed.unwrap_or(millionths / 1e6)
    }
}
