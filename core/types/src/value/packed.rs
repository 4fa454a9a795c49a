//! A short text as four words, for a cache of names: a hit is a multiplication and a comparison, with no call.

/// A text of up to 32 bytes: its length, and words from its two ends that cover it.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    words: [u64; 4],
    len: u32,
}

impl Packed {
    /// It equals no text.
    pub const NONE: Packed = Packed { words: [0; 4], len: u32::MAX };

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

    /// Sixteen bits.
    #[inline(always)]
    pub fn hash(&self) -> usize {
        let [a, b, c, d] = self.words;
        let first = (a ^ c.rotate_left(19)).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ b ^ d.rotate_left(41);
        ((first ^ first >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 48) as usize
    }
}

impl PartialEq for Packed {
    #[inline(always)]
    fn eq(&self, other: &Packed) -> bool {
        (0..4).fold(u64::from(self.len ^ other.len), |any, at| any | self.words[at] ^ other.words[at]) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_by_a_byte_or_in_length_pack_differently() {
        let packed = |text: &str| Packed::of(text);
        for len in 1..=32 {
            let text = "\0".repeat(len);
            assert!(packed(&text).is_some() && packed(&text) != packed(&text[1..]));
            assert!((0..len).all(|at| packed(&text) != packed(&format!("{}b{}", &text[..at], &text[at + 1..]))));
        }
        assert!(packed(&"a".repeat(33)).is_none());
    }
}
