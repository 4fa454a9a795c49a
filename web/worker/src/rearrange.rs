//! Moves, changes, adds or deletes one event of a small example.

use std::fmt::Write;

use eddyline_core::{Text, Value};
use eddyline_formats::{Settings, read_events};
use eddyline_lab::experiment::Experiment;
use eddyline_messages::EventEdit;
use eddyline_types::names;

use crate::Refusal;
use crate::events::{Events, Fields, json};
use crate::inputs::settings_of;
use crate::live::{delay_us, set_delay};
use crate::view::EVENT_KEYS;

/// The lasting identities of events. Until an edit, an event's key is its number.
#[derive(Default)]
pub struct EventKeys {
    /// The greatest key ever given, so that a deleted event's key is never used again.
    last: u32,
    /// In the order of the events' numbers.
    keys: Vec<u32>,
}

impl EventKeys {
    pub fn of(experiment: &Experiment) -> EventKeys {
        let text = experiment.view.get(EVENT_KEYS).map(ToString::to_string).unwrap_or_default();
        let mut numbers = text.split(' ').filter_map(|number| number.parse().ok());
        EventKeys { last: numbers.next().unwrap_or(0), keys: numbers.collect() }
    }

    pub fn key(&self, number: u32) -> u32 {
        self.keys.get((number as usize).wrapping_sub(1)).copied().unwrap_or(number)
    }

    pub fn number(&self, key: u32) -> Option<u32> {
        if self.keys.is_empty() {
            return Some(key).filter(|key| *key > 0);
        }
        Some(self.keys.iter().position(|known| *known == key)? as u32 + 1)
    }
}

/// An event taken out of its input to be edited.
#[derive(Clone)]
struct EditableEvent {
    key: u32,
    input: usize,
    stream: Text,
    time_us: i64,
    fields: Fields,
}

/// Makes an edit to one event, and writes the inputs again as JSON Lines. Gives the key of an added event.
pub fn edit(experiment: &mut Experiment, edit: EventEdit) -> Result<Option<u32>, Refusal> {
    let keys = EventKeys::of(experiment);
    let (mut batches, mut time_fields) = (Vec::new(), Vec::new());
    for input in &experiment.inputs {
        let stream = Some(input.name.as_str()).filter(|name| !name.is_empty());
        let data = read_events(input.text.as_bytes(), &settings_of(input, experiment), None, stream)
            .map_err(|error| error.to_string())?;
        batches.push(data.batch);
        time_fields.push(data.header.time_field);
    }
    let events = Events::merged(batches);
    let loosen = |(position, &time_us): (u32, &i64)| {
        let (input, stream) = events.origin(position);
        EditableEvent {
            key: keys.key(position + 1),
            input,
            stream: stream.into(),
            time_us,
            fields: events.owned_fields(position),
        }
    };
    let mut loose: Vec<EditableEvent> = (0..).zip(&events.times).map(loosen).collect();
    let position = |key: u32| {
        keys.number(key)
            .map(|number| number as usize - 1)
            .filter(|at| *at < events.times.len())
            .ok_or("that event is gone")
    };
    let new_key = keys.last.max(loose.len() as u32).saturating_add(1);
    let is_added = matches!(edit, EventEdit::Add { .. });
    match edit {
        EventEdit::Move { event, to_us } => loose[position(event)?].time_us = to_us as i64,
        EventEdit::Shift { event, by_us } => {
            let time_us = &mut loose[position(event)?].time_us;
            *time_us = time_us.saturating_add(by_us as i64);
        }
        EventEdit::Arrive { event, at_us } => {
            let EditableEvent { time_us, fields, .. } = &mut loose[position(event)?];
            set_delay(fields, (at_us as i64).saturating_sub(*time_us));
        }
        EventEdit::Delay { event, by_us } => {
            let fields = &mut loose[position(event)?].fields;
            set_delay(fields, delay_us(fields).saturating_add(by_us as i64));
        }
        EventEdit::Set { event, fields } => loose[position(event)?].fields = parse_fields(&fields)?,
        EventEdit::Delete { .. } if loose.len() == 1 => return Err("the last event must stay".into()),
        EventEdit::Delete { event } => _ = loose.remove(position(event)?),
        EventEdit::Add { stream, at_us } => {
            loose.push(EditableEvent { key: new_key, ..added(&loose, experiment, &stream, at_us as i64)? })
        }
    }
    // This is the order in which they will be read back.
    loose.sort_by_key(|event| (event.time_us, event.input));
    let listed = loose.iter().fold(new_key.to_string(), |listed, event| format!("{listed} {}", event.key));
    experiment.view.insert(EVENT_KEYS.into(), listed.as_str().into());

    for (index, (input, time_field)) in experiment.inputs.iter_mut().zip(time_fields).enumerate() {
        input.text.clear();
        for EditableEvent { stream, time_us, fields, .. } in loose.iter().filter(|event| event.input == index).cloned()
        {
            let time = (time_field.as_deref().unwrap_or("_time").into(), Value::Time(time_us));
            let stream = (input.name.is_empty() && !stream.is_empty()).then(|| ("_stream".into(), Value::Text(stream)));
            _ = writeln!(input.text, "{}", json([time].into_iter().chain(stream).chain(fields).collect()));
        }
        input.read = Settings { time: time_field, ..Settings::default() };
    }
    experiment.inputs.retain(|input| !input.text.is_empty());
    Ok(is_added.then_some(new_key))
}

/// A new event, with the fields of the nearest in its stream.
fn added(
    events: &[EditableEvent],
    experiment: &Experiment,
    stream: &str,
    time_us: i64,
) -> Result<EditableEvent, Refusal> {
    let alike = events.iter().filter(|event| event.stream.is_empty() || names::same(&event.stream, stream));
    if let Some(nearest) = alike.min_by_key(|event| event.time_us.abs_diff(time_us)) {
        return Ok(EditableEvent { time_us, ..nearest.clone() });
    }
    let input = experiment.inputs.iter().position(|input| input.name.is_empty() || names::same(&input.name, stream));
    Ok(EditableEvent {
        key: 0,
        input: input.ok_or("none of the experiment's inputs feeds that stream")?,
        stream: stream.into(),
        time_us,
        fields: Vec::new(),
    })
}

/// Reads a JSON object the way that the reader would.
fn parse_fields(text: &str) -> Result<Fields, Refusal> {
    let malformed = "an event's fields are a JSON object, such as {\"temp\": 21.5}";
    let mut object: serde_json::Map<_, _> = serde_json::from_str(text).map_err(|_| malformed)?;
    object.insert("_time".into(), 0.into());
    let line = serde_json::Value::Object(object).to_string();
    let settings = Settings { records: Some(String::new()), ..Settings::default() };
    let batch = read_events(line.as_bytes(), &settings, None, None).map_err(|error| error.to_string())?.batch;
    if batch.is_empty() { Err(malformed.into()) } else { Ok(Events::merged(vec![batch]).owned_fields(0)) }
}
