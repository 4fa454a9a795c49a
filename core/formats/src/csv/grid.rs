//! Finds the cells of many plain rows at once: rows that are one line each, with no quote and a cell for every column.
//!
//! The text is compared 64 bytes at a time, with SIMD, and each match is a bit of a word. That has no
//! branch for each byte or cell, where [`Splitter`](super::split::Splitter) mispredicts one for every cell's end.

use eddyline_types::scan::Cell;
use wide::u8x16;

use super::split::{Splitter, trimmed};

const CHUNK: usize = 64;

/// How much text is looked through at one go.
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Grid {
    /// Where each cell starts in the text, row by row, and then where the next row does. What follows is left over.
    starts: Vec<usize>,
    width: usize,
    pub rows: usize,
}

impl Grid {
    /// Takes the plain rows from `at` on, up to `most_rows`. It may leave out those in the last few bytes.
    pub(super) fn scan(&mut self, splitter: &Splitter, bytes: &[u8], at: usize, width: usize, most_rows: usize) {
        let (wanted, mut found) = (most_rows * width + 1, 1);
        self.starts.resize(self.starts.len().max(wanted + 2 * CHUNK), 0);
        self.starts[0] = at;
        let chunks = bytes[at..bytes.len().min(at + MOST_BYTES)].as_chunks::<CHUNK>().0;
        let [delimiter, line_end, quote] = [splitter.delimiter, b'\n', b'"'].map(u8x16::splat);
        for (after, chunk) in (at + 1..).step_by(CHUNK).zip(chunks) {
            let mut marks = 0;
            for (shift, &bytes) in (0..).step_by(16).zip(chunk.as_chunks().0) {
                // A quote counts as the end of a cell, so that its row is not plain.
                let bytes = u8x16::from_array(bytes);
                let ends = bytes.simd_eq(delimiter) | bytes.simd_eq(line_end) | bytes.simd_eq(quote);
                marks |= u64::from(ends.to_bitmask()) << shift;
            }
            let mut place = found;
            found += marks.count_ones() as usize;
            // Writing a few too many costs less than a branch on their number.
            while marks != 0 {
                for start in &mut self.starts[place..place + 8] {
                    (*start, marks) = (after + marks.trailing_zeros() as usize, marks & marks.wrapping_sub(1));
                }
                place += 8;
            }
            if found >= wanted {
                break;
            }
        }
        let mut start = at;
        let is_plain = |next: &&[usize]| {
            let Some((&end, inner)) = next.split_last() else { return false };
            let start = std::mem::replace(&mut start, end);
            inner.iter().all(|&next| bytes[next - 1] == splitter.delimiter)
                && bytes[end - 1] == b'\n'
                && bytes[start] != b'#'
                && end - start <= splitter.longest
        };
        self.rows = self.starts[1..found.min(wanted)].chunks_exact(width).take_while(is_plain).count();
        self.width = width;
    }

    /// Where a row starts. That after the last has a start too.
    pub fn start_of(&self, row: usize) -> usize {
        self.starts[row * self.width]
    }

    /// The bounds of the cells at one place in each row, with any padding.
    #[inline(always)]
    pub fn column(&self, place: usize) -> impl Iterator<Item = (usize, usize)> {
        let (starts, width) = (&self.starts[..], self.width);
        (0..self.rows).map(move |row| (starts[row * width + place], starts[row * width + place + 1] - 1))
    }

    /// The text of a cell, without its padding.
    #[inline(always)]
    pub fn cell(text: &str, (start, end): (usize, usize)) -> &str {
        let Cell { start, end, .. } = trimmed(text, start, end);
        &text[start..end]
    }
}
