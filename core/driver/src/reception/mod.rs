//! Turns what happens at a run's brokers into rounds: the time that has passed, who was being listened to in it, and
//! which messages must wait.
//!
//! A source is *out* from when its connection breaks until its backlog has been taken. Its senders' clocks stand still
//! for that long, since time in which nobody listens is not silence. While any source is catching up, the messages of
//! all of them wait and are merged by time.
//!
//! A connection may also break without a word. So before a clock causes a row, a broker that has been quiet is asked for
//! a sign of life. If none comes in time, its source is out until one does.
//!
//! While a source *replays* history, real time says nothing of its senders. Time then passes with the newest event, as
//! it does in a file.

mod link;
#[cfg(test)]
mod tests;

use eddyline_formats::Timing;
use eddyline_types::Batch;
use eddyline_types::time::{MILLISECOND, SECOND};

use self::link::{LONGEST_WAIT_US, Link, LinkState, PROBE_US, QUIET_US};
use crate::arrivals::{Arrivals, Message, NO_SOURCE, Outage, RealTime, Tick};
use crate::clock::{Moment, RunningClock};
use crate::command::Round;

/// At a first start, a message that is this old shows that there is a backlog.
const BACKLOG_US: i64 = SECOND;

/// A merge holds at most this many messages.
const MOST_MERGED: usize = 200_000;

/// While anything is pending, time is noted at least this often, so that a crash forgets little of it.
const HEARTBEAT_US: i64 = 10 * SECOND;

/// What a run keeps of its reception between two processes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Received {
    /// The newest event's time, and when it came by the wall clock.
    pub newest: Option<(i64, i64)>,
    /// The wall clock at the last tick.
    pub ticked_us: Option<i64>,
}

/// What the driver has waiting.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pending {
    /// From the last tick until the rules have something due.
    pub wait_us: Option<i64>,
    pub held: usize,
    pub first_held_us: Option<i64>,
}

/// What has been taken in for a round.
#[derive(Default)]
pub struct Intake {
    pub messages: Vec<Message>,
    /// From files beside the brokers.
    pub events: Batch,
    /// If those have more that is due, the time that they have got to.
    pub files_until_us: Option<i64>,
    /// If more messages wait, when the last of these came by the wall clock.
    pub behind_since_us: Option<i64>,
}

pub struct Reception {
    timing: Timing,
    max_delay_us: i64,
    clock: RunningClock,
    links: Vec<Link>,
    /// Whether the sources may have kept messages from before this process, or files are merged with them.
    expects_backlog: bool,
    has_files: bool,
    /// The wall clock less the steady one. It never falls, so that stamps never go back.
    origin_us: i64,
    ticked_us: i64,
    /// The sources that have been out since the last tick.
    outages: Vec<Outage>,
}

impl Reception {
    pub fn new(timing: Timing, max_delay_us: i64, earlier: Received, now: Moment) -> Reception {
        let ticked_us = earlier.ticked_us.or(earlier.newest.map(|(_, came_us)| came_us));
        Reception {
            timing,
            max_delay_us,
            clock: RunningClock::new(timing, max_delay_us, earlier.newest, now),
            links: Vec::new(),
            expects_backlog: earlier.newest.is_some(),
            has_files: false,
            origin_us: now.wall_us.max(ticked_us.unwrap_or(i64::MIN)) - now.steady_us,
            ticked_us: ticked_us.unwrap_or(now.wall_us),
            outages: vec![Outage { source: NO_SOURCE, is_lossy: false }],
        }
    }

    /// Adds a source, which is down. `has_kept` says whether its broker has held its messages since the last process,
    /// and `keeps` whether it does so while a connection is broken.
    pub fn add_source(&mut self, source: u32, has_kept: bool, keeps: bool) {
        let (is_lossy, state) = (!has_kept, LinkState::Down);
        let (up_us, newest_us, heard_us, asked_us, answer_us) = Default::default();
        let keeps_messages = keeps;
        self.links.push(Link {
            source,
            is_lossy,
            keeps_messages,
            state,
            up_us,
            newest_us,
            heard_us,
            asked_us,
            answer_us,
            is_behind: false,
            is_replaying: false,
        });
        self.outages.push(Outage { source, is_lossy });
    }

