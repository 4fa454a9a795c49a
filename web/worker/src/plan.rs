//! What the panel of rules shows: problems, sliders, streams and their counts.

use eddyline_core::{Diagnostic, Rules, Text, Value};
use eddyline_driver::recording;
use eddyline_lab::sim::ParameterInfo;
use eddyline_lang::catalogue;
use eddyline_messages::{Name, Plan, Problem, Slider, Source, Stream};
use eddyline_types::names;

use crate::events::{Events, are_words, leaves, number};
use crate::intermediate;
use crate::run::Run;

/// Examples up to this size can be rearranged by hand.
pub const EDITABLE_EVENTS: usize = 120;

pub fn problem(diagnostic: &Diagnostic, rules: &str) -> Problem {
    let before = |end: usize| rules.get(..end).unwrap_or(rules);
    let units = |end: usize| before(end).encode_utf16().count() as u32;
    Problem {
        message: diagnostic.to_string(),
        warning: diagnostic.is_warning(),
        span: diagnostic.span().map(|span| (units(span.start), units(span.end))),
        line: diagnostic.span().map(|span| before(span.start).matches('\n').count() as u32 + 1),
    }
}

pub fn warnings(rules: &Rules) -> Vec<Problem> {
    rules.warnings().iter().map(|warning| problem(warning, rules.text())).collect()
}

/// The inputs, the tables, and then each stream that a query writes, after those that it reads.
fn stream_names(rules: &Rules) -> Vec<&str> {
    let given = rules.inputs().iter().chain(rules.tables()).map(|stream| stream.name.as_str());
    given.chain(intermediate::written(rules)).collect()
}

fn named(text: String) -> Name {
    Name { spelt: catalogue::spelt(&text), text, holds_words: false }
}

/// The streams that the data has, with their fields, nested ones included. A stream without a name has an empty one.
pub fn inputs(events: &Events) -> Vec<Stream> {
    let field = |(path, values): (Vec<Text>, Vec<Value>)| Name {
        text: path.iter().map(|name| name.as_str()).collect::<Vec<_>>().join("."),
        spelt: path.iter().map(|name| catalogue::spelt(name)).collect::<Vec<_>>().join("."),
        holds_words: are_words(&values),
    };
    let stream = |(name, positions): &(Text, Vec<u32>)| Stream {
        name: named(name.to_string()),
        fields: leaves(events.sample_fields(positions)).into_iter().map(field).collect(),
        sources: Vec::new(),
        input: true,
    };
    events.streams.iter().take(100).map(stream).collect()
}

pub fn plan(run: &Run, source: Source) -> Plan {
    let rules = run.setup.rules();
    let names = stream_names(rules);
    let stream = |name: &&str| {
        let input = rules.inputs().iter().any(|input| input.name == *name);
        let headers = rules
            .options()
            .headers
            .iter()
            .filter(|header| header.stream.as_ref().map_or(input, |of| names::same(of, name)));
        let present = headers.flat_map(|header| {
            header.fields.iter().filter(|field| Some(*field) != header.time_field.as_ref()).cloned()
        });
        let known =
            rules.inputs().iter().chain(rules.tables()).chain(rules.outputs()).filter(|stream| stream.name == *name);
        let mut fields: Vec<String> = present.take(500).collect();
        if input && fields.is_empty() {
            // Messages from a broker have no header.
            let sampled = run.events.sample_fields(run.events.of_stream(name, rules.inputs().len() == 1));
            fields.extend(sampled.into_iter().map(|(field, _)| field.to_string()));
        }
        for field in known.flat_map(|stream| &stream.fields) {
            if !fields.iter().any(|known| names::same(known, &field.name)) {
                fields.push(field.name.to_string());
            }
        }
        let read = rules.queries().iter().filter(|query| query.target == *name).flat_map(|query| &query.sources);
        Stream {
            name: named(name.to_string()),
            fields: fields.into_iter().map(named).collect(),
            input,
            sources: read.filter_map(|source| names.iter().position(|name| name == source)).collect(),
        }
    };
    let mut parameters = run.experiment.parameters_with(rules);
    if matches!(source, Source::Network | Source::Generator) {
        let (value, help) = ((run.experiment.seed as f64).into(), "Another seed gives other random events".into());
        parameters.push(ParameterInfo { name: "seed".into(), value, range: Some((1.0, 100.0)), whole: true, help });
    }
    let recorded = run.experiment.inputs.iter().any(|input| recording::is_one(&input.text));
    Plan {
        sliders: parameters.into_iter().map(|parameter| slider(parameter, rules)).collect(),
        streams: names.iter().map(stream).collect(),
        editable: source == Source::Events && !recorded && run.events.times.len() <= EDITABLE_EVENTS,
    }
}

fn slider(ParameterInfo { name, value, range, whole, help }: ParameterInfo, rules: &Rules) -> Slider {
    let declared = rules.parameters().iter().find(|parameter| names::same(&parameter.name, &name));
    // Without a RANGE, the slider runs from zero to twice the default.
    let around = |default: &Value| {
        number(default).map(|x| if x == 0.0 { (0.0, 10.0) } else { ((2.0 * x).min(0.0), (2.0 * x).max(0.0)) })
    };
    let range = range.or_else(|| around(&declared?.default)).filter(|(low, high)| low < high);
    Slider { of_rules: declared.is_some() && help.is_empty(), name, text: value.to_string(), range, whole, help }
}

pub fn counts(run: &Run, moment_us: i64) -> Vec<f64> {
    let rules = run.setup.rules();
    let count = |name: &str| {
        if rules.inputs().iter().any(|input| input.name == name) {
            let positions = run.events.of_stream(name, rules.inputs().len() == 1);
            return positions.partition_point(|position| run.events.times[*position as usize] <= moment_us);
        }
        if let Some((_, loaded)) = run.setup.tables().iter().find(|(table, _)| names::same(table, name)) {
            return loaded.len();
        }
        let rows = run.rows_with(name);
        let positions = rows.stream(name).map_or(&[][..], |stream| &stream.positions);
        positions.partition_point(|position| rows.all[*position as usize].time_us <= moment_us)
    };
    stream_names(rules).into_iter().map(|name| count(name) as f64).collect()
}
