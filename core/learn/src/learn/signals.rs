//! What a rule can read of one event: numbers, and **symbols**, which are conditions such as `kind = 'login'`.

use std::collections::{BTreeMap, BTreeSet};

use eddyline_types::Value;
use eddyline_types::names::same;

use crate::History;
use crate::fields::Field;
use crate::fit::correlation;
use crate::timeline::{PROBE, Timeline};

/// The signal that is true of every event.
pub(super) const ANY: usize = 0;

const MOST_SYMBOLS: usize = 32;
/// A field with at most this many whole numbers also has a symbol for each, as status codes need.
const MOST_CODES: usize = 16;
/// The values or words of one field that are considered, most frequent first.
const MOST_VALUES: usize = 200;
/// A symbol is of interest if it is frequent in an incident, or within this many samples before one.
const LEAD_SAMPLES: usize = 4;
/// Fields that name a measurement, and fields that then have its value.
const MEASURE_NAMES: [&str; 8] = ["n", "name", "topic", "entity_id", "metric", "measurement", "sensor", "variable"];
const MEASURE_VALUES: [&str; 4] = ["v", "value", "state", "reading"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    /// A number that only ever rises, such as a row's number or a meter's total. Its level says nothing of later data.
    Counter,
    /// 1 where a condition is true, and 0 where it is false.
    Symbol,
    /// A number for each different text.
    Category,
}

/// How rules write a signal. Names are spelt already.
#[derive(Clone)]
pub(super) enum Source {
    Any,
    Field(String),
    Equals(String, Value),
    Contains(String, String),
    /// A value, in the events where another field names this measurement.
    Measure {
        value: String,
        name: String,
        is: Value,
    },
}

pub(super) struct Signal {
    pub kind: Kind,
    /// What aliases and parameters are named after.
    pub name: String,
    pub source: Source,
    /// For each sample. NaN is null, which a probe always is.
    pub values: Vec<f64>,
    pub has_nulls: bool,
}

impl Source {
    /// `prefix` goes before each field, and is empty or such as `A.`.
    pub fn text(&self, prefix: &str) -> String {
        match self {
            Source::Any => "TRUE".into(),
            Source::Field(field) | Source::Equals(field, Value::Bool(true)) => format!("{prefix}{field}"),
            Source::Equals(field, Value::Bool(false)) => format!("NOT {prefix}{field}"),
            Source::Equals(field, value) => format!("{prefix}{field} = {}", literal(value)),
            Source::Contains(field, word) => format!("contains({prefix}{field}, {})", literal(&word.as_str().into())),
            Source::Measure { value, name, is } => format!("IF({prefix}{name} = {}, {prefix}{value})", literal(is)),
        }
    }
}

pub(super) fn literal(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| format!("'{}'", text.replace('\'', "''")))
}

/// The signals of a timeline. `stream_field` is what the rule calls an event's stream, if there are several.
pub(super) fn signals(
    history: &History,
    timeline: &Timeline,
    fields: &[Field],
    stream_field: Option<&str>,
) -> Vec<Signal> {
    let mut found = Collector { timeline, signals: Vec::new(), symbols: Vec::new(), is_near: near_incidents(timeline) };
    found.signals.push(found.signal(Kind::Symbol, "event", Source::Any, |_| 1.0));
    let read = |field: &Field| field.values(&history.events).collect::<Vec<_>>();
    for field in fields {
        found.add_field(&field.name(), &field.spelt(), &read(field), Some(field) == timeline.keys.field.as_ref());
    }
    if let Some(name) = stream_field {
        let streams: Vec<Value> = (0..history.events.len()).map(|row| history.events.stream(row).into()).collect();
        found.add_field(name, name, &streams, true);
    }
    let among = |names: &[&str]| fields.iter().find(|field| names.iter().any(|name| same(name, &field.name())));
    if let (Some(name), Some(value)) = (among(&MEASURE_NAMES), among(&MEASURE_VALUES))
        && Some(name) != timeline.keys.field.as_ref()
    {
        found.add_measures((name, &read(name)), (value, &read(value)));
    }
    found.signals.extend(found.symbols.into_iter().map(|(_, symbol)| symbol));
    found.signals
}

fn near_incidents(timeline: &Timeline) -> Vec<bool> {
    let near = |(sample, end): (usize, usize)| timeline.count(&(sample..end.min(sample + LEAD_SAMPLES + 1)))[1] > 0.0;
    timeline.ranges.iter().flat_map(|range| range.clone().map(|sample| (sample, range.end))).map(near).collect()
}

struct Collector<'a> {
    timeline: &'a Timeline,
    signals: Vec<Signal>,
    /// The most promising so far, best first.
    symbols: Vec<(f64, Signal)>,
    is_near: Vec<bool>,
}

