//! A copy of one row as it passed between two stages, with the rows that it came from and what its subqueries held then.

use std::cell::Cell;
use std::sync::Arc;

use eddyline_lang::expr::{Env, Expr, Lookups};
use eddyline_types::data::{Alert, Stamp};
use eddyline_types::time::Zone;
use eddyline_types::value::Value;

use eddyline_engine::internals::Moment;

use crate::trace::Account;

/// The events of a match, oldest first, each with its source.
pub(crate) type Members = Vec<(usize, Arc<TracedRow>)>;

#[derive(Clone)]
pub(crate) struct TracedRow {
    /// The stage that takes it, or the number of stages if it is the query's output.
    pub tap: usize,
    pub stamp: Stamp,
    pub values: Vec<Value>,
    /// Its number among its group's rows at its tap, from 1.
    pub count: u64,
    /// The row at the tap before whose values it carries. A joined row, a match and an empty batch have none.
    pub parent: Option<Arc<TracedRow>>,
    /// For a window's report or a join's row, where to look in the log for what was held.
    pub view: Option<View>,
    pub members: Members,
    /// For the report of a window that holds every row for ever, what lay behind each model's result.
    pub accounts: Vec<Account>,
    /// Each subquery, the value looked up in it, and whether it was there.
    pub looked_up: Vec<(usize, Value, Option<bool>)>,
}

/// One key of a window at one moment. A join has only the key 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct View {
    pub key: u32,
    pub moment: Moment,
}

/// Whether this value of `_alert` is `firing`.
pub(crate) fn says_firing(alert: &Value) -> bool {
    alert.as_str() == Some(Alert::Firing.as_str())
}

impl TracedRow {
    pub fn new(tap: usize, stamp: Stamp, values: Vec<Value>) -> TracedRow {
        TracedRow {
            tap,
            stamp,
            values,
            count: 0,
            parent: None,
            view: None,
            members: Vec::new(),
            accounts: Vec::new(),
            looked_up: Vec::new(),
        }
    }

    /// For a row that has been through an alert.
    pub fn is_firing(&self) -> bool {
        self.values.last().is_some_and(says_firing)
    }

    /// Makes these look-ups now, since the subqueries will hold other rows by the time that it is explained.
    pub fn look_up(&mut self, lookups: &[(usize, Expr)], env: &Env<'_>) {
        for (subquery, value) in lookups {
            let value = value.eval(&self.values, env);
            let found = env.lookups.and_then(|lookups| lookups.includes(*subquery, &value, env));
            self.looked_up.push((*subquery, value, found));
        }
    }

    /// Itself, its parent, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &TracedRow> {
        std::iter::successors(Some(self), |row| row.parent.as_deref())
    }

    pub fn is_child_of(&self, other: &TracedRow) -> bool {
        self.parent.as_deref().is_some_and(|parent| std::ptr::eq(parent, other))
    }

    /// The value that an expression over its columns had, unless it needs a look-up that was not recorded.
    pub fn value(&self, expr: &Expr, zone: &Zone) -> Option<Value> {
        let recorded = RecordedLookups { row: self, missed: Cell::new(false) };
        let value = expr.eval(&self.values, &Env { lookups: Some(&recorded), ..Env::new(zone) });
        (!recorded.missed.get()).then_some(value)
    }
}

struct RecordedLookups<'a> {
    row: &'a TracedRow,
    missed: Cell<bool>,
}

impl Lookups for RecordedLookups<'_> {
    fn includes(&self, subquery: usize, value: &Value, _: &Env<'_>) -> Option<bool> {
        let known = self.row.looked_up.iter().find(|(of, sought, _)| *of == subquery && sought == value);
        self.missed.set(self.missed.get() || known.is_none());
        known?.2
    }
}
