//! Gets rows to one sink, in order, and settles each: taken, or refused for good. Only a row that is neither is tried again.
//!
//! Some failures do not say whether the sink is down or one row is at fault, such as a webhook's 500. Waiting would let
//! that row block all the others for ever, and giving up on it would drain the queue in an outage. So once it has failed
//! for a while, each failure is followed by a **probe**: a try of the rows after it.
//!
//! - If they fail too, the sink is down, and all wait.
//! - If one is taken, those before it get a few last tries, and are then refused.
//! - If one of those is taken after all, an outage has just ended. The probe's row is sent again in its turn, so that the
//!   sink's last word is the right one.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use eddyline_connectors::sink::{Fate, Outlet, Row, Trouble};

/// Tries of a row after a later one has been taken, and the pause before each.
const LAST_TRIES: u32 = 3;
const LAST_PAUSE: Duration = Duration::from_millis(100);

/// The most rows in one probe. Each has twice as many as the last.
const WIDEST_PROBE: usize = 8;

pub struct Sender {
    outlet: Box<dyn Outlet>,
    pending: VecDeque<Row>,
    /// The trouble that the first row is in.
    streak: Option<Streak>,
    /// The number of a row that a probe has delivered ahead of its turn.
    overtaker: Option<u64>,
    /// Whether a probe has ever shown a row to be at fault. The next is then suspected sooner.
    has_found_fault: bool,
}

struct Streak {
    since: Instant,
    pause: Duration,
    /// The place of the next row to probe with, and how many to try.
    probe: (usize, usize),
    last_tries: u32,
}

/// Trouble, and how long to wait before the next try.
pub struct Setback {
    pub reason: String,
    pub pause: Duration,
}

/// The rows that one try has settled.
pub type Settled = Vec<(Row, Fate)>;

impl Sender {
    pub fn new(outlet: Box<dyn Outlet>) -> Sender {
        Sender { outlet, pending: VecDeque::new(), streak: None, overtaker: None, has_found_fault: false }
    }

    pub fn pending(&self) -> &VecDeque<Row> {
        &self.pending
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.pending.extend(rows);
    }

    /// Tries the first of the rows that are pending.
    pub fn attempt(&mut self, settled: &mut Settled) -> Result<(), Setback> {
        let Some(first) = self.pending.front().map(|row| row.number) else { return Ok(()) };
        if self.overtaker.take_if(|number| *number == first).is_some() {
            settled.extend(self.pending.pop_front().map(|row| (row, Fate::Taken)));
            return Ok(());
        }
        let (before, count) = (settled.len(), if self.overtaker.is_some() { 1 } else { self.pending.len() });
        let sent = self.send(count, settled);
        if self.pending.front().is_none_or(|row| row.number != first) {
            self.streak = None;
            self.overtaker.take_if(|_| !matches!(settled[before], (_, Fate::Refused(_))));
        }
        sent.or_else(|trouble| self.weigh(trouble, settled))
    }

    fn send(&mut self, count: usize, settled: &mut Settled) -> Result<(), Trouble> {
        let (mut fates, mut left) = (Vec::new(), Vec::new());
        let sent = self.outlet.send(&self.pending.make_contiguous()[..count], &mut fates);
        for (row, fate) in self.pending.drain(..fates.len()).zip(fates) {
            if fate == Fate::Pending { left.push(row) } else { settled.push((row, fate)) }
        }
        left.into_iter().rev().for_each(|row| self.pending.push_front(row));
        sent
    }

