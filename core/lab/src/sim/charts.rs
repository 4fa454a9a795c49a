//! The lines that the playground draws beside the tickets.
//!
//! The network's rules emit a statistic only while it is above its threshold. A second engine runs the same rules
//! with the thresholds set very low, so the lines are unbroken and follow any edit to a window or an aggregate.

use eddyline_engine::{Engine, Strategy};
use eddyline_types::{Output, Text, Value, names};
use serde::{Deserialize, Serialize};

use super::Setup;
use super::monitor::{Monitor, summary};
use super::network::{Conditions, KEEPALIVE_UPDATE, MARGIN_UPDATE, TEMPERATURE_UPDATE};
use crate::experiment::Error;

/// Each series, the stream that it follows and the threshold that hides it.
const THRESHOLD_SERIES: [(&str, &str, &str); 3] = [
    ("mean", TEMPERATURE_UPDATE, "max_temperature"),
    ("variance", MARGIN_UPDATE, "max_margin"),
    ("timeout_mean", KEEPALIVE_UPDATE, "max_timeout"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// A charted stream; in the network also `mean`, `variance`, `timeout_mean`, `room`, `margin` and `keepalive`.
    pub series: Text,
    pub time_us: i64,
    pub value: f64,
}

/// The second engine, or `None` if the rules cannot run without their thresholds.
pub(super) fn chart_engine(setup: &Setup) -> Option<Engine> {
    const BELOW_ALL: f64 = -1e15;
    let declared = setup.rules.parameters().iter().map(|parameter| &parameter.name);
    let thresholds =
        declared.filter(|name| THRESHOLD_SERIES.iter().any(|(_, _, threshold)| names::same(threshold, name)));
    let lowered = setup.clone().with_options(|options| {
        options.members = false;
        options.parameters.extend(thresholds.map(|name| (name.clone(), Value::Float(BELOW_ALL))));
    });
    lowered.and_then(|setup| setup.engine(Strategy::Reactive)).ok()
}

pub(super) fn plot_chart_engine(
    output: Result<&Output, eddyline_engine::Error>,
    points: &mut Vec<Point>,
) -> Result<(), Error> {
    let series = |stream: &str| {
        THRESHOLD_SERIES.iter().find(|(_, known, _)| names::same(known, stream)).map(|entry| entry.0.into())
    };
    plot(output?, series, points);
    Ok(())
}

pub(super) fn plot_charted(output: &Output, monitor: &Monitor, points: &mut Vec<Point>) {
    plot(output, |stream| monitor.is_charted(stream).then(|| stream.into()), points);
}

fn plot(output: &Output, series: impl Fn(&str) -> Option<Text>, points: &mut Vec<Point>) {
    points.extend(output.rows().filter_map(|row| {
        Some(Point { series: series(row.stream())?, time_us: row.time(), value: summary(row.fields()).1? })
    }));
}

pub(super) fn plot_conditions(now: Conditions, time_us: i64, points: &mut Vec<Point>) {
    let values = [("room", now.room), ("margin", now.margin), ("keepalive", now.keepalive)];
    points.extend(values.map(|(series, value)| Point { series: series.into(), time_us, value }));
}
