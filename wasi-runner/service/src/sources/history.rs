//! Files of events beside brokers. Their events are taken as the watermark of the messages reaches them.

use eddyline_connectors::files::{Data, Feed, Growth, Inputs, KnownFiles, Next, Tally};
use eddyline_lang::Rules;
use eddyline_types::Batch;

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
    /// What the files held when they were opened. Until `growth` has been taken, it is what they held the time before.
    known: KnownFiles,
    is_known_saved: bool,
    growth: Option<Growth>,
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
    pub fn open(
        data: Data,
        rules: &Rules,
        position: Option<(i64, u64)>,
        known: Option<KnownFiles>,
    ) -> Result<History, Error> {
        let (known, reached_us) = (known.unwrap_or_default(), position.map(|(time_us, _)| time_us));
        let (feed, growth) = Inputs::beside_brokers(rules, &data)?.start_again(&known, reached_us)?;
        let (known, growth) = if growth.early.is_empty() { (growth.known, None) } else { (known, Some(growth)) };
        let (feed, rules, tally) = (Some(feed), rules.clone(), Tally::default());
        Ok(History { data, rules, feed, left: 0, position, passed: None, known, is_known_saved: false, growth, tally })
    }

    /// What the files held, if `all` is wanted or it has changed since the last call.
    pub fn save_known(&mut self, all: bool) -> Option<KnownFiles> {
        (!std::mem::replace(&mut self.is_known_saved, true) || all).then(|| self.known.clone())
    }

    /// Reads the rest with the fields of other rules.
    pub fn follow(&mut self, rules: &Rules) -> Result<(), Error> {
        if self.feed.is_some() && self.rules.inputs() != rules.inputs() {
            self.end()?;
            let next = History::open(self.data.clone(), rules, self.position, Some(self.known.clone()))?;
            *self = History { tally: std::mem::take(&mut self.tally), ..next };
        }
        Ok(())
    }

    /// Adds a round's worth of the events up to a time.
    pub fn take(&mut self, until_us: i64, events: &mut Batch) -> Result<Stop, Error> {
        self.take_early(events);
        let mut bytes = 0;
        while let Some(feed) = self.feed.as_mut().filter(|_| bytes < ROUND_BYTES) {
            if self.left == 0 {
                match feed.step()? {
                    Next::Events => self.left = feed.batch().len(),
                    Next::Idle => return Ok(Stop::Behind),
                    Next::End => return self.end().map(|()| Stop::Ended),
                }
            }
            let (batch, times) = (feed.batch(), feed.batch().times());
            let (start, end) = (batch.len() - self.left, times.partition_point(|&time_us| time_us <= until_us));
            let mut first_new = start;
            for (event, &time_us) in times.iter().enumerate().take(end).skip(start) {
                let earlier = self.passed.filter(|&(last_us, _)| last_us == time_us).map_or(0, |(_, count)| count);
                self.passed = Some((time_us, earlier + 1));
                if self.passed <= self.position {
                    first_new = event + 1;
                }
            }
            (self.position, self.left) = (self.position.max(self.passed), batch.len() - end.max(start));
            events.append(batch, first_new..end.max(first_new));
            if self.left > 0 {
                return Ok(Stop::Ahead);
            }
            bytes += bytes_of(batch);
        }
        Ok(if self.feed.is_some() { Stop::Behind } else { Stop::Ended })
    }

    /// Adds the events that were appended to the files with times that `position` has passed. They go in the round that
    /// saves the files' new lengths, so they are taken once.
    fn take_early(&mut self, events: &mut Batch) {
        let Some(Growth { known, early }) = self.growth.take() else { return };
        (self.known, self.is_known_saved) = (known, false);
        if let Some((last_us, count)) = &mut self.position {
            *count += early.times().iter().filter(|time_us| *time_us == last_us).count() as u64;
        }
        events.append(&early, 0..early.len());
    }

    /// The totals of what has been read.
    pub fn close(mut self) -> Result<Tally, Error> {
        if self.feed.is_some() {
            self.end()?;
        }
        Ok(self.tally)
    }

    fn end(&mut self) -> Result<(), Error> {
        // A reload of the rules opens the files again, and what was lost before it still counts.
        let Tally { rejected, late, .. } = self.tally;
        self.tally = self.feed.take().map(Feed::finish).transpose()?.unwrap_or_default();
        self.tally.rejected += rejected;
        self.tally.late += late;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use eddyline_types::time::SECOND;
    use tempfile::TempDir;

    use super::*;

    /// A folder of logs, and what a state would keep between starts.
    struct Logs {
        folder: TempDir,
        position: Option<(i64, u64)>,
        known: Option<KnownFiles>,
    }

    impl Logs {
        fn new() -> Logs {
            Logs { folder: TempDir::new().unwrap(), position: None, known: None }
        }

        /// Runs on files with these names and times. Gives the times that are taken, and the counts of late and bad rows.
        fn run(&mut self, files: &[(&str, &str)], until_s: i64) -> (Vec<i64>, u64, u64) {
            let path = |name: &str| self.folder.path().join(name);
            for (name, times) in files {
                let rows: String = times.split(' ').map(|time| format!("{time},1\n")).collect();
                fs::write(path(name), format!("_time,x\n{rows}")).unwrap();
            }
            let arguments = files.iter().map(|(name, _)| path(name)).collect();
            let data = Data { arguments, rejects: Some(path("rejects")), ..Data::default() };
            let rules = Rules::compile("SELECT x FROM r;").unwrap();
            let mut history = History::open(data, &rules, self.position, self.known.take()).unwrap();
            let mut events = Batch::new();
            while history.take(until_s * SECOND, &mut events).unwrap() == Stop::Behind {}
            (self.position, self.known) = (history.position, history.save_known(false));
            let times = events.times().iter().map(|time_us| time_us / SECOND);
            let tally = history.close().unwrap();
            (times.collect(), tally.late, tally.rejected)
        }
    }

    #[test]
    fn an_event_that_is_appended_with_an_earlier_time_is_taken_once() {
        let mut logs = Logs::new();
        assert_eq!(logs.run(&[("a", "10 20 50"), ("b", "30")], 40), (vec![10, 20, 30], 0, 0));
        let grown = [("a", "10 20 50 30 15 60"), ("b", "30 5"), ("new", "12")];
        assert_eq!(logs.run(&grown, 99), (vec![5, 12, 15, 30, 50, 60], 0, 0));
        assert_eq!(logs.run(&grown, 99), (vec![], 0, 0));
    }

    #[test]
    fn logs_may_rotate_and_the_oldest_may_go() {
        let mut logs = Logs::new();
        logs.run(&[("log.1", "1 2"), ("log", "10 20")], 99);
        assert_eq!(logs.run(&[("log.1", "10 20 15"), ("log", "18 30")], 99), (vec![15, 18, 30], 0, 0));
    }

    #[test]
    fn files_with_the_same_times_are_told_apart_by_name() {
        let mut logs = Logs::new();
        logs.run(&[("a", "1 2 3"), ("b", "1")], 99);
        assert_eq!(logs.run(&[("b", "1 2 3"), ("a", "1 2 3")], 99), (vec![2, 3], 0, 0));
    }

    #[test]
    fn the_old_times_of_a_rewritten_file_are_counted_once_and_not_taken_again() {
        let mut logs = Logs::new();
        logs.run(&[("a", "10 20 30")], 99);
        assert_eq!(logs.run(&[("a", "20 25 30 40")], 99), (vec![40], 3, 0));
        assert_eq!(logs.run(&[("a", "20 25 30 40")], 99), (vec![], 0, 0));
    }

    #[test]
    fn a_bad_row_is_kept_once() {
        let mut logs = Logs::new();
        assert_eq!(logs.run(&[("a", "1 2 3 4 5 6 7 8 bad 9")], 0).2, 1);
        assert_eq!(logs.run(&[("a", "1 2 3 4 5 6 7 8 bad 9")], 99).2, 0);
        assert_eq!(logs.run(&[("a.1", "1 2 3 4 5 6 7 8 bad 9 worse 10 11 12")], 99), (vec![10, 11, 12], 0, 1));
        let kept = fs::read_to_string(logs.folder.path().join("rejects")).unwrap();
        assert!(
            matches!(kept.lines().collect::<Vec<_>>()[..], [one, two] if one.contains("bad") && two.contains("worse"))
        );
    }
}