    /// Says that a source's broker answers when it is [asked](Reception::sources_to_ask).
    pub fn can_ask(&mut self, source: u32) {
        self.link(source).into_iter().for_each(|link| link.answer_us = Some(QUIET_US));
    }

    /// Says that a source starts in the past. It counts as [behind](Reception::set_behind).
    pub fn replay(&mut self, source: u32) {
        self.expects_backlog = true;
        self.link(source).into_iter().for_each(|link| (link.is_behind, link.is_replaying) = (true, true));
    }

    /// For a source that knows where its backlog ends: whether more of that follows the messages so far.
    pub fn set_behind(&mut self, source: u32, is_behind: bool, now: Moment) {
        let Some(link) = self.link(source) else { return };
        link.is_behind = is_behind;
        if is_behind && link.state == LinkState::Live {
            link.state = LinkState::CatchingUp(now.steady_us, None);
        }
    }

    /// Whether a source should pause, since many messages wait for a backlog that is behind its own.
    pub fn is_ahead(&self, source: u32, pending: Pending, now: Moment) -> bool {
        let newest_us = self.links.iter().find(|link| link.source == source).and_then(|link| link.newest_us);
        pending.held >= MOST_MERGED / 10 && self.merged_until_us(now).is_some_and(|us| newest_us > Some(us))
    }

    /// Whether clocks run on in real time.
    fn is_real(&self) -> bool {
        self.timing != Timing::Events && !self.links.iter().any(|link| link.is_replaying)
    }

    pub fn add_files(&mut self) {
        (self.has_files, self.expects_backlog) = (true, true);
    }

    pub fn save(&self, now: Moment) -> Received {
        Received { newest: self.clock.save(now), ticked_us: Some(self.ticked_us) }
    }

    /// The time for an event that the run makes itself. It follows the senders' times, so that in a replay of old data
    /// it makes no event look old.
    pub fn own_time_us(&self, now: Moment) -> i64 {
        match (self.clock.watermark(Some(now)), self.timing) {
            (reached_us, Timing::Events) => reached_us.unwrap_or(0),
            (reached_us, _) => reached_us.unwrap_or(i64::MAX).min(now.wall_us - self.max_delay_us),
        }
    }

    fn link(&mut self, source: u32) -> Option<&mut Link> {
        self.links.iter_mut().find(|link| link.source == source)
    }

    pub fn up(&mut self, source: u32, now: Moment) {
        let expects_backlog = self.expects_backlog;
        let Some(link) = self.link(source) else { return };
        let is_behind = expects_backlog || link.up_us.is_some();
        link.state = if is_behind { LinkState::CatchingUp(now.steady_us, None) } else { LinkState::Live };
        link.up_us = Some(now.steady_us);
        link.hear(now);
    }

    /// The sources whose brokers the caller is to ask for a sign of life. A round must follow at once.
    pub fn sources_to_ask(&mut self, pending: Pending, now: Moment) -> Vec<u32> {
        let due_us = self.due_in_us(pending, now);
        let quiet = self.links.iter_mut().filter(|link| link.until_asking_us(due_us, now).is_some_and(|us| us <= 0));
        let ask = |link: &mut Link| {
            link.asked_us = Some(now.steady_us);
            link.source
        };
        quiet.map(ask).collect()
    }

    /// A broker has given a sign of life.
    pub fn answered(&mut self, source: u32, now: Moment) {
        self.link(source).into_iter().for_each(|link| link.hear_answer(now));
    }

    pub fn down(&mut self, source: u32) {
        if let Some(link) = self.link(source) {
            (link.state, link.is_lossy) = (LinkState::Down, link.is_lossy || !link.keeps_messages);
            link.newest_us = None;
        }
    }

    /// The broker has said that it lost messages.
    pub fn lost(&mut self, source: u32) {
        self.link(source).into_iter().for_each(|link| link.is_lossy = link.state != LinkState::Live);
    }

