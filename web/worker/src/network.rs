//! The sensor network at a moment.

use eddyline_messages::{Chart, Ink, Line, Network, Scale, Sensor, Stroke, TicketCount};
use eddyline_types::time::SECOND;

use crate::run::Run;
use crate::series::Series;

const SENSORS_SHOWN: u32 = 12;
/// How far back a sensor's last reading and its timeouts are looked for.
const TICKETS_SEARCHED: usize = 100_000;

/// Each chart's title, its series with their labels, and its threshold and the ticket that passing it brings.
type Layout =
    (&'static str, &'static [(&'static str, &'static str, Ink, Stroke)], Option<(&'static str, &'static str)>);

const CHARTS: [Layout; 4] = [
    (
        "Temperature, °C",
        &[("TRE", "reading", Ink::Faint, Stroke::Dots), ("mean", "mean", Ink::Data, Stroke::Solid)],
        Some(("max_temperature", "TCU")),
    ),
    ("Variance of all readings", &[("variance", "variance", Ink::Data, Stroke::Solid)], Some(("max_margin", "MCU"))),
    (
        "Timeouts",
        &[("KTE", "timeout", Ink::Faint, Stroke::Dots), ("timeout_mean", "mean", Ink::Data, Stroke::Solid)],
        Some(("max_timeout", "KTU")),
    ),
    ("Readings expected at the ideal temperature", &[("expectation", "expectation", Ink::Data, Stroke::Solid)], None),
];

pub fn network(run: &Run, moment_us: i64) -> Network {
    let count = |kind| {
        run.series(kind).map(|series| (series.count(moment_us), series.count(moment_us - SECOND))).unwrap_or_default()
    };
    let sensors =
        run.experiment.parameter_list().unwrap_or_default().into_iter().find(|parameter| parameter.name == "sensors");
    let sensor_count = sensors.and_then(|sensors| sensors.value.0.as_f64()).unwrap_or(0.0) as u32;
    Network {
        sensors: self::sensors(run, sensor_count.min(SENSORS_SHOWN), moment_us),
        sensor_count,
        tickets: ["TRE", "KTE", "TCU", "KTU", "MCU"]
            .map(count)
            .map(|(now, before)| TicketCount { count: now as f64, fresh: now > before }),
        state: ["room", "keepalive", "margin"].map(|name| run.series(name)?.at(moment_us)),
        charts: CHARTS.into_iter().map(|layout| chart(run, layout, moment_us)).collect(),
    }
}

fn sensors(run: &Run, count: u32, moment_us: i64) -> Vec<Sensor> {
    let mut sensors = vec![Sensor::default(); count as usize];
    let mut read_at = vec![i64::MIN; sensors.len()];
    let end = run.tickets.partition_point(|ticket| ticket.time_us <= moment_us);
    for ticket in run.tickets[end.saturating_sub(TICKETS_SEARCHED)..end].iter().filter(|ticket| !ticket.complex) {
        let index = ticket.sensor.as_ref().and_then(|sensor| sensor.parse().ok()).unwrap_or(usize::MAX);
        let Some(sensor) = sensors.get_mut(index) else { continue };
        if ticket.kind == "TRE" {
            (sensor.temp, read_at[index]) = (ticket.value, ticket.time_us);
        } else {
            (sensor.timeouts, sensor.timed_out) = (sensor.timeouts + 1, moment_us - ticket.time_us < SECOND);
        }
    }
    for intervention in &run.experiment.interventions {
        let index = intervention.sensor as usize;
        let Some(sensor) = sensors.get_mut(index) else { continue };
        // An intervention made at the playback position starts up to a millisecond later, but should show at once.
        let since = moment_us as f64 / 1e6 - intervention.at + 0.0011;
        sensor.silenced |= intervention.silence.is_some_and(|seconds| (0.0..seconds).contains(&since));
        sensor.spiked |=
            intervention.spike.is_some() && since >= 0.0 && (read_at[index] as f64 / 1e6) < intervention.at;
    }
    sensors
}

fn chart(run: &Run, (title, drawn, threshold): Layout, moment_us: i64) -> Chart {
    let (start, end) = run.span_us();
    let x_range = (start as f64 / 1e6, end as f64 / 1e6);
    let line = |name: &str, label: &str, ink, stroke| {
        Line::new(
            label,
            ink,
            stroke,
            run.series(name).map(|series| series.thinned(start, moment_us)).unwrap_or_default(),
        )
    };
    let mut lines: Vec<Line> = drawn.iter().map(|&(name, label, ink, stroke)| line(name, label, ink, stroke)).collect();
    let mut extents: Vec<(f64, f64)> =
        drawn.iter().filter_map(|(name, ..)| run.series(name)).map(Series::extent).collect();
    if let Some((name, ticket)) = threshold {
        let parameter = run.setup.rules().parameters().iter().find(|parameter| parameter.name == name);
        if let Some(limit) = parameter.and_then(|parameter| parameter.value.as_f64()) {
            lines.push(Line::new("threshold", Ink::Alert, Stroke::Dashed, [(x_range.0, limit), (x_range.1, limit)]));
            extents.push((limit, limit));
        }
        lines.push(line(ticket, ticket, Ink::Alert, Stroke::Triangles));
    }
    let y_range = extents.into_iter().reduce(|(a, b), (c, d)| (a.min(c), b.max(d)));
    // Tickets lie in a strip along the foot of the chart, where they hide no line.
    let y_range = y_range.map(|(low, high)| (if threshold.is_some() { low - (high - low) / 12.0 } else { low }, high));
    if let (Some(tickets), Some((foot, _))) = (lines.last_mut().filter(|_| threshold.is_some()), y_range) {
        tickets.y.fill(foot);
        tickets.is_marker = true;
    }
    // An intervention made at the playback position starts up to a millisecond later, but should show at once.
    let made = || run.experiment.interventions.iter().filter(|it| it.at <= moment_us as f64 / 1e6 + 0.0011);
    let mut spikes: Vec<f64> = made().filter(|it| it.spike.is_some()).map(|it| it.at).collect();
    spikes.sort_by(f64::total_cmp);
    spikes.dedup();
    if let Some((_, top)) = y_range.filter(|_| !spikes.is_empty()) {
        lines
            .push(Line::new("spike", Ink::Iterative, Stroke::Squares, spikes.into_iter().map(|at| (at, top))).marker());
    }
    Chart {
        title: title.into(),
        scale: Scale::Seconds,
        x_range: Some(x_range),
        y_range,
        lines,
        bands: made().filter_map(|it| Some((it.at, it.at + it.silence?))).collect(),
        band_label: "silence".into(),
        ..Chart::default()
    }
}
