//! A queue of floats. It is a word smaller than a `VecDeque`, which counts with a million keys, and replaces its oldest
//! float in one step.

#[derive(Default)]
pub(super) struct Ring {
    /// None, or a power of two.
    cells: Box<[f64]>,
    head: u32,
    len: u32,
}

impl Ring {
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    fn place(&self, after_head: u32) -> usize {
        self.head.wrapping_add(after_head) as usize & self.cells.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn oldest(&self) -> Option<f64> {
        self.cells.get(self.place(0)).copied().filter(|_| self.len > 0)
    }

    /// Reads a float in each line of the cache that the oldest so many start in.
    #[inline(always)]
    pub fn preload(&self, floats: usize) -> u64 {
        const PER_LINE: u32 = 8;
        let lines = self.len.min(floats as u32).div_ceil(PER_LINE);
        (0..lines).fold(0, |all, line| all ^ self.cells[self.place(line * PER_LINE)].to_bits())
    }

    #[inline(always)]
    pub fn push(&mut self, x: f64) {
        if self.len() == self.cells.len() {
            self.grow();
        }
        self.cells[self.place(self.len)] = x;
        self.len += 1;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<f64> {
        let oldest = self.oldest()?;
        (self.head, self.len) = (self.head.wrapping_add(1), self.len - 1);
        Some(oldest)
    }

    /// Drops the oldest, which must be there, and adds a float.
    #[inline(always)]
    pub fn replace(&mut self, x: f64) {
        self.cells[self.place(self.len)] = x;
        self.head = self.head.wrapping_add(1);
    }

    /// Oldest first.
    pub fn to_vec(&self) -> Vec<f64> {
        (0..self.len).map(|at| self.cells[self.place(at)]).collect()
    }

    #[cold]
    fn grow(&mut self) {
        let mut cells = vec![0.0; (2 * self.len()).max(4)];
        let (newer, older) = self.cells.split_at(if self.len == 0 { 0 } else { self.place(0) });
        cells[..older.len()].copy_from_slice(older);
        cells[older.len()..self.len()].copy_from_slice(newer);
        (self.cells, self.head) = (cells.into(), 0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn it_is_a_queue_through_growth_and_the_wrapping_of_its_head() {
        let (mut ring, mut plain) = (Ring::default(), VecDeque::new());
        for turn in 0..2_000u32 {
            if ring.head == 0 {
                ring.head = (ring.cells.len() as u32).wrapping_neg();
            }
            match turn.pow(2) / 7 % 5 {
                0 => assert_eq!(ring.pop(), plain.pop_front()),
                1 if plain.pop_front().is_some() => {
                    ring.replace(turn.into());
                    plain.push_back(turn.into());
                }
                _ => {
                    ring.push(turn.into());
                    plain.push_back(turn.into());
                }
            }
        }
        assert!(plain.len() > 100 && std::iter::from_fn(|| ring.pop()).eq(plain));
    }
}
