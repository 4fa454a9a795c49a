//! Edits of the experiment's labels: the incidents that the user marks, as a table in its text.

use std::collections::BTreeSet;

use eddyline_core::learn::{History, Label, Labels};
use eddyline_core::{Batch, Value};
use eddyline_formats::{Settings, parse_instant};
use eddyline_messages::Stretch;
use eddyline_types::time;

use crate::document::Document;
use crate::{Refusal, starter};

/// The most incidents that the page takes, which keeps its text within what an experiment may have.
const MOST_LABELS: usize = 5000;
const MOST_KEYS: usize = 500;

fn overlap(one: &Label, other: &Label) -> bool {
    one.key == other.key && one.start_us <= other.end_us && other.start_us <= one.end_us
}

/// The stretch that a label covers, as the page would send it back.
pub fn stretch_of(label: &Label) -> Stretch {
    let [from, to] = [label.start_us, label.end_us].map(|us| Value::Time(us).to_string());
    Stretch { from, to, key: label.key.clone().unwrap_or_default() }
}

impl Document {
    fn all_events(&mut self) -> Result<Batch, Refusal> {
        self.reread();
        let events = self.events().filter(|events| !events.times.is_empty());
        Ok(events.ok_or("incidents can be marked only in data, so load some first")?.batch())
    }

    fn read_labels(&self, table: &[u8], events: &Batch) -> Result<Labels, Refusal> {
        Labels::parse(table, self.experiment.zone.as_deref(), events).map_err(|error| error.to_string())
    }

    fn present_labels(&self, events: &Batch) -> Result<Labels, Refusal> {
        match self.experiment.labels.as_str() {
            "" => Ok(Labels::default()),
            table => self.read_labels(table.as_bytes(), events),
        }
    }

    /// The events with their labels.
    pub fn history(&mut self) -> Result<History, Refusal> {
        let events = self.all_events()?;
        let labels = self.present_labels(&events)?;
        History::new(events, &labels).map_err(|error| error.to_string())
    }

    fn label(&self, Stretch { from, to, key }: Stretch) -> Result<Label, Refusal> {
        let settings = Settings { zone: self.experiment.zone.clone(), ..Settings::default() };
        let instant = |text: &str| match text.trim().parse::<f64>().map(|seconds| (seconds * 1e6).round() as i64) {
            Ok(us) if time::RANGE.contains(&us) => Ok(us),
            _ => parse_instant(text, &settings).map_err(|error| error.to_string()),
        };
        let start_us = instant(&from)?;
        let end_us = if to.trim().is_empty() { start_us } else { instant(&to)? };
        Ok(Label::new(start_us, end_us, Some(key).filter(|key| !key.is_empty())))
    }

    /// The key's field is named in the table, since another field may have the same values.
    fn store_labels(&mut self, mut incidents: Vec<Label>, key_field: Option<String>) -> Result<(), Refusal> {
        if incidents.len() > MOST_LABELS {
            return Err(format!("the page takes {MOST_LABELS} incidents; `eddyline learn` takes more"));
        }
        incidents.sort_by_key(|label| label.start_us);
        let is_empty = incidents.is_empty();
        let labels = key_field.into_iter().fold(Labels::new(incidents), Labels::keyed_by);
        self.experiment.labels = if is_empty { String::new() } else { labels.to_csv() };
        Ok(())
    }

    /// The field that has the keys, which is that of the labels so far or else the likeliest, and its first values in a sample.
    pub fn key_field(&self, history: Option<&History>) -> Option<(String, Vec<String>)> {
        let events = self.events()?;
        let (_, busiest) = events.streams.iter().max_by_key(|(_, positions)| positions.len())?;
        let sampled = events.sample_fields(busiest);
        let field = history.and_then(History::key).or_else(|| Some(starter::key(&sampled)?.0.to_string()))?;
        let values: BTreeSet<&Value> =
            sampled.iter().filter(|(name, _)| *name == *field).flat_map(|(_, it)| it).collect();
        Some((field, values.iter().take(MOST_KEYS).map(ToString::to_string).collect()))
    }

    /// The labels so far, and the field of their keys.
    fn labels_and_field(&mut self) -> Result<(Vec<Label>, Option<String>), Refusal> {
        let events = self.all_events()?;
        let labels = self.present_labels(&events)?;
        let field = self.key_field(History::new(events, &labels).ok().as_ref()).map(|(field, _)| field);
        Ok((labels.incidents().to_vec(), field))
    }

    /// Adds an incident, cut to the data. Those of its key that it overlaps become part of it.
    pub fn mark(&mut self, stretch: Stretch) -> Result<(), Refusal> {
        let (mut new, (mut incidents, field)) = (self.label(stretch)?, self.labels_and_field()?);
        let times = self.events().map_or(&[][..], |events| &events.times);
        let (first_us, last_us) = times.first().copied().zip(times.last().copied()).ok_or("there are no events")?;
        if new.end_us < new.start_us {
            return Err("that incident ends before it starts".into());
        }
        if new.end_us < first_us || new.start_us > last_us {
            return Err(format!("that lies outside the data, which runs {}", Label::new(first_us, last_us, None)));
        }
        (new.start_us, new.end_us) = (new.start_us.max(first_us), new.end_us.min(last_us));
        for old in incidents.extract_if(.., |old| overlap(old, &new)).collect::<Vec<_>>() {
            (new.start_us, new.end_us) = (new.start_us.min(old.start_us), new.end_us.max(old.end_us));
        }
        incidents.push(new);
        self.store_labels(incidents, field)
    }

    /// Removes the labels of a key that overlap a stretch, or with `None`, all.
    pub fn unmark(&mut self, stretch: Option<Stretch>) -> Result<(), Refusal> {
        let Some(stretch) = stretch else { return self.store_labels(Vec::new(), None) };
        let (gone, (mut incidents, field)) = (self.label(stretch)?, self.labels_and_field()?);
        incidents.retain(|label| !overlap(label, &gone));
        self.store_labels(incidents, field)
    }

    /// Takes a file of labels in place of those so far, if any of them fits the data.
    pub fn load_labels(&mut self, table: &[u8]) -> Result<(), Refusal> {
        let events = self.all_events()?;
        let labels = self.read_labels(table, &events)?;
        let history = History::new(events, &labels).map_err(|error| error.to_string())?;
        self.store_labels(labels.incidents().to_vec(), history.key())
    }
}
