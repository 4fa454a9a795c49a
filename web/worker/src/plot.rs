//! A column of the input over time, with the rules' rows over it.

use std::rc::Rc;

use eddyline_core::learn::{History, Label, Score};
use eddyline_core::{Alert, Text, Value};
use eddyline_messages::{Chart, GetPlot, Ink, Line, Plot, Scale, Stroke, is_simulated};

use crate::events::{Events, number};
use crate::run::Run;
use crate::series::Series;
use crate::{incidents, starter};

/// A line for each of a few sources of events.
const LOOKS: [(Ink, Stroke); 4] = [
    (Ink::Data, Stroke::Solid),
    (Ink::Reactive, Stroke::Dashed),
    (Ink::Iterative, Stroke::Dotted),
    (Ink::Faint, Stroke::Solid),
];
/// A parameter with one of these in its name is drawn as a horizontal line, if a query uses both it and the column.
const LIMIT_WORDS: [&str; 6] = ["limit", "threshold", "low", "high", "max", "min"];

struct Column {
    label: String,
    /// Its position among the events' streams.
    stream: usize,
    field: Text,
    /// The field that tells its sources apart, and how many they are.
    key: Option<(Text, usize)>,
}

/// The columns that can be plotted, likeliest first, and the one that was plotted last.
#[derive(Default)]
pub struct Columns {
    events: usize,
    all: Vec<Column>,
    drawn: Option<(usize, Vec<(String, Series)>)>,
}

fn columns(events: &Events) -> Vec<Column> {
    let mut all = Vec::new();
    for (stream, (name, positions)) in events.streams.iter().enumerate() {
        let sampled = events.sample_fields(positions);
        let (best, key) = (starter::measurement(&sampled).map(|(field, _)| field), starter::key(&sampled));
        let numeric = sampled
            .iter()
            .filter(|(_, values)| values.iter().any(|value| number(value).is_some()))
            .map(|(field, _)| field);
        all.extend(best.into_iter().chain(numeric.filter(|field| Some(*field) != best)).map(|field| Column {
            label: if events.streams.len() > 1 { format!("{name}.{field}") } else { field.to_string() },
            stream,
            field: field.clone(),
            key: key.map(|(key, kinds)| (key.clone(), kinds)),
        }));
    }
    all
}

fn extract(events: &Events, column: &Column) -> Vec<(String, Series)> {
    let key = column.key.as_ref().filter(|(_, kinds)| *kinds <= LOOKS.len()).map(|(key, _)| key);
    let mut lines: Vec<(Value, Series)> = Vec::new();
    for &position in &events.streams[column.stream].1 {
        let field = |wanted: &Text| events.fields(position).find(|(name, _)| *name == wanted).map(|(_, value)| value);
        let Some(y) = field(&column.field).as_ref().and_then(number) else { continue };
        let mut source = key.and_then(field).unwrap_or_default();
        if lines.len() >= LOOKS.len() && lines.iter().all(|(known, _)| *known != source) {
            source = "others".into();
        }
        let line = lines.iter().position(|(known, _)| *known == source).unwrap_or_else(|| {
            lines.push((source, Series::default()));
            lines.len() - 1
        });
        lines[line].1.push(events.times[position as usize], y);
    }
    lines
        .into_iter()
        .map(|(source, series)| (if source.is_null() { column.label.clone() } else { source.to_string() }, series))
        .collect()
}

/// Markers at the height `y`: in the middle of each incident for whether it was caught, and at each false alarm.
fn outcomes(history: &History, score: &Score, y: f64, (from, to): (i64, i64)) -> [Line; 3] {
    let line = |label, ink, stroke, mut times: Vec<i64>| {
        times.sort_unstable();
        let values = vec![y; times.len()];
        Line::new(label, ink, stroke, Series { times, values }.thinned(from, to)).marker()
    };
    let middles = |is_caught: bool| {
        let incidents = history.incidents().iter().zip(&score.delays_us);
        let shown =
            incidents.filter(|(it, delay)| delay.is_some() == is_caught && it.start_us <= to && from <= it.end_us);
        shown.map(|(incident, _)| incident.start_us.max(from).midpoint(incident.end_us.min(to))).collect()
    };
    let false_alarms = score.false_alarms.iter().map(|alarm| alarm.start_us).collect();
    [
        line("caught", Ink::Good, Stroke::Squares, middles(true)),
        line("missed", Ink::Iterative, Stroke::Rings, middles(false)),
        line("false alarm", Ink::Alert, Stroke::Crosses, false_alarms),
    ]
}

