//! The state of one source: whether it is being listened to, and how far its backlog has got.

use eddyline_types::time::{MILLISECOND, SECOND};

use crate::clock::Moment;

/// A source has caught up once its messages have gained less than twice this on real time, in this long.
pub const PROBE_US: i64 = 500 * MILLISECOND;

/// The first message of a backlog is waited for this long.
const FIRST_MESSAGE_US: i64 = SECOND;

/// A source that is down is waited for this long after another has come up, since they may share a broker.
pub const LONGEST_WAIT_US: i64 = 5 * SECOND;

/// A broker that has been quiet this long is asked for a sign of life, shortly before something is due. It has at least
/// as long to answer. This is the grace of a key's clock, so a broker that answers in time delays nothing.
pub const QUIET_US: i64 = 250 * MILLISECOND;

/// A broker whose last answer was slow is asked earlier, by up to this.
const SLOWEST_ANSWER_US: i64 = 2 * SECOND;

pub struct Link {
    pub source: u32,
    /// Whether messages of the present outage may be lost.
    pub is_lossy: bool,
    pub keeps_messages: bool,
    pub state: LinkState,
    /// When it last came up, by the steady clock.
    pub up_us: Option<i64>,
    /// Its newest message since it was last out. Some may come before the news that it is up.
    pub newest_us: Option<i64>,
    /// By the steady clock, when its broker was last heard, and when it was asked for a sign of life since.
    pub heard_us: i64,
    pub asked_us: Option<i64>,
    /// How long it has for an answer, if it can be asked.
    pub answer_us: Option<i64>,
    /// Whether the source itself has said that more of its backlog is to come.
    pub is_behind: bool,
    /// Whether it is reading history, from its start until it has first caught up.
    pub is_replaying: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkState {
    Down,
    /// With the steady clock and its newest message when the present probe began.
    CatchingUp(i64, Option<i64>),
    Live,
    /// Its broker has not answered, and the connection has yet to fail.
    Silent,
}

impl Link {
    #[inline]
    pub fn hear(&mut self, now: Moment) {
        (self.heard_us, self.asked_us) = (now.steady_us, None);
        if self.state == LinkState::Silent {
            (self.state, self.newest_us) = (LinkState::CatchingUp(now.steady_us, None), None);
        }
    }

    pub fn hear_answer(&mut self, now: Moment) {
        let took_us = self.asked_us.map(|asked_us| now.steady_us - asked_us);
        self.answer_us = took_us.map(|us| (2 * us).clamp(QUIET_US, SLOWEST_ANSWER_US)).or(self.answer_us);
        self.hear(now);
    }

    /// `due_us` is how long it is until the rules have something due.
    pub fn until_asking_us(&self, due_us: Option<i64>, now: Moment) -> Option<i64> {
        let answer_us = self.answer_us.filter(|_| self.state == LinkState::Live && self.asked_us.is_none())?;
        Some((due_us? - answer_us).max(self.heard_us + QUIET_US - now.steady_us))
    }

    /// If its broker has been asked and has not answered, the time that it has left.
    pub fn until_overdue_us(&self, now: Moment) -> Option<i64> {
        let (asked_us, answer_us) = self.asked_us.zip(self.answer_us).filter(|_| self.state == LinkState::Live)?;
        Some(asked_us + answer_us - now.steady_us)
    }

    pub fn probe(&mut self, has_more: bool, now: Moment) {
        let LinkState::CatchingUp(since_us, before_us) = self.state else { return };
        let probed_us = now.steady_us - since_us;
        match (self.newest_us, before_us) {
            // The first message starts the probe again, so that there is a time to measure from.
            (Some(_), None) => self.state = LinkState::CatchingUp(now.steady_us, self.newest_us),
            _ if probed_us < PROBE_US || self.is_behind => {}
            (Some(newest_us), Some(before_us)) if newest_us - before_us > 2 * probed_us => {
                self.state = LinkState::CatchingUp(now.steady_us, self.newest_us);
            }
            (None, _) if probed_us < if has_more { LONGEST_WAIT_US } else { FIRST_MESSAGE_US } => {}
            _ => {
                (self.state, self.heard_us) = (LinkState::Live, now.steady_us);
                (self.is_lossy, self.is_replaying) = (false, false);
            }
        }
    }
}
