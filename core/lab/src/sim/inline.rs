//! Reads an experiment's inline data into batches, and parses its `until`.
//!
//! All that needs the file reader is here, so that a program which runs only simulations does not link it.

use std::sync::Arc;

use eddyline_driver::recording::{self, Change, Program, Recording};
use eddyline_engine::Engine;
use eddyline_lang::compile::Purpose;
use eddyline_lang::{Header, Rules, StreamInfo};
use eddyline_types::{Batch, names};

use crate::experiment::knobs::rule_parameters;
use crate::experiment::{Error, Experiment, Inline};

type Apply = fn(&Change, &mut Engine) -> Result<(), eddyline_engine::Error>;

#[derive(Debug, Default)]
pub(super) struct Data {
    pub headers: Vec<Header>,
    /// In time order.
    pub events: Arc<Batch>,
    pub tables: Vec<(String, Batch)>,
    pub until_us: Option<i64>,
    pub warnings: Vec<String>,
    /// This field and the next three are set only by a recording.
    pub changes: Vec<Change>,
    pub open: bool,
    pub members: bool,
    /// [`Change::apply`]. Calling it directly would link the zone database into every program, so it is reached through
    /// a pointer that is set only where a recording is read.
    pub apply: Option<Apply>,
    /// Whether a recording reloads its rules. If so, what is read depends on the parameters.
    has_reloads: bool,
    read_from: Experiment,
}

impl Data {
    pub fn read(experiment: &Experiment, rules: &Rules) -> Result<Data, Error> {
        let (mut data, mut events) = (Data { read_from: experiment.clone(), ..Data::default() }, Batch::new());
        for (index, input) in experiment.inputs.iter().enumerate() {
            let stream = Some(input.name.as_str()).filter(|name| !name.is_empty());
            let place = stream.map_or(format!("input {}", index + 1), |name| format!("input `{name}`"));
            if recording::is_one(&input.text) {
                let recording = data.read_recording(input, &place, experiment, rules)?;
                (events, data.tables, data.changes) = (recording.events, recording.tables, recording.changes);
                (data.until_us, data.open) = (recording.until_us, !recording.finished);
                continue;
            }
            let read = |text: &[u8], settings: &_| eddyline_formats::read_events(text, settings, Some(rules), stream);
            let (header, batch) = data.read_one(input, &place, rules.inputs(), read)?;
            data.add_header(header, rules.inputs().len() == 1);
            events.append(&batch, 0..batch.len());
        }
        for table in &experiment.tables {
            let read =
                |text: &[u8], settings: &_| eddyline_formats::read_table(text, settings, Some(rules), &table.name);
            let (header, rows) = data.read_one(table, &format!("table `{}`", table.name), rules.tables(), read)?;
            data.add_header(header, false);
            data.tables.push((table.name.clone(), rows));
        }
        events.sort();
        Ok(Data { events: Arc::new(events), until_us: until(experiment)?.max(data.until_us), ..data })
    }

    /// Whether reading `experiment` would give this again.
    pub fn is_valid_for(&self, experiment: &Experiment) -> bool {
        let (a, b) = (&self.read_from, experiment);
        let same_data = a.until == b.until && a.inputs == b.inputs && a.tables == b.tables;
        same_data && a.rules == b.rules && a.zone == b.zone && (!self.has_reloads || a.parameters == b.parameters)
    }

    fn read_recording(
        &mut self,
        input: &Inline,
        place: &str,
        experiment: &Experiment,
        bare_rules: &Rules,
    ) -> Result<Recording, Error> {
        if experiment.inputs.len() > 1 || !input.name.is_empty() {
            return Err(Error::invalid(
                "a recording holds every stream, so it must be the only input and have no `name`",
            ));
        }
        let damaged = |why| Error::Run(eddyline_engine::Error::Input(format!("{place}: {why}")));
        let Program { headers, members, .. } = Program::of_recording(&input.text).map_err(damaged)?;
        (self.headers, self.members) = (headers.clone(), members);
        self.apply = Some(Change::apply);
        self.has_reloads = input.text.contains("\n{\"_reload\"");
        let mut options = bare_rules.options().clone();
        (options.parameters, options.headers, options.members) =
            (rule_parameters(experiment, bare_rules)?, headers, members);
        let recording = Recording::read(&input.text, &bare_rules.rebuilt(&options, Purpose::Run)?).map_err(damaged)?;
        self.warnings.extend(recording.warnings.iter().map(|warning| format!("{place}: {warning}")));
        Ok(recording)
    }

    /// If several inputs feed one stream, its header has the fields of them all.
    fn add_header(&mut self, header: Header, only_stream: bool) {
        let name = |header: &Header| header.stream.clone().unwrap_or_default();
        match self.headers.iter_mut().find(|known| only_stream || names::same(&name(known), &name(&header))) {
            Some(known) => {
                let others: Vec<String> = header.fields.into_iter().filter(|it| !known.fields.contains(it)).collect();
                known.fields.extend(others);
                known.complete &= header.complete;
            }
            None => self.headers.push(header),
        }
    }

    fn read_one(
        &mut self,
        inline: &Inline,
        place: &str,
        declared: &[StreamInfo],
        read: impl FnOnce(&[u8], &eddyline_formats::Settings) -> Result<eddyline_formats::Data, eddyline_formats::ReadError>,
    ) -> Result<(Header, Batch), Error> {
        let known = || declared.iter().map(|stream| stream.name.as_str());
        if !inline.name.is_empty() && !known().any(|known| names::same(known, &inline.name)) {
            return Err(Error::unknown(format!("the rules have no {place}"), &inline.name, known()));
        }
        let mut settings = inline.read.clone();
        settings.zone = settings.zone.or_else(|| self.read_from.zone.clone());
        let eddyline_formats::Data { header, batch, report } = read(inline.text.as_bytes(), &settings)
            .map_err(|error| Error::Run(eddyline_engine::Error::Input(format!("{place}: {error}"))))?;
        self.warnings.extend(report.warnings.iter().map(|warning| format!("{place}: {warning}")));
        if let Some(first) = report.rejects.first() {
            let (count, line, reason) = (report.rejected, first.line, &first.reason);
            self.warnings.push(format!("{place}: rows left out: {count}; the first is line {line}: {reason}"));
        }
        Ok((header, batch))
    }
}

/// Simulations start in 1970, so there a number is the seconds since the start.
fn until(experiment: &Experiment) -> Result<Option<i64>, Error> {
    let settings =
        eddyline_formats::Settings { zone: experiment.zone.clone(), ..eddyline_formats::Settings::default() };
    let instant = experiment.until.as_deref().map(|text| eddyline_formats::parse_instant(text, &settings));
    instant.transpose().map_err(|error| Error::invalid(format!("`until` must be a time: {}", error.message)))
}
