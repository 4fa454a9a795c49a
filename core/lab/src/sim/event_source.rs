//! One interface to an experiment's three kinds of source.

use std::sync::Arc;

use eddyline_types::Batch;

use super::generator::Generator;
use super::network::Network;

#[derive(Clone, Debug)]
pub(super) enum EventSource {
    Network(Network),
    Generator(Generator),
    /// Events in time order, and how many have been sent.
    Inline(Arc<Batch>, usize),
}

impl EventSource {
    /// When the source next acts, or `None` if it has finished.
    pub fn next_time(&self) -> Option<i64> {
        match self {
            EventSource::Network(network) => network.next_time(),
            EventSource::Generator(generator) => generator.next_time(),
            EventSource::Inline(events, sent) => events.times().get(*sent).copied(),
        }
    }

    /// The first and last instants of a source that has not started.
    pub fn span(&self) -> (i64, i64) {
        match self {
            EventSource::Network(network) => (0, network.end_time()),
            EventSource::Generator(generator) => (0, generator.end_time()),
            EventSource::Inline(events, _) => {
                events.times().first().copied().zip(events.times().last().copied()).unwrap_or_default()
            }
        }
    }

    /// Adds at most `most` events. The network adds at most one, since its next event depends on the rows that this one
    /// causes.
    pub fn emit(&mut self, batch: &mut Batch, most: usize) {
        match self {
            EventSource::Network(network) => network.act(batch),
            EventSource::Generator(generator) => generator.emit(batch, most),
            EventSource::Inline(events, sent) => {
                let due = most.min(events.len() - *sent);
                batch.append(events, *sent..*sent + due);
                *sent += due;
            }
        }
    }

    pub fn extend(&mut self, more: &Batch) {
        if let EventSource::Inline(events, _) = self
            && !more.is_empty()
        {
            Arc::make_mut(events).append(more, 0..more.len());
        }
    }

    pub fn network(&mut self) -> Option<&mut Network> {
        if let EventSource::Network(network) = self { Some(network) } else { None }
    }
}
