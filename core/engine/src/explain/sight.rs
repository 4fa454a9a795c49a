//! One row as it was seen between two steps: its values, the rows that it came from, and what its subqueries held then.

use std::cell::Cell;
use std::sync::Arc;

use eddyline_lang::expr::{Env, Expr, Lookups};
use eddyline_types::data::Stamp;
use eddyline_types::time::Zone;
use eddyline_types::value::Value;

/// Rows, oldest first, each with its source.
pub(super) type Members = Vec<(usize, Arc<Sight>)>;

#[derive(Clone)]
pub(super) struct Sight {
    /// The step that takes it, or the number of steps if the query gives it.
    pub post: usize,
    pub stamp: Stamp,
    pub row: Vec<Value>,
    /// Its number among the query's rows at its post, and among its group's, from 1.
    pub serial: u64,
    pub count: u64,
    /// The row at the post before whose values it carries. A joined row, a match and an empty batch have none.
    pub parent: Option<Arc<Sight>>,
    /// Whether it came out as its parent went in, and not later because time passed or rows left.
    pub is_prompt: bool,
    /// The rows of a batch or a match.
    pub members: Members,
    /// Of a window's report, the earlier rows that its `time_avg` counts.
    pub in_force: Vec<Arc<Sight>>,
    /// Each subquery, the value looked up in it, and whether it was there.
    looked_up: Vec<(usize, Value, Option<bool>)>,
}

impl Sight {
    pub fn of(post: usize, stamp: Stamp, row: Vec<Value>) -> Sight {
        let (members, in_force, looked_up) = Default::default();
        Sight { post, stamp, row, serial: 0, count: 0, parent: None, is_prompt: false, members, in_force, looked_up }
    }

    /// Makes these look-ups now, since the subqueries will hold other rows by the time that it is explained.
    pub fn look_up(&mut self, lookups: &[(usize, Expr)], env: &Env<'_>) {
        self.looked_up.clear();
        for (subquery, value) in lookups {
            let value = value.eval(&self.row, env);
            let found = env.lookups.and_then(|lookups| lookups.includes(*subquery, &value, env));
            self.looked_up.push((*subquery, value, found));
        }
    }

    /// Itself, its parent, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &Sight> {
        std::iter::successors(Some(self), |sight| sight.parent.as_deref())
    }

    pub fn is_child_of(&self, other: &Sight) -> bool {
        self.parent.as_deref().is_some_and(|parent| std::ptr::eq(parent, other))
    }

    /// The value that an expression over its columns had, unless that takes a look-up that was not made then.
    pub fn value(&self, expr: &Expr, zone: &Zone) -> Option<Value> {
        let recall = Recall { sight: self, missed: Cell::new(false) };
        let value = expr.eval(&self.row, &Env { lookups: Some(&recall), ..Env::new(zone) });
        (!recall.missed.get()).then_some(value)
    }
}

struct Recall<'a> {
    sight: &'a Sight,
    missed: Cell<bool>,
}

impl Lookups for Recall<'_> {
    fn includes(&self, subquery: usize, value: &Value, _: &Env<'_>) -> Option<bool> {
        let known = self.sight.looked_up.iter().find(|(of, sought, _)| *of == subquery && sought == value);
        self.missed.set(self.missed.get() || known.is_none());
        known?.2
    }
}
