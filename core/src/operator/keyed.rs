//! State by key. Keys are interned as small ids, a look-up allocates nothing, and removal frees the id for reuse.
//!
//! Ids and hash order depend on history and platform, so neither may reach the output: use [`Keyed::sort`].

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Index, IndexMut};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use slab::Slab;
use smallvec::SmallVec;

use super::bytes;
use crate::data::{Column, Frame};
use crate::value::Value;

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
    ids: HashTable<u32>,
}

impl<T> Default for Keyed<T> {
    fn default() -> Keyed<T> {
        Keyed { entries: Slab::new(), ids: HashTable::new() }
    }
}

#[inline]
fn hash(key: &[Value]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    key.iter().for_each(|part| part.hash(&mut hasher));
    hasher.finish()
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
        self.ids.find(hash(key), |&id| self.key(id)[..] == *key).copied()
    }

    /// Adds a key that is not there yet.
    pub fn insert(&mut self, key: &[Value], state: T) -> u32 {
        let id = self.entries.insert((key.into(), state)) as u32;
        self.enter(id);
        id
    }

    fn enter(&mut self, id: u32) {
        let hash_of = |&id: &u32| hash(&self.entries[id as usize].0);
        self.ids.insert_unique(hash_of(&id), id, hash_of);
    }

    pub fn remove(&mut self, id: u32) -> T {
        let (key, state) = self.entries.remove(id as usize);
        if let Ok(entry) = self.ids.find_entry(hash(&key), |&other| other == id) {
            entry.remove();
        }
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
            [Column::Text(cells)] => ids.extend(cells.iter().map(|text| {
                let mut hasher = FixedState::default().build_hasher();
                hasher.write(text.as_bytes());
                let is_it = |&id: &u32| matches!(&self.key(id)[..], [Value::Text(known)] if known == text);
                let found = self.ids.find(hasher.finish(), is_it).copied();
                found.unwrap_or_else(|| self.insert(&[Value::Text(text.clone())], T::default()))
            })),
            [column] => ids.extend((0..len).map(|row| self.intern(&[column.get(row)]))),
            _ => ids.extend((0..len).map(|row| self.intern(&key.at(row)))),
        }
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
        let mut keyed = Keyed { entries, ids: HashTable::new() };
        let ids: Vec<u32> = keyed.iter().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| keyed.enter(id));
        Ok(keyed)
    }
}
