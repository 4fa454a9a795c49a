//! Runs the reference window beside a query, only to learn when each row leaves. Explanations list a window's rows, and
//! a join's, from what it reports.
//!
//! A shadow holds each row's number in place of its values and has no aggregates, so it never scans. The reference would
//! still scan to apply a cap such as `KEEP LAST PER j`. But a row is held while every cap would hold it alone, and one
//! cap alone is a plain `KEEP n ROWS` grouped by the cap's key. So the shadow runs one such window for each cap, and a row
//! has left once any of them drops it. Each row then costs constant time, apart from its timers.

use eddyline_lang::Limits;
use eddyline_lang::expr::Env;
use eddyline_lang::plan::{self, Cap, Empties, Expiry, Keep, Retention};
use eddyline_types::data::{Column, Frame, Rows, Stamp};
use eddyline_types::value::Value;

use super::held::HeldRows;
use super::window::{Departure, Listener, Window};
use crate::operator::Context;

/// A point in a window's history: a time, and the number of the last row that had arrived. Rows are numbered from 1.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    pub time_us: i64,
    pub row: u64,
}

pub(crate) struct ShadowWindow {
    /// Each window with the input columns of its key. It is given rows that have those columns and then the number.
    windows: Vec<(Window, Vec<usize>, Rows)>,
    is_sliding: bool,
    expiry: Option<Expiry>,
    reports: Rows,
}

impl ShadowWindow {
    pub fn new(keep: &Keep, group: &[usize], empties: Empties) -> ShadowWindow {
        let is_sliding = matches!(keep, Keep::Sliding(_));
        let width = if is_sliding { 0 } else { 1 + group.len() };
        let window = |keep: Keep, key: &[usize]| {
            let plan = plan::Window {
                group: (0..key.len()).collect(),
                keep,
                reports_losses: false,
                empties,
                carried: (0..width).collect(),
                accumulations: Vec::new(),
                properties: Vec::new(),
                screen: None,
            };
            (Window::keeping(&plan, vec![key.len()]), key.to_vec(), Rows::new(key.len() + 1))
        };
        let expiry = if let Keep::Sliding(retention) = keep { retention.expiry.clone() } else { None };
        let capped = |cap: &Cap| {
            let caps = vec![Cap { rows: cap.rows, key: (0..cap.key.len()).collect() }];
            window(Keep::Sliding(Retention { caps, expiry: expiry.clone() }), &cap.key)
        };
        let windows = match keep {
            Keep::Sliding(Retention { caps, .. }) if !caps.is_empty() => caps.iter().map(capped).collect(),
            // Rows expire whatever their group, so one group will do.
            Keep::Sliding(_) => expiry.iter().map(|_| window(keep.clone(), &[])).collect(),
            _ => vec![window(keep.clone(), group)],
        };
        ShadowWindow { windows, is_sliding, expiry, reports: Rows::new(width) }
    }

    /// Takes these `rows` of the input, whose first row has the number after `before`. `left` is told the number of each
    /// row that leaves, and the first moment at which it is not held. If it is told twice, the earlier moment counts.
    pub fn run(
        &mut self,
        input: &Frame<'_>,
        rows: impl Iterator<Item = usize>,
        before: u64,
        cx: &Context<'_>,
        mut left: impl FnMut(u64, Moment),
    ) {
        // One cap alone holds more than all of them do, and the query's own window has been held to the limits.
        let mut limits = Limits::default();
        (limits.keys, limits.rows) = (u64::MAX, u64::MAX);
        // A row that expires at some instant is gone for every step of that instant.
        let until = if self.is_sliding { Stamp::judging(cx.until.time) } else { cx.until };
        let cx = Context { until, limits: &limits, env: Env::new(cx.env.zone), ..*cx };
        let rows: Vec<u32> = rows.map(|row| row as u32).collect();
        for (window, key, taken) in &mut self.windows {
            taken.clear();
            taken.gather(input.stamps, key.iter().map(|&column| input.columns[column]), &rows);
            rows.iter()
                .for_each(|&row| taken.columns[key.len()].push(Value::Float((before + 1 + u64::from(row)) as f64)));
            self.reports.clear();
            let mut relay = Relay { taken, expiry: self.expiry.as_ref(), left: &mut left };
            let outcome = window.run_with(&taken.frame(), &cx, &mut self.reports, &mut relay);
            debug_assert!(outcome.is_ok(), "a shadow has no limits");
        }
    }

    /// For a window that does not slide: the number of the newest row, and the key, of one of the last run's reports.
    /// Both strategies give the same reports in the same order, so `report` is also its position among the query's own.
    pub fn report(&self, report: usize) -> (u64, Vec<Value>) {
        let key = self.reports.columns[..self.reports.columns.len() - 1].iter().map(|column| column.get(report));
        (number(&self.reports.columns, report), key.collect())
    }
}

fn number(columns: &[Column], row: usize) -> u64 {
    columns[columns.len() - 1].get(row).as_f64().unwrap_or_default() as u64
}

/// Turns each reason for leaving into a moment.
struct Relay<'a, F> {
    taken: &'a Rows,
    expiry: Option<&'a Expiry>,
    left: F,
}

impl<F: FnMut(u64, Moment)> Listener for Relay<'_, F> {
    fn leaving(&mut self, rows: &HeldRows, leaves: impl Fn(usize) -> bool, why: Departure) {
        for row in rows.rows().take_while(|&row| leaves(row)) {
            let (time_us, after) = match why {
                Departure::Expired => (self.expiry.map_or(i64::MAX, |expiry| expiry.of(rows.time(row))), 0),
                Departure::PushedOut { by } => (self.taken.stamps[by].time, number(&self.taken.columns, by)),
                Departure::Hopped { at_us } => (at_us, 0),
                // A batch's rows are still there for its report, whose moment has the number of the newest of them.
                Departure::Closed { at_us } => (at_us, number(&rows.columns, rows.rows().end - 1) + 1),
            };
            (self.left)(number(&rows.columns, row), Moment { time_us, row: after });
        }
    }
}
