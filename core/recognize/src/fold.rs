//! An aggregate over the rows of a match, which only ever gains rows.
//!
//! Unlike a window's accumulators, a fold can be copied and compared, as the threads of the automaton need. `count`,
//! `sum`, `avg`, `min` and `max` take constant time for each row. Any other aggregate lists its rows, and scans them
//! each time that it is read.

use std::hash::{Hash, Hasher};

use eddyline_exact::{Moments, Statistic, Unit};
use eddyline_lang::aggregates::{Family, Stat};
use eddyline_lang::expr::{Scope, extreme};
use eddyline_lang::plan::recognize::{Aggregate, Label};
use eddyline_types::data::Column;
use eddyline_types::value::Value;

use crate::terms::View;

#[derive(Clone)]
pub(crate) enum Fold {
    Count(u64),
    Sum(Box<Moments<false>>),
    Extreme(Value),
    /// The position and the variable of each row.
    Listed(Vec<(u64, u8)>),
}

/// One row of a match, as an aggregate's arguments read it.
struct Member<'a> {
    view: &'a View<'a>,
    position: u64,
    variable: u8,
}

impl Scope for Member<'_> {
    fn get(&self, column: usize) -> Value {
        let values = self.view.rows.values(self.position);
        match values.get(column) {
            Some(value) => value.clone(),
            None if column == values.len() => self.view.classifier(self.variable),
            None => Value::Int(self.view.number as i64),
        }
    }
}

impl Fold {
    #[inline]
    pub fn new(Aggregate { accumulation, .. }: &Aggregate) -> Fold {
        match (accumulation.family, accumulation.readings[0]) {
            (Family::Rows, _) | (Family::Count, Stat::Count) => Fold::Count(0),
            (Family::Moments, Stat::Sum | Stat::Avg) if accumulation.units[0] == Unit::One => Fold::Sum(Box::default()),
            (Family::Min | Family::Max, _) => Fold::Extreme(Value::Null),
            _ => Fold::Listed(Vec::new()),
        }
    }

    /// Takes the match's next row, unless that is of another variable.
    #[inline]
    pub fn add(&mut self, aggregate: &Aggregate, view: &View<'_>, position: u64, label: Label) {
        if !label.is_in(aggregate.variables) {
            return;
        }
        let argument = || aggregate.args[0].eval(&Member { view, position, variable: label.variable }, view.cx.env);
        match self {
            Fold::Count(count) => *count += u64::from(aggregate.args.is_empty() || !argument().is_null()),
            Fold::Sum(moments) => argument().number().into_iter().for_each(|x| moments.add(x)),
            Fold::Extreme(best) => {
                let both = [std::mem::take(best), argument()].into_iter();
                *best = match (aggregate.accumulation.family, aggregate.accumulation.readings[0]) {
                    (Family::Max, Stat::AsText) => extreme::<true, true>(both),
                    (Family::Max, _) => extreme::<true, false>(both),
                    (_, Stat::AsText) => extreme::<false, true>(both),
                    _ => extreme::<false, false>(both),
                };
            }
            Fold::Listed(rows) => rows.push((position, label.variable)),
        }
    }

    /// Its value when the match has come to the row at `position`.
    pub fn read(&self, aggregate: &Aggregate, view: &View<'_>, position: u64) -> Value {
        let (env, stat) = (view.cx.env, aggregate.accumulation.readings[0]);
        match self {
            Fold::Count(count) => Value::Int(*count as i64),
            Fold::Sum(moments) if stat == Stat::Sum && moments.count() > 0 && moments.all_integers() => {
                env.fit(moments.integer_sum().map(Value::Int))
            }
            Fold::Sum(moments) => moments.round(stat.statistic(), Unit::One).into(),
            Fold::Extreme(best) => best.clone(),
            Fold::Listed(rows) => {
                let mut columns = vec![Column::default(); aggregate.args.len()];
                for &(position, variable) in rows {
                    let member = Member { view, position, variable };
                    columns
                        .iter_mut()
                        .zip(&aggregate.args)
                        .for_each(|(column, arg)| column.push(arg.eval(&member, env)));
                }
                env.touch(rows.len());
                (view.pattern.scan)(&aggregate.accumulation, &columns, rows.len(), view.rows.time(position), env)
            }
        }
    }
}

/// Equal folds give equal values, whatever rows are added to both.
impl PartialEq for Fold {
    fn eq(&self, other: &Fold) -> bool {
        match (self, other) {
            (Fold::Count(a), Fold::Count(b)) => a == b,
            (Fold::Sum(a), Fold::Sum(b)) => a.count() == b.count() && a.totals() == b.totals(),
            (Fold::Extreme(a), Fold::Extreme(b)) => a.kind() == b.kind() && a == b,
            (Fold::Listed(a), Fold::Listed(b)) => a == b,
            _ => false,
        }
    }
}

impl Hash for Fold {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Fold::Count(count) => count.hash(state),
            Fold::Sum(moments) => (moments.count(), moments.round(Statistic::Sum, Unit::One).to_bits()).hash(state),
            Fold::Extreme(best) => best.hash(state),
            Fold::Listed(rows) => rows.hash(state),
        }
    }
}
