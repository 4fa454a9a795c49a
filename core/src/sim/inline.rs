//! An experiment's inline text, read into batches, and its `until`: all that needs the reader.

use std::sync::Arc;

use crate::experiment::{Error, Experiment, Inline};
use crate::{Batch, Header, Rules, StreamInfo, formats, names};

#[derive(Debug, Default)]
pub(super) struct Data {
    pub headers: Vec<Header>,
    /// In time order.
    pub events: Arc<Batch>,
    pub tables: Vec<(String, Batch)>,
    pub until_us: Option<i64>,
    pub warnings: Vec<String>,
    read_from: Experiment,
}

impl Data {
    pub fn read(experiment: &Experiment, rules: &Rules) -> Result<Data, Error> {
        let (mut data, mut events) = (Data { read_from: experiment.clone(), ..Data::default() }, Batch::new());
        for (index, input) in experiment.inputs.iter().enumerate() {
            let stream = Some(input.name.as_str()).filter(|name| !name.is_empty());
            let place = stream.map_or(format!("input {}", index + 1), |name| format!("input `{name}`"));
            let read = |text: &[u8], settings: &_| formats::read_events(text, settings, Some(rules), stream);
            let (header, batch) = data.read_one(input, &place, rules.inputs(), read)?;
            data.add_header(header, rules.inputs().len() == 1);
            events.append(&batch, 0..batch.len());
        }
        for table in &experiment.tables {
            let read = |text: &[u8], settings: &_| formats::read_table(text, settings, Some(rules), &table.name);
            let (header, rows) = data.read_one(table, &format!("table `{}`", table.name), rules.tables(), read)?;
            data.add_header(header, false);
            data.tables.push((table.name.clone(), rows));
        }
        events.sort();
        Ok(Data { events: Arc::new(events), until_us: until(experiment)?, ..data })
    }

    /// Whether reading `experiment` would give this again.
    pub fn serves(&self, experiment: &Experiment) -> bool {
        let (a, b) = (&self.read_from, experiment);
        a.rules == b.rules && a.zone == b.zone && a.until == b.until && a.inputs == b.inputs && a.tables == b.tables
    }

    /// Texts that feed one stream give it the fields of them all.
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
        read: impl FnOnce(&[u8], &formats::Settings) -> Result<formats::Data, formats::ReadError>,
    ) -> Result<(Header, Batch), Error> {
        let known = || declared.iter().map(|stream| stream.name.as_str());
        if !inline.name.is_empty() && !known().any(|known| names::same(known, &inline.name)) {
            return Err(Error::unknown(format!("the rules have no {place}"), &inline.name, known()));
        }
        let mut settings = inline.read.clone();
        settings.zone = settings.zone.or_else(|| self.read_from.zone.clone());
        let formats::Data { header, batch, report } = read(inline.text.as_bytes(), &settings)
            .map_err(|error| Error::Run(crate::Error::Input(format!("{place}: {error}"))))?;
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
    let settings = formats::Settings { zone: experiment.zone.clone(), ..formats::Settings::default() };
    let instant = experiment.until.as_deref().map(|text| formats::parse_instant(text, &settings));
    instant.transpose().map_err(|error| Error::invalid(format!("`until` must be a time: {}", error.message)))
}
