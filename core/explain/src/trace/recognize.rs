//! The log of `MATCH_RECOGNIZE`: for each key, the attempts that the operator decided last, and the rows that they read.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use eddyline_engine::internals::scan;
use eddyline_lang::plan::recognize::{Label, Recognize};
use eddyline_recognize::{Decision, HeldRows, Pattern};
use eddyline_types::data::Stamp;

use crate::answer::Question;
use crate::row::TracedRow;

pub(crate) struct RecognizeLog {
    pub pattern: Pattern,
    /// By group.
    partitions: Vec<PartitionLog>,
    pub has_ended: bool,
    time_us: i64,
    most_attempts: usize,
}

#[derive(Default)]
pub(crate) struct PartitionLog {
    /// The position of the first of `events`.
    first: u64,
    events: VecDeque<Arc<TracedRow>>,
    /// Oldest first.
    pub decided: VecDeque<Decided>,
    /// How many attempts have been decided, with those that are no longer listed.
    pub attempts: u64,
    pub matches: u64,
    /// The position of the first attempt that is not decided.
    pub undecided: u64,
    /// When `EXPIRE AFTER` ended the partition.
    pub expired_us: Option<i64>,
}

/// One match, or several attempts in a row that failed.
pub(crate) struct Decided {
    pub starts: Range<u64>,
    pub stamp: Stamp,
    /// `MATCH_NUMBER()` for them.
    pub number: u64,
    /// A match's labels, and the [counts](TracedRow::count) of the rows that it gave.
    pub found: Option<(Vec<Label>, Range<u64>)>,
}

impl RecognizeLog {
    pub fn new(plan: &Recognize, question: &Question) -> RecognizeLog {
        RecognizeLog {
            pattern: Pattern::new(plan, scan),
            partitions: Vec::new(),
            has_ended: false,
            time_us: question.time_us,
            most_attempts: question.most_rows.max(1),
        }
    }

    pub fn partition(&self, group: u32) -> Option<&PartitionLog> {
        self.partitions.get(group as usize)
    }

    /// Empties the log of each group but those that `is_kept` picks.
    pub fn retain(&mut self, is_kept: impl Fn(u32) -> bool) {
        (0..).zip(&mut self.partitions).filter(|it| !is_kept(it.0)).for_each(|it| *it.1 = PartitionLog::default());
    }

    pub fn add(&mut self, group: u32, event: Arc<TracedRow>) {
        if self.partitions.len() <= group as usize {
            self.partitions.resize_with(group as usize + 1, PartitionLog::default);
        }
        let log = &mut self.partitions[group as usize];
        if log.expired_us.is_some() {
            *log = PartitionLog::default();
        }
        log.events.push_back(event);
    }

    /// `count` gives the count of a row in the run's output.
    pub fn decide(&mut self, group: u32, stamp: Stamp, decision: &Decision, count: impl Fn(usize) -> u64) {
        let log = &mut self.partitions[group as usize];
        let (starts, undecided, found) = match decision {
            Decision::Expired => return log.expired_us = Some(stamp.time),
            Decision::Failed(starts) => (starts.clone(), starts.end, None),
            Decision::Matched { start, labels, resumed, given } => {
                let counts = if given.is_empty() { 0..0 } else { count(given.start)..count(given.end - 1) + 1 };
                (*start..start + 1, *resumed, Some((labels.clone(), counts)))
            }
        };
        let number = log.matches + 1;
        log.attempts += starts.end - starts.start;
        log.matches += u64::from(found.is_some());
        log.undecided = undecided;
        log.decided.push_back(Decided { starts, stamp, number, found });

        // Every row that is given at the time asked about is explained, so its attempt stays.
        while log.decided.len() > self.most_attempts && log.decided[0].stamp.time < self.time_us {
            log.decided.pop_front();
        }
        let needed = log.decided[0].starts.start.saturating_sub(self.pattern.behind);
        log.events.drain(..needed.saturating_sub(log.first) as usize);
        log.first = log.first.max(needed);
    }
}

impl PartitionLog {
    /// The position that the next event will have.
    pub fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    pub fn event(&self, position: u64) -> &TracedRow {
        &self.events[(position - self.first) as usize]
    }

    /// The events as the matcher holds them.
    pub fn rows(&self, plan: &Recognize) -> HeldRows {
        let mut rows = HeldRows::starting_at(self.first);
        for event in &self.events {
            rows.push(event.stamp.time, plan.kept.iter().map(|&column| event.values[column].clone()));
        }
        rows
    }

    /// The attempt that a row of the stage's output comes from, and its start. An unmatched row is known by its
    /// identity, whose columns before and after the stage are given.
    pub fn origin(&self, given: &TracedRow, [before, after]: [usize; 2]) -> Option<(&Decided, u64)> {
        let start = |decided: &Decided| match &decided.found {
            Some((_, counts)) => counts.contains(&given.count).then_some(decided.starts.start),
            None => decided.starts.clone().find(|&start| self.event(start).values[before] == given.values[after]),
        };
        let of_step = || self.decided.iter().filter(|decided| decided.stamp == given.stamp);
        let matches_first = of_step().filter(|it| it.found.is_some()).chain(of_step().filter(|it| it.found.is_none()));
        matches_first.into_iter().find_map(|decided| Some((decided, start(decided)?)))
    }
}
