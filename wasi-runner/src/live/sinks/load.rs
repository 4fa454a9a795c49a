//! A simulation's events sent to sinks, at a chosen pace. Nothing is queued: the simulation waits.

use std::thread;
use std::time::{Duration, Instant};

use eddyline_connectors::sink::{Fate, Row};
use eddyline_core::{Rules, Text, Value};
use eddyline_types::wording::printable;

use super::Target;
use super::sender::{Sender, Setback};
use crate::failure::Failure;
use crate::live::{GIVE_UP_AFTER, fresh_id};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "As a load generator")]
pub struct LoadFlags {
    /// Send the input events to a broker, or to any other place that `run --to` takes: URL, or STREAM=URL for one
    /// stream's; may be repeated
    #[arg(long, value_name = "URL")]
    pub to: Vec<String>,

    /// Send N events a second [default: as fast as they are taken]
    #[arg(long, value_name = "N", requires = "to", value_parser = parse_positive)]
    rate: Option<f64>,

    /// Send them at X times the pace of their own times; 1 is real time
    #[arg(long, value_name = "X", requires = "to", conflicts_with = "rate", value_parser = parse_positive)]
    speed: Option<f64>,
}

fn parse_positive(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|x: &f64| x.is_finite() && *x >= 1e-6);
    number.ok_or_else(|| "write a number above zero, such as 0.5 or 1e4".into())
}

pub struct Load {
    flags: LoadFlags,
    sinks: Vec<(Target, Sender)>,
    run: u64,
    events: u64,
    /// When the first event was sent, and its time.
    start: Option<(Instant, i64)>,
}

impl LoadFlags {
    pub fn open(&self, rules: &Rules) -> Result<Option<Load>, Failure> {
        let open = |target: Target| {
            target.check(rules.inputs(), "input")?;
            let sender = Sender::new(target.open(rules.inputs(), None)?);
            Ok((target, sender))
        };
        let sinks = Target::parse_all(&self.to)?.into_iter().map(open).collect::<Result<Vec<_>, Failure>>()?;
        Ok((!sinks.is_empty()).then(|| Load { flags: self.clone(), sinks, run: fresh_id(), events: 0, start: None }))
    }
}

impl Load {
    /// Takes an event, as `_stream`, `_time` and its fields. It goes with the next flush, or when the pace allows.
    pub fn add(&mut self, mut record: Vec<(Text, Value)>) -> Result<(), Failure> {
        let [(_, stream), (_, Value::Time(time_us)), ..] = &record[..] else { return Ok(()) };
        let (stream, time_us) = (stream.to_string(), *time_us);
        if let Some((started, first_us)) = self.start {
            let by_rate = self.flags.rate.map(|rate| self.events as f64 / rate);
            let by_speed = self.flags.speed.map(|speed| (time_us - first_us) as f64 / 1e6 / speed);
            let due = Duration::try_from_secs_f64(by_rate.or(by_speed).unwrap_or(0.0)).unwrap_or(Duration::MAX);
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

    pub fn flush(&mut self) -> Result<(), Failure> {
        for (target, sender) in &mut self.sinks {
            let failed = |reason: &str| Err(Failure::data(format!("{target}: {}", printable(reason))));
            let mut down_since = None::<Instant>;
            while !sender.pending().is_empty() {
                let mut settled = Vec::new();
                let attempt = sender.attempt(&mut settled);
                down_since.take_if(|_| !settled.is_empty());
                if let Some((_, Fate::Refused(reason))) =
                    settled.iter().find(|(_, fate)| matches!(fate, Fate::Refused(_)))
                {
                    return failed(reason);
                }
                let Err(Setback { reason, pause }) = attempt else { continue };
                if down_since.is_none() {
                    note!("warning: {target}: {}; trying again", printable(&reason));
                }
                if down_since.get_or_insert_with(Instant::now).elapsed() + pause >= GIVE_UP_AFTER {
                    return failed(&reason);
                }
                thread::sleep(pause);
            }
        }
        Ok(())
    }
}
