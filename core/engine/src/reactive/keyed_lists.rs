//! A doubly linked list of slots for each key, in arrival order.
//!
//! It serves as a hash index, where a list is the rows with one key, and as a queue from which any row can be taken
//! out. Appending a slot costs one hash lookup. Removing any slot is O(1), and frees its list if that leaves it empty.
//! The links are in one vector, indexed by slot, so a row needs no allocation of its own.

use eddyline_types::value::{Text, Value};

use crate::state::{Keyed, Keys, bytes};

#[derive(Default)]
pub(super) struct KeyedLists {
    lists: Keyed<List>,
    /// By slot.
    links: Vec<Link>,
}

#[derive(Default)]
struct List {
    first: Option<u32>,
    last: Option<u32>,
    /// How many slots have been appended, including those that have been removed since.
    pushed: u64,
    len: u32,
}

#[derive(Clone, Copy, Default)]
struct Link {
    /// The id of its list.
    list: u32,
    older: Option<u32>,
    newer: Option<u32>,
    /// The value of [`List::pushed`] just after it was appended.
    ordinal: u64,
}

impl KeyedLists {
    /// Appends a slot to the key's list, and gives that list's oldest slot.
    pub fn push(&mut self, key: &[Value], slot: u32) -> u32 {
        let id = self.lists.intern(key);
        self.push_to(id, slot)
    }

    /// [`KeyedLists::push`] for a key that is one text, which is quicker. `None` if that key has no list yet.
    #[inline]
    pub fn push_known(&mut self, key: &Text, slot: u32) -> Option<u32> {
        self.lists.find_text(key).map(|id| self.push_to(id, slot))
    }

    #[inline]
    fn push_to(&mut self, id: u32, slot: u32) -> u32 {
        let list = &mut self.lists[id];
        if self.links.len() <= slot as usize {
            self.links.resize(slot as usize + 1, Link::default());
        }
        (list.pushed, list.len) = (list.pushed + 1, list.len + 1);
        self.links[slot as usize] = Link { list: id, older: list.last, newer: None, ordinal: list.pushed };
        if let Some(last) = list.last.replace(slot) {
            self.links[last as usize].newer = Some(slot);
        }
        *list.first.get_or_insert(slot)
    }

    /// [`KeyedLists::push`] for a saved slot after which `newer` others have been pushed. A list is restored oldest
    /// first. `None` if the slot is not newer than the list's last.
    pub fn restore(&mut self, key: &[Value], slot: u32, newer: u64) -> Option<()> {
        self.push(key, slot);
        let Link { list: id, older, .. } = self.links[slot as usize];
        // The oldest slot sets the list's count, which includes all the newer ones. So for each of those, the
        // increment in `push` is undone.
        let pushed = older.map_or(newer + 1, |_| self.lists[id].pushed - 1);
        self.lists[id].pushed = pushed;
        self.links[slot as usize].ordinal = pushed.checked_sub(newer)?;
        older.is_none_or(|older| self.pushed_since(older) > newer).then_some(())
    }

    pub fn key(&self, slot: u32) -> &[Value] {
        self.lists.key(self.links[slot as usize].list)
    }

    /// Gets ready for [`KeyedLists::select`] by some `parts` of keys that have `len`.
    pub fn index_by(&mut self, parts: &[usize], len: usize) {
        self.lists.index_by(parts, len);
    }

    /// Gets ready for [`KeyedLists::select`] by the first so many `parts` of keys that have `len`.
    pub fn index_by_start(&mut self, parts: usize, len: usize) {
        self.lists.index_by_start(parts, len);
    }

    /// The slots of these keys.
    pub fn select(&self, keys: Keys<'_>) -> impl Iterator<Item = u32> + use<'_> {
        self.lists.select(keys).into_iter().flat_map(|id| self.on_from(self.lists[id].first))
    }

    #[inline]
    pub fn remove(&mut self, slot: u32) {
        let Link { list: id, older, newer, .. } = self.links[slot as usize];
        let list = &mut self.lists[id];
        *older.map_or(&mut list.first, |older| &mut self.links[older as usize].newer) = newer;
        *newer.map_or(&mut list.last, |newer| &mut self.links[newer as usize].older) = older;
        list.len -= 1;
        if list.first.is_none() {
            self.lists.remove(id);
        }
    }

    /// How many slots were pushed to its list after this one, whether or not they are still there.
    pub fn pushed_since(&self, slot: u32) -> u64 {
        let link = &self.links[slot as usize];
        self.lists[link.list].pushed - link.ordinal
    }

    /// The key's oldest slot.
    pub fn first(&self, key: &[Value]) -> Option<u32> {
        self.lists[self.lists.find(key)?].first
    }

    /// [`KeyedLists::first`] for a key that is one text.
    #[inline]
    pub fn first_of_text(&self, key: &Text) -> Option<u32> {
        self.lists[self.lists.find_by_hash(key)?].first
    }

    /// A slot and the newer ones of its list, oldest first.
    #[inline]
    pub fn on_from(&self, first: Option<u32>) -> impl Iterator<Item = u32> + use<'_> {
        std::iter::successors(first, |&slot| self.links[slot as usize].newer)
    }

    /// The id and the length of the list that has this slot.
    pub fn list_of(&self, slot: u32) -> (u32, usize) {
        let id = self.links[slot as usize].list;
        (id, self.lists[id].len as usize)
    }

    /// This slot and the older ones of its list, newest first.
    pub fn back_from(&self, slot: u32) -> impl Iterator<Item = u32> + use<'_> {
        std::iter::successors(Some(slot), |&slot| self.links[slot as usize].older)
    }

    /// The oldest slot, for a caller that uses only one key. This needs no hash lookup: that key's list always has the
    /// id 0, since it is freed before it is made again.
    #[inline]
    pub fn first_of_only_list(&self) -> Option<u32> {
        self.lists.get(0)?.first
    }

    pub fn bytes(&self, slots: usize) -> u64 {
        self.lists.bytes(3 * bytes::WORD) + slots as u64 * 4 * bytes::WORD
    }
}
