//! Takes a partition from one match to the next, with either strategy.

use std::ops::Range;

use eddyline_lang::plan::recognize::{Label, RowsPerMatch, Skip};
use eddyline_types::data::{Rows, Stamp};

use crate::automaton::{Automaton, Search};
use crate::backtrack::Backtracker;
use crate::pattern::Pattern;
use crate::rows::HeldRows;
use crate::terms::{Candidate, View};
use crate::{Context, Exceeded, Outcome};

/// The state of one key. The rows and the progress say all that it knows: the automaton's threads follow from them.
#[derive(Default)]
pub struct Partition {
    pub rows: HeldRows,
    progress: Progress,
    search: Search,
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// The position of the first attempt that is not decided.
    pub start: u64,
    /// The position after the last row that any match has taken. Matches can overlap, so it may lie beyond `start`.
    pub matched_to: u64,
    pub matches: u64,
}

/// What became of some attempts, for explanations.
#[derive(Clone)]
pub enum Decision {
    Failed(Range<u64>),
    Matched {
        start: u64,
        labels: Vec<Label>,
        /// Where the search went on.
        resumed: u64,
        /// Its rows in the output.
        given: Range<usize>,
    },
    /// `EXPIRE AFTER` has ended the partition. The key's next row starts a new one.
    Expired,
}

enum Strategy {
    Iterative(Backtracker),
    Reactive(Automaton),
}

/// What all the partitions of one operator share.
pub struct Matcher {
    pub pattern: Pattern,
    strategy: Strategy,
    labels: Vec<Label>,
    /// If it is set, each decision is added to it.
    pub log: Option<Vec<Decision>>,
}

impl Partition {
    /// `None` unless the rows are all that the pattern can read from this point on.
    pub fn restored(pattern: &Pattern, rows: HeldRows, progress: Progress) -> Option<Partition> {
        let Range { start: first, end } = rows.positions();
        let is_whole = first <= progress.start.saturating_sub(pattern.behind);
        (is_whole && progress.start <= end && progress.matched_to <= end).then(|| Partition {
            rows,
            progress,
            search: Search::starting_at(progress.start),
        })
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The size of the automaton's state, in words.
    pub fn search_words(&self) -> u64 {
        self.search.words()
    }

    /// When `WITHIN` runs out for the first attempt that is not decided.
    #[inline]
    pub fn deadline(&self, pattern: &Pattern) -> Option<i64> {
        let within_us = pattern.plan.within_us.filter(|_| self.progress.start < self.rows.end())?;
        Some(self.rows.time(self.progress.start) + within_us)
    }

    /// Whether a new partition would do the same from here on.
    #[inline]
    pub fn is_idle(&self, pattern: &Pattern) -> bool {
        self.rows.is_empty() && !pattern.remembers
    }
}

impl Matcher {
    pub fn iterative(pattern: Pattern) -> Matcher {
        Matcher { pattern, strategy: Strategy::Iterative(Backtracker::default()), labels: Vec::new(), log: None }
    }

    pub fn reactive(pattern: Pattern) -> Matcher {
        Matcher { strategy: Strategy::Reactive(Automaton::new(&pattern)), pattern, labels: Vec::new(), log: None }
    }

    /// Decides every attempt that can be decided, and gives its rows. It is called whenever the partition has gained a
    /// row, has passed its deadline or has ended.
    pub fn advance(
        &mut self,
        partition: &mut Partition,
        cx: &Context<'_>,
        stamp: Stamp,
        out: &mut Rows,
    ) -> Result<(), Exceeded> {
        let (Matcher { pattern, strategy, labels, log }, Partition { rows, progress, search }) = (self, partition);
        loop {
            let view = &View { pattern, rows, number: progress.matches + 1, cx };
            let Outcome { start, is_match } = match strategy {
                Strategy::Iterative(backtracker) => backtracker.search(view, progress.start, labels)?,
                Strategy::Reactive(automaton) => automaton.search(search, view, progress.start, labels)?,
            };
            if pattern.plan.rows_per_match == RowsPerMatch::WithUnmatched {
                (progress.start.max(progress.matched_to)..start).for_each(|row| view.give_unmatched(row, stamp, out));
            }
            if let Some(log) = log.as_mut().filter(|_| progress.start < start) {
                log.push(Decision::Failed(progress.start..start));
            }
            progress.start = start;
            let found = Candidate { view, start, labels };
            if !is_match || !found.is_measurable() {
                break;
            }

            let before = out.len();
            found.give(stamp, out);
            if out.len() as u64 > cx.most_rows {
                return Err(Exceeded::Rows);
            }
            let resumed = start + skipped(pattern.plan.skip, labels) as u64;
            if let Some(log) = log {
                log.push(Decision::Matched { start, labels: labels.clone(), resumed, given: before..out.len() });
            }
            let matched_to = progress.matched_to.max(start + labels.len() as u64);
            *progress = Progress { start: resumed, matched_to, matches: progress.matches + 1 };
            search.restart(resumed, 0);
        }
        rows.forget_before(progress.start.saturating_sub(pattern.behind));
        Ok(())
    }
}

/// How many rows after a match's start the next attempt starts.
///
/// The standard fails the query if the variable to skip to has no row, or has the first. A stream must go on, so the
/// search then skips past the last row, or to the next row.
#[inline]
fn skipped(skip: Skip, labels: &[Label]) -> usize {
    let target = match skip {
        Skip::PastLastRow => None,
        Skip::ToNextRow => Some(1),
        Skip::ToFirst(variables) => labels.iter().position(|label| label.is_in(variables)),
        Skip::ToLast(variables) => labels.iter().rposition(|label| label.is_in(variables)),
    };
    target.unwrap_or(labels.len()).max(1)
}