    fn weigh(&mut self, trouble: Trouble, settled: &mut Settled) -> Result<(), Setback> {
        let Trouble { reason, retry_after, suspect_after } = trouble;
        let (pauses, since) = (self.outlet.pauses(), Instant::now());
        let streak = self.streak.get_or_insert(Streak { since, pause: Duration::ZERO, probe: (1, 2), last_tries: 0 });
        streak.pause = (streak.pause * 2).clamp(*pauses.start(), *pauses.end());
        let mut pause = streak.pause.max(retry_after.unwrap_or_default());
        let asked = retry_after.unwrap_or_default();
        match suspect_after.map(|patience| if self.has_found_fault { patience / 10 } else { patience }) {
            // The sink itself is in trouble, so an earlier probe proves nothing.
            None => (self.overtaker, streak.last_tries) = (None, 0),
            Some(_) if self.overtaker.is_some() => {
                (streak.last_tries, pause) = (streak.last_tries + 1, LAST_PAUSE.max(asked));
                if streak.last_tries == LAST_TRIES {
                    let fate = Fate::Refused(format!("{reason}, each time, though it took a later row"));
                    settled.extend(self.pending.pop_front().map(|row| (row, fate)));
                    (self.streak, self.has_found_fault) = (None, true);
                    return Ok(());
                }
            }
            Some(patience) if streak.since.elapsed() >= patience => {
                let (next, width) = streak.probe;
                let first = if next < self.pending.len() { next } else { 1 };
                let places = first..self.pending.len().min(first + width);
                // A sink that asks for a pause gets one row more, and no wider probe.
                let places = if retry_after.is_some() { first..places.end.min(first + 1) } else { places };
                streak.probe = (places.end.max(1), WIDEST_PROBE.min(2 * width));
                pause = self.probe(places, pause).max(asked);
            }
            Some(_) => {}
        }
        Err(Setback { reason, pause })
    }

    /// Gives the pause that is to follow, which is the `usual` one if nothing is learnt.
    fn probe(&mut self, places: std::ops::Range<usize>, usual: Duration) -> Duration {
        for place in places {
            let (row, mut fates) = (&self.pending[place], Vec::new());
            match self.outlet.send(std::slice::from_ref(row), &mut fates) {
                Ok(()) if !matches!(fates[..], [Fate::Refused(_)]) => {
                    self.overtaker = Some(row.number);
                    return LAST_PAUSE;
                }
                Err(Trouble { retry_after: Some(asked), .. }) => return usual.max(asked),
                Err(Trouble { suspect_after: None, .. }) => break,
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
    struct Judge<F>(F, u32, mpsc::Sender<u64>);

    impl<F: Fn(u64, u32) -> bool + Send> Outlet for Judge<F> {
        fn send(&mut self, rows: &[Row], fates: &mut Vec<Fate>) -> Result<(), Trouble> {
            self.1 += 1;
            if !self.0(rows[0].number, self.1) {
                return Err(Trouble { suspect_after: Some(Duration::ZERO), ..Trouble::down("500") });
            }
            fates.push(Fate::Taken);
            self.2.send(rows[0].number).map_err(Trouble::down)
        }
    }

    /// The rows that the sink has got, in order, and those that are refused.
    fn outcome(takes: impl Fn(u64, u32) -> bool + Send + 'static) -> (Vec<u64>, Vec<u64>) {
        let ((taking, taken), mut settled) = (mpsc::channel(), Vec::new());
        let mut sender = Sender::new(Box::new(Judge(takes, 0, taking)));
        sender.extend((1..=9).map(|number| Row::of_fields(0, number, vec![("x".into(), Value::Null)])));
        for _ in 0..200 {
            let _ = sender.attempt(&mut settled);
        }
        assert!(settled.iter().map(|(row, _)| row.number).eq(1..=9));
        let refused = settled.iter().filter(|(_, fate)| *fate != Fate::Taken).map(|(row, _)| row.number);
        (taken.try_iter().collect(), refused.collect())
    }

    #[test]
    fn rows_that_always_fail_are_refused_and_the_others_go_once_and_in_order() {
        for bad in [&[1][..], &[2, 3], &[1, 2, 3, 4, 5, 7], &[4, 8]] {
            let good: Vec<u64> = (1..=9).filter(|number| !bad.contains(number)).collect();
            assert_eq!(outcome(move |number, _| !bad.contains(&number)), (good, bad.into()));
        }
    }

    #[test]
    fn an_outage_costs_no_row_and_ends_in_order_whenever_it_ends() {
        for tries in 0..60 {
            let (taken, refused) = outcome(move |_, tried| tried > tries);
            assert!(
                refused.is_empty() && taken.len() <= 10 && taken.ends_with(&[1, 2, 3, 4, 5, 6, 7, 8, 9]),
                "{taken:?}"
            );
        }
    }
}
