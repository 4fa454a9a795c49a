//! The three sources of events behind one face.

use std::sync::Arc;

use eddyline_types::Batch;

use super::generator::Generator;
use super::network::Network;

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

    /// Adds at most `most` events. The network adds one at most, since the next depends on its rows.
    pub fn emit(&mut self, batch: &mut Batch, most: usize) {
        match self {
            Feed::Network(network) => network.act(batch),
            Feed::Generator(generator) => generator.emit(batch, most),
            Feed::Inline(events, sent) => {
                let due = most.min(events.len() - *sent);
                batch.append(events, *sent..*sent + due);
                *sent += due;
            }
        }
    }

    pub fn extend(&mut self, more: &Batch) {
        if let Feed::Inline(events, _) = self
            && !more.is_empty()
        {
            Arc::make_mut(events).append(more, 0..more.len());
        }
    }

    pub fn network(&mut self) -> Option<&mut Network> {
        if let Feed::Network(network) = self { Some(network) } else { None }
    }
}
