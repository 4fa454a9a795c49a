//! What one task sends another: rows of some inputs, and how far the job's events are known to reach.

use eddyline_engine::Error;
use eddyline_types::data::{Frame, Rows, Stamp};

use crate::wire::{self, Reader, Writer};

/// The first and the last step of the events so far, whichever task they went to. Ticks start at the one, and at the
/// end of the input every task must stop at the other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub first: Option<Stamp>,
    pub last: Option<Stamp>,
}

impl Span {
    pub fn widen(&mut self, other: Span) {
        *self = Span { first: self.first.into_iter().chain(other.first).min(), last: self.last.max(other.last) };
    }
}

/// Starts a packet. Any number of [`write_rows`] follow.
pub(crate) fn write_span(out: &mut Writer, span: Span) {
    for end in [span.first, span.last] {
        out.byte(end.is_some().into());
        end.into_iter().for_each(|stamp| out.stamps([stamp].into_iter()));
    }
}

/// Writes the listed rows, under the number of their input or table.
pub(crate) fn write_rows(out: &mut Writer, number: usize, frame: &Frame<'_>, rows: &[u32]) {
    [number, frame.columns.len(), rows.len()].into_iter().for_each(|count| out.count(count));
    out.stamps(rows.iter().map(|&row| frame.stamps[row as usize]));
    frame.columns.iter().for_each(|&cells| out.column(cells, rows.iter().map(|&row| row as usize)));
}

pub(crate) fn read(packet: &[u8]) -> Result<(Span, Vec<(usize, Rows)>), Error> {
    wire::read(packet, |reader| {
        let mut end = || {
            let mut stamps = Vec::new();
            if reader.byte()? != 0 {
                reader.stamps(1, &mut stamps)?;
            }
            Some(stamps.pop())
        };
        let (span, mut all) = (Span { first: end()?, last: end()? }, Vec::new());
        while !reader.is_at_end() {
            all.push(read_rows(reader)?);
        }
        Some((span, all))
    })
}

fn read_rows(reader: &mut Reader<'_>) -> Option<(usize, Rows)> {
    let (number, mut rows, length) = (reader.count()?, Rows::new(reader.length()?), reader.length()?);
    reader.stamps(length, &mut rows.stamps)?;
    rows.columns.iter_mut().try_for_each(|column| reader.column(length, column))?;
    Some((number, rows))
}
