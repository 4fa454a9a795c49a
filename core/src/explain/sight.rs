//! One row as it was seen between two steps, with what its subqueries held for it then.

use std::cell::Cell;

use crate::data::{Frame, Stamp};
use crate::expr::{Env, Expr, Lookups};
use crate::time::Zone;
use crate::value::Value;

#[derive(Clone)]
pub(super) struct Sight {
    pub stamp: Stamp,
    pub row: Vec<Value>,
    /// How many of the group's rows have come here.
    pub count: u64,
    /// Each subquery, the value looked up in it, and whether it was there.
    looked_up: Vec<(usize, Value, Option<bool>)>,
}

impl Sight {
    pub fn of(stamp: Stamp, row: Vec<Value>) -> Sight {
        Sight { stamp, row, count: 0, looked_up: Vec::new() }
    }

    pub fn take(&mut self, frame: &Frame<'_>, row: usize, lookups: &[(usize, Expr)], env: &Env<'_>) {
        self.stamp = frame.stamps[row];
        self.row.clear();
        self.row.extend(frame.row(row));
        self.looked_up.clear();
        for (subquery, value) in lookups {
            let value = value.eval(&self.row, env);
            let found = env.lookups.and_then(|lookups| lookups.includes(*subquery, &value, env));
            self.looked_up.push((*subquery, value, found));
        }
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
