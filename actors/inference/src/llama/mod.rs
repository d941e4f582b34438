//! The Llama architecture, as SmolLM2 uses it.
//!
//! Candle's own cannot cut its cache back to a shared prefix, copies that cache for every token, and
//! unpacks the embeddings to four bytes a weight. Here, activations are plain rows of `f32`, one a token.

mod attention;
mod matrix;
#[cfg(target_arch = "x86_64")]
mod tiles;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;

use self::{
    attention::{Past, Rotation},
    matrix::Matrix,
};
use crate::gguf::Gguf;

/// The width of an attention head, the same in every model on offer.
pub const HEAD: usize = 64;
/// It maps tokens to vectors, and vectors back to tokens.
pub const EMBEDDINGS: &str = "token_embd.weight";

/// From the publisher's `config.json`.
#[derive(Clone, Copy, Deserialize)]
pub struct Shape {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f32,
    /// It opens a turn.
    pub bos_token_id: u32,
    /// It closes a turn.
    pub eos_token_id: u32,
}

pub struct Llama {
    pub shape: Shape,
    /// A token's vector is read from the file when it is needed.
    file: Gguf,
    layers: Vec<Layer>,
    output_norm: Vec<f32>,
    output: Matrix,
}

struct Layer {
    attention_norm: Vec<f32>,
    query_key_value: Matrix,
    attention_output: Matrix,
    feed_norm: Vec<f32>,
    gate_up: Matrix,
    down: Matrix,
}

/// The tokens read so far, and what each layer remembers of them.
pub struct Cache {
    tokens: Vec<u32>,
    layers: Vec<Past>,
}

impl Llama {
    pub fn load(file: Gguf) -> Result<Self> {
        let shape: Shape = file.config()?;
        ensure!(shape.hidden_size == shape.num_attention_heads * HEAD, "its heads are not {HEAD} wide");
        let file = file.without_metadata();
        let vector = |name: &str| anyhow::Ok(file.tensor(name)?.dequantise()?.to_vec1()?);
        let layer = |index| {
            let name = |part: &str| format!("blk.{index}.{part}.weight");
            let matrix = |parts: &[&str]| Matrix::stack(parts.iter().map(|part| file.tensor(&name(part))));
            anyhow::Ok(Layer {
                attention_norm: vector(&name("attn_norm"))?,
                query_key_value: matrix(&["attn_q", "attn_k", "attn_v"])?,
                attention_output: matrix(&["attn_output"])?,
                feed_norm: vector(&name("ffn_norm"))?,
                gate_up: matrix(&["ffn_gate", "ffn_up"])?,
                down: matrix(&["ffn_down"])?,
            })
        };
        Ok(Self {
            shape,
            output: Matrix::stack([file.tensor(EMBEDDINGS)])?,
            output_norm: vector("output_norm.weight")?,
            layers: (0..shape.num_hidden_layers).into_par_iter().map(layer).collect::<Result<_>>()?,
            file,
        })
    }

    pub fn cache(&self) -> Cache {
        Cache { tokens: Vec::new(), layers: self.layers.iter().map(|_| Past::new(&self.shape)).collect() }
    }

    /// Reads tokens on from those in the cache, and returns the state after the last.
    pub fn read(&self, tokens: &[u32], cache: &mut Cache) -> Result<Vec<f32>> {
        let Shape { hidden_size, intermediate_size, rope_theta, .. } = self.shape;
        let mut states = Vec::with_capacity(tokens.len() * hidden_size);
        for &token in tokens {
            states.extend(self.file.row(EMBEDDINGS, token as usize)?.dequantise()?.to_vec1::<f32>()?);
        }
        let positions = cache.tokens.len()..cache.tokens.len() + tokens.len();
        let rotations: Vec<_> = positions.map(|position| Rotation::at(position, rope_theta)).collect();

        for (layer, past) in self.layers.iter().zip(&mut cache.layers) {
            let mut heads = layer.query_key_value.times(&self.normalised(&states, &layer.attention_norm))?;
            add(&mut states, &layer.attention_output.times(&past.attend(&mut heads, &rotations))?);

            let gate_up = layer.gate_up.times(&self.normalised(&states, &layer.feed_norm))?;
            let mut gated = vec![0.0; tokens.len() * intermediate_size];
            let rows = gated.par_chunks_mut(intermediate_size).zip(gate_up.par_chunks(2 * intermediate_size));
            rows.for_each(|(gated, gate_up)| {
                let (gate, up) = gate_up.split_at(intermediate_size);
                for (gated, (gate, up)) in gated.iter_mut().zip(gate.iter().zip(up)) {
                    *gated = up * gate / (1.0 + (-gate).exp());
                }
            });
            add(&mut states, &layer.down.times(&gated)?);
        }
        cache.tokens.extend(tokens);
        Ok(states.split_off(states.len() - hidden_size))
    }

    pub fn likeliest(&self, state: &[f32]) -> Result<u32> {
        let scores = self.output.times(&self.normalised(state, &self.output_norm))?;
        Ok((0..).zip(scores).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(token, _)| token))
    }

    fn normalised(&self, states: &[f32], weights: &[f32]) -> Vec<f32> {
        let mut normalised = Vec::with_capacity(states.len());
        for state in states.chunks(weights.len()) {
            let mean_square = state.iter().map(|x| x * x).sum::<f32>() / state.len() as f32;
            let scale = (mean_square + self.shape.rms_norm_eps).sqrt().recip();
            normalised.extend(state.iter().zip(weights).map(|(x, weight)| x * scale * weight));
        }
        normalised
    }
}

fn add(states: &mut [f32], change: &[f32]) {
    states.iter_mut().zip(change).for_each(|(state, change)| *state += change);
}

/// Turns a table of `width` columns on its side, and flattens its cells.
fn transposed<const N: usize>(cells: &[[f32; N]], width: usize) -> Vec<f32> {
    let mut turned = Vec::with_capacity(cells.len());
    for column in 0..width {
        turned.extend(cells[column..].iter().step_by(width));
    }
    turned.into_flattened()
}

impl Cache {
    /// How many tokens it has in common with the start of `tokens`.
    pub fn shared_with(&self, tokens: &[u32]) -> usize {
        self.tokens.iter().zip(tokens).take_while(|(ours, theirs)| ours == theirs).count()
    }

    pub fn truncate(&mut self, tokens: usize) {
        self.tokens.truncate(tokens);
        self.layers.iter_mut().for_each(|past| past.truncate(tokens));
    }
}
