//! A vector that grows a page at a time, so that no event waits for the state of a million keys to be moved.

use std::ops::{Index, IndexMut};

const PAGE: usize = 4096;

#[derive(Clone, Debug)]
pub(crate) struct Paged<T> {
    /// The first page is reached without a detour, and grows as any vector does.
    first: Vec<T>,
    rest: Vec<Vec<T>>,
}

impl<T> Default for Paged<T> {
    fn default() -> Paged<T> {
        Paged { first: Vec::new(), rest: Vec::new() }
    }
}

impl<T> Paged<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.rest.last().map_or(self.first.len(), |last| self.rest.len() * PAGE + last.len())
    }

    pub fn push(&mut self, item: T) {
        if self.rest.last().unwrap_or(&self.first).len() == PAGE {
            self.rest.push(Vec::with_capacity(PAGE));
        }
        // A live run can have thousands of engines with one key each, and a vector would start with room for four.
        if self.first.capacity() == 0 {
            self.first.reserve_exact(1);
        }
        self.rest.last_mut().unwrap_or(&mut self.first).push(item);
    }

    /// Adds default items until there are at least `len`.
    #[inline(always)]
    pub fn pad(&mut self, len: usize)
    where
        T: Default,
    {
        #[inline(never)]
        fn grow<T: Default>(items: &mut Paged<T>, len: usize) {
            (items.len()..len).for_each(|_| items.push(T::default()));
        }
        if self.first.len() < len {
            grow(self, len);
        }
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Option<&T> {
        self.first.get(at).or_else(|| self.rest.get((at / PAGE).wrapping_sub(1))?.get(at % PAGE))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.first.iter().chain(self.rest.iter().flatten())
    }
}

impl<T> Index<usize> for Paged<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, at: usize) -> &T {
        self.first.get(at).unwrap_or_else(|| &self.rest[at / PAGE - 1][at % PAGE])
    }
}

impl<T> IndexMut<usize> for Paged<T> {
    #[inline(always)]
    fn index_mut(&mut self, at: usize) -> &mut T {
        self.first.get_mut(at).unwrap_or_else(|| &mut self.rest[at / PAGE - 1][at % PAGE])
    }
}
