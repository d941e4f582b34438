//! Causal attention with rotary positions, over keys and values kept as bfloat16.

use std::array;

use half::bf16;
use rayon::prelude::*;

#[cfg(target_arch = "x86_64")]
use super::x86::with_wide_vectors;
use super::{HEAD, Shape, transposed};

type Head = [f32; HEAD];
type Stored = [bf16; HEAD];

/// The sine and cosine for each pair of a head's values, at one position.
pub struct Rotation([(f32, f32); HEAD / 2]);

impl Rotation {
    pub fn at(position: usize, base: f32) -> Self {
        Self(array::from_fn(|pair| (position as f32 * base.powf(-2.0 * pair as f32 / HEAD as f32)).sin_cos()))
    }

    fn turn(&self, head: &mut Head) {
        for ([x, y], (sin, cos)) in head.as_chunks_mut().0.iter_mut().zip(self.0) {
            (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
        }
    }
}

/// What one layer remembers: for each key head, a key and a value for every token.
pub struct Past {
    query_heads: usize,
    keys: Vec<Vec<Stored>>,
    values: Vec<Vec<Stored>>,
}

impl Past {
    pub fn new(shape: &Shape) -> Self {
        let empty = vec![Vec::new(); shape.num_key_value_heads];
        Self { query_heads: shape.num_attention_heads, keys: empty.clone(), values: empty }
    }

    pub fn truncate(&mut self, tokens: usize) {
        self.keys.iter_mut().chain(&mut self.values).for_each(|head| head.truncate(tokens));
    }

    /// Each row of `heads` holds a new token's queries, keys and values. Returns what each token attends to.
    pub fn attend(&mut self, heads: &mut [f32], rotations: &[Rotation]) -> Vec<f32> {
        let (queries, keys, before) = (self.query_heads, self.keys.len(), self.keys[0].len());
        let (heads, width) = (heads.as_chunks_mut::<HEAD>().0, queries + 2 * keys);
        for (row, rotation) in heads.chunks_mut(width).zip(rotations) {
            row[..queries + keys].iter_mut().for_each(|head| rotation.turn(head));
            for (kept, head) in self.keys.iter_mut().chain(&mut self.values).zip(&row[queries..]) {
                kept.push(head.map(bf16::from_f32));
            }
        }

        let mut by_head = vec![[0.0; HEAD]; queries * rotations.len()];
        by_head.par_chunks_mut(rotations.len()).enumerate().for_each(|(head, attended)| {
            let group = head / (queries / keys);
            for (token, attended) in attended.iter_mut().enumerate() {
                let (query, seen) = (&heads[token * width + head], ..=before + token);
                *attended = with_wide_vectors(
                    #[inline(always)]
                    || blend(query, &self.keys[group][seen], &self.values[group][seen]),
                );
            }
        });
        transposed(&by_head, rotations.len())
    }
}

/// The values, each weighted by how well its key matches the query.
#[inline(always)]
fn blend(query: &Head, keys: &[Stored], values: &[Stored]) -> Head {
    let mut scores = vec![0.0; keys.len()];
    for (score, key) in scores.iter_mut().zip(keys) {
        *score = dot(query, key) / (HEAD as f32).sqrt();
    }
    let best = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = (*score - best).exp());
    let total: f32 = scores.iter().sum();
    let mut blend = [0.0; HEAD];
    for (weight, value) in scores.iter().zip(values) {
        for (sum, value) in blend.iter_mut().zip(value) {
            *sum += weight * widen(*value);
        }
    }
    blend.map(|sum| sum / total)
}

/// Summed in lanes, which the compiler may not do by itself since it changes the rounding.
#[inline(always)]
fn dot(query: &Head, key: &Stored) -> f32 {
    let mut lanes = [0.0; 8];
    for (query, key) in query.as_chunks::<8>().0.iter().zip(key.as_chunks::<8>().0) {
        for lane in 0..8 {
            lanes[lane] += query[lane] * widen(key[lane]);
        }
    }
    lanes.iter().sum()
}

/// Unlike `to_f32`, it has no branch for NaN.
#[inline(always)]
fn widen(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}

#[cfg(not(target_arch = "x86_64"))]
fn with_wide_vectors<R>(work: impl FnOnce() -> R) -> R {
    work()
}
