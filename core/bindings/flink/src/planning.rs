//! Compiles rules for `Eddyline.java`, and describes their stages to `Job.java`.

use eddyline_cluster::wire::{self, Reader, Writer};
use eddyline_cluster::{Distribution, Error, Job};
use eddyline_lang::{Header, Options, Rules, StreamInfo};
use eddyline_types::{Text, Value};

/// What errors call the rules.
const RULES_NAME: &str = "rules";

/// A job, as bytes, from the text of its rules, their zone, parameters and limits, and the fields of their inputs.
pub fn compile(message: &[u8]) -> Result<Vec<u8>, Error> {
    let mut options = Options::default();
    let (text, limits) = wire::read(message, |reader| {
        let text = reader.text()?.clone();
        options.zone = reader.value()?.as_str().map(String::from);
        options.parameters = list(reader, |reader| Some((reader.text()?.to_string(), reader.value()?)))?;
        let limits = list(reader, |reader| Some((reader.text()?.clone(), u64::try_from(reader.long()?).ok()?)))?;
        options.headers = list(reader, |reader| {
            let mut header = Header::default();
            (header.stream, header.complete) = (Some(reader.text()?.to_string()), true);
            header.fields = list(reader, |reader| reader.text().map(Text::to_string))?;
            Some(header)
        })?;
        Some((text, limits))
    })?;
    limits.iter().try_for_each(|(name, value)| options.limits.set(name, *value))?;
    let rules = Rules::compile_with(&text, &options).map_err(|error| Error::Input(error.render(&text, RULES_NAME)))?;
    Ok(Job::new(&rules)?.to_bytes())
}

fn list<T>(reader: &mut Reader<'_>, item: impl Fn(&mut Reader<'_>) -> Option<T>) -> Option<Vec<T>> {
    (0..reader.length()?).map(|_| item(reader)).collect()
}

pub fn describe(job: &Job) -> Vec<u8> {
    fn texts<T: Into<Text>>(items: impl Iterator<Item = T>) -> Value {
        Value::List(items.map(|item| Value::Text(item.into())).collect())
    }
    let names = |streams: &[StreamInfo]| texts(streams.iter().map(|stream| stream.name.as_str()));
    let (rules, mut out) = (&job.rules, Writer::default());
    [rules.inputs(), rules.tables(), rules.outputs()].into_iter().for_each(|streams| out.value(&names(streams)));
    let warnings = rules.warnings().iter().map(|warning| warning.render(rules.text(), RULES_NAME));
    out.value(&texts(warnings.chain(job.stages.iter().filter_map(|stage| stage.note()))));
    out.count(job.stages.len());
    for stage in &job.stages {
        out.text(&stage.describe().into());
        out.long(stage.upstream().map_or(-1, |upstream| upstream as i64));
        out.byte((stage.distribution() == Distribution::Single).into());
        out.value(&texts(rules.tables().iter().map(|table| table.name.as_str()).filter(|it| stage.reads_table(it))));
    }
    out.finish()
}
