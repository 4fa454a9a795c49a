//! The ids of [short texts](Packed) that have been looked up, one in each slot. A hit never visits the key.

use eddyline_types::value::Packed;

/// With more keys than this, the slots would crowd other state out of the cache.
pub(super) const MOST_KEYS: usize = 2048;
const MOST_SLOTS: usize = 8192;
const SLOTS_PER_KEY: usize = 16;

const EMPTY: (Packed, u32) = (Packed::NONE, 0);

#[derive(Clone, Debug, Default)]
pub(super) struct Recent {
    /// None, or a power of two.
    slots: Box<[(Packed, u32)]>,
}

impl Recent {
    #[inline(always)]
    fn place(&self, text: &Packed) -> usize {
        text.hash() & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn get(&self, text: &Packed) -> Option<u32> {
        self.slots.get(self.place(text)).filter(|(known, _)| known == text).map(|&(_, id)| id)
    }

    /// Notes the id of one of so many keys.
    pub fn set(&mut self, text: &Packed, id: u32, keys: usize) {
        // One key has no other to collide with.
        let slots = if keys == 1 { 1 } else { (keys * SLOTS_PER_KEY).next_power_of_two().min(MOST_SLOTS) };
        if self.slots.len() < slots {
            self.slots = vec![EMPTY; slots].into();
        }
        self.slots[self.place(text)] = (*text, id);
    }

    pub fn forget(&mut self, text: &str) {
        if let Some(slot) = Packed::of(text).and_then(|text| self.slots.get_mut(self.place(&text))) {
            *slot = EMPTY;
        }
    }
}
