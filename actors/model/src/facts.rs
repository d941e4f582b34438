//! What is known of a model: its window, its senses and its prices.

use serde::{Deserialize, Serialize};

use crate::catalog::Quirk;
use crate::draft::Tokens;
use crate::endpoint::Endpoint;

/// Prices are US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub context_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub sees_images: Option<bool>,
    pub takes_effort: Option<bool>,
    pub input_price: Option<f64>,
    pub cached_price: Option<f64>,
    pub output_price: Option<f64>,
}

/// Makers' list prices: the model, its window for input, its output limit, and prices for input, cached
/// input and output. All of these see images.
#[rustfmt::skip]
const USUAL: &[(&str, u64, u64, [f64; 3])] = &[
    ("claude-opus-4-6",   200_000,   128_000, [5.0, 0.5, 25.0]),
    ("claude-opus-4-5",   200_000,   64_000,  [5.0, 0.5, 25.0]),
    ("claude-opus-4-1",   200_000,   32_000,  [15.0, 1.5, 75.0]),
    ("claude-sonnet-4-6", 200_000,   64_000,  [3.0, 0.3, 15.0]),
    ("claude-sonnet-4-5", 200_000,   64_000,  [3.0, 0.3, 15.0]),
    ("claude-sonnet-4",   200_000,   64_000,  [3.0, 0.3, 15.0]),
    ("claude-haiku-4-5",  200_000,   64_000,  [1.0, 0.1, 5.0]),
    ("gpt-5.2",           272_000,   128_000, [1.75, 0.175, 14.0]),
    ("gpt-5.1",           272_000,   128_000, [1.25, 0.125, 10.0]),
    ("gpt-5",             272_000,   128_000, [1.25, 0.125, 10.0]),
    ("gpt-5-mini",        272_000,   128_000, [0.25, 0.025, 2.0]),
    ("gpt-5-nano",        272_000,   128_000, [0.05, 0.005, 0.4]),
    ("gpt-4.1",           1_047_576, 32_768,  [2.0, 0.5, 8.0]),
    ("gpt-4.1-mini",      1_047_576, 32_768,  [0.4, 0.1, 1.6]),
    ("gpt-4o",            128_000,   16_384,  [2.5, 1.25, 10.0]),
    ("gpt-4o-mini",       128_000,   16_384,  [0.15, 0.075, 0.6]),
    ("o3",                200_000,   100_000, [2.0, 0.5, 8.0]),
    ("o4-mini",           200_000,   100_000, [1.1, 0.275, 4.4]),
    ("gemini-2.5-pro",    1_048_576, 65_536,  [1.25, 0.125, 10.0]),
    ("gemini-2.5-flash",  1_048_576, 65_536,  [0.3, 0.03, 2.5]),
];

impl Facts {
    pub fn configured(endpoint: &Endpoint, model: &str) -> Self {
        let set = endpoint.settings.models.get(model).cloned().unwrap_or_default();
        Self {
            context_tokens: set.context_tokens.or(endpoint.settings.context_tokens),
            max_output_tokens: set.max_output_tokens,
            sees_images: set.sees_images,
            takes_effort: None,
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
        match row.filter(|_| endpoint.known.model.is_some() || !endpoint.local) {
            Some(&(_, window, output, [input_price, cached_price, output_price])) => Self {
                context_tokens: Some(window),
                max_output_tokens: Some(output),
                sees_images: Some(true),
                takes_effort: None,
                input_price: Some(input_price),
                cached_price: Some(cached_price),
                output_price: Some(output_price),
            },
            None => Self::default(),
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            context_tokens: self.context_tokens.or(other.context_tokens),
            max_output_tokens: self.max_output_tokens.or(other.max_output_tokens),
            sees_images: self.sees_images.or(other.sees_images),
            takes_effort: self.takes_effort.or(other.takes_effort),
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
