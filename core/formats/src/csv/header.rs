//! Tells a header from the titles, export details, units and data around it, by what their cells hold.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::cmp::Reverse;

use crate::numbers;
use crate::times::{self, NameRank};
use crate::units;

/// A row that is not blank.
pub(super) struct Line<'a> {
    pub number: u64,
    pub end: usize,
    pub cells: Vec<Cow<'a, str>>,
    pub comment: bool,
    pub after_blank: bool,
    pub first_quoted: bool,
    /// How many lines it stands for: more than one if it is the last of a long run that is skipped.
    pub count: u64,
    /// Whether any cell is a number or a time, once that has been asked.
    pub typed: OnceCell<bool>,
}

impl Line<'_> {
    pub fn cell(&self, place: usize) -> &str {
        self.cells.get(place).map_or("", |cell| cell.trim())
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub fn has_typed(&self) -> bool {
        *self.typed.get_or_init(|| self.cells.iter().any(|cell| is_typed(cell)))
    }

    fn time_rank(&self) -> NameRank {
        self.cells.iter().map(|cell| NameRank::of(cell)).max().unwrap_or(NameRank::None)
    }

    fn names_time(&self) -> bool {
        !self.has_typed() && self.time_rank() >= NameRank::Likely
    }

    /// Whether this header has only would-be comments below it, which are then rows whose first cell is such as `#101`.
    pub fn heads_hashed_rows(&self, lines: &[Line<'_>]) -> bool {
        let below = &lines[lines.partition_point(|line| line.number <= self.number)..];
        let is_row =
            |line: &Line| line.cell(0).starts_with('#') && line.cells.len() == self.cells.len() && line.has_typed();
        !self.comment
            && NameRank::of(self.cell(0)) == NameRank::None
            && below.iter().all(|line| line.comment)
            && below.iter().any(is_row)
    }

    /// Whether it is like a row of units or formats.
    pub fn has_units(&self) -> bool {
        let is_unit = |cell: &str| {
            let lower = cell.to_lowercase();
            let bracketed = cell.starts_with(['[', '(']) && cell.ends_with([']', ')']);
            let ruled = cell.len() >= 3 && cell.bytes().all(|byte| b"-=:".contains(&byte));
            bracketed
                || ruled
                || units::is_unit(cell)
                || ["yyyy", "hh:mm", "unit"].iter().any(|word| lower.contains(word))
        };
        !self.has_typed() && self.cells.iter().any(|cell| is_unit(cell.trim()))
    }
}

/// Whether a cell is a number or a time, as no heading usually is.
pub(crate) fn is_typed(cell: &str) -> bool {
    numbers::is_number(cell) || times::is_date(cell) || times::is_clock(cell)
}

/// Where a second table starts, whose rows say nothing about the first one's.
pub(super) fn second_header(rows: &[&Line<'_>]) -> Option<usize> {
    let time_column = |line: &Line| {
        if line.has_typed() { None } else { line.cells.iter().position(|cell| NameRank::of(cell) >= NameRank::Likely) }
    };
    let heads_times = |row: usize| {
        let (place, next) = (time_column(rows[row])?, rows.get(row + 1)?);
        (is_typed(next.cell(place)) && next.cells.len() == rows[row].cells.len()).then_some(row)
    };
    let first = (0..rows.len()).find_map(heads_times)?;
    (first + 1..rows.len()).find_map(heads_times)
}

/// What the rows of data have in common.
pub(super) struct Shape {
    pub width: usize,
    /// The columns that mostly hold numbers or times.
    typed: Vec<usize>,
    /// The one among them that is likeliest to be filled in every row of data, and in no other row.
    pub anchor: Option<usize>,
}

impl Shape {
    pub fn of(rows: &[&Line<'_>]) -> Shape {
        let mut typed_rows: Vec<&Line> = rows.iter().copied().filter(|line| line.has_typed()).collect();
        // A title may have more cells than a few narrow rows together, so a lone line above a header is not counted.
        let heads_dates = |pair: &&[&Line]| {
            let is_as_wide = pair[0].filled() == pair[1].cells.len();
            !pair[0].has_typed() && is_as_wide && pair[1].cells.iter().any(|cell| times::is_date(cell))
        };
        let header = rows.iter().find(|line| line.names_time() && line.filled() >= 2);
        let header = header.or_else(|| Some(&rows.windows(2).find(heads_dates)?[0])).map_or(0, |line| line.number);
        let (above, below) = typed_rows.split_at(typed_rows.partition_point(|line| line.number < header));
        if !below.is_empty() {
            let is_common =
                |line: &&Line| above.iter().filter(|other| other.cells.len() == line.cells.len()).count() > 2;
            typed_rows = above.iter().copied().filter(is_common).chain(below.iter().copied()).collect();
        }
        let voters = if typed_rows.is_empty() { rows } else { &typed_rows };
        // Cells are counted, not rows, so that a few wide rows of data outweigh a list of export details.
        let votes = |width: usize| voters.iter().filter(|line| line.cells.len() == width).count() * width;
        let width = voters.iter().map(|line| line.cells.len()).max_by_key(|&width| votes(width)).unwrap_or(0);
        let mut body: Vec<&Line> = voters.iter().copied().filter(|line| line.cells.len() == width).collect();
        body.drain(..body.len().saturating_sub(20));
        let mostly = |place: usize, test: fn(&str) -> bool| {
            body.iter().filter(|line| test(line.cell(place))).count() * 2 >= body.len()
        };
        let typed: Vec<usize> = (0..width).filter(|&place| mostly(place, is_typed)).collect();
        let anchor = typed.iter().copied().find(|&place| mostly(place, times::is_date)).or(typed.first().copied());
        Shape { width, typed, anchor }
    }

    /// Whether a header could be this wide.
    pub fn fits(&self, line: &Line<'_>) -> bool {
        let named = line.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        named <= self.width && line.cells.len() + 1 >= self.width
    }

    pub fn is_data(&self, line: &Line<'_>) -> bool {
        let words = self.typed.iter().map(|&place| line.cell(place)).filter(|cell| !cell.is_empty() && !is_typed(cell));
        let anchored = self.anchor.is_some_and(|anchor| is_typed(line.cell(anchor)));
        anchored
            && line.cells.len() >= self.width
            && words.count() * 2 <= self.typed.len()
            && line.filled() * 3 >= self.width.min(6)
    }

    pub fn header<'l, 'a>(&self, rows: &[&'l Line<'a>]) -> Option<&'l Line<'a>> {
        let names_time = |line: &Line| line.names_time() && line.filled() >= self.width.min(2);
        // Export details can look like data, so a row that names the time is trusted to come before the real data.
        let sure = rows.iter().position(|line| names_time(line)).unwrap_or(0);
        let data = (sure..rows.len()).find(|&row| self.is_data(rows[row])).unwrap_or(rows.len());
        let block = rows[..data].iter().rposition(|line| line.after_blank).unwrap_or(0);
        let is_heading =
            |line: &Line| !line.cells.iter().any(|cell| times::is_date(cell)) && (self.fits(line) || names_time(line));
        let candidates = rows[..data].iter().copied().enumerate().filter(|(_, line)| is_heading(line));
        let best = candidates.max_by_key(|&(row, line)| {
            let mut distinct: Vec<&str> =
                line.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty()).collect();
            distinct.sort_unstable();
            distinct.dedup();
            let (full, rank) = (distinct.len() * 2 > self.width, line.time_rank());
            (
                self.fits(line) && full,
                rank >= NameRank::Likely,
                !line.has_typed(),
                distinct.len(),
                rank,
                row >= block,
                Reverse(row),
            )
        });
        let first = rows.first().copied().filter(|line| data > 0 && !line.has_typed());
        best.map(|(_, line)| line).or(first)
    }

    /// The last comment above the data, if it has a cell for each column, as NumPy and gnuplot write a header.
    pub fn commented_header<'l, 'a>(&self, lines: &'l [Line<'a>]) -> Option<&'l Line<'a>> {
        let last = lines.iter().take_while(|line| line.comment).last()?;
        let width = last.cells.len() - usize::from(last.cell(0) == "#");
        (width == self.width && !last.has_typed() && (width > 1 || last.time_rank() >= NameRank::Likely))
            .then_some(last)
    }

    /// Whether the last of a header's columns are filled only in the first row, as a logger's serial number is. The rows
    /// after it must all be alike, and like its start, or it could be any other cell that they lack.
    pub fn leaves_out_last(&self, named: usize, rows: &[&Line<'_>]) -> bool {
        let [first, second, later @ ..] = rows else { return false };
        let is_alike = |place: usize| {
            let (one, other) = (first.cell(place), second.cell(place));
            one.is_empty() || other.is_empty() || is_typed(one) == is_typed(other)
        };
        // Further downloads that are added to the file each have such a first row.
        let short = later.iter().filter(|line| line.cells.len() == self.width).count();
        self.width < named
            && first.cells.len() >= named
            && second.cells.len() == self.width
            && short * 3 >= later.len().max(1) * 2
            && (0..self.width).all(is_alike)
    }

    /// Whether each row has a name before the cells that the header names, as R writes them.
    pub fn has_row_names(&self, names: &[String], rows: &[&Line<'_>]) -> bool {
        let rows: Vec<&Line> = rows.iter().copied().filter(|line| line.cells.len() == self.width).collect();
        if names.len() + 1 != self.width || rows.iter().all(|line| line.cell(names.len()).is_empty()) {
            return false;
        }
        // The extra cell could as well be the last, as when a decimal comma is not quoted. A date shows which it is.
        let named_time = |place: usize| place > 0 && NameRank::of(&names[place - 1]) > NameRank::None;
        let is_date = |place: usize| times::is_date(rows[0].cell(place));
        if self.anchor.is_some_and(is_date) {
            return self.anchor.is_some_and(named_time);
        }
        let mut firsts: Vec<&str> = rows.iter().map(|line| line.cell(0)).collect();
        firsts.sort_unstable();
        firsts.dedup();
        firsts.len() == rows.len() && rows.iter().all(|line| line.first_quoted)
    }
}
