//! Vector instructions chosen at run time, since `cargo install` builds for the oldest processors.
//!
//! All of the crate's `unsafe` is here: calls to functions for features that were detected, and
//! transmutes between vectors and arrays of numbers, where sizes match and every bit pattern is valid.

use std::{arch::x86_64::*, mem::transmute};

use half::f16;

use super::tiles::{Input, ROWS, Tile};

/// Proof that the processor has a set of instructions.
#[derive(Clone, Copy)]
pub struct Kernel(Instructions);

#[derive(Clone, Copy)]
enum Instructions {
    Avx512,
    Avx2,
}

type Sums = [f32; ROWS];

/// How many tiles ahead memory is asked for. Decoding is bound by the memory's speed.
const AHEAD: usize = 8;

impl Kernel {
    /// The fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        let avx512 = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
        [avx512.then_some(Instructions::Avx512), avx2.then_some(Instructions::Avx2)]
            .into_iter()
            .flatten()
            .map(Self)
    }

    /// Adds the product of a strip of tiles and each token's inputs to that token's sums.
    pub fn accumulate<const N: usize>(
        self,
        tiles: &[Tile],
        zero: i32,
        tokens: &[&[Input]; N],
        sums: &mut [Sums; N],
    ) {
        // SAFETY: only `available` makes a `Kernel`, having detected what its function enables.
        match self.0 {
            Instructions::Avx512 => unsafe { avx512(tiles, zero, tokens, sums) },
            Instructions::Avx2 => unsafe { avx2(tiles, zero, tokens, sums) },
        }
    }
}

/// Lets the compiler use AVX2, if there is any, for what is inlined into `work`.
pub fn with_wide_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2")]
    fn wide<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    // SAFETY: the feature is detected first.
    if is_x86_feature_detected!("avx2") { unsafe { wide(work) } } else { work() }
}

#[target_feature(enable = "sse")]
fn prefetch_after(tile: &Tile) {
    let ahead = std::ptr::from_ref(tile).wrapping_add(AHEAD).cast::<i8>();
    for line in 0..size_of::<Tile>().div_ceil(64) {
        _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(line * 64));
    }
}

#[target_feature(enable = "avx512f,avx512vnni")]
fn avx512<const N: usize>(tiles: &[Tile], zero: i32, tokens: &[&[Input]; N], sums: &mut [Sums; N]) {
    let mask = _mm512_set1_epi8(0xf);
    // SAFETY: numbers to vectors, and back at the end.
    let mut totals = sums.map(|sums| unsafe { transmute::<Sums, __m512>(sums) });
    for (block, tile) in tiles.iter().enumerate() {
        prefetch_after(tile);
        // SAFETY: numbers to vectors.
        let (packed, scales) = unsafe {
            (
                transmute::<[[u8; 64]; 4], [__m512i; 4]>(tile.nibbles),
                transmute::<[f16; ROWS], __m256i>(tile.scales),
            )
        };
        let scales = _mm512_cvtph_ps(scales);
        for (total, token) in totals.iter_mut().zip(tokens) {
            let input = &token[block];
            let mut dot = _mm512_set1_epi32(-zero * input.sum);
            for (quad, &packed) in packed.iter().enumerate() {
                let low = _mm512_and_si512(packed, mask);
                let high = _mm512_and_si512(_mm512_srli_epi32::<4>(packed), mask);
                dot = _mm512_dpbusd_epi32(dot, low, _mm512_set1_epi32(input.quads[quad]));
                dot = _mm512_dpbusd_epi32(dot, high, _mm512_set1_epi32(input.quads[quad + 4]));
            }
            let scales = _mm512_mul_ps(scales, _mm512_set1_ps(input.scale));
            *total = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dot), scales, *total);
        }
    }
    *sums = totals.map(|total| unsafe { transmute::<__m512, Sums>(total) });
}

/// Its vectors hold eight rows, so it takes each tile in two halves.
#[target_feature(enable = "avx2,fma,f16c")]
fn avx2<const N: usize>(tiles: &[Tile], zero: i32, tokens: &[&[Input]; N], sums: &mut [Sums; N]) {
    let mask = _mm256_set1_epi8(0xf);
    // SAFETY: numbers to vectors, and back at the end.
    let mut totals = sums.map(|sums| unsafe { transmute::<Sums, [__m256; 2]>(sums) });
    for (block, tile) in tiles.iter().enumerate() {
        prefetch_after(tile);
        // SAFETY: numbers to vectors.
        let (packed, scales) = unsafe {
            (
                transmute::<[[u8; 64]; 4], [[__m256i; 2]; 4]>(tile.nibbles),
                transmute::<[f16; ROWS], [__m128i; 2]>(tile.scales),
            )
        };
        for half in 0..2 {
            let scales = _mm256_cvtph_ps(scales[half]);
            for (total, token) in totals.iter_mut().zip(tokens) {
                let input = &token[block];
                // Sixteen products of at most 15 times 127 fit in sixteen bits.
                let mut pairs = _mm256_setzero_si256();
                for (quad, packed) in packed.iter().enumerate() {
                    let low = _mm256_and_si256(packed[half], mask);
                    let high = _mm256_and_si256(_mm256_srli_epi32::<4>(packed[half]), mask);
                    let low = _mm256_maddubs_epi16(low, _mm256_set1_epi32(input.quads[quad]));
                    let high = _mm256_maddubs_epi16(high, _mm256_set1_epi32(input.quads[quad + 4]));
                    pairs = _mm256_add_epi16(pairs, _mm256_add_epi16(low, high));
                }
                let dot = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
                let dot = _mm256_add_epi32(dot, _mm256_set1_epi32(-zero * input.sum));
                let scales = _mm256_mul_ps(scales, _mm256_set1_ps(input.scale));
                total[half] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dot), scales, total[half]);
            }
        }
    }
    *sums = totals.map(|total| unsafe { transmute::<[__m256; 2], Sums>(total) });
}
