//! Each stream's events or rows within a stretch of time.

use eddyline_core::{Alert, Text, Value};
use eddyline_lab::results::words::significant;
use eddyline_messages::{Cell, FindRow, Found, GetTimeline, Lane, Mark};
use eddyline_types::names;

use crate::events::{Fields, json};
use crate::intermediate::written;
use crate::run::Run;
use crate::{live, view, why};

const MOST_LANES: usize = 24;
const LABEL_LETTERS: usize = 14;

/// The values of some fields, with nested events flattened.
fn leaves<'a>(fields: &'a [(Text, Value)], values: &mut Vec<&'a Value>) {
    for (_, value) in fields {
        if let Value::Record(nested) = value { leaves(nested, values) } else { values.push(value) }
    }
}

/// A few letters for a mark: its last fields, as many as fit.
fn label(fields: &Fields) -> String {
    let brief = |value: &Value| match value {
        Value::Float(x) if x.fract() != 0.0 && value.to_string().len() > 5 => Some(significant(*x)),
        Value::Null | Value::Time(_) | Value::List(_) | Value::Record(_) => None,
        other => Some(other.to_string()),
    };
    let mut values = Vec::new();
    leaves(fields, &mut values);
    let mut parts = values.into_iter().rev().filter_map(brief);
    let mut label: String = parts.next().unwrap_or_else(|| "•".into()).chars().take(LABEL_LETTERS).collect();
    for part in parts.take(2) {
        if part.chars().count() + label.chars().count() >= LABEL_LETTERS {
            break;
        }
        label = format!("{part} {label}");
    }
    label
}

/// The lane of the things at `positions`, which ascend in `time`.
fn lane(get: &GetTimeline, positions: &[u32], time: &dyn Fn(u32) -> i64, mark: &dyn Fn(u32) -> Mark) -> Lane {
    let ((from, to), room) = (get.range_us, get.room.clamp(24, 400));
    let before = |us: f64| positions.partition_point(|position| (time(*position) as f64) < us);
    let within = &positions[before(from)..before(to.max(from) + 1.0)];
    let mut lane = Lane { count: within.len() as f64, ..Lane::default() };
    if within.len() <= room as usize {
        lane.marks = within.iter().map(|position| mark(*position)).collect();
    } else {
        let bins = room * 2;
        let edge = |bin: u32| before(from + (to + 1.0 - from) * f64::from(bin) / f64::from(bins)) as u32;
        lane.density = (0..bins).map(|bin| edge(bin + 1) - edge(bin)).collect();
    }
    lane
}

pub fn row_mark(run: &Run, stream: &str, position: u32) -> Mark {
    let row = &run.rows_with(stream).all[position as usize];
    let (fields, firing) = (row.fields(), row.alert.map(|alert| alert == Alert::Firing));
    let members = row.start_us.and_then(|_| why::members_if_few(run, stream, position));
    Mark {
        id: position,
        key: 0,
        time_us: row.time_us as f64,
        start_us: row.start_us.map(|us| us as f64),
        cause: row.cause.map(|number| run.keys.key(number)),
        label: firing.map_or_else(|| label(&fields), |firing| if firing { "▲ firing" } else { "▽ resolved" }.into()),
        fields: json(fields),
        firing,
        tag: live::tag(run, stream, position).unwrap_or_default().into(),
        members_us: members
            .into_iter()
            .flatten()
            .filter_map(|number| Some(*run.events.times.get(*number as usize - 1)? as f64))
            .collect(),
    }
}

pub fn event_mark(run: &Run, position: u32) -> Mark {
    let fields = run.events.owned_fields(position);
    let shown = fields.iter().filter(|(name, _)| name != live::DELAY_FIELD).cloned().collect();
    Mark {
        id: position + 1,
        key: run.keys.key(position + 1),
        time_us: run.events.times[position as usize] as f64,
        label: label(&shown),
        fields: json(fields),
        ..Mark::default()
    }
}

pub fn find(run: Option<&Run>, key: u32) -> Found {
    let event = run.and_then(|run| {
        let number = run.keys.number(key).filter(|number| *number as usize <= run.events.times.len())?;
        Some(event_mark(run, number - 1))
    });
    Found { key, event }
}

pub fn find_row(run: &Run, FindRow { stream, at_us, cells }: &FindRow) -> Option<Mark> {
    let (positions, time_us) = (&run.rows.stream(stream)?.positions, |at: &u32| run.rows.all[*at as usize].time_us);
    let first = positions.partition_point(|at| time_us(at) < *at_us as i64);
    let likeness = |at: &&u32| {
        let fields = run.rows.printed(**at as usize);
        let is_own = |(name, text): &&Cell| {
            let is_it = |value: &Value| match text {
                Some(text) => value.to_string() == *text || *value == Value::infer(text),
                None => value.is_null(),
            };
            fields.iter().any(|(own, value)| own == name && is_it(value))
        };
        cells.iter().filter(is_own).count()
    };
    let found = positions[first..].iter().take_while(|at| time_us(at) == *at_us as i64).max_by_key(likeness)?;
    Some(row_mark(run, stream, *found))
}

pub fn lanes(run: &Run, get: &GetTimeline) -> Vec<Lane> {
    let (rules, events) = (run.setup.rules(), &run.events);
    let event_time = |position: u32| events.times[position as usize];
    let event = |position: u32| event_mark(run, position);
    let inputs = rules.inputs().iter().map(|input| {
        let positions = events.of_stream(&input.name, rules.inputs().len() == 1);
        let deliveries = live::arrivals(run, positions);
        Lane { stream: input.name.clone(), input: true, deliveries, ..lane(get, positions, &event_time, &event) }
    });
    // Rules that were loaded during a recording may write others.
    let mut streams = written(rules);
    let others = run.rows.streams.iter().filter(|stream| streams.iter().all(|name| !names::same(name, &stream.name)));
    streams.extend(others.map(|stream| stream.name.as_str()).collect::<Vec<_>>());
    let outputs = streams.into_iter().map(|name| {
        let (rows, intermediate) = (run.rows_with(name), run.is_intermediate(name));
        let stream = rows.stream(name);
        let positions = stream.map_or(&[][..], |stream| &stream.positions);
        let alerts = if intermediate { stream } else { run.alerts().iter().find(|it| names::same(&it.name, name)) };
        Lane {
            stream: name.into(),
            deliveries: live::corrections(run, name, get.range_us),
            intermediate,
            cut_us: run.intermediate.cut_us.filter(|_| intermediate).map(|us| us as f64),
            firing_us: alerts.map(|stream| stream.firing_within(get.range_us)).unwrap_or_default(),
            ..lane(get, positions, &|position| rows.all[position as usize].time_us, &|position| {
                row_mark(run, name, position)
            })
        }
    });
    let is_shown = |lane: &Lane| !view::hides(&run.experiment.view, &lane.stream);
    inputs.filter(is_shown).take(MOST_LANES).chain(outputs.filter(is_shown).take(MOST_LANES)).collect()
}
