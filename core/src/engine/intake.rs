//! The rows that a query starts from: borrowed from their producer if there is one, and merged by step if there are more.

use crate::data::{Column, Frame, Rows};
use crate::plan::{Feed, Producer, Take};
use crate::value::Value;

/// The rows of the current pass.
pub(super) struct Producers<'a> {
    pub entered: &'a [Rows],
    pub results: &'a [Rows],
}

impl<'a> Producers<'a> {
    #[inline]
    pub fn rows(&self, producer: Producer) -> &'a Rows {
        match producer {
            Producer::Stream(stream) => &self.entered[stream],
            Producer::Query(query) => &self.results[query],
        }
    }
}

pub(super) struct Intake {
    made: Rows,
    /// The feed and row of each merged row.
    order: Vec<(u32, u32)>,
}

fn cell(take: Take, rows: &Rows, row: usize) -> Value {
    match take {
        Take::Column(column) => rows.columns[column].get(row),
        Take::Time => Value::Time(rows.stamps[row].time),
        Take::Stamp(producer) => {
            let stamp = rows.stamps[row];
            stamp.to_value(producer, row - rows.stamps.partition_point(|&earlier| earlier < stamp))
        }
        Take::True => Value::Bool(true),
        Take::Null => Value::Null,
    }
}

impl Intake {
    pub fn new(plan: &crate::plan::Intake) -> Intake {
        Intake { made: Rows::new(plan.columns.len()), order: Vec::new() }
    }

    pub fn gather<'a>(&'a mut self, feeds: &[Feed], producers: &Producers<'a>) -> Frame<'a> {
        let mut busy = feeds.iter().filter(|feed| producers.rows(feed.producer).len() > 0);
        if let (Some(only), None) = (busy.next(), busy.next()) {
            return self.view(only, producers.rows(only.producer));
        }
        self.made.clear();
        self.order.clear();
        for (position, feed) in feeds.iter().enumerate() {
            self.order.extend((0..producers.rows(feed.producer).len() as u32).map(|row| (position as u32, row)));
        }
        // The sort is stable, so within a step rows keep the order of their producers.
        self.order.sort_by_key(|&(feed, row)| producers.rows(feeds[feed as usize].producer).stamps[row as usize]);
        for &(feed, row) in &self.order {
            let (feed, row) = (&feeds[feed as usize], row as usize);
            let rows = producers.rows(feed.producer);
            self.made.push(rows.stamps[row], feed.takes.iter().map(|&take| cell(take, rows, row)));
        }
        self.made.frame()
    }

    /// Only the listed rows of one producer.
    pub fn pick<'a>(&'a mut self, feed: &Feed, rows: &Rows, picked: &[u32]) -> Frame<'a> {
        self.made.clear();
        self.made.stamps.extend(picked.iter().map(|&row| rows.stamps[row as usize]));
        for (column, &take) in self.made.columns.iter_mut().zip(&feed.takes).filter(|_| !picked.is_empty()) {
            match take {
                Take::Column(from) => column.gather(&rows.columns[from], picked),
                _ => picked.iter().for_each(|&row| column.push(cell(take, rows, row as usize))),
            }
        }
        self.made.frame()
    }

    pub fn view<'a>(&'a mut self, feed: &Feed, rows: &'a Rows) -> Frame<'a> {
        for (column, &take) in
            self.made.columns.iter_mut().zip(&feed.takes).filter(|(_, take)| !matches!(take, Take::Column(_)))
        {
            column.clear();
            (0..rows.len()).for_each(|row| column.push(cell(take, rows, row)));
        }
        let column = |(made, take): (&'a Column, &Take)| {
            if let Take::Column(column) = take { &rows.columns[*column] } else { made }
        };
        Frame { stamps: &rows.stamps, columns: self.made.columns.iter().zip(&feed.takes).map(column).collect() }
    }
}
