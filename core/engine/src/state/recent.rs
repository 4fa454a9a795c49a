//! The ids of short texts that have been looked up, one in each slot. Such a text fits in four words, so a hit is a
//! multiplication and a comparison, and never visits the key.

/// With more keys than this, the slots would crowd other state out of the cache.
pub(super) const MOST_KEYS: usize = 2048;
const MOST_SLOTS: usize = 8192;
const SLOTS_PER_KEY: usize = 16;

/// A text of up to 32 bytes: its length, and words from its two ends that cover it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packed {
    words: [u64; 4],
    len: u32,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    words: [u64; 4],
    len: u32,
    id: u32,
}

const EMPTY: Slot = Slot { words: [0; 4], len: u32::MAX, id: 0 };

impl Packed {
    #[inline(always)]
    pub fn of(text: &str) -> Option<Packed> {
        let (bytes, word) = (text.as_bytes(), |bytes: &[u8; 8]| u64::from_le_bytes(*bytes));
        let words = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(first), Some(last)) if bytes.len() <= 16 => [word(first), word(last), 0, 0],
            (Some(first), Some(last)) if bytes.len() <= 32 => {
                [word(first), word(last), word(bytes[8..].first_chunk()?), word(bytes[..bytes.len() - 8].last_chunk()?)]
            }
            (Some(_), _) => return None,
            _ => match (bytes.first_chunk(), bytes.last_chunk()) {
                (Some(first), Some(last)) => {
                    [u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into(), 0, 0]
                }
                _ => [bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0, 0, 0],
            },
        };
        Some(Packed { words, len: bytes.len() as u32 })
    }

    #[inline(always)]
    fn hash(&self) -> usize {
        let [a, b, c, d] = self.words;
        let first = (a ^ c.rotate_left(19)).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ b ^ d.rotate_left(41);
        ((first ^ first >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 48) as usize
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Recent {
    /// None, or a power of two.
    slots: Box<[Slot]>,
}

impl Recent {
    #[inline(always)]
    fn place(&self, text: &Packed) -> usize {
        text.hash() & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn get(&self, text: &Packed) -> Option<u32> {
        let slot = self.slots.get(self.place(text))?;
        let differences = (0..4).fold(u64::from(slot.len ^ text.len), |any, at| any | slot.words[at] ^ text.words[at]);
        (differences == 0).then_some(slot.id)
    }

    /// Notes the id of one of so many keys.
    pub fn set(&mut self, text: &Packed, id: u32, keys: usize) {
        // One key has no other to collide with.
        let slots = if keys == 1 { 1 } else { (keys * SLOTS_PER_KEY).next_power_of_two().min(MOST_SLOTS) };
        if self.slots.len() < slots {
            self.slots = vec![EMPTY; slots].into();
        }
        self.slots[self.place(text)] = Slot { words: text.words, len: text.len, id };
    }

    pub fn forget(&mut self, text: &str) {
        if let Some(slot) = Packed::of(text).and_then(|text| self.slots.get_mut(self.place(&text))) {
            *slot = EMPTY;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_by_a_byte_or_in_length_pack_differently() {
        let packed = |text: &str| Packed::of(text).map(|packed| (packed.words, packed.len));
        for len in 1..=32 {
            let text = "\0".repeat(len);
            assert!(packed(&text).is_some() && packed(&text) != packed(&text[1..]));
            assert!((0..len).all(|at| packed(&text) != packed(&format!("{}b{}", &text[..at], &text[at + 1..]))));
        }
        assert!(packed(&"a".repeat(33)).is_none());
    }
}
