//! The rows that a query starts from: borrowed from their producer if there is one, and merged by step if there are more.

use eddyline_lang::plan::{ColumnFill, Feed, Producer};
use eddyline_types::data::{Cells, Column, Frame, Rows, Stamp};
use eddyline_types::value::{Type, Value};
use smallvec::SmallVec;

use super::binding::Entered;

/// The rows of the current pass.
pub(super) struct Producers<'a> {
    pub entered: &'a [Entered],
    /// The columns of the batch that is being pushed.
    pub batch: &'a [Column],
    pub results: &'a [Rows],
}

/// One producer's rows.
#[derive(Clone, Copy)]
pub(super) enum Produced<'a> {
    Entered(&'a Entered, &'a [Column]),
    Rows(&'a Rows),
}

impl<'a> Producers<'a> {
    #[inline]
    pub fn rows(&self, producer: Producer) -> Produced<'a> {
        match producer {
            Producer::Stream(stream) => Produced::Entered(&self.entered[stream], self.batch),
            Producer::Query(query) => Produced::Rows(&self.results[query]),
        }
    }

    /// How many rows the feeds bring.
    #[inline]
    pub fn count(&self, feeds: &[Feed]) -> usize {
        feeds.iter().map(|feed| self.rows(feed.producer).len()).sum()
    }
}

impl<'a> Produced<'a> {
    #[inline]
    pub fn stamps(self) -> &'a [Stamp] {
        match self {
            Produced::Entered(entered, _) => &entered.rows.stamps,
            Produced::Rows(rows) => &rows.stamps,
        }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.stamps().len()
    }

    #[inline(always)]
    pub fn cells(self, column: usize) -> Cells<'a> {
        match self {
            Produced::Entered(entered, batch) => entered.cells(column, batch),
            Produced::Rows(rows) => rows.columns[column].cells(),
        }
    }
}

pub(super) struct QueryInput {
    made: Rows,
    /// The stamp, feed and row of each merged row.
    order: Vec<(Stamp, u32, u32)>,
}

#[inline(always)]
fn cell(take: ColumnFill, rows: Produced<'_>, row: usize) -> Value {
    match take {
        ColumnFill::Column(column) => rows.cells(column).get(row),
        ColumnFill::Time => Value::Time(rows.stamps()[row].time),
        ColumnFill::Stamp(producer) => {
            let (earlier, stamp) = (&rows.stamps()[..row], rows.stamps()[row]);
            // Most steps have one row, which needs no search.
            let first = if earlier.last() == Some(&stamp) { earlier.partition_point(|&it| it < stamp) } else { row };
            stamp.to_value(producer, row - first)
        }
        ColumnFill::True => Value::Bool(true),
        ColumnFill::Null => Value::Null,
    }
}

impl QueryInput {
    pub fn new(plan: &eddyline_lang::plan::QueryInput) -> QueryInput {
        QueryInput { made: Rows::new(plan.columns.len()), order: Vec::new() }
    }

    #[inline(always)]
    pub fn gather<'a>(&'a mut self, feeds: &[Feed], producers: &Producers<'a>) -> Frame<'a> {
        match feeds {
            [only] if producers.rows(only.producer).len() > 0 => self.view(only, producers.rows(only.producer)),
            _ => self.gather_many(feeds, producers),
        }
    }

    fn gather_many<'a>(&'a mut self, feeds: &[Feed], producers: &Producers<'a>) -> Frame<'a> {
        let mut busy = feeds.iter().filter(|feed| producers.rows(feed.producer).len() > 0);
        if let (Some(only), None) = (busy.next(), busy.next()) {
            return self.view(only, producers.rows(only.producer));
        }
        self.merge(feeds, producers);
        self.made.frame()
    }

    fn merge(&mut self, feeds: &[Feed], producers: &Producers<'_>) {
        self.made.clear();
        self.order.clear();
        for (position, feed) in feeds.iter().enumerate() {
            let stamps = producers.rows(feed.producer).stamps();
            self.order.extend(stamps.iter().zip(0..).map(|(&stamp, row)| (stamp, position as u32, row)));
        }
        // The sort is stable, so within a step rows keep the order of their producers.
        self.order.sort_by_key(|&(stamp, ..)| stamp);
        self.made.stamps.extend(self.order.iter().map(|&(stamp, ..)| stamp));
        for (position, column) in self.made.columns.iter_mut().enumerate().filter(|_| !self.order.is_empty()) {
            let of_feed = |feed: &Feed| (feed.columns[position], producers.rows(feed.producer));
            let fills: SmallVec<[_; 4]> = feeds.iter().map(of_feed).collect();
            for &(_, feed, row) in &self.order {
                match fills[feed as usize] {
                    (ColumnFill::Column(from), rows) => column.push_cell(rows.cells(from), row as usize),
                    (ColumnFill::Null, _) => column.push_copy(&Value::Null),
                    (ColumnFill::True, _) => column.push_copy(&Value::Bool(true)),
                    (take, rows) => column.push(cell(take, rows, row as usize)),
                }
            }
        }
    }

    /// Only the listed rows of one producer.
    pub fn pick<'a>(&'a mut self, feed: &Feed, rows: Produced<'_>, picked: &[u32]) -> Frame<'a> {
        self.made.clear();
        self.made.stamps.extend(picked.iter().map(|&row| rows.stamps()[row as usize]));
        for (column, &take) in self.made.columns.iter_mut().zip(&feed.columns).filter(|_| !picked.is_empty()) {
            match take {
                ColumnFill::Column(from) => column.gather(rows.cells(from), picked),
                _ => picked.iter().for_each(|&row| column.push(cell(take, rows, row as usize))),
            }
        }
        self.made.frame()
    }

    #[inline(always)]
    pub fn view<'a>(&'a mut self, feed: &Feed, rows: Produced<'a>) -> Frame<'a> {
        let mut frame = Frame { stamps: rows.stamps(), columns: SmallVec::new() };
        for (made, &take) in self.made.columns.iter_mut().zip(&feed.columns) {
            frame.columns.push(match take {
                ColumnFill::Column(column) => rows.cells(column),
                _ => fill(made, take, rows),
            });
        }
        frame
    }
}

fn fill<'a>(column: &'a mut Column, take: ColumnFill, rows: Produced<'_>) -> Cells<'a> {
    match take {
        ColumnFill::True => column.reset_truths().resize(rows.len(), Some(true)),
        ColumnFill::Null => column.reset_floats().resize(rows.len(), f64::NAN),
        ColumnFill::Time => {
            let times = column.reset_integers(Type::Timestamp);
            rows.stamps().iter().for_each(|stamp| times.push(Some(stamp.time)));
        }
        ColumnFill::Column(_) | ColumnFill::Stamp(_) => {
            column.clear();
            (0..rows.len()).for_each(|row| column.push(cell(take, rows, row)));
        }
    }
    column.cells()
}
