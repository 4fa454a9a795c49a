//! Which charts an experiment's results get, and what goes on them.

use std::collections::BTreeMap;

use eddyline_engine::Strategy;
use eddyline_lab::results::model::{Measure, Model, Run};
use eddyline_lab::results::{Cell, words};

use super::chart::{Axis, Chart, Mark, Series};

/// Events per second against each swept number, with a chart for each combination of the other axes.
pub fn rates(cells: &[&Cell]) -> Vec<Chart> {
    let mut facets = BTreeMap::<(&String, String), Vec<(f64, &Cell)>>::new();
    for &cell in cells {
        for (axis, value) in cell.point.iter().filter(|(axis, _)| *axis != "seed") {
            let mut others = cell.point.clone();
            others.remove(axis);
            facets.entry((axis, words::label("", &others))).or_default().extend(value.0.as_f64().map(|x| (x, cell)));
        }
    }
    facets.retain(|_, cells| cells.iter().any(|(x, _)| *x != cells[0].0));
    let chart = |((axis, others), mut cells): ((&String, String), Vec<(f64, &Cell)>)| {
        cells.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut lines = BTreeMap::<(&String, Strategy), Vec<Mark>>::new();
        for (x, cell) in cells {
            let mark = cell.events_per_second.map(|y| Mark { x, y, interval: cell.interval, hollow: false });
            lines.entry((&cell.runtime, cell.strategy)).or_default().extend(mark);
        }
        let first_runtime = lines.keys().next().map(|&(runtime, _)| runtime);
        let series = lines.into_iter().map(|((runtime, strategy), marks)| Series {
            name: format!("{strategy}, {runtime}"),
            symbol: strategy.into(),
            dashed: Some(runtime) != first_runtime,
            line: marks.iter().map(|mark| (mark.x, mark.y)).collect(),
            marks,
        });
        Chart {
            title: format!("Events per second{}{others}", if others.is_empty() { "" } else { ", " }),
            x: Axis { title: axis.clone(), show: words::amount },
            y: Axis { title: "events per second".into(), show: words::amount },
            series: series.collect(),
        }
    };
    facets.into_iter().map(chart).collect()
}

/// The model's two lines over the runs that it was fitted on and those that judge it.
pub fn model(model: &Model, cells: &[&Cell]) -> Chart {
    const SEGMENTS: u32 = 48;
    let (low, high) = model.runs.first().zip(model.runs.last()).map_or((1.0, 1.0), |(a, b)| (a.history, b.history));
    let histories = (0..=SEGMENTS).map(|step| low * (high / low).powf(f64::from(step) / f64::from(SEGMENTS)));
    let mark = |run: &Run, strategy| {
        let cell =
            cells.iter().find(|it| it.strategy == strategy && it.runtime == model.runtime && it.point == run.point);
        let rates = cell.and_then(|cell| cell.interval).filter(|_| model.measure == Measure::Time);
        let y = if strategy == Strategy::Reactive { run.reactive } else { run.iterative };
        Mark { x: run.history, y, interval: rates.map(|[low, high]| [1e9 / high, 1e9 / low]), hollow: !run.fitted }
    };
    let lines = Strategy::ALL.map(|strategy| Series {
        name: format!("{strategy}, model"),
        symbol: strategy.into(),
        dashed: true,
        line: histories.clone().map(|n| (n, model.cost(strategy, n))).collect(),
        marks: Vec::new(),
    });
    let runs = [(true, "fitted"), (false, "held out")].into_iter().flat_map(|(fitted, role)| {
        Strategy::ALL.map(|strategy| Series {
            name: format!("{strategy}, {role}"),
            symbol: strategy.into(),
            dashed: false,
            line: Vec::new(),
            marks: model.runs.iter().filter(|run| run.fitted == fitted).map(|run| mark(run, strategy)).collect(),
        })
    });
    let show = if model.measure == Measure::Fuel { words::amount } else { words::duration };
    let what = match model.measure {
        Measure::Time => "Cost",
        Measure::Fuel => "Fuel",
        Measure::Service => "Service time",
    };
    Chart {
        title: format!("{what} against history: {}, {}", model.label(), model.runtime),
        x: Axis { title: "n, the mean of the rows that iterative holds".into(), show: words::amount },
        y: Axis { title: model.measure.name().into(), show },
        series: lines.into_iter().chain(runs).collect(),
    }
}

/// Rows touched per event along the run in which each strategy worked most.
pub fn work(cells: &[&Cell]) -> Option<Chart> {
    let busiest = cells.iter().max_by_key(|cell| cell.profile.as_ref().map(|profile| profile.rows_touched))?;
    let series = Strategy::ALL.into_iter().filter_map(|strategy| {
        let mut alike = cells.iter().filter(|cell| cell.strategy == strategy && cell.same_point(busiest));
        let curve = &alike.find_map(|cell| cell.profile.as_ref())?.curve;
        let per_event = curve.iter().scan((0, 0), |(events, touched), work| {
            let y = (work.rows_touched - *touched) as f64 / (work.events - *events) as f64;
            let x = ((*events + 1) as f64).midpoint(work.events as f64);
            (*events, *touched) = (work.events, work.rows_touched);
            Some(Mark { x, y, interval: None, hollow: false })
        });
        let marks: Vec<Mark> = per_event.collect();
        let line = marks.iter().map(|mark| (mark.x, mark.y)).collect();
        Some(Series { name: strategy.to_string(), symbol: strategy.into(), dashed: false, line, marks })
    });
    Some(Chart {
        title: format!("Work as the run goes on: {}", busiest.label()),
        x: Axis { title: "events so far".into(), show: words::amount },
        y: Axis { title: "rows touched per event".into(), show: words::amount },
        series: series.collect(),
    })
}