    /// Notes the events of one message, which came at `came_us` by the wall clock, and settles their stamps.
    pub fn observe(&mut self, messages: &mut [Message], came_us: i64, now: Moment) {
        self.follow_wall(now);
        let came = Moment { wall_us: came_us, steady_us: now.steady_us - (now.wall_us - came_us).max(0) };
        let (stamp_us, present_us) =
            ((self.origin_us + came.steady_us).max(self.ticked_us), self.origin_us + now.steady_us);
        for Message { event, source, .. } in messages {
            // Readings of the two clocks differ by a little from one time to the next.
            if event.stamped && (came_us < self.ticked_us || stamp_us - came_us > MILLISECOND) {
                event.time_us += stamp_us - came_us;
            }
            let time_us = if self.timing == Timing::Events { event.time_us } else { event.time_us.min(present_us) };
            // A time of the sender's own runs on only from now, since its successors may still be at the broker.
            self.clock.observe(time_us, event.stamped, if event.stamped { came } else { now });
            if !self.expects_backlog && time_us < present_us - now.steady_us - BACKLOG_US {
                self.begin_backlog(now);
            }
            if let Some(link) = self.link(*source) {
                link.hear(now);
                link.newest_us = link.newest_us.max(Some(time_us));
            }
        }
    }

    fn begin_backlog(&mut self, now: Moment) {
        self.expects_backlog = true;
        let is_new = |link: &&mut Link| link.state == LinkState::Live && link.up_us > Some(now.steady_us - PROBE_US);
        self.links.iter_mut().filter(is_new).for_each(|link| link.state = LinkState::CatchingUp(now.steady_us, None));
    }

    /// A wall clock that leaps forward, as after a sleep of this machine, is an outage of every source.
    fn follow_wall(&mut self, now: Moment) {
        let origin_us = now.wall_us - now.steady_us;
        if origin_us - self.origin_us > SECOND {
            self.outages = self.all_out(true);
        }
        self.origin_us = self.origin_us.max(origin_us);
    }

    fn all_out(&self, is_lossy: bool) -> Vec<Outage> {
        let links = self.links.iter().map(|link| Outage { source: link.source, is_lossy: is_lossy || link.is_lossy });
        links.chain([Outage { source: NO_SOURCE, is_lossy }]).collect()
    }

    /// The time that the slowest backlog has got to, while any is awaited.
    fn merged_until_us(&self, now: Moment) -> Option<i64> {
        let recent = |us: Option<i64>| us.is_some_and(|us| now.steady_us - us < LONGEST_WAIT_US);
        let awaits_down = self.expects_backlog && (recent(Some(0)) || self.links.iter().any(|link| recent(link.up_us)));
        let until_us = |link: &Link| match link.state {
            LinkState::Live | LinkState::Silent => None,
            LinkState::Down => (awaits_down || link.is_replaying).then_some(i64::MIN),
            LinkState::CatchingUp(..) => Some(link.newest_us.unwrap_or(i64::MIN)),
        };
        self.links.iter().filter_map(until_us).min()
    }

    /// How far files beside the brokers may be read: as far as the messages have got, or else up to the present.
    pub fn files_until_us(&self, has_had_message: bool, has_more: bool, now: Moment) -> Option<i64> {
        let merged_us = self.merged_until_us(now);
        let has_caught_up = merged_us.is_none() && !has_more;
        let present_us = has_caught_up.then(|| now.wall_us - self.max_delay_us);
        let until_us = self.clock.watermark(has_caught_up.then_some(now)).filter(|_| has_had_message).or(present_us)?;
        Some(until_us.min(merged_us.unwrap_or(i64::MAX)))
    }

    /// How long the caller may wait for messages before it asks for a round.
    pub fn patience_us(&self, pending: Pending, now: Moment) -> Option<i64> {
        let due_us = self.due_in_us(pending, now);
        let held_us = pending.first_held_us.filter(|_| self.merged_until_us(now).is_none());
        let asks = self.links.iter().filter_map(|link| link.until_asking_us(due_us, now));
        let answer_us = self.links.iter().filter_map(|link| link.until_overdue_us(now)).max();
        let due_us = due_us.map(|due_us| due_us.max(answer_us.unwrap_or(i64::MIN)));
        due_us.into_iter().chain(held_us.and_then(|held_us| self.clock.until(held_us, now))).chain(asks).min()
    }

