//! State by key. Keys are interned as small ids, a look-up allocates nothing, and removal frees the id for reuse.
//!
//! Ids and hash order depend on history and platform, so neither may reach the output: use [`Keyed::sort`].

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Index, IndexMut};

use foldhash::fast::FixedState;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use slab::Slab;
use smallvec::SmallVec;

use super::bytes;
use super::ids::Ids;
use crate::data::{Column, Frame};
use crate::value::{Text, Value};

pub(crate) type Key = SmallVec<[Value; 1]>;

/// The columns of a frame that make up a key.
pub(crate) struct KeyColumns<'a>(SmallVec<[&'a Column; 2]>);

impl<'a> KeyColumns<'a> {
    pub fn new(frame: &Frame<'a>, columns: &[usize]) -> KeyColumns<'a> {
        KeyColumns(columns.iter().map(|&column| frame.columns[column]).collect())
    }

    /// The key of a row, on the stack unless it has many parts.
    #[inline]
    pub fn at(&self, row: usize) -> SmallVec<[Value; 4]> {
        self.0.iter().map(|column| column.get(row)).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Keyed<T> {
    entries: Slab<(Key, T)>,
    ids: Ids,
}

impl<T> Default for Keyed<T> {
    fn default() -> Keyed<T> {
        Keyed { entries: Slab::new(), ids: Ids::default() }
    }
}

/// The low bits of the quick hash cluster for names that differ in a digit or two, and a table then probes far longer.
#[inline(always)]
fn mixed(hash: u64) -> u32 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

#[inline]
fn hash(key: &[Value]) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    key.iter().for_each(|part| part.hash(&mut hasher));
    mixed(hasher.finish())
}

/// The hash of a key that is just this text.
#[inline(always)]
fn hash_text(text: &str) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write(text.as_bytes());
    mixed(hasher.finish())
}

/// `==` without a library call for text of a usual length, whose two ends cover it.
#[inline(always)]
fn same_text(a: &str, b: &str) -> bool {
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
        _ => a == b,
    }
}

impl<T> Keyed<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// One more than the greatest id that has ever been in use, or more.
    pub fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    #[inline]
    pub fn find(&self, key: &[Value]) -> Option<u32> {
        self.ids.find(hash(key), |id| self.key(id)[..] == *key)
    }

    /// Adds a key that is not there yet.
    pub fn insert(&mut self, key: &[Value], state: T) -> u32 {
        let id = self.entries.insert((key.into(), state)) as u32;
        self.enter(id);
        id
    }

    fn enter(&mut self, id: u32) {
        self.ids.insert(hash(self.key(id)), id);
    }

    pub fn remove(&mut self, id: u32) -> T {
        let (key, state) = self.entries.remove(id as usize);
        self.ids.remove(hash(&key), id);
        state
    }

    pub fn get(&self, id: u32) -> Option<&T> {
        self.entries.get(id as usize).map(|(_, state)| state)
    }

    #[inline]
    pub fn key(&self, id: u32) -> &Key {
        &self.entries[id as usize].0
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.entries.iter().map(|(id, (_, state))| (id as u32, state))
    }

    /// Puts ids in ascending order of their keys.
    pub fn sort(&self, ids: &mut [u32]) {
        ids.sort_unstable_by(|&a, &b| self.key(a).cmp(self.key(b)));
    }

    /// The bytes of the keys and of `state_bytes` for each.
    pub fn bytes(&self, state_bytes: u64) -> u64 {
        self.entries.iter().map(|(_, (key, _))| key.len() as u64 * bytes::VALUE + bytes::WORD + state_bytes).sum()
    }
}

impl<T: Default> Keyed<T> {
    /// The id of a key, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, key: &[Value]) -> u32 {
        self.find(key).unwrap_or_else(|| self.insert(key, T::default()))
    }

    /// [`Keyed::intern`] for each of `len` rows.
    pub fn intern_all(&mut self, key: &KeyColumns<'_>, len: usize, ids: &mut Vec<u32>) {
        ids.clear();
        match key.0[..] {
            [] if len > 0 => ids.resize(len, self.intern(&[])),
            [Column::Text(cells)] => self.intern_texts(cells, ids),
            [column] => ids.extend((0..len).map(|row| self.intern(&[column.get(row)]))),
            _ => ids.extend((0..len).map(|row| self.intern(&key.at(row)))),
        }
    }

    /// Guesses every id from its hash, then checks the guesses. In two short loops, the cache misses of many rows overlap.
    fn intern_texts(&mut self, cells: &[Text], ids: &mut Vec<u32>) {
        let table = &self.ids;
        ids.extend(cells.iter().map(move |text| table.find(hash_text(text), |_| true).unwrap_or(u32::MAX)));
        for (id, text) in ids.iter_mut().zip(cells) {
            let guess = self.entries.get(*id as usize).map(|(key, _)| &key[..]);
            if !matches!(guess, Some([Value::Text(known)]) if same_text(known, text)) {
                *id = self.intern_text(text);
            }
        }
    }

    #[cold]
    fn intern_text(&mut self, text: &Text) -> u32 {
        self.intern(&[Value::Text(text.clone())])
    }
}

impl<T> Index<u32> for Keyed<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.entries[id as usize].1
    }
}

impl<T> IndexMut<u32> for Keyed<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.entries[id as usize].1
    }
}

/// Saved as one optional entry for each id, so that a restored table is never larger than its bytes.
impl<T: Serialize> Serialize for Keyed<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let end = self.entries.iter().next_back().map_or(0, |(id, _)| id + 1);
        serializer.collect_seq((0..end).map(|id| self.entries.get(id)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Keyed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Keyed<T>, D::Error> {
        let entries = Vec::<Option<(Key, T)>>::deserialize(deserializer)?.into_iter().enumerate();
        let entries = entries.filter_map(|(id, entry)| Some((id, entry?))).collect();
        let mut keyed = Keyed { entries, ids: Ids::default() };
        let ids: Vec<u32> = keyed.iter().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| keyed.enter(id));
        Ok(keyed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_keep_their_ids_through_growth_collisions_and_removal() {
        // So many keys that some share a hash, and of every length that is compared in its own way.
        let texts: Vec<Text> = (0..150_000).map(|n| format!("{n:0width$}", width = n % 20).into()).collect();
        let (mut keyed, mut ids) = (Keyed::<()>::default(), Vec::new());
        for _ in 0..2 {
            ids.clear();
            keyed.intern_texts(&texts[..1000], &mut ids);
            ids.clear();
            keyed.intern_texts(&texts, &mut ids);
            assert!(ids.iter().copied().eq(0..texts.len() as u32));
        }
        (0..texts.len() as u32).step_by(2).for_each(|id| keyed.remove(id));
        for (id, text) in (0..).zip(texts) {
            assert_eq!(keyed.find(&[Value::Text(text)]), (id % 2 == 1).then_some(id));
        }
    }

    #[test]
    fn texts_differ_by_any_one_byte() {
        for len in 1..20 {
            let text = "a".repeat(len);
            assert!(same_text(&text, &text) && !same_text(&text, &text[1..]));
            assert!((0..len).all(|at| !same_text(&text, &format!("{}b{}", &text[..at], &text[at + 1..]))));
        }
    }
}
