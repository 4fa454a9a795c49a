//! Joining, cutting and sorting batches, from which any reordering of events is built.

use std::mem::size_of;
use std::ops::Range;

use super::{Batch, Column};
use crate::value::{Text, Value};

impl Batch {
    /// Appends a run of another batch's events.
    #[doc(hidden)]
    pub fn append(&mut self, from: &Batch, rows: Range<usize>) {
        let start = self.len();
        let first = from.runs.partition_point(|&(first, _)| first as usize <= rows.start).saturating_sub(1);
        for (run, &(first, stream)) in from.runs.iter().enumerate().skip(first) {
            let end = from.runs.get(run + 1).map_or(from.len(), |next| next.0 as usize).min(rows.end);
            let Some([head, tail @ ..]) = from.times.get((first as usize).max(rows.start)..end) else { break };
            self.event_in(&from.streams[stream as usize], *head).times.extend_from_slice(tail);
        }
        for (place, (name, column)) in from.names.iter().zip(&from.columns).enumerate() {
            let known = (self.names.get(place) == Some(name)).then_some(place);
            let place = known.or_else(|| self.names.iter().position(|known| known == name)).unwrap_or_else(|| {
                self.names.push(name.clone());
                self.columns.push(Column::default());
                self.names.len() - 1
            });
            if rows.start < column.len().min(rows.end) {
                self.columns[place].pad(start);
                self.columns[place].extend(column, rows.start..rows.end.min(column.len()));
            }
        }
    }

    /// A copy of a run of the events.
    #[doc(hidden)]
    pub fn slice(&self, rows: Range<usize>) -> Batch {
        let mut slice = Batch::new();
        slice.append(self, rows);
        slice
    }

    /// Sorts the events by time. Those of one instant keep their order.
    #[doc(hidden)]
    pub fn sort(&mut self) {
        if self.times.is_sorted() {
            return;
        }
        let mut order: Vec<u32> = (0..self.len() as u32).collect();
        order.sort_by_key(|&row| self.times[row as usize]);
        let mut sorted = Batch::new();
        for &row in &order {
            sorted.event_in(self.stream(row as usize), self.times[row as usize]);
        }
        for column in self.columns.iter_mut().filter(|column| !column.is_empty()) {
            let mut gathered = Column::default();
            column.pad(order.len());
            gathered.gather(&*column, &order);
            *column = gathered;
        }
        (self.times, self.runs, self.streams) = (sorted.times, sorted.runs, sorted.streams);
    }

    /// The number of fields, in any event.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// Roughly the bytes that long text, lists and records take outside their cells.
    #[doc(hidden)]
    pub fn heap_bytes(&self) -> usize {
        fn text(text: &Text) -> usize {
            if text.len() > Text::INLINE_LIMIT { text.len() + 32 } else { 0 }
        }
        fn value(held: &Value) -> usize {
            match held {
                Value::Text(held) => text(held),
                Value::List(items) => items.iter().map(|item| size_of::<Value>() + value(item)).sum(),
                Value::Record(fields) => {
                    fields.iter().map(|(name, field)| size_of::<(Text, Value)>() + text(name) + value(field)).sum()
                }
                _ => 0,
            }
        }
        let column = |column: &Column| match column {
            Column::Text(cells) => cells.iter().map(text).sum(),
            Column::NullableText(cells) => cells.as_slice().values.iter().map(text).sum(),
            Column::Any(cells) => cells.iter().map(value).sum(),
            _ => 0,
        };
        self.columns.iter().map(column).sum()
    }
}