pub fn plot(run: &Run, history: Option<&Rc<History>>, GetPlot { column, range_us }: GetPlot) -> Plot {
    let mut cached = run.plotted.borrow_mut();
    if cached.events != run.events.times.len() {
        *cached = Columns { events: run.events.times.len(), all: columns(&run.events), drawn: None };
    }
    let Columns { all, drawn, .. } = &mut *cached;
    let index = all.iter().position(|known| Some(&known.label) == column.as_ref()).unwrap_or(0);
    let Some(column) = all.get(index) else { return Plot::default() };
    drawn.take_if(|(known, _)| *known != index);
    let (_, series) = drawn.get_or_insert_with(|| (index, extract(&run.events, column)));

    let (from, to) = (range_us.0 as i64, range_us.1 as i64);
    let x_range = (range_us.0 / 1e6, range_us.1 / 1e6);
    let mixed = column.key.as_ref().is_some_and(|(_, kinds)| *kinds > LOOKS.len());
    let line = |((label, series), (ink, stroke)): (&(String, Series), (Ink, Stroke))| {
        Line::new(
            label,
            ink,
            if mixed || series.times.len() == 1 { Stroke::Dots } else { stroke },
            series.thinned(from, to),
        )
    };
    let mut lines: Vec<Line> =
        series.iter().zip(LOOKS.into_iter().chain([(Ink::Faint, Stroke::Dots)])).map(line).collect();
    let (low, high) =
        lines.iter().flat_map(|line| &line.y).fold((f64::MAX, f64::MIN), |(low, high), y| (y.min(low), y.max(high)));
    let margin = (high - low).max(0.0) / 12.0;

    let rules = run.setup.rules();
    let queries =
        || rules.queries().iter().filter_map(|query| Some(rules.text().get(query.span.clone())?.to_lowercase()));
    for parameter in rules.parameters() {
        let (name, field) = (format!("${}", parameter.name.to_lowercase()), column.field.to_lowercase());
        let is_limit = parameter.name.to_lowercase().split('_').any(|word| LIMIT_WORDS.contains(&word))
            && queries().any(|query| query.contains(&name) && query.contains(field.as_str()));
        if let Some(level) =
            number(&parameter.value).filter(|level| is_limit && (low - margin..=high + margin).contains(level))
        {
            lines.push(Line::new(
                &format!("${}", parameter.name),
                Ink::Alert,
                Stroke::Dashed,
                [(x_range.0, level), (x_range.1, level)],
            ));
        }
    }
    // In a live run these are the rows that receivers hold, since one clock for all keys would show false alerts.
    let listed = run.sent().map_or(&run.rows, |sent| &sent.rows);
    let stands = |position: &&u32| run.sent().is_none_or(|sent| sent.stands(**position));
    let streams = listed.streams.iter().filter(|stream| run.experiment.counts(&stream.name) && low <= high);
    // Each output has a strip of its own above the data, and a shape and a colour that do not repeat for twelve.
    let shapes = [Stroke::Triangles, Stroke::Squares, Stroke::Rings].into_iter().cycle();
    let inks = [Ink::Alert, Ink::Iterative, Ink::Reactive, Ink::Faint].into_iter().flat_map(|ink| [ink; 3]).cycle();
    let strip = if margin > 0.0 { margin } else { high.abs().max(1.0) / 12.0 };
    for (rank, (stream, (stroke, ink))) in streams.zip(shapes.zip(inks)).enumerate() {
        let mut marks = Series::default();
        let rows = stream.positions.iter().filter(stands).map(|position| &listed.all[*position as usize]);
        let shown = rows.filter(|row| row.alert != Some(Alert::Resolved) && (from..=to).contains(&row.time_us));
        let mut times: Vec<i64> = shown.map(|row| row.time_us).collect();
        times.sort_unstable();
        times.into_iter().for_each(|time_us| marks.push(time_us, high + strip * (1.0 + rank as f64 * 0.75)));
        lines.push(Line::new(&stream.name, ink, stroke, marks.thinned(from, to)).marker());
    }
    if let Some(history) = history.filter(|_| low <= high) {
        // The lines are there even before the run has a score, so that the legend stays as it is under a slider.
        let unscored = Score::default();
        lines.extend(outcomes(history, incidents::score(run, history).unwrap_or(&unscored), low - strip, (from, to)));
    }
    let marked = history.iter().flat_map(|history| history.incidents());
    let seconds = |label: &Label| (label.start_us as f64 / 1e6, label.end_us as f64 / 1e6);
    let firing = run.alerts().iter().flat_map(|stream| stream.firing_within(range_us));
    let chart = Chart {
        title: column.label.clone(),
        scale: if is_simulated(run.span_us().0 as f64) { Scale::Seconds } else { Scale::Dates },
        x_range: Some(x_range),
        bands: firing.map(|(start, end)| (start / 1e6, end / 1e6)).collect(),
        band_label: "firing".into(),
        incidents: marked.filter(|it| it.start_us <= to && from <= it.end_us).map(seconds).collect(),
        lines,
        ..Chart::default()
    };
    Plot { columns: all.iter().map(|column| column.label.clone()).collect(), column: Some(column.label.clone()), chart }
}
