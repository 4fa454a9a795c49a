//! Reads plain rows of delimited text a block at a time, and a column at a time within the block.
//!
//! It gives what reading them one by one would. A block ends before the first row that needs anything more: a warning,
//! a reject, another stream, or a cell from which its column would learn. That row is then read alone.

use eddyline_types::data::Column as Cells;
use eddyline_types::value::{Packed, Type};

use super::Rows;
use crate::csv::Grid;
use crate::report::Report;
use crate::syntax::Syntax;

const FEWEST_ROWS: usize = 8;
const MOST_ROWS: usize = 512;

/// While blocks keep ending at once, up to so many rows are read alone before the next try.
const LONGEST_PAUSE: usize = 256;

#[derive(Default)]
pub(super) struct Block {
    grid: Grid,
    /// For each place in a row, its values.
    cells: Vec<Cells>,
    times: Vec<i64>,
    /// How many rows the last block had, how long the last pause was, and what is left of it.
    last_rows: usize,
    pause: usize,
    paused_for: usize,
}

impl Block {
    /// Whether the next row is to be read alone.
    #[inline(always)]
    pub fn is_paused(&mut self) -> bool {
        let is_paused = self.paused_for > 0;
        self.paused_for -= usize::from(is_paused);
        is_paused
    }
}

impl Rows {
    /// Reads up to `room` rows from `at`. Gives whether the row after them is to be read alone.
    #[inline(never)]
    pub(super) fn read_block(&mut self, text: &str, at: &mut usize, room: usize) -> bool {
        let most_rows = (2 * self.block.last_rows).clamp(FEWEST_ROWS, MOST_ROWS).min(room);
        let rows = self.try_block(text, at, most_rows).unwrap_or(0);
        let block = &mut self.block;
        block.pause = if 2 * rows < FEWEST_ROWS.min(room) { (2 * block.pause + 1).min(LONGEST_PAUSE) } else { 0 };
        (block.paused_for, block.last_rows) = (block.pause, if rows == room { block.last_rows } else { rows });
        rows < most_rows
    }

    fn try_block(&mut self, text: &str, at: &mut usize, most_rows: usize) -> Option<usize> {
        let is_settled = !self.seeks_decimal_mark();
        let has_previews = self.report.preview.len() == Report::PREVIEWS_KEPT || !self.gives_events;
        let (Syntax::Csv(csv), true) = (&self.syntax, is_settled && has_previews) else { return None };
        let (time, Block { grid, cells, times, .. }) = (self.time.as_mut()?, &mut self.block);
        let places = csv.plain_rows(text, *at, most_rows, grid);
        let time_place = places.iter().position(|&column| Some(column) == time.whole)?;

        if let Some(stream_column) = self.stream_column.filter(|_| self.gives_events) {
            let named = grid.column(places.iter().position(|&column| column == stream_column)?);
            let stream = Packed::of(&self.stream.0)?;
            grid.rows = named.take_while(|&cell| Packed::of(Grid::cell(text, cell)) == Some(stream)).count();
        }

        // This changes nothing yet, since a later column or a time may end the block sooner.
        cells.resize_with(places.len(), Cells::default);
        let kind_of = |reads: &[Option<Type>]| reads[self.stream.1.filter(|_| self.gives_events)?];
        for (place, (&column, cells)) in places.iter().zip(&mut *cells).enumerate() {
            let column = &self.columns.list[column as usize];
            cells.clear();
            if let Some(kind) = kind_of(&column.reads).filter(|&kind| !column.gives_time(kind)) {
                column.read_plain(text, grid.column(place), kind, &mut self.texts, cells);
                grid.rows = cells.len();
            }
        }

        times.clear();
        for (line, (start, end)) in (self.line..).zip(grid.column(time_place)) {
            let quick = time.clock.read_quickly(&text.as_bytes()[start..end]);
            let read = quick.map_or_else(|| time.clock.read(Grid::cell(text, (start, end))), Ok);
            let mut is_taken = |time_us: &i64| {
                self.lateness.as_mut().is_none_or(|it| !it.is_suspect(*time_us) && it.admit(*time_us, line).is_ok())
            };
            let Some(time_us) = read.ok().filter(&mut is_taken) else {
                time.read_already = Some(read);
                break;
            };
            times.push(time_us);
        }
        let (before, rows) = (self.batch.len(), times.len());
        self.order.note_all(times, &mut self.report, &mut self.survey);
        if let ([first, rest @ ..], true) = (&times[..], self.gives_events) {
            if !self.batch.event_alike(*first) {
                self.batch.event_in(&self.stream.0, *first);
            }
            self.batch.times.extend_from_slice(rest);
        }

        for (&column, cells) in places.iter().zip(cells).filter(|_| rows > 0) {
            let column = &mut self.columns.list[column as usize];
            let Some(kind) = kind_of(&column.reads) else { continue };
            if column.gives_time(kind) {
                self.batch.times()[before..].iter().for_each(|&us| cells.push(eddyline_types::Value::Time(us)));
            }
            column.put_all(cells, before, &mut self.batch);
        }
        (*at, self.line) = (grid.start_of(rows), self.line + rows as u64);
        self.report.events += rows as u64;
        Some(rows)
    }
}
