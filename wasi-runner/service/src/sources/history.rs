//! Files of events beside brokers. Their events are taken as the watermark of the messages reaches them.

use eddyline_connectors::files::{Data, Feed, Inputs, Next, Tally};
use eddyline_driver::Command;
use eddyline_lang::Rules;
use eddyline_types::Value;
use eddyline_types::wording::counted;

use super::source::{ROUND_BYTES, bytes_of};
use crate::error::Error;

pub struct History {
    data: Data,
    /// The rules whose fields are being read.
    rules: Rules,
    /// `None` once the files have ended.
    feed: Option<Feed>,
    /// How many events at the end of the feed's batch are still to be taken.
    left: usize,
    /// The time of the last event that has been taken, and how many have been at that time. Unlike a count of events,
    /// this stays true when a log grows, or its oldest file is deleted.
    pub position: Option<(i64, u64)>,
    /// The same for the events that this pass over the files has come to. It is behind after a restart.
    passed: Option<(i64, u64)>,
    /// Events that were new, and behind the clock of a saved state.
    late: u64,
    tally: Tally,
}

/// Why [`History::take`] has stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// More events may be due, so the watermark must wait for them.
    Behind,
    /// The next event is later than was asked for.
    Ahead,
    Ended,
}

impl History {
    pub fn open(data: Data, rules: &Rules, position: Option<(i64, u64)>) -> Result<History, Error> {
        let (feed, rules) = (Some(Inputs::beside_brokers(rules, &data)?.start()?), rules.clone());
        Ok(History { data, rules, feed, left: 0, position, passed: None, late: 0, tally: Tally::default() })
    }

    /// Reads the rest with the fields of other rules.
    pub fn follow(&mut self, rules: &Rules) -> Result<(), Error> {
        if self.feed.is_some() && self.rules.inputs() != rules.inputs() {
            *self = History::open(self.data.clone(), rules, self.position)?;
        }
        Ok(())
    }

    /// Adds a round's worth of the events up to a time. `clock_us` is the engine's.
    pub fn take(
        &mut self,
        until_us: i64,
        clock_us: Option<i64>,
        commands: &mut Vec<Command<'static>>,
    ) -> Result<Stop, Error> {
        let mut bytes = 0;
        while let Some(feed) = self.feed.as_mut().filter(|_| bytes < ROUND_BYTES) {
            if self.left == 0 {
                match feed.step()? {
                    Next::Events => self.left = feed.batch().len(),
                    Next::Idle => return Ok(Stop::Behind),
                    Next::End => return self.end(clock_us).map(|()| Stop::Ended),
                }
            }
            let (batch, times) = (feed.batch(), feed.batch().times());
            let (start, end) = (batch.len() - self.left, times.partition_point(|&time_us| time_us <= until_us));
            let mut first_new = start;
            for (event, &time_us) in times.iter().enumerate().take(end).skip(start) {
                let earlier = self.passed.filter(|&(last_us, _)| last_us == time_us).map_or(0, |(_, count)| count);
                self.passed = Some((time_us, earlier + 1));
                let is_known = self.passed <= self.position;
                if is_known || Some(time_us) < clock_us {
                    (first_new, self.late) = (event + 1, self.late + u64::from(!is_known));
                }
            }
            (self.position, self.left) = (self.position.max(self.passed), batch.len() - end.max(start));
            commands.extend((first_new < end).then(|| Command::events(batch.slice(first_new..end))));
            if self.left > 0 {
                return Ok(Stop::Ahead);
            }
            bytes += bytes_of(batch);
        }
        Ok(if self.feed.is_some() { Stop::Behind } else { Stop::Ended })
    }

    /// The totals of what has been read.
    pub fn close(mut self) -> Result<Tally, Error> {
        if self.feed.is_some() {
            self.end(None)?;
        }
        Ok(self.tally)
    }

    fn end(&mut self, clock_us: Option<i64>) -> Result<(), Error> {
        self.tally = self.feed.take().map(Feed::finish).transpose()?.unwrap_or_default();
        self.tally.late += self.late;
        if let Some(clock_us) = clock_us.filter(|_| self.late > 0) {
            let (events, clock) = (counted(self.late, "event"), Value::Time(clock_us));
            log::warn!(
                "{events} of the files came before the clock of the saved state, now at {clock}, and counted as late"
            );
        }
        Ok(())
    }
}
