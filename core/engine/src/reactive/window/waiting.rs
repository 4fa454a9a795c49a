//! The groups that wait for one moment, such as the end of a batch, so that no others are visited then.
//!
//! Groups only join the list until that moment comes, so it is a plain vector, and joining is O(1). When a group's
//! state is taken out of the engine, its id stays in the list, where finding it would take a scan. Such stale ids are
//! dropped before the list is read, or once they may be half of it.

use super::changes::Group;
use crate::state::Keyed;

#[derive(Default)]
pub(super) struct WaitingGroups {
    ids: Vec<u32>,
    /// At most this many of the ids are stale.
    stale: usize,
}

impl WaitingGroups {
    #[inline(always)]
    pub fn push(&mut self, id: u32) {
        self.ids.push(id);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// The id of each group, once. `waits` says whether a group belongs in the list.
    #[inline]
    pub fn ids(&mut self, groups: &Keyed<Group>, waits: fn(&Group) -> bool) -> &mut Vec<u32> {
        if self.stale > 0 {
            self.drop_stale(groups, waits);
        }
        &mut self.ids
    }

    /// Notes that some groups, which may have been in the list, have been removed.
    pub fn note_removed(&mut self, count: usize, groups: &Keyed<Group>, waits: fn(&Group) -> bool) {
        self.stale += count;
        if 2 * self.stale > self.ids.len() {
            self.drop_stale(groups, waits);
        }
    }

    /// A stale id may have gone to another group since, which may be in the list as well.
    #[cold]
    fn drop_stale(&mut self, groups: &Keyed<Group>, waits: fn(&Group) -> bool) {
        self.ids.retain(|&id| groups.get(id).is_some_and(waits));
        self.ids.sort_unstable();
        self.ids.dedup();
        self.stale = 0;
    }
}
