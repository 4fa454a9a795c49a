//! A broker as a sink. It chooses how many rows go at once, so that one row's failure neither repeats nor reorders
//! others.

use eddyline_lang::StreamInfo;

use super::address::Address;
use super::message::MAX_PAYLOAD_BYTES;
use super::open;
use super::publisher::{Outgoing, Publisher};
use crate::Error;
use crate::sink::{Destination, Outcome, Row, SendError, Sink, SinkId};

const MAX_BATCH_SIZE: usize = 1000;

struct BrokerSink {
    publisher: Box<dyn Publisher>,
    /// It drops to one after a failure, and doubles after each success. Otherwise a queue that is nearly full could
    /// turn a row down and take the next.
    batch_size: usize,
    /// The size of the largest row that it has taken. A broker may hang up on a row that is too large, before it has
    /// confirmed those ahead of it, so any larger one goes alone.
    largest_bytes: usize,
}

impl Destination for Address {
    fn open(&self, _: Vec<StreamInfo>, _: Option<SinkId>) -> Result<Box<dyn Sink>, Error> {
        Ok(Box::new(BrokerSink { publisher: open::publisher(self)?, batch_size: MAX_BATCH_SIZE, largest_bytes: 0 }))
    }
}

impl Sink for BrokerSink {
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        let first_bytes = rows[0].json().len();
        if first_bytes > MAX_PAYLOAD_BYTES {
            outcomes.push(Outcome::Refused("it is larger than 1 MiB".into()));
            return Ok(());
        }
        let usual = rows.iter().take(self.batch_size).take_while(|row| row.json().len() <= self.largest_bytes).count();
        let messages = rows[..usual.max(1)].iter().map(|row| Outgoing { id: row.id(), payload: row.json().as_bytes() });
        outcomes.resize(messages.len(), Outcome::Pending);
        let published = self.publisher.publish(&messages.collect::<Vec<_>>(), outcomes);
        if outcomes[0] == Outcome::Accepted {
            self.largest_bytes = self.largest_bytes.max(first_bytes);
        }
        self.batch_size = if published.is_ok() { MAX_BATCH_SIZE.min(2 * self.batch_size) } else { 1 };
        published.map_err(|error| SendError { suspect_after: error.suspect_after.filter(|_| usual == 0), ..error })
    }
}
