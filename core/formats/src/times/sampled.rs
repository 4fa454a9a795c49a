//! A column of the sample, and what its cells say about time.

use eddyline_types::time::Count;

use super::calendar::{is_clock, is_date, spells_date};
use super::epoch::RECENT_US;
use super::heading::{NameRank, unit_named, words};
use super::offset_column::{Confidence, OffsetColumn};
use super::written::Written;
use crate::settings::TimeUnit;

/// How deep in a JSON row the time is looked for.
pub(crate) const TIME_DEPTH: usize = 3;

/// A column's cells in the sample, or those of a field nested in it.
pub(crate) struct Sampled {
    /// With dots, for a nested field.
    pub name: String,
    pub column: u32,
    /// The keys that lead from the column to a nested field.
    pub path: Vec<String>,
    /// Whether it comes from the objects around the rows.
    pub is_inherited: bool,
    pub cells: Vec<String>,
}

/// What most of a column's cells are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Empty,
    DateTime,
    Date,
    Clock,
    /// Numbers that, as a count since 1970, fall between 2001 and 2100.
    Epoch,
    Number,
    Other,
}

impl Sampled {
    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty() && *cell != "null")
    }

    pub(super) fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        const TESTED: usize = 40;
        let passed = self.filled().take(TESTED).filter(|cell| test(cell)).count();
        passed > 0 && passed * 2 >= self.filled().take(TESTED).count()
    }

    pub(super) fn rank(&self) -> NameRank {
        NameRank::of(self.own_name())
    }

    /// Its name, without those of the fields that it is nested in.
    pub(super) fn own_name(&self) -> &str {
        self.path.last().unwrap_or(&self.name)
    }

    /// Whether its digits spell dates. Eight digits could as well be seconds, so the name must speak of a date, or else
    /// of no unit while every cell is a date.
    pub(super) fn is_compact(&self) -> bool {
        if !self.mostly(spells_date) {
            return false;
        }
        let words = words(&self.name);
        let dated = words.iter().any(|word| ["date", "day", "datum", "yyyymmdd"].contains(&word.as_str()))
            || (words.last().and_then(|word| unit_named(word)).is_none() && self.filled().all(spells_date));
        self.mostly(|cell| (cell.len() > 8 || dated) && spells_date(cell))
    }

    /// It as a column of offsets or zones, if its name and most of its cells fit.
    pub(super) fn as_offsets(&self, least: Confidence) -> Option<OffsetColumn> {
        let mut beside = OffsetColumn::new(&self.name);
        beside.confidence = beside.confidence.max(least);
        (beside.confidence > Confidence::No && self.mostly(|cell| beside.read(cell).is_some())).then_some(beside)
    }

    pub(super) fn content(&self) -> Content {
        let is_recent = |count: Count| TimeUnit::of(count).micros(count).is_some_and(|us| RECENT_US.contains(&us));
        if self.filled().next().is_none() {
            Content::Empty
        } else if self.mostly(is_date) || self.is_compact() {
            let has_clock = |cell: &str| Written::parse(cell).is_some_and(|written| written.clock.is_some());
            if self.filled().take(40).any(has_clock) { Content::DateTime } else { Content::Date }
        } else if self.mostly(is_clock) {
            Content::Clock
        } else if self.mostly(|cell| Count::parse(cell).is_some_and(is_recent)) {
            Content::Epoch
        } else if self.mostly(|cell| Count::parse(cell).is_some()) {
            Content::Number
        } else {
            Content::Other
        }
    }
}
