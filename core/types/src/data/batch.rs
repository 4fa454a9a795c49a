//! Input events, built row by row and stored column by column.

use super::Column;
use crate::value::{Text, Value};

/// Events to push into an `Engine`, in time order, or the rows of a table.
///
/// ```
/// # use eddyline_types as eddyline_core;
/// let mut batch = eddyline_core::Batch::new();
/// batch.event(1_000_000).set("sensor", "cellar").set("temp", 4.5);
/// batch.event_in("door", 2_000_000).set("open", true);
/// assert_eq!(batch.len(), 2);
/// ```
///
/// A field that an event does not set is null. The rows that come out do not depend on how events are cut into
/// batches; a few thousand at a time is fastest. Data that is already in columns goes in through
/// [`Batch::append_columns`].
#[derive(Clone, Debug, Default)]
pub struct Batch {
    #[doc(hidden)]
    pub times: Vec<i64>,
    /// The stream of each run of events, as the run's first row and a position in `streams`.
    #[doc(hidden)]
    pub runs: Vec<(u32, u32)>,
    /// The empty name stands for the rules' only input.
    #[doc(hidden)]
    pub streams: Vec<Text>,
    #[doc(hidden)]
    pub names: Vec<Text>,
    /// A column may end before the batch does; the rest of it is null.
    #[doc(hidden)]
    pub columns: Vec<Column>,
}

/// A field of one [`Batch`], looked up once. It stays valid when the batch is cleared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldId(pub(super) usize);

impl Batch {
    /// An empty batch.
    pub fn new() -> Batch {
        Batch::default()
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Removes the events, and keeps the fields and the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.times.clear();
        self.runs.clear();
        self.streams.clear();
        self.columns.iter_mut().for_each(Column::clear);
    }

    /// Starts an event for the rules' only input stream, at a time in microseconds since 1970 UTC.
    #[inline]
    pub fn event(&mut self, time_us: i64) -> &mut Batch {
        self.event_in("", time_us)
    }

    /// Starts an event for the named input stream.
    #[inline]
    pub fn event_in(&mut self, stream: &str, time_us: i64) -> &mut Batch {
        let differs = |last: &str| last.len() != stream.len() || (!stream.is_empty() && last != stream);
        if self.runs.last().is_none_or(|&(_, last)| differs(&self.streams[last as usize])) {
            let position = position_or_push(&mut self.streams, stream);
            self.runs.push((self.times.len() as u32, position as u32));
        }
        self.times.push(time_us);
        self
    }

    /// Starts an event for the same stream as the last one. False if there has been none.
    #[inline(always)]
    #[doc(hidden)]
    pub fn event_alike(&mut self, time_us: i64) -> bool {
        let begun = !self.runs.is_empty();
        if begun {
            self.times.push(time_us);
        }
        begun
    }

    /// Sets a field of the event last started. If the field is set twice, the first value is kept.
    pub fn set(&mut self, field: &str, value: impl Into<Value>) -> &mut Batch {
        let field = self.field(field);
        self.put(field, value)
    }

    /// Looks a field up for [`Batch::put`], and adds it if it is new.
    pub fn field(&mut self, name: &str) -> FieldId {
        let position = position_or_push(&mut self.names, name);
        self.columns.resize_with(self.names.len(), Column::default);
        FieldId(position)
    }

    /// [`Batch::set`], without the look-up.
    ///
    /// # Panics
    ///
    /// May panic if `field` came from another batch.
    #[inline]
    pub fn put(&mut self, field: FieldId, value: impl Into<Value>) -> &mut Batch {
        let (column, len) = (&mut self.columns[field.0], self.times.len());
        if column.len() < len {
            column.pad(len - 1);
            column.push(value.into().normalised());
        }
        self
    }

    /// [`Batch::put`] for a finite float that is not -0.
    #[inline(always)]
    #[doc(hidden)]
    pub fn put_float(&mut self, field: FieldId, x: f64) {
        match &mut self.columns[field.0] {
            Column::Float(cells) if cells.len() + 1 == self.times.len() => cells.push(x),
            _ => _ = self.put(field, x),
        }
    }

    /// Sets a field of all the events from `first` on, which have none yet. It may take those values out of `values`.
    #[doc(hidden)]
    pub fn put_all(&mut self, field: FieldId, first: usize, values: &mut Column) {
        let (column, count) = (&mut self.columns[field.0], self.times.len() - first);
        column.pad(first);
        if values.len() == count { column.append(values) } else { column.extend(&*values, 0..count) }
    }

    /// [`Batch::put`] for text.
    #[inline(always)]
    #[doc(hidden)]
    pub fn put_text(&mut self, field: FieldId, text: &Text) {
        match &mut self.columns[field.0] {
            Column::Text(cells) if cells.len() + 1 == self.times.len() => {
                cells.extend_from_slice(std::slice::from_ref(text))
            }
            _ => self.put_text_after_null(field, text),
        }
    }

    #[inline(never)]
    fn put_text_after_null(&mut self, field: FieldId, text: &Text) {
        match &mut self.columns[field.0] {
            Column::NullableText(cells) if cells.len() + 1 == self.times.len() => cells.push(Some(text.clone())),
            _ => _ = self.put(field, text.clone()),
        }
    }

    /// The time of each event.
    pub fn times(&self) -> &[i64] {
        &self.times
    }

    /// The stream that an event names, or `""` if it names none.
    ///
    /// # Panics
    ///
    /// May panic if there is no such event.
    pub fn stream(&self, row: usize) -> &str {
        let run = self.runs.partition_point(|&(first, _)| first as usize <= row) - 1;
        &self.streams[self.runs[run].1 as usize]
    }

    /// The fields of an event that are not null.
    #[doc(hidden)]
    pub fn fields(&self, row: usize) -> impl Iterator<Item = (&Text, Value)> {
        let cells = self.names.iter().zip(&self.columns).filter(move |(_, column)| row < column.len());
        cells.map(move |(name, column)| (name, column.get(row))).filter(|(_, value)| !value.is_null())
    }
}

#[inline]
fn position_or_push(names: &mut Vec<Text>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(if name.is_empty() { Text::new() } else { name.into() });
        names.len() - 1
    })
}
