//! The points at which the transport experiment measures each transport.

use eddyline_lab::experiment::{Experiment, Settings};
use eddyline_types::names;

use super::paper::{CONSUMERS, FIXED_CONSUMERS, FIXED_RATE, RATES};
use super::results::{Consumer, Point};
use crate::Error;

/// The sensor network is sent at this rate, and then as fast as it goes.
const NETWORK_RATE: u32 = 10_000;

/// Each consumer is a connection and some threads.
const MAX_CONSUMERS: u32 = 64;
const MAX_RATE: u32 = 100_000_000;

/// The paper's two sweeps, or else the grid that `axes` ask for, and then the sensor network. An axis is
/// such as `consumers=1,3` or `rate=1000,unlimited`.
pub fn points(axes: &[String]) -> Result<Vec<Point>, Error> {
    let archive = |consumers, offered| Point { consumer: Consumer::Archiver, consumers, offered };
    let mut points: Vec<Point> = if axes.is_empty() {
        let by_consumers = [Some(FIXED_RATE), None].map(|offered| CONSUMERS.map(|count| archive(count, offered)));
        RATES.map(|rate| archive(FIXED_CONSUMERS, Some(rate))).into_iter().chain(by_consumers.concat()).collect()
    } else {
        let point = |settings: &Settings| {
            let consumers = whole_number(settings, "consumers", MAX_CONSUMERS)?.unwrap_or(FIXED_CONSUMERS);
            let unlimited =
                settings.iter().any(|(name, it)| names::same(name, "rate") && it.to_string() == "unlimited");
            Ok(archive(consumers, if unlimited { None } else { whole_number(settings, "rate", MAX_RATE)? }))
        };
        grid(axes)?.iter().map(point).collect::<Result<_, Error>>()?
    };
    points.extend([Some(NETWORK_RATE), None].map(|offered| Point { consumer: Consumer::Rules, consumers: 1, offered }));
    points.sort_by_key(|point| (point.consumer, point.consumers, point.offered.unwrap_or(u32::MAX)));
    points.dedup();
    Ok(points)
}

/// An experiment does the expanding, so that ranges are spelt as they are everywhere else.
fn grid(axes: &[String]) -> Result<Vec<Settings>, Error> {
    let mut experiment = Experiment::default();
    for axis in axes {
        let name = axis.split('=').next().unwrap_or_default().trim();
        if !["consumers", "rate"].iter().any(|known| names::same(known, name)) {
            return Err(Error::invalid(format!(
                "the transport experiment sweeps `consumers` and `rate`, not `{name}`"
            )));
        }
        if experiment.sweep.names().any(|swept| names::same(swept, name)) {
            return Err(Error::invalid(format!("`{name}` is swept twice; list all its values at once, with commas")));
        }
        experiment.sweep.add(axis)?;
    }
    Ok(experiment.points()?)
}

fn whole_number(settings: &Settings, name: &str, most: u32) -> Result<Option<u32>, Error> {
    let Some((_, setting)) = settings.iter().find(|(given, _)| names::same(given, name)) else { return Ok(None) };
    let number = setting.0.as_f64().filter(|x| x.fract() == 0.0 && (1.0..=most.into()).contains(x));
    let or = if name == "rate" { ", or `unlimited`" } else { "" };
    let wrong = || Error::invalid(format!("`{name}` is a whole number from 1 to {most}{or}, not {setting}"));
    number.map(|x| Some(x as u32)).ok_or_else(wrong)
}
