//! The two strategies at a moment: their work, their digests, and their cost so far.

use eddyline_messages::{Chart, Ink, Line, Race, Runner, Scale, Stroke};

use crate::run::{Run, Sample};

/// A run with more events than this is drawn on logarithmic axes, to keep its beginning in sight.
const LONG_RUN: u64 = 2000;
/// Events differ in cost, so a point of the curve is the mean of this many steps.
const SMOOTHING: usize = 12;

/// Rows touched for each event, over the last `steps` of `samples`.
fn cost(samples: &[Sample], steps: usize) -> f64 {
    let totals = |sample: Option<&Sample>| sample.map_or((0, 0), |sample| (sample.touched, sample.events));
    let (now, then) = (totals(samples.last()), totals(samples.iter().rev().nth(steps)));
    (now.0 - then.0) as f64 / (now.1 - then.1).max(1) as f64
}

pub fn race(run: &Run, moment_us: i64) -> Race {
    let [reactive, iterative] = run.runners.each_ref().map(|runner| &runner.samples[..runner.reached(moment_us)]);
    let runner = |samples: &[Sample]| {
        let Some(last) = samples.last() else { return Runner { digest: "–".into(), ..Runner::default() } };
        Runner {
            events: last.events as f64,
            rows: last.rows as f64,
            touched_now: cost(samples, 1),
            touched: last.touched as f64,
            bytes_held: last.bytes_held as f64,
            digest: last.digest.to_string(),
            stopped: samples.len() < reactive.len() && run.runners[1].stopped,
        }
    };
    let held = |back: usize| iterative.iter().rev().nth(back).map_or(0, |sample| sample.rows_held);
    let all = &run.runners[1].samples;
    let widest = all.iter().map(|sample| sample.rows_held).max().unwrap_or(0);
    let full = all.iter().find(|sample| sample.rows_held == widest);
    let stays_full = |full: &&Sample| all.last().is_some_and(|last| full.events < last.events - last.events / 10);
    Race {
        compared: (iterative.len() < reactive.len()).then(|| runner(&reactive[..iterative.len()])),
        full_us: full.filter(stays_full).map(|sample| sample.time_us as f64),
        runners: [runner(reactive), runner(iterative)],
        window: held(0) as f64,
        widest: widest as f64,
        sliding: held(0) <= held(1),
        identical: reactive.iter().zip(iterative).next_back().is_none_or(|(one, other)| one.digest == other.digest),
        cost: chart(run, [reactive.len(), iterative.len()]),
    }
}

fn chart(run: &Run, reached: [usize; 2]) -> Chart {
    let events = run.runners[0].samples.last().map_or(1, |sample| sample.events).max(2);
    let log = events > LONG_RUN;
    let least = if log { 1.0 } else { 0.0 };
    let curve = |strategy: usize, end: usize| {
        let samples = &run.runners[strategy].samples;
        let kept = (1..=end).filter(move |count| *count == end || count.is_multiple_of(1 + count / 100));
        kept.map(move |count| {
            (samples[count - 1].events as f64, cost(&samples[..count], SMOOTHING.min(1 + count / 8)).max(least))
        })
    };
    let most = (0..2)
        .flat_map(|strategy| curve(strategy, run.runners[strategy].samples.len()))
        .fold(2.0, |most, (_, y)| y.max(most));
    Chart {
        title: "Rows touched for each event, as history grows".into(),
        x_label: "events so far".into(),
        scale: if log { Scale::LogLog } else { Scale::Linear },
        x_range: Some((least, events as f64)),
        y_range: Some((least, most)),
        lines: vec![
            Line::new("Reactive", Ink::Reactive, Stroke::Solid, curve(0, reached[0])),
            Line::new("Iterative", Ink::Iterative, Stroke::Dashed, curve(1, reached[1])),
        ],
        ..Chart::default()
    }
}
