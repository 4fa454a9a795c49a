//! An experiment's inputs, parsed with all their columns for display. The engine parses only those that the rules name.

use std::rc::Rc;

use eddyline_core::Batch;
use eddyline_driver::recording;
use eddyline_formats::TIME_FIELD;
use eddyline_formats::{ReadError, Report, Settings};
use eddyline_lab::experiment::{Experiment, Inline};

use crate::events::Events;

pub struct Read {
    of: (Vec<Inline>, Option<String>, Vec<Inline>),
    pub events: Rc<Events>,
    /// How each input and then each table was read.
    pub parts: Vec<(Report, Option<ReadError>)>,
    /// Whether events have been added since the report was made.
    pub grown: bool,
}

pub fn settings_of(input: &Inline, experiment: &Experiment) -> Settings {
    Settings { zone: input.read.zone.clone().or(experiment.zone.clone()), ..input.read.clone() }
}

/// The events among some lines of a recording.
fn recorded(lines: &str) -> Result<(Batch, Report), ReadError> {
    let events: String = recording::lines_without_rejected(lines)
        .into_iter()
        .filter(|line| line.starts_with("{\"_stream\"") && line.trim_end().ends_with('}'))
        .collect();
    if events.is_empty() {
        return Ok(Default::default());
    }
    // The engine has already accepted all these events, so reading must neither reject one nor fail.
    let settings = Settings {
        input_format: Some(eddyline_formats::InputFormat::Json),
        time: Some("_time".into()),
        not_before: Some("0001-01-01".into()),
        records: Some(String::new()),
        decimal: Some(eddyline_formats::Decimal::Point),
        keep_units: true,
        ..Settings::default()
    };
    let eddyline_formats::Data { batch, mut report, .. } =
        eddyline_formats::read_events(events.as_bytes(), &settings, None, None)?;
    report.columns.retain(|column| column.name != TIME_FIELD);
    report.findings.clear();
    Ok((batch, report))
}

impl Read {
    pub fn of(experiment: &Experiment) -> Read {
        let (mut batches, mut parts) = (Vec::new(), Vec::new());
        for input in &experiment.inputs {
            let (bytes, settings) = (input.text.as_bytes(), settings_of(input, experiment));
            let stream = Some(input.name.as_str()).filter(|name| !name.is_empty());
            let read = match recording::is_one(&input.text) {
                true => recorded(&input.text),
                false => {
                    eddyline_formats::read_events(bytes, &settings, None, stream).map(|data| (data.batch, data.report))
                }
            };
            let told = match read {
                Ok((batch, report)) => {
                    batches.push(batch);
                    (report, None)
                }
                Err(error) => (eddyline_formats::inspect(bytes, &settings).0, Some(error)),
            };
            parts.push(told);
        }
        parts.extend(experiment.tables.iter().map(|table| {
            let read =
                eddyline_formats::read_table(table.text.as_bytes(), &settings_of(table, experiment), None, &table.name);
            read.map_or_else(|error| (Report::default(), Some(error)), |data| (data.report, None))
        }));
        Read {
            of: (experiment.inputs.clone(), experiment.zone.clone(), experiment.tables.clone()),
            events: Rc::new(Events::merged(batches)),
            parts,
            grown: false,
        }
    }

    /// Takes in more lines of a recording.
    pub fn append(&mut self, lines: &str) {
        self.of.0.iter_mut().for_each(|input| input.text.push_str(lines));
        self.grown = true;
        if let Some((batch, _)) = recorded(lines).ok().filter(|(batch, _)| !batch.is_empty()) {
            Rc::make_mut(&mut self.events).append(batch);
        }
    }

    pub fn is_of(&self, experiment: &Experiment) -> bool {
        (&self.of.0, &self.of.1, &self.of.2) == (&experiment.inputs, &experiment.zone, &experiment.tables)
    }
}
