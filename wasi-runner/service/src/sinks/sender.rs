//! The retry policy of one sink. Rows go in order, and each is tried until it is *settled*: accepted, or refused for
//! good.
//!
//! Some failures do not say whether the sink is down or one row is at fault, such as a webhook's 500. Waiting would let
//! that row block all the others for ever, and giving up on it would drain the queue in an outage. So once it has
//! failed for a while, each failure is followed by a **probe**: a try of the rows after it.
//!
//! - If they fail too, the sink is down, and all wait.
//! - If one is accepted, the sink is up, so the rows before it get a few last tries, and are then refused.
//! - If one of those is accepted after all, an outage has just ended. The probe's row is sent again in its turn, so
//!   that the last row that the receiver sees is the newest.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use eddyline_connectors::sink::{Outcome, Row, SendError, Sink};

/// Tries of a row after a later one has been accepted, and the pause before each.
const LAST_TRIES: u32 = 3;
const LAST_PAUSE: Duration = Duration::from_millis(100);

/// The most rows in one probe. Each has twice as many as the last.
const MAX_PROBE_ROWS: usize = 8;

pub struct Sender {
    sink: Box<dyn Sink>,
    pending: VecDeque<Row>,
    /// The unbroken run of failures of the first pending row.
    failures: Option<Failures>,
    /// The number of a row that a probe has delivered ahead of its turn.
    sent_ahead: Option<u64>,
    /// Whether a probe has ever shown a row to be at fault. The next is then suspected sooner.
    has_found_fault: bool,
}

struct Failures {
    since: Instant,
    pause: Duration,
    /// The index of the next row to probe with, and how many to try.
    probe: (usize, usize),
    last_tries: u32,
}

/// Why a try failed, and how long to wait before the next.
pub struct Retry {
    pub reason: String,
    pub pause: Duration,
}

/// The rows that one try has settled.
pub type Settled = Vec<(Row, Outcome)>;

impl Sender {
    pub fn new(sink: Box<dyn Sink>) -> Sender {
        Sender { sink, pending: VecDeque::new(), failures: None, sent_ahead: None, has_found_fault: false }
    }

    pub fn sink(&mut self) -> &mut dyn Sink {
        &mut *self.sink
    }

    pub fn pending(&self) -> &VecDeque<Row> {
        &self.pending
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.pending.extend(rows);
    }

    /// Tries the first of the rows that are pending.
    pub fn attempt(&mut self, settled: &mut Settled) -> Result<(), Retry> {
        let Some(first) = self.pending.front().map(|row| row.number) else { return Ok(()) };
        if self.sent_ahead.take_if(|number| *number == first).is_some() {
            settled.extend(self.pending.pop_front().map(|row| (row, Outcome::Accepted)));
            return Ok(());
        }
        let (before, count) = (settled.len(), if self.sent_ahead.is_some() { 1 } else { self.pending.len() });
        let sent = self.send(count, settled);
        if self.pending.front().is_none_or(|row| row.number != first) {
            self.failures = None;
            self.sent_ahead.take_if(|_| !matches!(settled[before], (_, Outcome::Refused(_))));
        }
        sent.or_else(|error| self.handle_failure(error, settled))
    }

    fn send(&mut self, count: usize, settled: &mut Settled) -> Result<(), SendError> {
        let (mut outcomes, mut left) = (Vec::new(), Vec::new());
        let sent = self.sink.send(&self.pending.make_contiguous()[..count], &mut outcomes);
        for (row, outcome) in self.pending.drain(..outcomes.len()).zip(outcomes) {
            if outcome == Outcome::Pending { left.push(row) } else { settled.push((row, outcome)) }
        }
        left.into_iter().rev().for_each(|row| self.pending.push_front(row));
        sent
    }

