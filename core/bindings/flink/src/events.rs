//! Reads the events that `EventWriter.java` writes.
//!
//! A message has the number of events, their times, the stream of them all or else a column of streams, the positions
//! of those that are late, and then each field's name and column.

use eddyline_cluster::Error;
use eddyline_cluster::wire::{self, Reader};
use eddyline_types::Batch;
use eddyline_types::data::Column;
use eddyline_types::time::RANGE;

/// Puts the events in the place of those in `events`. Those that are marked as late, or have a time outside the years 1
/// to 8999, are given back instead.
pub fn read(message: &[u8], events: &mut Batch) -> Result<Batch, Error> {
    let (marked, mut late) = (wire::read(message, |reader| read_all(reader, events))?, Batch::new());
    let is_in_range = events.times().iter().fold(true, |all, time_us| all & RANGE.contains(time_us));
    if marked.is_empty() && is_in_range {
        return Ok(late);
    }
    let all = std::mem::take(events);
    // `*` gives the fields in the order that the batch has them.
    all.columns().for_each(|(name, _)| _ = (events.field(name), late.field(name)));
    for (row, &time_us) in all.times().iter().enumerate() {
        let is_late = marked.binary_search(&row).is_ok() || !RANGE.contains(&time_us);
        copy(&all, row, if is_late { &mut late } else { events });
    }
    Ok(late)
}

/// Appends one row of a table to the batch that `table` gives for its name.
pub fn read_table_row<'b>(message: &[u8], table: impl FnOnce(&str) -> &'b mut Batch) -> Result<(), Error> {
    let mut row = Batch::new();
    read(message, &mut row)?;
    if !row.is_empty() {
        copy(&row, 0, table(row.stream(0)));
    }
    Ok(())
}

fn copy(from: &Batch, row: usize, to: &mut Batch) {
    to.event_in(from.stream(row), from.times()[row]);
    from.fields(row).for_each(|(name, value)| _ = to.set(name, value));
}

/// Gives the positions of the events that are marked as late, ascending.
fn read_all(reader: &mut Reader<'_>, events: &mut Batch) -> Option<Vec<usize>> {
    let count = reader.length().filter(|&count| count > 0)?;
    events.clear();
    if reader.byte()? == 0 {
        events.event_in(reader.text()?, 0);
    } else {
        let mut streams = Column::default();
        reader.column(count, &mut streams)?;
        (0..count).try_for_each(|row| streams.get(row).as_str().map(|stream| _ = events.event_in(stream, 0)))?;
    }
    reader.integers(count, &mut events.times)?;
    let marked = (0..reader.length()?).map(|_| reader.count()).collect::<Option<_>>()?;
    events.names.clear();
    events.columns.resize_with(reader.length()?, Column::default);
    for column in &mut events.columns {
        events.names.push(reader.text()?.clone());
        reader.column(count, column)?;
    }
    Some(marked)
}
