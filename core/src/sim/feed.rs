//! The three sources of events behind one face.

use std::ops::Range;
use std::sync::Arc;

use super::generator::Generator;
use super::network::Network;
use crate::Batch;

#[derive(Clone, Debug)]
pub(super) enum Feed {
    Network(Network),
    Generator(Generator),
    /// Events in time order, and how many have been sent.
    Inline(Arc<Batch>, usize),
}

impl Feed {
    /// When the source next acts, or `None` if it is spent.
    pub fn next_time(&self) -> Option<i64> {
        match self {
            Feed::Network(network) => network.next_time(),
            Feed::Generator(generator) => generator.next_time(),
            Feed::Inline(events, sent) => events.times().get(*sent).copied(),
        }
    }

    /// The first and last instants of a source that has not started.
    pub fn span(&self) -> (i64, i64) {
        match self {
            Feed::Network(network) => (0, network.end_time()),
            Feed::Generator(generator) => (0, generator.end_time()),
            Feed::Inline(events, _) => {
                events.times().first().copied().zip(events.times().last().copied()).unwrap_or_default()
            }
        }
    }

    /// Adds at most `most` events up to `until_us`. The network adds one at most, since the next depends on its rows.
    pub fn emit(&mut self, batch: &mut Batch, most: usize, until_us: i64) {
        match self {
            Feed::Network(network) => network.act(batch),
            Feed::Generator(generator) => generator.emit(batch, most, until_us),
            Feed::Inline(events, sent) => {
                let due = events.times()[*sent..].partition_point(|&time_us| time_us <= until_us).min(most);
                copy_events(events, *sent..*sent + due, batch);
                *sent += due;
            }
        }
    }

    pub fn network(&mut self) -> Option<&mut Network> {
        if let Feed::Network(network) = self { Some(network) } else { None }
    }
}

/// Appends some of a batch's events to another.
pub(super) fn copy_events(from: &Batch, rows: Range<usize>, to: &mut Batch) {
    // Every field goes in first, so that `*` lists them in one order wherever the events are cut.
    from.names.iter().for_each(|name| _ = to.field(name));
    for row in rows {
        to.event_in(from.stream(row), from.times[row]);
        from.fields(row).for_each(|(name, value)| _ = to.set(name, value));
    }
}
