//! Keys, their hashes, and the columns that they come from.

use std::hash::{BuildHasher, Hasher};
use std::ops::Deref;

use eddyline_types::data::{Cells, Frame};
use eddyline_types::value::Value;
use foldhash::fast::FixedState;
use smallvec::SmallVec;

/// No larger than a value. The keys of one table have one length, so they order part by part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    One(Value),
    Other(Box<[Value]>),
}

impl From<&[Value]> for Key {
    fn from(parts: &[Value]) -> Key {
        if let [only] = parts { Key::One(only.clone()) } else { Key::Other(parts.into()) }
    }
}

impl Deref for Key {
    type Target = [Value];

    #[inline(always)]
    fn deref(&self) -> &[Value] {
        match self {
            Key::One(only) => std::slice::from_ref(only),
            Key::Other(parts) => parts,
        }
    }
}

/// The columns of a frame that make up a key.
pub struct KeyColumns<'a>(pub(super) SmallVec<[Cells<'a>; 2]>);

impl<'a> KeyColumns<'a> {
    #[inline]
    pub fn new(frame: &Frame<'a>, columns: &[usize]) -> KeyColumns<'a> {
        let mut key = KeyColumns(SmallVec::new());
        columns.iter().for_each(|&column| key.0.push(frame.columns[column]));
        key
    }

    pub fn one(column: Cells<'a>) -> KeyColumns<'a> {
        KeyColumns(SmallVec::from_slice(&[column]))
    }

    /// The key of a row, on the stack unless it has many parts.
    #[inline]
    pub fn at(&self, row: usize) -> SmallVec<[Value; 4]> {
        let mut key = SmallVec::new();
        self.0.iter().for_each(|column| key.push(column.get(row)));
        key
    }

    /// Sets `hashes` to the [`hash`] of the keys of `len` rows.
    #[inline]
    pub fn hash_all(&self, len: usize, hashes: &mut Vec<u32>) {
        hashes.clear();
        hashes.resize(len, 0);
        for &column in &self.0 {
            match column {
                Cells::Text(cells) => hashes.iter_mut().zip(cells).for_each(|(it, text)| *it = with_text(*it, text)),
                Cells::NullableText(cells) => hashes.iter_mut().zip(cells.iter()).for_each(|(it, text)| {
                    *it = text.map_or_else(|| with_part(*it, &Value::Null), |text| with_text(*it, text));
                }),
                Cells::Int(cells) => {
                    hashes.iter_mut().zip(cells.iter()).for_each(|(it, n)| *it = with_part(*it, &n.copied().into()));
                }
                other => hashes.iter_mut().zip(0..).for_each(|(it, row)| *it = with_part(*it, &other.get(row))),
            }
        }
    }
}

/// The low bits of the quick hash cluster for names that differ in a digit or two, and a table then probes far longer.
#[inline(always)]
fn mixed(before: u32, hash: u64) -> u32 {
    ((hash ^ u64::from(before)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

#[inline(always)]
pub(super) fn with_text(before: u32, text: &str) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(text.as_bytes());
    mixed(before, hasher.finish())
}

#[inline(always)]
fn with_part(before: u32, part: &Value) -> u32 {
    let hash_word = |word: u64| mixed(before, FixedState::default().hash_one(word));
    match part {
        Value::Text(text) => with_text(before, text),
        // An integer that equals a float converts to it exactly.
        Value::Int(n) => hash_word((*n as f64).to_bits()),
        Value::Float(x) => hash_word((x + 0.0).to_bits()),
        other => mixed(before, FixedState::default().hash_one(other)),
    }
}

#[inline]
pub(super) fn hash(key: &[Value]) -> u32 {
    key.iter().fold(0, with_part)
}

/// `==` without a library call for text of a usual length, whose two ends cover it.
#[inline(always)]
pub(crate) fn same_text(a: &str, b: &str) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    let (a, b) = (a.as_bytes(), b.as_bytes());
    match a.len() {
        len if len != b.len() => false,
        8..=16 => same_ends::<8>(a, b),
        4..8 => same_ends::<4>(a, b),
        2..4 => same_ends::<2>(a, b),
        0 => true,
        _ => a == b,
    }
}

#[inline(always)]
pub(super) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) => same_text(a, b),
        (Value::Float(a), Value::Float(b)) => a == b,
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_differ_by_any_one_byte() {
        for len in 1..20 {
            let text = "a".repeat(len);
            assert!(same_text(&text, &text) && !same_text(&text, &text[1..]));
            assert!((0..len).all(|at| !same_text(&text, &format!("{}b{}", &text[..at], &text[at + 1..]))));
        }
    }
}
