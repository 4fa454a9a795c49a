//! A table from hashes to ids that grows in small steps, so that no event waits for a million keys to be moved.

use hashbrown::HashTable;

/// Past this many ids the one table is split into `SHARDS`, each of which then grows on its own.
const SPLIT_AT: usize = 2048;
const SHARDS: usize = 256;

/// Keeps each id with its hash, so neither growing nor a failed look-up has to visit a key.
#[derive(Clone, Debug, Default)]
pub(super) struct Ids {
    /// None at first, then one, then `SHARDS`.
    shards: Vec<HashTable<(u32, u32)>>,
}

/// A table takes its bucket from the lowest bits, and its tag from the highest of a machine word.
#[inline(always)]
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Ids {
    #[inline(always)]
    fn shard(&self, hash: u32) -> usize {
        (hash >> 17) as usize & self.shards.len().wrapping_sub(1)
    }

    /// The first id with this hash that `is_it` accepts.
    #[inline(always)]
    pub fn find(&self, hash: u32, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let shard = self.shards.get(self.shard(hash))?;
        shard.find(widened(hash), |&(known, id)| known == hash && is_it(id)).map(|&(_, id)| id)
    }

    pub fn insert(&mut self, hash: u32, id: u32) {
        match &mut self.shards[..] {
            [] => self.shards = vec![HashTable::new()],
            [only] if only.len() >= SPLIT_AT => {
                let entries = std::mem::take(only);
                self.shards.resize_with(SHARDS, HashTable::new);
                entries.into_iter().for_each(|(hash, id)| self.insert(hash, id));
            }
            // Room to spare costs a small table little, and nearly every look-up then ends at its first try.
            [only] => only.reserve(2 * only.len(), |&(hash, _)| widened(hash)),
            _ => {}
        }
        let shard = self.shard(hash);
        self.shards[shard].insert_unique(widened(hash), (hash, id), |&(hash, _)| widened(hash));
    }

    pub fn remove(&mut self, hash: u32, id: u32) {
        let shard = self.shard(hash);
        if let Ok(entry) = self.shards[shard].find_entry(widened(hash), |&(_, other)| other == id) {
            entry.remove();
        }
    }
}