    /// How long it is until the rules have something due in real time.
    fn due_in_us(&self, pending: Pending, now: Moment) -> Option<i64> {
        let since_us = self.origin_us + now.steady_us - self.ticked_us;
        pending.wait_us.filter(|_| self.is_real()).map(|wait_us| wait_us - since_us)
    }

    /// The next round. It is empty if nothing has come or is due, unless it `is_last`.
    pub fn round(&mut self, intake: Intake, pending: Pending, is_last: bool, now: Moment) -> Round<'static> {
        let Intake { messages, events, files_until_us, behind_since_us } = intake;
        self.follow_wall(now);
        let mut outages = std::mem::take(&mut self.outages);
        let is_overdue = |link: &&mut Link| link.until_overdue_us(now).is_some_and(|left_us| left_us <= 0);
        for link in self.links.iter_mut().filter(is_overdue).filter(|_| behind_since_us.is_none()) {
            link.state = LinkState::Silent;
            outages.retain(|outage| outage.source != link.source);
            outages.push(Outage { source: link.source, is_lossy: false });
        }
        for outage in &mut outages {
            outage.is_lossy |= self.link(outage.source).is_some_and(|link| link.is_lossy);
        }
        // The files have been read only as far as the backlogs had got before this round.
        let files_read_us = self.merged_until_us(now).filter(|_| self.has_files);
        // The round in which a replay ends has the last of its messages.
        let is_real = self.is_real();
        self.links.iter_mut().for_each(|link| link.probe(behind_since_us.is_some(), now));

        let is_merging = (self.links.len() > 1 || self.has_files) && pending.held < MOST_MERGED;
        let merged_us =
            files_read_us.or(self.merged_until_us(now)).filter(|_| is_merging).into_iter().chain(files_until_us).min();
        let has_caught_up = behind_since_us.is_none() && self.merged_until_us(now).is_none();
        let delayed_us =
            (self.max_delay_us > 0).then(|| self.clock.watermark(has_caught_up.then_some(now)).unwrap_or(i64::MIN));
        let watermark_us = merged_us.into_iter().chain(delayed_us).min();
        let is_out = |outage: &Outage| {
            self.links.iter().all(|it| it.state != LinkState::Live || ![it.source, NO_SOURCE].contains(&outage.source))
        };
        self.outages = self.all_out(false).into_iter().filter(|it| merged_us.is_some() || is_out(it)).collect();

        let waited_us = behind_since_us.map_or(0, |came_us| (now.wall_us - came_us).max(0));
        let present_us = (self.origin_us + now.steady_us - waited_us).max(self.ticked_us);
        let elapsed_us = present_us - self.ticked_us;
        let is_due = pending.wait_us.is_some_and(|wait_us| match is_real {
            true => elapsed_us >= wait_us.min(HEARTBEAT_US),
            false => wait_us <= 0,
        });
        let releases =
            pending.first_held_us.is_some_and(|held_us| watermark_us.is_none_or(|until_us| held_us <= until_us));
        // What is due waits for an answer. If none comes, the time up to the question has still been listened to.
        let is_due = match self.links.iter().any(|link| link.until_overdue_us(now).is_some()) {
            true => !is_due && self.links.iter().any(|link| link.asked_us == Some(now.steady_us)),
            false => is_due,
        };
        let has_changed =
            is_real && (is_last || !outages.iter().map(|it| it.source).eq(self.outages.iter().map(|it| it.source)));
        if messages.is_empty() && events.is_empty() && !is_due && !releases && !has_changed {
            self.outages = outages;
            return Round::default();
        }
        self.ticked_us = present_us;
        let real = is_real.then_some(RealTime { elapsed_us, wall_us: present_us, runs_on: true, outages });
        let tick = Tick { real, has_more: behind_since_us.is_some() || files_until_us.is_some() };
        let arrivals = Arrivals { events: std::borrow::Cow::Owned(events), messages: messages.into(), tick };
        Round { commands: Vec::new(), arrivals: Some(arrivals), watermark_us }
    }
}
