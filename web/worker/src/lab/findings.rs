//! Results as charts with the model over them, a table and a CSV file.

use eddyline_core::Strategy;
use eddyline_lab::results::model::{Measure, Model, Quantity};
use eddyline_lab::results::{self, Cell, Pair, Report, words};
use eddyline_messages::{Chart, Findings, Ink, Line, Scale, Stroke, Table};

/// A shape for each runtime or experiment on one chart.
const SHAPES: [Stroke; 4] = [Stroke::Rings, Stroke::Triangles, Stroke::Squares, Stroke::Dots];
const MOST_ROWS: usize = 400;

/// Pairs that differ only along one axis, ascending.
struct Curve<'a> {
    axis: &'a str,
    name: String,
    points: Vec<(f64, Pair<'a>)>,
    model: Option<&'a Model>,
}

fn runtime(name: &str) -> &str {
    if name == "wasi" { "wasmtime" } else { name }
}

fn curves(report: &Report) -> Vec<Curve<'_>> {
    let mut curves: Vec<Curve<'_>> = Vec::new();
    for pair in report.pairs() {
        let cell = pair.reactive;
        let of_cell = |model: &&Model| {
            (&model.experiment, &model.runtime, model.measure) == (&cell.experiment, &cell.runtime, Measure::Time)
                && model.runs.iter().any(|run| run.point == cell.point)
        };
        let model = report.models.iter().find(of_cell);
        let mut numeric = cell.point.iter().filter_map(|(name, value)| Some((name.as_str(), value.0.as_f64()?)));
        let Some((axis, x)) = numeric.find(|(name, _)| model.is_none_or(|model| model.axis == *name)) else { continue };
        let mut fixed = cell.point.clone();
        fixed.remove(axis);
        let name = format!("{} in {}", words::label(&cell.experiment, &fixed), runtime(&cell.runtime));
        match curves.iter_mut().find(|curve| curve.name == name && curve.axis == axis) {
            Some(curve) => curve.points.insert(curve.points.partition_point(|(known, _)| *known < x), (x, pair)),
            None => curves.push(Curve { axis, name, points: vec![(x, pair)], model }),
        }
    }
    curves
}

fn chart(curves: &[&Curve<'_>]) -> Chart {
    let mut lines = Vec::new();
    for (curve, shape) in curves.iter().zip(SHAPES) {
        for (strategy, ink, stroke) in
            [(Strategy::Reactive, Ink::Reactive, Stroke::Solid), (Strategy::Iterative, Ink::Iterative, Stroke::Dashed)]
        {
            let cell = |pair: &Pair<'_>| {
                if strategy == Strategy::Reactive { pair.reactive } else { pair.iterative }.ns_per_event()
            };
            let label =
                if curves.len() > 1 { format!("{strategy}, {}", curve.name) } else { format!("{strategy}, measured") };
            lines.push(Line::new(
                &label,
                ink,
                shape,
                curve.points.iter().filter_map(|(x, pair)| Some((*x, cell(pair)?))),
            ));
            if let Some(model) = curve.model {
                let predicted =
                    curve.points.iter().map(|(x, pair)| (*x, model.cost(strategy, pair.history()).max(0.1)));
                lines.push(Line::new("model", ink, stroke, predicted));
            }
        }
    }
    let positive = lines.iter().flat_map(|line| line.x.iter().chain(&line.y)).all(|value| *value > 0.0);
    Chart {
        title: "Nanoseconds for each event".into(),
        x_label: curves[0].axis.into(),
        scale: if positive { Scale::LogLog } else { Scale::Linear },
        lines,
        ..Chart::default()
    }
}

