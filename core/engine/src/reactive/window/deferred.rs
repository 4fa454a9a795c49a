//! Readings that cost as much as the rows held, such as `collect`, are taken only for the reports that may pass `HAVING`.
//!
//! The window first writes the other columns of its reports. The parts of `HAVING` that read only those columns are
//! tested on them. The costly accumulators then go through the batch's changes, and are read at the reports that passed.

use std::ops::Range;

use eddyline_lang::expr::{Env, Expr, Scope};
use eddyline_lang::plan;
use eddyline_types::data::{Column, Frame, Rows};
use eddyline_types::value::Value;

use super::accumulators::GroupAccumulators;
use super::changes::ChangeList;

#[derive(Default)]
pub(super) struct Deferred {
    /// Each costly accumulation's position, and its columns in a report. It is empty if there is no test to run first.
    accumulations: Vec<(usize, Range<usize>)>,
    /// The conjuncts of `HAVING` that read none of those columns.
    tests: Vec<Expr>,
}

struct Report<'a>(&'a [Column], usize);

impl Scope for Report<'_> {
    fn get(&self, column: usize) -> Value {
        self.0[column].get(self.1)
    }
}

impl Deferred {
    pub fn new(plan: &plan::Window, accumulators: &[Box<dyn GroupAccumulators>]) -> Deferred {
        let (mut accumulations, mut column) = (Vec::new(), plan.carried.len());
        for (position, (accumulator, of)) in accumulators.iter().zip(&plan.accumulations).enumerate() {
            accumulations.extend(accumulator.is_costly().then_some((position, column..column + of.readings.len())));
            column += of.readings.len();
        }
        let mut tests = match &plan.screen {
            Some(Expr::And(parts)) => parts.clone(),
            whole => Vec::from_iter(whole.clone()),
        };
        let is_costly = |column: &usize| accumulations.iter().any(|(_, columns)| columns.contains(column));
        tests.retain(|test| !test.has_lookup() && !test.columns().iter().any(is_costly));
        if tests.is_empty() || accumulations.is_empty() {
            Deferred::default()
        } else {
            Deferred { accumulations, tests }
        }
    }

    /// The part of `HAVING` that can be tested before the costly readings, if there are any.
    pub fn test(&self) -> Option<Expr> {
        (!self.tests.is_empty()).then(|| Expr::And(self.tests.clone()))
    }

    #[inline]
    pub fn has(&self, accumulation: usize) -> bool {
        self.accumulations.iter().any(|&(position, _)| position == accumulation)
    }

    /// Applies the changes to the costly accumulators, and fills in their columns of `out`. That has the reports which
    /// are `selected`, or else all of them.
    #[inline]
    pub fn apply(
        &self,
        accumulators: &mut [Box<dyn GroupAccumulators>],
        (change_list, input): (&ChangeList, &Frame<'_>),
        (selected, out): (Option<&[u32]>, &mut Rows),
        env: &Env<'_>,
    ) {
        if self.accumulations.is_empty() {
            return;
        }
        // The next stage tests `HAVING` again, and counts any overflow in it.
        let uncounted = Env::new(env.zone);
        let passes = |&row: &usize| self.tests.iter().all(|test| test.holds(&Report(&out.columns, row), &uncounted));
        let report = |row: usize| selected.map_or(row as u32, |selected| selected[row]);
        let wanted: Vec<u32> = (0..out.len()).filter(passes).map(report).collect();
        for (position, columns) in &self.accumulations {
            accumulators[*position].apply(change_list, input, Some(&wanted), env);
            if !out.is_empty() {
                accumulators[*position].write(selected, &mut out.columns[columns.clone()]);
            }
        }
    }
}
