//! The rows that come out: stored as each query's columns, and read one by one in the order that the language gives.

use std::cmp::Ordering;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Chunk, Column, Correction, Layout, Row, Rows, Stamp};
use crate::value::Value;

/// The rows that one call to an `Engine` produced.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Output {
    tables: Vec<(Arc<Layout>, Rows)>,
    /// The table and row of each result. Left empty while there is only one table.
    order: Vec<(u32, u32)>,
    /// The correction of each result, up to the last that has one.
    corrections: Vec<Option<Correction>>,
}

impl Output {
    /// One table for each query that writes an output, in the order that they run.
    #[doc(hidden)]
    pub fn new(layouts: impl IntoIterator<Item = Arc<Layout>>) -> Output {
        Output { tables: layouts.into_iter().map(|layout| (layout, Rows::default())).collect(), ..Output::default() }
    }

    #[inline(always)]
    #[doc(hidden)]
    pub fn clear(&mut self) {
        self.order.clear();
        self.corrections.clear();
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

    /// Appends a row to an output that is new, cleared, or filled only by this method. Rows stay in the order of the
    /// calls, whatever their stamps. A table is as wide as its widest row, and shorter rows end in nulls.
    #[inline]
    #[doc(hidden)]
    pub fn push_row(
        &mut self,
        table: usize,
        stamp: Stamp,
        values: impl IntoIterator<Item = Value>,
        correction: Option<Correction>,
    ) {
        if correction.is_some() {
            self.corrections.resize(if self.tables.len() > 1 { self.order.len() } else { self.len() }, None);
            self.corrections.push(correction);
        }
        let row = self.tables[table].1.len();
        if self.tables.len() > 1 {
            self.order.push((table as u32, row as u32));
        }
        let Rows { stamps, columns } = &mut self.tables[table].1;
        stamps.push(stamp);
        let mut width = 0;
        for value in values {
            if width == columns.len() {
                columns.push(Column::default());
                columns[width].pad(row);
            }
            columns[width].push(value);
            width += 1;
        }
        if row == 0 {
            columns.truncate(width);
        }
        columns[width..].iter_mut().for_each(|column| column.pad(row + 1));
    }

    /// Whether any row has a [`Row::correction`].
    #[inline]
    #[doc(hidden)]
    pub fn has_corrections(&self) -> bool {
        !self.corrections.is_empty()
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
        let Output { tables, order, .. } = self;
        let stamps = tables.iter().map(|(_, rows)| &rows.stamps[..]);
        if count_into_order(stamps, events, counts, order).is_none() {
            for (table, (_, rows)) in tables.iter().enumerate() {
                order.extend((0..rows.len() as u32).map(|row| (table as u32, row)));
            }
            order.sort_by_cached_key(|&(table, row)| tables[table as usize].1.stamps[row as usize]);
        }
    }

    /// The rows of several engines that have the same tables, as one output. Those of one step and table are put in
    /// the order of that table's `key` column, if it has one. Engines give no corrections, so none are kept.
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
        Output { tables: parts.into_iter().flat_map(|part| part.tables).collect(), order, corrections: Vec::new() }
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
        let Output { tables, order, corrections } = self;
        tables.iter_mut().filter(|(layout, _)| !keep(&layout.stream)).for_each(|(_, rows)| rows.clear());
        let is_kept = |table: u32| !tables[table as usize].1.is_empty();
        let mut positions = order.iter();
        corrections.retain(|_| is_kept(positions.next().map_or(0, |&(table, _)| table)));
        corrections.truncate(corrections.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        order.retain(|&(table, _)| is_kept(table));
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

    /// The rows of each table, to be moved elsewhere. The output must be cleared before it is read again.
    #[doc(hidden)]
    pub fn tables_mut(&mut self) -> impl Iterator<Item = &mut Rows> {
        self.tables.iter_mut().map(|(_, rows)| rows)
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
        self.positions().enumerate().map(|(index, (table, row))| {
            let (layout, rows) = &self.tables[table];
            Row { layout, rows, row, correction: self.corrections.get(index).copied().flatten() }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn output_of(streams: &[&str]) -> Output {
        let fields = vec![("x".into(), Some(0))];
        let layout = |stream: &&str| Layout { stream: (*stream).into(), fields: fields.clone(), ..Layout::default() };
        Output::new(streams.iter().map(layout).map(Arc::new))
    }

    fn seen(output: &Output) -> Vec<(i64, Value, Option<Correction>)> {
        output.rows().map(|row| (row.time(), row.get("x"), row.correction())).collect()
    }

    #[test]
    fn pushed_rows_keep_their_order_and_corrections() {
        let rows = [(1, 9, None), (0, 3, Some(Correction::Late)), (1, 5, Some(Correction::Replaces(1))), (0, 1, None)];
        let mut output = output_of(&["a", "b"]);
        for (table, time, correction) in rows {
            output.push_row(table, Stamp::deadline(time), [Value::Int(time), Value::Null], correction);
        }
        let all = rows.map(|(_, time, correction)| (time, Value::Int(time), correction));
        assert_eq!(seen(&output), all);
        assert!(output.has_corrections());
        let sent = postcard::to_extend(&output, Vec::new()).unwrap();
        assert_eq!(seen(&postcard::from_bytes(&sent).unwrap()), all);

        output.retain_streams(|stream| stream == "b");
        assert_eq!(seen(&output), [all[0].clone(), all[2].clone()]);
        output.retain_streams(|_| false);
        assert!(!output.has_corrections());
    }

    #[test]
    fn a_table_is_as_wide_as_its_widest_row_since_it_was_cleared() {
        let mut output = output_of(&["a"]);
        output.push_row(0, Stamp::deadline(1), [], None);
        output.push_row(0, Stamp::deadline(2), [Value::Int(2), Value::Int(0)], None);
        output.push_row(0, Stamp::deadline(3), [], Some(Correction::Withdraws(2)));
        let withdrawn = (3, Value::Null, Some(Correction::Withdraws(2)));
        assert_eq!(seen(&output), [(1, Value::Null, None), (2, Value::Int(2), None), withdrawn]);

        output.clear();
        output.push_row(0, Stamp::deadline(4), [Value::Int(4)], None);
        assert_eq!((output.tables[0].1.columns.len(), output.has_corrections()), (1, false));
    }
}