fn note(model: &Model) -> String {
    let [c, a, b] = [model.c, model.a, model.b].map(words::duration);
    let held_out = |strategy| {
        let mut predictions = model.predictions.iter().rev();
        let last =
            predictions.find(|prediction| prediction.strategy == strategy && prediction.quantity == Quantity::Cost)?;
        Some(format!("{} for {strategy}", words::error(last.error)))
    };
    let errors: Vec<String> = Strategy::ALL.into_iter().filter_map(held_out).collect();
    format!(
        "{} in {}: fitted on up to {} rows held, an event costs reactive {c}, and iterative {a} plus {b} a row; {}. \
         On the largest run, which it was not fitted on, the model is out by {}.",
        model.label(),
        runtime(&model.runtime),
        words::amount(model.fitted_history().round()),
        model.crossing(),
        errors.join(" and "),
    )
}

/// How the strategies compare at the two ends of a curve.
fn verdict(curve: &Curve<'_>) -> Option<String> {
    let at = |(x, pair): &(f64, Pair<'_>)| {
        let comparison = pair.compare();
        let ratio = comparison.ratio.map(|ratio| format!(" (ratio {}×)", words::significant(ratio.value)));
        format!("at {} = {x}, {comparison}{}", curve.axis, ratio.unwrap_or_default())
    };
    let (first, rest) = curve.points.split_first()?;
    let ends: Vec<String> = [first].into_iter().chain(rest.last()).map(at).collect();
    Some(format!("{}: {}.", curve.name, ends.join("; ")))
}

fn row(pair: Pair<'_>) -> Vec<String> {
    let (comparison, rate) =
        (pair.compare(), |cell: &Cell| cell.events_per_second.map(words::amount).unwrap_or_default());
    let ratio = comparison.ratio.map(|ratio| {
        let interval =
            ratio.interval.map(|ends| ends.map(words::significant)).map(|[low, high]| format!(" ({low} to {high})"));
        format!("{}×{}", words::significant(ratio.value), interval.unwrap_or_default())
    });
    let agree = if comparison.digests_agree { "identical" } else { "DIFFERENT" };
    let stopped = comparison.stopped_at.map(|event| format!(" up to event {event}")).unwrap_or_default();
    let (label, runtime) = (pair.reactive.label(), runtime(&comparison.runtime).into());
    vec![
        label,
        runtime,
        rate(pair.reactive),
        rate(pair.iterative),
        ratio.unwrap_or_default(),
        comparison.to_string(),
        format!("{agree}{stopped}"),
    ]
}

/// Curves along the same axis share a chart, so that runtimes can be compared.
pub fn of(reports: &[&Report]) -> Findings {
    let curves: Vec<Curve<'_>> = reports.iter().flat_map(|report| curves(report)).collect();
    let mut charts = Vec::new();
    for (index, first) in curves.iter().enumerate() {
        if curves[..index].iter().all(|earlier| earlier.axis != first.axis) {
            let along: Vec<&Curve<'_>> = curves.iter().filter(|curve| curve.axis == first.axis).collect();
            charts.extend(along.chunks(SHAPES.len()).take(4).map(chart));
        }
    }
    let cells = || reports.iter().flat_map(|report| &report.results);
    let failures =
        cells().filter_map(|cell| Some(format!("{}, {}: {}", cell.label(), cell.strategy, cell.error.as_ref()?)));
    let models = reports.iter().flat_map(|report| &report.models).filter(|model| model.measure == Measure::Time);
    let noisy = cells()
        .any(Cell::is_noisy)
        .then(|| "Some trials scatter widely: the machine was busy with something else.".into());
    let columns = ["Cell", "Runtime", "Reactive, events/s", "Iterative", "Ratio (95% interval)", "Finding", "Rows"];
    Findings {
        verdicts: curves.iter().filter_map(verdict).take(SHAPES.len()).collect(),
        charts,
        table: Table::new(&columns, reports.iter().flat_map(|report| report.pairs()).take(MOST_ROWS).map(row)),
        notes: models.map(note).chain(noisy).chain(failures).take(20).collect(),
        csv: results::csv(&cells().cloned().collect::<Vec<_>>()),
    }
}