    /// Chooses what follows a failure: a pause, a probe, or the refusal of the first row.
    fn handle_failure(&mut self, error: SendError, settled: &mut Settled) -> Result<(), Retry> {
        let SendError { reason, retry_after, suspect_after } = error;
        let (backoff, since) = (self.sink.backoff(), Instant::now());
        let failures =
            self.failures.get_or_insert(Failures { since, pause: Duration::ZERO, probe: (1, 2), last_tries: 0 });
        failures.pause = (failures.pause * 2).clamp(*backoff.start(), *backoff.end());
        let mut pause = failures.pause.max(retry_after.unwrap_or_default());
        let asked = retry_after.unwrap_or_default();
        match suspect_after.map(|wait| if self.has_found_fault { wait / 10 } else { wait }) {
            // The sink itself is down, so an earlier probe proves nothing.
            None => (self.sent_ahead, failures.last_tries) = (None, 0),
            Some(_) if self.sent_ahead.is_some() => {
                (failures.last_tries, pause) = (failures.last_tries + 1, LAST_PAUSE.max(asked));
                if failures.last_tries == LAST_TRIES {
                    let outcome = Outcome::Refused(format!("{reason}, each time, though it took a later row"));
                    settled.extend(self.pending.pop_front().map(|row| (row, outcome)));
                    (self.failures, self.has_found_fault) = (None, true);
                    return Ok(());
                }
            }
            Some(wait) if failures.since.elapsed() >= wait => {
                let (next, width) = failures.probe;
                let first = if next < self.pending.len() { next } else { 1 };
                let indexes = first..self.pending.len().min(first + width);
                // A sink that asks for a pause gets one row more, and no wider probe.
                let indexes = if retry_after.is_some() { first..indexes.end.min(first + 1) } else { indexes };
                failures.probe = (indexes.end.max(1), MAX_PROBE_ROWS.min(2 * width));
                pause = self.probe(indexes, pause).max(asked);
            }
            Some(_) => {}
        }
        Err(Retry { reason, pause })
    }

    /// Tries the pending rows at `indexes` until one is accepted. Returns the pause that is to follow, which is the
    /// `usual` one if nothing is learnt.
    fn probe(&mut self, indexes: std::ops::Range<usize>, usual: Duration) -> Duration {
        for index in indexes {
            let (row, mut outcomes) = (&self.pending[index], Vec::new());
            match self.sink.send(std::slice::from_ref(row), &mut outcomes) {
                Ok(()) if !matches!(outcomes[..], [Outcome::Refused(_)]) => {
                    self.sent_ahead = Some(row.number);
                    return LAST_PAUSE;
                }
                Err(SendError { retry_after: Some(asked), .. }) => return usual.max(asked),
                Err(SendError { suspect_after: None, .. }) => break,
                _ => {}
            }
        }
        usual
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use eddyline_types::Value;

    use super::*;

    /// Takes a row if `takes` does, which is given its number and how many tries there have been of any row.
    struct FakeSink<F>(F, u32, mpsc::Sender<u64>);

    impl<F: Fn(u64, u32) -> bool + Send> Sink for FakeSink<F> {
        fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
            self.1 += 1;
            if !self.0(rows[0].number, self.1) {
                return Err(SendError { suspect_after: Some(Duration::ZERO), ..SendError::down("500") });
            }
            outcomes.push(Outcome::Accepted);
            self.2.send(rows[0].number).map_err(SendError::down)
        }
    }

    /// The rows that the sink has got, in order, and those that are refused.
    fn send_all(takes: impl Fn(u64, u32) -> bool + Send + 'static) -> (Vec<u64>, Vec<u64>) {
        let ((taking, taken), mut settled) = (mpsc::channel(), Vec::new());
        let mut sender = Sender::new(Box::new(FakeSink(takes, 0, taking)));
        sender.extend((1..=9).map(|number| Row::of_fields(0, number, vec![("x".into(), Value::Null)])));
        for _ in 0..200 {
            let _ = sender.attempt(&mut settled);
        }
        assert!(settled.iter().map(|(row, _)| row.number).eq(1..=9));
        let refused = settled.iter().filter(|(_, outcome)| *outcome != Outcome::Accepted).map(|(row, _)| row.number);
        (taken.try_iter().collect(), refused.collect())
    }

    #[test]
    fn rows_that_always_fail_are_refused_and_the_others_go_once_and_in_order() {
        for bad in [&[1][..], &[2, 3], &[1, 2, 3, 4, 5, 7], &[4, 8]] {
            let good: Vec<u64> = (1..=9).filter(|number| !bad.contains(number)).collect();
            assert_eq!(send_all(move |number, _| !bad.contains(&number)), (good, bad.into()));
        }
    }

    #[test]
    fn an_outage_costs_no_row_and_ends_in_order_whenever_it_ends() {
        for tries in 0..60 {
            let (taken, refused) = send_all(move |_, tried| tried > tries);
            assert!(
                refused.is_empty() && taken.len() <= 10 && taken.ends_with(&[1, 2, 3, 4, 5, 6, 7, 8, 9]),
                "{taken:?}"
            );
        }
    }
}
