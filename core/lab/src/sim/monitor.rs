//! Tickets: one short record for each input and each complex event.

use eddyline_lang::Rules;
use eddyline_types::{Batch, Output, Row, Text, Value, names};
use serde::{Deserialize, Serialize};

use super::network::{KEEPALIVE_UPDATE, MARGIN_UPDATE, READING, TEMPERATURE_UPDATE, TIMEOUT};
use crate::experiment::{Experiment, Source};

/// The study's names for the network's streams.
const KINDS: [(&str, &str); 5] = [
    (READING, "TRE"),
    (TIMEOUT, "KTE"),
    (TEMPERATURE_UPDATE, "TCU"),
    (KEEPALIVE_UPDATE, "KTU"),
    (MARGIN_UPDATE, "MCU"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// TRE, KTE, TCU, KTU or MCU in the network, and otherwise the stream.
    pub kind: Text,
    /// Whether the rules produced it.
    pub complex: bool,
    pub time_us: i64,
    /// The field `sensor`, as it prints.
    pub sensor: Option<Text>,
    /// The field `value`, or else the first number but `sensor`.
    pub value: Option<f64>,
    /// The number of the input event that this is, or that caused it. `None` if the clock did.
    pub event: Option<u64>,
}

impl Ticket {
    /// Its fields, for a file of tickets. A sensor whose name is a number is written as a number.
    pub fn record(&self) -> Vec<(Text, Value)> {
        let sensor = self.sensor.as_ref().map(|name| {
            Some(Value::infer(name)).filter(|typed| *name == typed.to_string()).unwrap_or(Value::Text(name.clone()))
        });
        let fields = [
            ("type", Value::Text(self.kind.clone())),
            ("sensor", sensor.into()),
            ("value", self.value.into()),
            ("time", Value::Time(self.time_us)),
            ("event", self.event.map(|number| number as i64).into()),
        ];
        fields.map(|(name, value)| (name.into(), value)).into()
    }
}

/// Tells which rows are complex events, and what their tickets are called.
#[derive(Clone, Debug)]
pub(super) struct Monitor {
    network: bool,
    charted: Vec<String>,
    /// The stream of events that name none.
    only_input: Text,
}

impl Monitor {
    pub fn new(experiment: &Experiment, rules: &Rules) -> Monitor {
        Monitor {
            network: experiment.source == Source::Network,
            charted: experiment.charted.clone(),
            only_input: rules.inputs().first().map(|input| input.name.as_str().into()).unwrap_or_default(),
        }
    }

    pub fn kind<'a>(&'a self, stream: &'a str) -> &'a str {
        let named = KINDS.iter().find(|(known, _)| self.network && names::same(known, stream));
        named.map_or(if stream.is_empty() { &self.only_input } else { stream }, |(_, kind)| kind)
    }

    pub fn is_charted(&self, stream: &str) -> bool {
        self.charted.iter().any(|charted| names::same(charted, stream))
    }

    pub fn complex<'a>(&'a self, output: &'a Output) -> impl Iterator<Item = Row<'a>> {
        output.rows().filter(|row| !self.is_charted(row.stream()))
    }

    /// Adds the tickets of `events` and of `output`, with each event before the rows that it caused. `consumed` is the
    /// number of earlier events.
    pub fn issue(&self, events: &Batch, consumed: u64, output: &Output, tickets: &mut Vec<Ticket>) {
        let inputs = events.times().iter().zip(consumed + 1..).enumerate().map(|(row, (&time_us, number))| {
            let (sensor, value) = summary(events.fields(row).map(|(name, value)| (name.clone(), value)));
            let kind = self.kind(events.stream(row)).into();
            Ticket { kind, complex: false, time_us, sensor, value, event: Some(number) }
        });
        let mut inputs = inputs.peekable();
        for row in self.complex(output) {
            let (time_us, event) = (row.time(), row.cause());
            tickets
                .extend(std::iter::from_fn(|| inputs.next_if(|input| input.time_us < time_us || input.event <= event)));
            let (sensor, value) = summary(row.fields());
            tickets.push(Ticket { kind: self.kind(row.stream()).into(), complex: true, time_us, sensor, value, event });
        }
        tickets.extend(inputs);
    }
}

/// The sensor and the value of an event or a row.
pub(super) fn summary(fields: impl Iterator<Item = (Text, Value)>) -> (Option<Text>, Option<f64>) {
    let (mut sensor, mut number) = (None, None);
    for (name, value) in fields.filter(|(_, value)| !value.is_null()) {
        if names::same(&name, "sensor") {
            sensor = Some(Text::of(value));
        } else if matches!(value, Value::Float(_) | Value::Int(_)) && (number.is_none() || names::same(&name, "value"))
        {
            number = value.as_f64();
        }
    }
    (sensor, number)
}
