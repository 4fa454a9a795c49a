//! Finds the messages that a broker has dropped, which MQTT has no way to report.
//!
//! Mosquitto gives a message the session's next packet id before it finds the queue full, so each dropped message
//! leaves a gap in the ids. Brokers that count as they send leave none. Those that reuse ids are known by an early
//! return to 1, and those that draw them at random by never giving a run in sequence.
//!
//! - Messages dropped at the end of a burst leave no gap until another comes. So after a burst the client asks for a
//!   **fence**: a message that the broker has retained, which comes with the next id.
//! - Mosquitto 2.0.20 also discards packets when 1,000 wait for the socket, but keeps their messages and sends them on
//!   the next connection. So where that many can be under way, a gap is believed only if it is still there on a new
//!   one.

use std::time::Duration;

use tokio::time::Instant;

/// Ids in sequence, before a gap is believed.
const CONVINCING: u32 = 8;

/// A fence follows this many messages, which any queue holds, once there has been a lull.
const BURST: u32 = 100;
const LULL: Duration = Duration::from_millis(500);

/// Dropped messages are reported at most this often.
const TALLY: Duration = Duration::from_secs(1);

pub struct Losses {
    last: Option<u16>,
    /// Ids in sequence so far, up to [`CONVINCING`].
    run: u32,
    reuses_ids: bool,
    /// Whether this connection has had no message yet.
    is_fresh: bool,
    /// The id after the gap that ended the last connection.
    doubted: Option<u16>,
    /// Messages since the last fence, and when the last came.
    burst: u32,
    pub heard: Instant,
    /// A broker that ignores a fence, or hangs up on it, gets no other.
    awaits_fence: bool,
    /// Dropped messages that are still to be reported, and when they may be.
    dropped: u64,
    may_tell: Instant,
}

impl Losses {
    /// `last` is what [`Losses::bookmark`] gave an earlier process, which may have stopped before its fence.
    pub fn after(last: Option<u16>) -> Losses {
        let ((run, burst), now) = (if last.is_some() { (CONVINCING, BURST) } else { (0, 0) }, Instant::now());
        let (reuses_ids, is_fresh, doubted, awaits_fence, dropped) = Default::default();
        Losses { last, run, reuses_ids, is_fresh, doubted, burst, heard: now, awaits_fence, dropped, may_tell: now }
    }

    /// The last id, if the broker counts its ids up.
    pub fn bookmark(&self) -> Option<u16> {
        self.last.filter(|_| self.run == CONVINCING && !self.reuses_ids)
    }

    pub fn connect(&mut self, has_session: bool) {
        (self.last, self.is_fresh, self.heard) = (self.last.filter(|_| has_session), true, Instant::now());
    }

    /// Notes a message's id. Returns false if the caller must leave the message and reconnect, to see whether the gap
    /// before it is real. That happens only if `may_be_stuck`.
    pub fn note(&mut self, id: u16, may_be_stuck: bool) -> bool {
        let is_confirmed = self.doubted.take() == Some(id);
        // Ids run from 1 to 65,535 and round, so a gap may be that much wider.
        let skipped = self.last.map_or(0, |last| (i32::from(id) - i32::from(last) - 1).rem_euclid(u16::MAX.into()));
        // A connection starts with what was not acknowledged, which may be any earlier id.
        let is_repeat = self.is_fresh && !is_confirmed && skipped > i16::MAX.into();
        match skipped {
            0 => self.run = CONVINCING.min(self.run + u32::from(self.last.is_some())),
            _ if is_repeat => {}
            _ if id == 1 => self.reuses_ids = true,
            _ if self.bookmark().is_none() => self.run = 0,
            _ if may_be_stuck && !self.is_fresh => {
                (self.doubted, self.burst, self.awaits_fence) = (Some(id), BURST, false);
                return false;
            }
            _ => self.dropped += skipped.unsigned_abs() as u64,
        }
        (self.last, self.is_fresh, self.burst) = (Some(id), false, self.burst.saturating_add(1));
        true
    }

    pub fn fence_due(&self) -> Option<Instant> {
        (self.bookmark().is_some() && !self.awaits_fence && self.burst >= BURST).then(|| self.heard + LULL)
    }

    pub fn await_fence(&mut self, is_awaited: bool) {
        (self.awaits_fence, self.burst) = (is_awaited, if is_awaited { 0 } else { self.burst });
    }

    pub fn tally_due(&self) -> Option<Instant> {
        (self.dropped > 0).then_some(self.may_tell)
    }

    /// How many have been dropped, if it is time to report them.
    pub fn tally(&mut self) -> Option<u64> {
        self.tally_due().filter(|due| *due <= Instant::now())?;
        self.may_tell = Instant::now() + TALLY;
        Some(std::mem::take(&mut self.dropped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dropped(ids: impl IntoIterator<Item = u16>) -> u64 {
        let mut losses = Losses::after(None);
        assert!(ids.into_iter().all(|id| losses.note(id, false)));
        losses.tally().unwrap_or(0)
    }

    #[test]
    fn only_a_broker_that_counts_up_is_blamed_for_a_gap() {
        assert_eq!(dropped((1..=1000).chain([3001, 3002, 3004])), 2001);
        assert_eq!(dropped((65_000..=65_535).chain(1..100)), 0);
        assert_eq!(dropped((65_000..=65_530).chain(5..100)), 9);
        assert_eq!(dropped((1..=1000).chain(1..=500).chain(1001..2000)), 0);
        assert_eq!(dropped((0..1000_u16).map(|n| n.wrapping_mul(n).wrapping_mul(40_503) | 2)), 0);
    }

    #[test]
    fn a_gap_that_a_new_connection_fills_is_no_loss() {
        for (after_gap, first_again, want) in
            [(5000, 101, None), (5000, 5000, Some(4899)), (50_000, 50_000, Some(49_899))]
        {
            let mut losses = Losses::after(Some(120));
            losses.connect(true);
            assert!((90..=100).all(|id| losses.note(id, true)) && !losses.note(after_gap, true));
            losses.connect(true);
            assert!(losses.note(first_again, true));
            assert_eq!(losses.tally(), want);
        }
    }
}
