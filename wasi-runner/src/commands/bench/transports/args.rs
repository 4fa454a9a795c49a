//! The flags of the transport experiment, and the points that it runs.

use std::time::Duration;

use eddyline_lab::experiment::{Experiment, Settings};
use eddyline_types::{names, time};

use crate::failure::Failure;
use crate::flags::parse_size;
use crate::report::transports::paper::{CONSUMERS, FIXED_CONSUMERS, FIXED_RATE, RATES};
use crate::report::transports::{Consumer, Point};

/// The sensor network is sent at this rate, and then as fast as it goes.
const NETWORK_RATE: u32 = 10_000;

/// Each consumer is a connection and some threads.
const MOST_CONSUMERS: u32 = 64;
const MOST_RATE: u32 = 100_000_000;

/// Under overload some thousands of messages wait in memory.
const LARGEST_PAYLOAD_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
#[command(next_help_heading = "The transport experiment")]
pub struct Flags {
    /// Measure a transport in place of the strategies: `zmq`, or a broker such as amqp://localhost; may be repeated
    #[arg(long, value_name = "BROKER")]
    #[arg(conflicts_with_all = [
        "experiments", "study", "strategy", "runtime", "fuel", "rate", "budget", "jobs", "timeout", "memory", "resume",
        "baseline",
    ])]
    pub transport: Vec<String>,

    /// How long the feeder sends in each trial [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,

    /// The size of a message to the archivers, in bytes [default: 256]
    #[arg(long, value_name = "SIZE", value_parser = parse_payload)]
    payload: Option<usize>,
}

impl Flags {
    /// Whether the transport experiment is asked for. clap's `requires` lapses beside a flag that conflicts.
    pub fn are_given(&self) -> Result<bool, Failure> {
        if self.transport.is_empty() && (self.duration.is_some() || self.payload.is_some()) {
            return Err(Failure::usage("`--duration` and `--payload` go with `--transport`"));
        }
        Ok(!self.transport.is_empty())
    }

    pub fn duration(&self) -> Duration {
        self.duration.unwrap_or(Duration::from_secs(1))
    }

    pub fn payload_bytes(&self) -> usize {
        self.payload.unwrap_or(256)
    }
}

fn parse_duration(text: &str) -> Result<Duration, String> {
    let micros = Some(time::parse_duration(text)?).filter(|micros| (10_000..=600_000_000).contains(micros));
    micros.map(|micros| Duration::from_micros(micros as u64)).ok_or_else(|| "a trial lasts from 10ms to 10m".into())
}

fn parse_payload(text: &str) -> Result<usize, String> {
    let bytes = parse_size(text)? as usize;
    (16..=LARGEST_PAYLOAD_BYTES)
        .contains(&bytes)
        .then_some(bytes)
        .ok_or_else(|| "a message has from 16 bytes to 64K".into())
}

/// The paper's two sweeps, or else the grid that `axes` ask for, and then the sensor network.
pub fn points(axes: &[String]) -> Result<Vec<Point>, Failure> {
    let archive = |consumers, offered| Point { consumer: Consumer::Archiver, consumers, offered };
    let mut points: Vec<Point> = if axes.is_empty() {
        let by_consumers = [Some(FIXED_RATE), None].map(|offered| CONSUMERS.map(|count| archive(count, offered)));
        RATES.map(|rate| archive(FIXED_CONSUMERS, Some(rate))).into_iter().chain(by_consumers.concat()).collect()
    } else {
        let point = |settings: &Settings| {
            let consumers = whole(settings, "consumers", MOST_CONSUMERS)?.unwrap_or(FIXED_CONSUMERS);
            let unlimited =
                settings.iter().any(|(name, it)| names::same(name, "rate") && it.to_string() == "unlimited");
            Ok(archive(consumers, if unlimited { None } else { whole(settings, "rate", MOST_RATE)? }))
        };
        grid(axes)?.iter().map(point).collect::<Result<_, Failure>>()?
    };
    points.extend([Some(NETWORK_RATE), None].map(|offered| Point { consumer: Consumer::Rules, consumers: 1, offered }));
    points.sort_by_key(|point| (point.consumer, point.consumers, point.offered.unwrap_or(u32::MAX)));
    points.dedup();
    Ok(points)
}

/// An experiment does the expanding, so that ranges are spelt as they are everywhere else.
fn grid(axes: &[String]) -> Result<Vec<Settings>, Failure> {
    let mut experiment = Experiment::default();
    for axis in axes {
        let name = axis.split('=').next().unwrap_or_default().trim();
        if !["consumers", "rate"].iter().any(|known| names::same(known, name)) {
            return Err(Failure::usage(format!(
                "the transport experiment sweeps `consumers` and `rate`, not `{name}`"
            )));
        }
        if experiment.sweep.names().any(|swept| names::same(swept, name)) {
            return Err(Failure::usage(format!("`{name}` is swept twice; list all its values at once, with commas")));
        }
        experiment.sweep.add(axis)?;
    }
    Ok(experiment.points()?)
}

fn whole(settings: &Settings, name: &str, most: u32) -> Result<Option<u32>, Failure> {
    let Some((_, setting)) = settings.iter().find(|(given, _)| names::same(given, name)) else { return Ok(None) };
    let number = setting.0.as_f64().filter(|x| x.fract() == 0.0 && (1.0..=most.into()).contains(x));
    let or = if name == "rate" { ", or `unlimited`" } else { "" };
    let wrong = || Failure::usage(format!("`{name}` is a whole number from 1 to {most}{or}, not {setting}"));
    number.map(|x| Some(x as u32)).ok_or_else(wrong)
}
