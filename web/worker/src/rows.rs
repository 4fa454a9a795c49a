//! A run's output rows, in order and by stream.

use std::rc::Rc;

use eddyline_core::{Alert, Row, Text, Value};
use eddyline_types::names;

use crate::events::Fields;

/// The limit on the rows that are kept, and separately on simulated events.
pub const MOST_KEPT: usize = 3_000_000;

pub struct Stored {
    pub time_us: i64,
    pub start_us: Option<i64>,
    pub alert: Option<Alert>,
    /// The number of the event that caused it, unless the clock did.
    pub cause: Option<u32>,
    /// Its position in [`Rows::streams`].
    pub stream: usize,
    /// Shared by the rows of a stream.
    names: Rc<[Text]>,
    values: Box<[Value]>,
}

#[derive(Default)]
pub struct Stream {
    pub name: Text,
    pub positions: Vec<u32>,
    /// The periods in which any key's alert was firing. The last ends at `i64::MAX` if an alert is still firing.
    pub firing_us: Vec<(i64, i64)>,
    keys_firing: u64,
}

#[derive(Default)]
pub struct Rows {
    pub all: Vec<Stored>,
    pub streams: Vec<Stream>,
}

impl Stored {
    /// The selected fields.
    pub fn fields(&self) -> Fields {
        self.names.iter().cloned().zip(self.values.iter().cloned()).collect()
    }
}

impl Rows {
    pub fn push(&mut self, row: Row<'_>) {
        let index = self.streams.iter().position(|stream| stream.name == row.stream()).unwrap_or_else(|| {
            self.streams.push(Stream::named(row.stream()));
            self.streams.len() - 1
        });
        let (stream, time_us, alert) = (&mut self.streams[index], row.time(), row.alert());
        let (names, values): (Vec<Text>, Vec<Value>) =
            row.fields().chain(row.members().map(|members| ("_members".into(), members))).unzip();
        let earlier = stream.positions.last().map(|position| &self.all[*position as usize].names);
        let names = earlier.filter(|earlier| ***earlier == *names).cloned().unwrap_or_else(|| names.into());
        stream.note_alert(time_us, alert);
        stream.positions.push(self.all.len() as u32);
        let (start_us, cause) = (row.start(), row.cause().map(|event| event as u32));
        self.all.push(Stored { time_us, start_us, alert, cause, stream: index, names, values: values.into() });
    }

    pub fn stream(&self, name: &str) -> Option<&Stream> {
        self.streams.iter().find(|stream| names::same(&stream.name, name))
    }

    /// A row's number among those that its stream has at its time, from 1.
    pub fn number_at_its_time(&self, position: u32) -> Option<u64> {
        let row = self.all.get(position as usize)?;
        let positions = &self.streams[row.stream].positions;
        let first = positions.partition_point(|&other| self.all[other as usize].time_us < row.time_us);
        Some((positions.partition_point(|&other| other <= position) - first) as u64)
    }

    /// Every field that the command line prints for a row, in its order.
    pub fn printed(&self, position: usize) -> Fields {
        let row = &self.all[position];
        let head = [
            ("_stream", Some(Value::Text(self.streams[row.stream].name.clone()))),
            ("_time", Some(Value::Time(row.time_us))),
            ("_start", row.start_us.map(Value::Time)),
            ("_alert", row.alert.map(|alert| alert.as_str().into())),
        ];
        head.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).chain(row.fields()).collect()
    }
}

impl Stream {
    pub fn named(name: &str) -> Stream {
        Stream { name: name.into(), ..Stream::default() }
    }

    /// Rows must come in the order of their times.
    pub fn note_alert(&mut self, time_us: i64, alert: Option<Alert>) {
        match (alert, self.keys_firing, self.firing_us.last_mut()) {
            (Some(Alert::Firing), 0, _) => self.firing_us.push((time_us, i64::MAX)),
            (Some(Alert::Resolved), 1, Some(last)) => last.1 = time_us,
            _ => {}
        }
        self.keys_firing = self
            .keys_firing
            .saturating_add_signed(alert.map_or(0, |alert| if alert == Alert::Firing { 1 } else { -1 }));
    }

    /// The periods of firing within a range. Periods that are too close to draw separately are merged.
    pub fn firing_within(&self, (from, to): (f64, f64)) -> Vec<(f64, f64)> {
        let mut stretches: Vec<(f64, f64)> = Vec::new();
        let first = self.firing_us.partition_point(|(_, end)| (*end as f64) < from);
        let spans = self.firing_us[first..].iter().map(|&(start, end)| (start as f64, (end as f64).min(to)));
        for (start, end) in spans.take_while(|(start, _)| *start <= to) {
            match stretches.last_mut() {
                Some(last) if start - last.1 < (to - from) / 400.0 => last.1 = end,
                _ => stretches.push((start, end)),
            }
        }
        stretches
    }
}
