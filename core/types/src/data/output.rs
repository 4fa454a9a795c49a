//! The rows that come out: stored as each query's columns, and read one by one in the order that the language gives.

use std::cmp::Ordering;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Chunk, Layout, Row, Rows, Stamp};

/// The rows that one call to an `Engine` produced.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Output {
    tables: Vec<(Arc<Layout>, Rows)>,
    /// The table and row of each result. Left empty while there is only one table.
    order: Vec<(u32, u32)>,
}

impl Output {
    /// One table for each query that writes an output, in the order that they run.
    #[doc(hidden)]
    pub fn new(layouts: impl IntoIterator<Item = Arc<Layout>>) -> Output {
        Output { tables: layouts.into_iter().map(|layout| (layout, Rows::default())).collect(), order: Vec::new() }
    }

    #[inline(always)]
    #[doc(hidden)]
    pub fn clear(&mut self) {
        self.order.clear();
        self.tables.iter_mut().for_each(|(_, rows)| rows.discard());
    }

    /// Moves a query's newest rows to its table, and gives that table's length.
    #[inline]
    #[doc(hidden)]
    pub fn take(&mut self, table: usize, rows: &mut Rows) -> usize {
        let kept = &mut self.tables[table].1;
        kept.set_width(rows.columns.len());
        if kept.is_empty() {
            mem::swap(kept, rows);
        } else {
            kept.append(rows);
        }
        kept.len()
    }

    /// Interleaves the tables: by step, then in the order that the queries run. `events` are the numbers of those pushed.
    #[inline]
    #[doc(hidden)]
    pub fn seal(&mut self, events: Range<u64>, counts: &mut Vec<u32>) {
        if self.tables.len() > 1 {
            self.interleave(events, counts);
        }
    }

    fn interleave(&mut self, events: Range<u64>, counts: &mut Vec<u32>) {
        let Output { tables, order } = self;
        let stamps = tables.iter().map(|(_, rows)| &rows.stamps[..]);
        if count_into_order(stamps, events, counts, order).is_none() {
            for (table, (_, rows)) in tables.iter().enumerate() {
                order.extend((0..rows.len() as u32).map(|row| (table as u32, row)));
            }
            order.sort_by_cached_key(|&(table, row)| tables[table as usize].1.stamps[row as usize]);
        }
    }

    /// The rows of several engines that have the same tables, as one output. Those of one step and table are put in
    /// the order of that table's `key` column, if it has one.
    #[doc(hidden)]
    pub fn merge(parts: Vec<Output>, key: impl Fn(usize) -> Option<usize>) -> Output {
        let mut order = Vec::with_capacity(parts.iter().map(Output::len).sum());
        let stamps = parts.iter().flat_map(|part| &part.tables).map(|(_, rows)| &rows.stamps[..]);
        let ends = stamps.clone().flat_map(|stamps| stamps.first().into_iter().chain(stamps.last()));
        let numbers = ends.filter_map(|stamp| stamp.event_number());
        let events = numbers.clone().min().unwrap_or(0)..numbers.max().map_or(0, |last| last + 1);
        // All the rows of one event come from one engine, so only those of the clock need their keys compared.
        if count_into_order(stamps, events, &mut Vec::new(), &mut order).is_none() {
            Output::merge_by_key(&parts, key, &mut order);
        }
        Output { tables: parts.into_iter().flat_map(|part| part.tables).collect(), order }
    }

    fn merge_by_key(parts: &[Output], key: impl Fn(usize) -> Option<usize>, order: &mut Vec<(u32, u32)>) {
        let width = parts.first().map_or(0, |part| part.tables.len());
        let mut queues: Vec<_> = parts.iter().map(|part| part.positions().peekable()).collect();
        loop {
            let heads = queues.iter_mut().enumerate().filter_map(|(part, queue)| {
                queue.peek().map(|&(table, row)| (part, table, row, &parts[part].tables[table].1))
            });
            let first = heads.min_by(|&(_, table, row, rows), &(_, other_table, other_row, others)| {
                let by_key = |key: usize| rows.columns[key].get(row).cmp(&others.columns[key].get(other_row));
                let by_step = (rows.stamps[row], table).cmp(&(others.stamps[other_row], other_table));
                by_step.then_with(|| key(table).map_or(Ordering::Equal, by_key))
            });
            let Some((part, table, row, _)) = first else { break };
            order.push(((part * width + table) as u32, row as u32));
            queues[part].next();
        }
    }

    /// Drops the rows of other streams.
    #[doc(hidden)]
    pub fn retain_streams(&mut self, keep: impl Fn(&str) -> bool) {
        let Output { tables, order } = self;
        tables.iter_mut().filter(|(layout, _)| !keep(&layout.stream)).for_each(|(_, rows)| rows.clear());
        order.retain(|&(table, _)| !tables[table as usize].1.is_empty());
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.tables.iter().map(|(_, rows)| rows.len()).sum()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[doc(hidden)]
    pub fn tables(&self) -> &[(Arc<Layout>, Rows)] {
        &self.tables
    }

    /// The rows as columns: one chunk for each query that writes to an output stream, even if it gave no rows.
    /// A stream that several queries write to has several chunks.
    pub fn chunks(&self) -> impl ExactSizeIterator<Item = Chunk<'_>> {
        self.tables.iter().map(|(layout, rows)| Chunk { layout, rows })
    }

    /// For each of [`Output::rows`], the index of its chunk and its row in that chunk.
    pub fn positions(&self) -> impl ExactSizeIterator<Item = (usize, usize)> {
        (0..self.len()).map(|index| self.order.get(index).map_or((0, index), |&(t, r)| (t as usize, r as usize)))
    }

    /// The rows, in order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.positions().map(|(table, row)| {
            let (layout, rows) = &self.tables[table];
            Row { layout, rows, row }
        })
    }
}

/// Orders the rows of some tables by counting those of each event. `None` if the clock has caused any.
fn count_into_order<'a>(
    tables: impl Iterator<Item = &'a [Stamp]> + Clone,
    events: Range<u64>,
    counts: &mut Vec<u32>,
    order: &mut Vec<(u32, u32)>,
) -> Option<()> {
    let event = |stamp: &Stamp| Some(stamp.event_number()?.checked_sub(events.start)? as usize);
    counts.clear();
    counts.resize((events.end - events.start) as usize, 0);
    for stamps in tables.clone() {
        for stamp in stamps {
            *counts.get_mut(event(stamp)?)? += 1;
        }
    }
    let len = counts.iter_mut().fold(0, |before, count| before + mem::replace(count, before));
    order.resize(len as usize, (0, 0));
    for (table, stamps) in (0..).zip(tables) {
        for (row, stamp) in (0..).zip(stamps) {
            let next = &mut counts[event(stamp)?];
            order[*next as usize] = (table, row);
            *next += 1;
        }
    }
    Some(())
}
