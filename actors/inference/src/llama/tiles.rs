//! Weights laid out so that one vector instruction serves sixteen rows, in no more room than on disk.

use std::array;

use candle_core::quantized::GgmlDType;
use half::f16;
use rayon::prelude::*;

use super::{transposed, x86::Kernel};
use crate::gguf::Rows;

pub const ROWS: usize = 16;
/// Weights that share a scale.
const BLOCK: usize = 32;
/// Tokens that share the unpacking of a tile.
const GROUP: usize = 8;

/// One block of each of sixteen rows, at four bits a weight.
#[repr(C, align(32))]
pub struct Tile {
    /// `nibbles[i]` has four bytes a row: columns `4i..4i + 4` in their low halves, and the columns
    /// sixteen further on in their high halves.
    pub nibbles: [[u8; 4 * ROWS]; 4],
    pub scales: [f16; ROWS],
}

/// One block of one token's input, at eight bits a value.
pub struct Input {
    pub quads: [i32; BLOCK / 4],
    pub scale: f32,
    pub sum: i32,
}

/// A four-bit matrix. An eight-bit one is the sum of two: its high halves and its low halves.
struct Plane {
    /// The nibble that stands for 0.
    zero: i32,
    tiles: Vec<Tile>,
}

pub struct Tiles {
    kernel: Kernel,
    rows: usize,
    /// In a row.
    blocks: usize,
    planes: Vec<Plane>,
}

impl Tiles {
    /// `None` for a format or a shape that does not fit.
    pub fn new(matrix: &Rows, kernel: Kernel) -> Option<Self> {
        let (rows, blocks) = (matrix.dims[0], matrix.dims[1] / BLOCK);
        let halves = |quants: &[u8], shift: u8| {
            let nibble = |column: usize| (quants[column] ^ 0x80) >> shift & 0xf;
            array::from_fn(|column| nibble(column) | nibble(column + BLOCK / 2) << 4)
        };
        let planes = match matrix.format {
            _ if !rows.is_multiple_of(ROWS) => return None,
            GgmlDType::Q4_0 => vec![Plane::new(matrix, 8, 1.0, |quants| array::from_fn(|i| quants[i]))],
            GgmlDType::Q8_0 => vec![
                Plane::new(matrix, 8, 16.0, |quants| halves(quants, 4)),
                Plane::new(matrix, 0, 1.0, |quants| halves(quants, 0)),
            ],
            _ => return None,
        };
        Some(Self { kernel, rows, blocks, planes })
    }

    pub fn times(&self, input: &[f32]) -> Vec<f32> {
        let inputs: Vec<_> = input.as_chunks().0.par_iter().with_min_len(512).map(Input::new).collect();
        let tokens: Vec<_> = inputs.chunks(self.blocks).collect();
        let (groups, rest) = tokens.as_chunks::<GROUP>();

        let mut sums = vec![[0.0; ROWS]; self.rows / ROWS * tokens.len()];
        sums.par_chunks_mut(tokens.len()).enumerate().for_each(|(strip, sums)| {
            let (group_sums, rest_sums) = sums.as_chunks_mut::<GROUP>();
            for Plane { zero, tiles } in &self.planes {
                let tiles = &tiles[strip * self.blocks..][..self.blocks];
                for (group, sums) in groups.iter().zip(&mut *group_sums) {
                    self.kernel.accumulate(tiles, *zero, group, sums);
                }
                for (token, sums) in rest.iter().zip(&mut *rest_sums) {
                    self.kernel.accumulate(tiles, *zero, &[*token], array::from_mut(sums));
                }
            }
        });
        transposed(&sums, tokens.len())
    }
}

impl Plane {
    /// A stored block is a half-precision scale and then its quants, from which `pack` picks nibbles.
    fn new(matrix: &Rows, zero: i32, weight: f32, pack: impl Fn(&[u8]) -> [u8; BLOCK / 2]) -> Self {
        let (size, blocks) = (matrix.format.type_size(), matrix.dims[1] / BLOCK);
        let tile = |index: usize| {
            let mut tile = Tile { nibbles: [[0; 4 * ROWS]; 4], scales: [f16::ZERO; ROWS] };
            for row in 0..ROWS {
                let at = (index / blocks * ROWS + row) * blocks + index % blocks;
                let block = &matrix.bytes[at * size..][..size];
                tile.scales[row] = f16::from_f32(f16::from_le_bytes([block[0], block[1]]).to_f32() * weight);
                for (nibbles, quad) in tile.nibbles.iter_mut().zip(pack(&block[2..]).as_chunks::<4>().0) {
                    nibbles.as_chunks_mut().0[row] = *quad;
                }
            }
            tile
        };
        Self { zero, tiles: (0..matrix.dims[0] / ROWS * blocks).map(tile).collect() }
    }
}

impl Input {
    fn new(values: &[f32; BLOCK]) -> Self {
        /// Adding it leaves the nearest integer in a float's low bits, with no call to `round`.
        const ROUNDER: f32 = 12_582_912.0;
        let largest =
            f32::from_bits(values.iter().fold(0, |largest, value| value.abs().to_bits().max(largest)));
        let scale = (largest / 127.0).max(f32::MIN_POSITIVE);
        let bytes = values.map(|value| (value * scale.recip() + ROUNDER).to_bits() as u8);
        let quads = array::from_fn(|quad| i32::from_le_bytes(bytes.as_chunks().0[quad]));
        Self { quads, scale, sum: bytes.iter().map(|byte| i32::from(byte.cast_signed())).sum() }
    }
}