impl Collector<'_> {
    fn events(&self) -> impl Iterator<Item = (usize, usize)> {
        self.timeline
            .events
            .iter()
            .enumerate()
            .filter(|(_, event)| **event != PROBE)
            .map(|(sample, &event)| (sample, event as usize))
    }

    fn signal(&self, kind: Kind, name: &str, source: Source, of_event: impl Fn(usize) -> f64) -> Signal {
        let values: Vec<f64> =
            self.timeline.events.iter().map(|&it| if it == PROBE { f64::NAN } else { of_event(it as usize) }).collect();
        let has_nulls = self.events().any(|(sample, _)| values[sample].is_nan());
        Signal { kind, name: name.into(), source, values, has_nulls }
    }

    /// How often each item comes far from an incident, and near one.
    fn tally<T: Ord, I: IntoIterator<Item = T>>(&self, items: impl Fn(usize) -> I) -> Vec<(T, [f64; 2])> {
        let mut counts = BTreeMap::new();
        for (sample, event) in self.events() {
            items(event)
                .into_iter()
                .for_each(|item| counts.entry(item).or_insert([0.0; 2])[usize::from(self.is_near[sample])] += 1.0);
        }
        let mut counts: Vec<(T, [f64; 2])> = counts.into_iter().collect();
        counts.sort_by(|(_, a), (_, b)| (b[0] + b[1]).total_cmp(&(a[0] + a[1])));
        counts
    }

    /// Keeps a symbol if it is among the most promising.
    fn offer(&mut self, counts: [f64; 2], name: &str, source: Source, of_event: impl Fn(usize) -> f64) {
        let near = self.is_near.iter().filter(|&&near| near).count() as f64;
        let promise = correlation(counts, [self.is_near.len() as f64 - near, near]).abs();
        let place = self.symbols.partition_point(|(other, _)| *other >= promise);
        if place < MOST_SYMBOLS && counts[0] + counts[1] >= 2.0 {
            let symbol = self.signal(Kind::Symbol, name, source, of_event);
            // The words of one message always come together, and one of them is enough.
            let is_same =
                |other: &Signal| other.values.iter().map(|x| x.to_bits()).eq(symbol.values.iter().map(|x| x.to_bits()));
            if !self.symbols.iter().any(|(other_promise, other)| *other_promise == promise && is_same(other)) {
                self.symbols.insert(place, (promise, symbol));
                self.symbols.truncate(MOST_SYMBOLS);
            }
        }
    }

    fn add_number(&mut self, name: &str, source: Source, of_event: impl Fn(usize) -> f64) {
        let mut signal = self.signal(Kind::Number, name, source, of_event);
        let (mut rises, mut falls) = (0, 0);
        for range in &self.timeline.ranges {
            let values = || signal.values[range.clone()].iter().filter(|x| !x.is_nan());
            values()
                .zip(values().skip(1))
                .for_each(|(a, b)| (rises, falls) = (rises + usize::from(b > a), falls + usize::from(b < a)));
        }
        signal.kind = if falls == 0 && rises > 20 { Kind::Counter } else { Kind::Number };
        let mut values = signal.values.iter().filter(|x| !x.is_nan());
        if values.next().is_some_and(|first| values.any(|x| x != first)) {
            self.signals.push(signal);
        }
    }

    /// A key has only symbols, as it is the same all through a window.
    fn add_field(&mut self, name: &str, spelt: &str, values: &[Value], is_key: bool) {
        let number = |event: usize| number_of(&values[event]);
        let numbers = self.events().filter(|&(_, event)| !number(event).is_nan()).count();
        let mut codes = BTreeSet::new();
        let is_code =
            |x: f64| x.is_nan() || (x.fract() == 0.0 && (codes.insert(x as i64), codes.len() <= MOST_CODES).1);
        let are_codes = self.events().map(|(_, event)| number(event)).all(is_code);
        if numbers > 0 && !is_key && !(are_codes && codes.len() <= 2) {
            self.add_number(name, Source::Field(spelt.into()), number);
        }
        let is_symbol = |event: usize| {
            matches!(values[event], Value::Bool(_) | Value::Text(_)) && number(event).is_nan()
                || are_codes && !number(event).is_nan()
        };
        let counts = self.tally(|event| is_symbol(event).then(|| &values[event]));
        let truth = |event: usize, is_true: bool| if values[event].is_null() { f64::NAN } else { f64::from(is_true) };
        let varies = counts.len() > 1 || numbers > 0 || self.events().any(|(_, event)| values[event].is_null());
        for &(value, counts) in
            counts.iter().take(if is_key && counts.len() > MOST_CODES || !varies { 0 } else { MOST_VALUES })
        {
            let own_name = if value.as_str().is_some() { value.to_string() } else { format!("{name} {value}") };
            self.offer(counts, &own_name, Source::Equals(spelt.into(), value.clone()), |event| {
                truth(event, values[event] == *value)
            });
        }
        if is_key || numbers > 0 {
            return;
        }
        if counts.len() > 2 {
            let ids: BTreeMap<&Value, usize> = counts.iter().map(|(value, _)| *value).zip(0..).collect();
            let id = |event: usize| ids.get(&values[event]).map_or(f64::NAN, |&id| id as f64);
            self.signals.push(self.signal(Kind::Category, name, Source::Field(spelt.into()), id));
        }
        if counts.len() > 2 * MOST_CODES {
            let text = |event: usize| values[event].as_str().unwrap_or_default();
            let words = |event| {
                text(event).split(|c: char| !c.is_alphabetic()).filter(|word| word.len() > 2).collect::<BTreeSet<_>>()
            };
            for (word, counts) in self.tally(words).into_iter().take(MOST_VALUES) {
                self.offer(counts, word, Source::Contains(spelt.into(), word.into()), |event| {
                    truth(event, text(event).contains(word))
                });
            }
        }
    }

    /// Some logs have a row for each measurement, with its name in one field and its value in another.
    fn add_measures(&mut self, (name, names): (&Field, &[Value]), (value, values): (&Field, &[Value])) {
        let measures =
            self.tally(|event| (!names[event].is_null() && !number_of(&values[event]).is_nan()).then(|| &names[event]));
        for &(is, _) in measures.iter().filter(|_| (2..=MOST_CODES).contains(&measures.len())) {
            let source = Source::Measure { value: value.spelt(), name: name.spelt(), is: is.clone() };
            self.add_number(&is.to_string(), source, |event| {
                if names[event] == *is { number_of(&values[event]) } else { f64::NAN }
            });
        }
    }
}

fn number_of(value: &Value) -> f64 {
    match value {
        Value::Int(_) | Value::Float(_) | Value::Text(_) => value.as_f64().unwrap_or(f64::NAN),
        _ => f64::NAN,
    }
}
