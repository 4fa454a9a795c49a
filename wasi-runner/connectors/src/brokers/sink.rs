//! A broker as a sink. It chooses how many rows go at once, so that one row's failure neither repeats nor reorders others.

use super::message::MOST_PAYLOAD_BYTES;
use super::publisher::{Outgoing, Publisher};
use crate::sink::{Fate, Outlet, Row, Trouble};

const MOST_AT_ONCE: usize = 1000;

pub struct Broker {
    publisher: Box<dyn Publisher>,
    /// One after trouble, and then twice as many after each success. A queue that is nearly full may otherwise turn a row
    /// down and take the next.
    at_once: usize,
    /// The size of the largest row that it has taken. A broker may hang up on a row that is too large, before it has
    /// confirmed those ahead of it, so any larger one goes alone.
    largest_bytes: usize,
}

impl Broker {
    pub fn new(publisher: Box<dyn Publisher>) -> Broker {
        Broker { publisher, at_once: MOST_AT_ONCE, largest_bytes: 0 }
    }
}

impl Outlet for Broker {
    fn send(&mut self, rows: &[Row], fates: &mut Vec<Fate>) -> Result<(), Trouble> {
        let first_bytes = rows[0].json().len();
        if first_bytes > MOST_PAYLOAD_BYTES {
            fates.push(Fate::Refused("it is larger than 1 MiB".into()));
            return Ok(());
        }
        let usual = rows.iter().take(self.at_once).take_while(|row| row.json().len() <= self.largest_bytes).count();
        let messages = rows[..usual.max(1)].iter().map(|row| Outgoing { id: row.id(), payload: row.json().as_bytes() });
        fates.resize(messages.len(), Fate::Pending);
        let published = self.publisher.publish(&messages.collect::<Vec<_>>(), fates);
        if fates[0] == Fate::Taken {
            self.largest_bytes = self.largest_bytes.max(first_bytes);
        }
        self.at_once = if published.is_ok() { MOST_AT_ONCE.min(2 * self.at_once) } else { 1 };
        published.map_err(|trouble| Trouble { suspect_after: trouble.suspect_after.filter(|_| usual == 0), ..trouble })
    }
}
