//! Many [`Frozen`] totals as a structure of arrays, so that loops which bound or round them vectorise.
//!
//! WebAssembly is built with `simd128`. On x86-64 each loop is also built for AVX2, which is chosen at run time if the
//! processor has it. Every build does the same arithmetic, so the results are the same.

use multiversion::multiversion;

use super::{Frozen, Statistic, Unit};

const BLOCK: usize = 64;

/// For fewer totals than this, rounding each alone is quicker than the vector loop.
const LEAST_FOR_VECTORS: usize = 4;

#[derive(Clone)]
struct Block {
    counts: [u64; BLOCK],
    sums: [[u64; BLOCK]; 2],
    squares: [[u64; BLOCK]; 3],
    scales: [i64; BLOCK],
}

impl Block {
    const EMPTY: Block =
        Block { counts: [0; BLOCK], sums: [[0; BLOCK]; 2], squares: [[0; BLOCK]; 3], scales: [0; BLOCK] };

    #[inline(always)]
    fn get(&self, at: usize) -> Frozen {
        let (Block { sums, squares, .. }, count, scale) = (self, self.counts[at], self.scales[at]);
        Frozen {
            count,
            sum: [sums[0][at], sums[1][at]],
            squares: [squares[0][at], squares[1][at], squares[2][at]],
            scale,
        }
    }

    #[inline(always)]
    fn set(&mut self, at: usize, frozen: Frozen) {
        (self.counts[at], self.scales[at]) = (frozen.count, frozen.scale);
        [self.sums[0][at], self.sums[1][at]] = frozen.sum;
        [self.squares[0][at], self.squares[1][at], self.squares[2][at]] = frozen.squares;
    }
}

/// Sets each element of `$out` to `$body` for the matching totals. The loop is repeated for each statistic, so that the
/// statistic is a constant in it and the loop has no branch.
macro_rules! fill {
    ($out:expr, $block:expr, $of:ident, $frozen:ident => $body:expr) => {
        fill!($out, $block, $of, $frozen => $body, Sum Mean VarPop VarSamp)
    };
    ($out:expr, $block:expr, $of:ident, $frozen:ident => $body:expr, $($statistic:ident)*) => {
        match $of {
            $(Statistic::$statistic => {
                for at in 0..$out.len().min(BLOCK) {
                    let ($of, $frozen) = (Statistic::$statistic, $block.get(at));
                    $out[at] = $body;
                }
            })*
        }
    };
}

#[multiversion(targets("x86_64+avx2"))]
fn bound(block: &Block, of: Statistic, out: &mut [(f64, f64)]) {
    fill!(out, block, of, frozen => frozen.bounds(of, Unit::One));
}

/// Returns whether any result is NaN, and so must be rounded the slow way.
#[multiversion(targets("x86_64+avx2"))]
fn try_round(block: &Block, of: Statistic, out: &mut [f64]) -> bool {
    fill!(out, block, of, frozen => frozen.try_round(of));
    out.iter().fold(false, |any, x| any | x.is_nan())
}

#[derive(Default)]
pub struct Snapshots {
    blocks: Vec<Block>,
    len: usize,
}

impl Snapshots {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Empties it, and makes room for as many as will be pushed.
    #[inline]
    pub fn reset(&mut self, room: usize) {
        self.len = 0;
        if self.blocks.len() * BLOCK < room {
            self.blocks.resize(room.div_ceil(BLOCK), Block::EMPTY);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, frozen: Frozen) {
        self.blocks[self.len / BLOCK].set(self.len % BLOCK, frozen);
        self.len += 1;
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Frozen {
        self.blocks[at / BLOCK].get(at % BLOCK)
    }

    /// Drops all but those listed, which are in ascending order.
    pub fn retain(&mut self, picked: &[u32]) {
        if picked.len() < self.len {
            self.len = 0;
            picked.iter().for_each(|&at| self.push(self.get(at as usize)));
        }
    }

    /// Sets `out` to the [`Frozen::bounds`] of each.
    pub fn bounds(&self, of: Statistic, unit: Unit, out: &mut Vec<(f64, f64)>) {
        out.resize(self.len, (0.0, 0.0));
        match unit {
            Unit::One => self.blocks.iter().zip(out.chunks_mut(BLOCK)).for_each(|(block, out)| bound(block, of, out)),
            Unit::Micros => (0..self.len).for_each(|at| out[at] = self.get(at).bounds(of, unit)),
        }
    }

    /// Sets `out` to the [`Frozen::round`] of each.
    pub fn round(&self, of: Statistic, unit: Unit, out: &mut Vec<f64>) {
        out.clear();
        if self.len < LEAST_FOR_VECTORS || unit != Unit::One {
            return (0..self.len).for_each(|at| out.push(self.round_one(at, of, unit)));
        }
        out.resize(self.len, 0.0);
        for ((first, block), out) in (0..).step_by(BLOCK).zip(&self.blocks).zip(out.chunks_mut(BLOCK)) {
            if try_round(block, of, out) {
                let undecided = (first..).zip(out).filter(|(_, x)| x.is_nan());
                undecided.for_each(|(at, x)| *x = self.round_one(at, of, unit));
            }
        }
    }

    #[inline(never)]
    fn round_one(&self, at: usize, of: Statistic, unit: Unit) -> f64 {
        self.get(at).round(of, unit)
    }
}
