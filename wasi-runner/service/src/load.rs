//! A simulation's events sent to sinks, at a chosen pace. Nothing is queued: the simulation waits.

use std::thread;
use std::time::{Duration, Instant};

use eddyline_connectors::Target;
use eddyline_connectors::sink::{Outcome, Row};
use eddyline_lang::Rules;
use eddyline_types::wording::printable;
use eddyline_types::{Text, Value};

use crate::config::Config;
use crate::error::Error;
use crate::sinks::{Retry, Sender};
use crate::system::fresh_id;

#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// As fast as the sinks take them.
    Unlimited,
    EventsPerSecond(f64),
    /// So many times the pace of the events' own times.
    Speed(f64),
}

pub struct Load {
    pace: Pace,
    sinks: Vec<(Target, Sender)>,
    run: u64,
    events: u64,
    /// When the first event was sent, and its time.
    start: Option<(Instant, i64)>,
}

impl Load {
    /// `None` if there are no sinks in `to`.
    pub fn open(to: &[String], pace: Pace, rules: &Rules) -> Result<Option<Load>, Error> {
        let open = |target: Target| {
            target.check(rules.inputs(), "input")?;
            let sender = Sender::new(target.open(rules, rules.inputs(), None)?);
            Ok((target, sender))
        };
        let sinks = Target::parse_all(to)?.into_iter().map(open).collect::<Result<Vec<_>, Error>>()?;
        Ok((!sinks.is_empty()).then(|| Load { pace, sinks, run: fresh_id(), events: 0, start: None }))
    }

    /// Takes an event, as `_stream`, `_time` and its fields. It goes with the next flush, or when the pace allows.
    pub fn add(&mut self, mut record: Vec<(Text, Value)>) -> Result<(), Error> {
        let [(_, stream), (_, Value::Time(time_us)), ..] = &record[..] else { return Ok(()) };
        let (stream, time_us) = (stream.to_string(), *time_us);
        if let Some((started, first_us)) = self.start {
            let seconds = match self.pace {
                Pace::Unlimited => 0.0,
                Pace::EventsPerSecond(rate) => self.events as f64 / rate,
                Pace::Speed(speed) => (time_us - first_us) as f64 / 1e6 / speed,
            };
            let due = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
            if due > started.elapsed() {
                self.flush()?;
                thread::sleep(due.saturating_sub(started.elapsed()));
            }
        }
        self.events += 1;
        record.retain(|(_, value)| !value.is_null());
        let row = Row::of_fields(self.run, self.events, record);
        self.sinks
            .iter_mut()
            .filter(|(target, _)| target.takes(&stream))
            .for_each(|(_, sender)| sender.extend([row.clone()]));
        if self.start.is_none() {
            // The time that it takes to connect is not made up for with a burst.
            self.flush()?;
            self.start = Some((Instant::now(), time_us));
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        for (target, sender) in &mut self.sinks {
            let failed = |reason: &str| Err(Error::failed(format!("{target}: {}", printable(reason))));
            let mut down_since = None::<Instant>;
            while !sender.pending().is_empty() {
                let mut settled = Vec::new();
                let attempt = sender.attempt(&mut settled);
                down_since.take_if(|_| !settled.is_empty());
                if let Some((_, Outcome::Refused(reason))) =
                    settled.iter().find(|(_, outcome)| matches!(outcome, Outcome::Refused(_)))
                {
                    return failed(reason);
                }
                let Err(Retry { reason, pause }) = attempt else { continue };
                if down_since.is_none() {
                    log::warn!("{target}: {}; trying again", printable(&reason));
                }
                if down_since.get_or_insert_with(Instant::now).elapsed() + pause >= Config::GIVE_UP_AFTER {
                    return failed(&reason);
                }
                thread::sleep(pause);
            }
        }
        Ok(())
    }
}
