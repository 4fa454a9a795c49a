//! The newest rows, in a ring that the run adds to and that each client reads at its own pace. A client that falls
//! behind the ring is told of the gap, so none holds the run back or makes it keep more.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use eddyline_connectors::http::{self, BodySender, Response};
use eddyline_connectors::sink::Row;
use eddyline_driver::Selector;
use eddyline_types::Text;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use super::api::{JSON, Refusal};

pub const MOST_ROWS: usize = 10_000;
const MOST_BYTES: usize = 8 << 20;
const MOST_FOLLOWERS: usize = 32;

/// How many rows a follower takes at a time.
const CHUNK_ROWS: usize = 256;

/// A quiet stream has a comment this often, which keeps proxies from closing it and shows when its client has gone.
const HEARTBEAT: Duration = Duration::from_secs(15);

/// A follower that reads nothing for this long loses its place.
const STUCK: Duration = Duration::from_secs(60);

/// A row with the name of its stream.
pub type Named = Arc<(Text, Row)>;

pub struct Recent {
    ring: Mutex<Ring>,
    added: watch::Sender<()>,
    followers: Arc<Semaphore>,
}

#[derive(Default)]
struct Ring {
    rows: VecDeque<Named>,
    bytes: usize,
}

impl Default for Recent {
    fn default() -> Recent {
        let followers = Arc::new(Semaphore::new(MOST_FOLLOWERS));
        Recent { ring: Mutex::default(), added: watch::Sender::new(()), followers }
    }
}

impl Recent {
    fn ring(&self) -> MutexGuard<'_, Ring> {
        self.ring.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, rows: &mut Vec<Named>) {
        if rows.is_empty() {
            return;
        }
        let mut ring = self.ring();
        ring.bytes += rows.iter().map(|row| row.1.json().len()).sum::<usize>();
        ring.rows.extend(rows.drain(..));
        while ring.rows.len() > MOST_ROWS || (ring.bytes > MOST_BYTES && ring.rows.len() > 1) {
            ring.bytes -= ring.rows.pop_front().map_or(0, |row| row.1.json().len());
        }
        drop(ring);
        self.added.send_replace(());
    }

    /// As JSON, oldest first.
    pub fn newest(&self, selector: &Selector, count: usize) -> Response {
        let all = self.ring().rows.clone();
        let selected = all.iter().rev().filter(|row| selector.has_stream(&row.0));
        let mut rows: Vec<&str> = selected.take(count).map(|row| row.1.json()).collect();
        rows.reverse();
        http::reply(200, JSON, format!("{{\"rows\":[{}]}}\n", rows.join(",")))
    }

    /// As server-sent events: the rows after the one with `last_id`, or else from now on.
    pub fn follow(self: Arc<Recent>, selector: Selector, last_id: Option<&str>) -> Result<Response, Refusal> {
        let place = Arc::clone(&self.followers).try_acquire_owned();
        let place =
            place.map_err(|_| Refusal::new(503, format!("{MOST_FOLLOWERS} clients follow the rows already")))?;
        let (added, all) = (self.added.subscribe(), self.ring().rows.clone());
        let last = all.iter().rfind(|row| last_id.is_none_or(|id| row.1.id() == id)).map(|row| row.1.number);
        let opening = if last.is_none() && last_id.is_some() { GAP } else { COMMENT };
        let (body, response) = http::stream("text/event-stream");
        tokio::spawn(async move {
            self.send(body, (opening, last), &selector, added).await;
            drop(place);
        });
        Ok(response)
    }

    async fn send(
        &self,
        mut body: BodySender,
        (opening, mut last): (&str, Option<u64>),
        selector: &Selector,
        mut added: watch::Receiver<()>,
    ) {
        let mut text = String::from(opening);
        while text.is_empty() || matches!(timeout(STUCK, body.send_data(text.into())).await, Ok(Ok(()))) {
            let rows = self.after(last);
            text = events(&rows, last, selector);
            match rows.last() {
                Some(row) => last = Some(row.1.number),
                None if timeout(HEARTBEAT, added.changed()).await.is_err() => text.push_str(COMMENT),
                None => {}
            }
            tokio::task::yield_now().await;
        }
    }

    fn after(&self, last: Option<u64>) -> Vec<Named> {
        let ring = self.ring();
        let start = ring.rows.partition_point(|row| Some(row.1.number) <= last);
        ring.rows.range(start..).take(CHUNK_ROWS).cloned().collect()
    }
}

const COMMENT: &str = ":\n\n";
const GAP: &str = "event: gap\ndata: {}\n\n";

/// A row's JSON has no line break, so it is one line of data.
fn events(rows: &[Named], mut last: Option<u64>, selector: &Selector) -> String {
    let mut text = String::new();
    for (stream, row) in rows.iter().map(|row| &**row) {
        if last.replace(row.number).is_some_and(|last| last + 1 < row.number) {
            text.push_str(GAP);
        }
        if selector.has_stream(stream) {
            text.extend(["id: ", row.id(), "\ndata: ", row.json(), "\n\n"]);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(numbers: std::ops::RangeInclusive<u64>, text: &str) -> Vec<Named> {
        let row = |number| Arc::new(("out".into(), Row::of_fields(7, number, vec![("x".into(), text.into())])));
        numbers.map(row).collect()
    }

    #[test]
    fn the_ring_is_bounded_and_a_reader_that_it_has_passed_is_told() {
        let (recent, all) = (Recent::default(), Selector::default());
        recent.add(&mut rows(1..=10_005, "a\nb"));
        let text = |last| events(&recent.after(Some(last))[..1], Some(last), &all);
        assert!(text(5).starts_with("id: ") && text(5).ends_with("\"x\":\"a\\nb\"}\n\n"), "{}", text(5));
        assert_eq!(text(4), format!("{GAP}{}", text(5)));

        recent.add(&mut rows(10_006..=10_025, &"x".repeat(1 << 20)));
        assert_eq!(recent.after(None).len(), 7);
    }
}
