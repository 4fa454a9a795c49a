//! What a trail knows of one group, and how it finds the row that a step made another from.

use std::collections::VecDeque;
use std::sync::Arc;

use eddyline_lang::plan::Alert;
use eddyline_types::data::Stamp;

use super::alert::{AlertState, is_firing};
use super::sight::Sight;

#[derive(Default)]
pub(super) struct Group {
    /// By post, the newest row to reach it, and how many have.
    newest: Vec<(Option<Arc<Sight>>, u64)>,
    /// The rows that the step being followed was given, and has yet to take.
    pub queue: VecDeque<Arc<Sight>>,
    pub alert: AlertState,
    /// When its alert's last cool-down began.
    pub cool_down_us: Option<i64>,
    /// The pattern's key in its newest event or match, with that step.
    pub pattern_key: Option<(Stamp, u32)>,
}

/// How a step's rows relate to those that it takes.
pub(super) struct Link {
    /// The columns that it copies: where each stands before it, and after.
    pub copied: Vec<(usize, usize)>,
    pub timing: Timing,
}

/// What has to be known of a step to follow when its rows come out.
pub(super) enum Timing {
    Plain,
    Alert(Alert),
    /// A row never comes out in the step in which it went in.
    Debounce,
    AlertCoolDown,
}

impl Link {
    /// The copied columns include the identity of the rows behind it, so rows with equal values are still told apart.
    pub fn is_parent(&self, parent: &Sight, child: &Sight) -> bool {
        self.copied.iter().all(|&(before, after)| parent.row[before] == child.row[after])
    }
}

impl Group {
    pub fn sight(&self, post: usize) -> Option<&Sight> {
        self.newest.get(post)?.0.as_deref()
    }

    pub fn stamp(&self, post: usize) -> Option<Stamp> {
        Some(self.sight(post)?.stamp)
    }

    /// The last step at which anything happened to it.
    pub fn last_stamp(&self) -> Option<Stamp> {
        (0..self.newest.len()).filter_map(|post| self.stamp(post)).max()
    }

    /// The rows at a post that an answer may yet be about: the newest, and those that a later step still holds.
    pub fn recallable(&self, post: usize) -> impl Iterator<Item = &Sight> {
        let later = (post + 1..self.newest.len().saturating_sub(1)).filter_map(|later| self.sight(later));
        let ancestors = later.filter_map(move |sight| sight.lineage().find(|ancestor| ancestor.post == post));
        self.sight(post).into_iter().chain(ancestors)
    }

    /// Counts a row at one of this many posts, and gives its number.
    pub fn count(&mut self, post: usize, posts: usize) -> u64 {
        self.newest.resize_with(posts, Default::default);
        self.newest[post].1 += 1;
        self.newest[post].1
    }

    pub fn set_newest(&mut self, sight: Arc<Sight>) {
        let post = sight.post;
        self.newest[post].0 = Some(sight);
    }

    /// Lets the step take this many rows from the queue.
    pub fn take(&mut self, rows: usize, link: &Link) {
        for _ in 0..rows {
            let Some(sight) = self.queue.pop_front() else { return };
            if let Timing::Alert(alert) = &link.timing {
                self.alert.judge(alert, &sight);
            }
            self.set_newest(sight);
        }
    }

    /// Finds the parent of a row that the step gave, and takes the queue as far as the step had by then.
    ///
    /// A step takes a group's rows in order. So what it gives is made from a row of the same stamp, or else from the newest
    /// that it had taken before.
    pub fn link(&mut self, child: &mut Sight, link: &Link) {
        self.take(self.queue.partition_point(|queued| queued.stamp < child.stamp), link);
        let delays = matches!(link.timing, Timing::Debounce);
        let mut same_step = self.queue.iter().take_while(|queued| queued.stamp == child.stamp && !delays);
        if let Some(position) = same_step.position(|queued| link.is_parent(queued, child)) {
            self.take(position + 1, link);
            child.is_prompt = true;
        }
        child.parent = self.newest[child.post - 1].0.clone().filter(|newest| link.is_parent(newest, child));
        match link.timing {
            Timing::Alert(_) => self.alert.change(),
            Timing::AlertCoolDown if is_firing(child) => self.cool_down_us = Some(child.stamp.time),
            _ => {}
        }
    }

    pub fn note_key(&mut self, stamp: Stamp, key: Option<u32>) {
        if self.pattern_key.is_none_or(|(known, _)| known <= stamp) {
            self.pattern_key = key.map(|key| (stamp, key)).or(self.pattern_key);
        }
    }
}

/// For each id, the positions at which it stands.
pub(super) fn positions_by(ids: impl Iterator<Item = u32>) -> Vec<Vec<usize>> {
    let mut positions: Vec<Vec<usize>> = Vec::new();
    for (position, id) in ids.enumerate() {
        positions.resize_with(positions.len().max(id as usize + 1), Vec::new);
        positions[id as usize].push(position);
    }
    positions
}
