//! The order in which a join visits its sides for a new row of one of them, following equalities through indexes.

use eddyline_lang::expr::{Comparison, Expr};
use eddyline_lang::plan::{Condition, Join};
use eddyline_types::sets::intern;

/// One side to visit. The first of a route is the new row's own.
pub(super) struct Visit {
    pub side: usize,
    pub index: usize,
    /// The key to look up, from the sides visited before.
    pub key: Vec<Expr>,
    /// The `ON` of an optional side, which decides whether it is null.
    pub optional: Option<Vec<Expr>>,
    /// The conditions that can be tested once this side is bound.
    pub tests: Vec<Expr>,
}

/// A route from each side, and for each side the keys of the indexes that the routes use.
pub(super) fn routes(join: &Join) -> (Vec<Vec<Visit>>, Vec<Vec<Vec<Expr>>>) {
    let mut planner =
        Planner { join, indexes: vec![Vec::new(); join.sides.len()], visited: Vec::new(), untested: Vec::new() };
    ((0..join.sides.len()).map(|start| planner.route(start)).collect(), planner.indexes)
}

struct Planner<'a> {
    join: &'a Join,
    indexes: Vec<Vec<Vec<Expr>>>,
    visited: Vec<usize>,
    untested: Vec<Expr>,
}

fn tests(conditions: &[Condition]) -> Vec<Expr> {
    conditions.iter().map(|condition| condition.test.clone()).collect()
}

impl Planner<'_> {
    fn route(&mut self, start: usize) -> Vec<Visit> {
        self.visited = vec![start];
        // A new row of an optional side is not null, so its `ON` is a condition like any other.
        self.untested = tests(&self.join.conditions);
        self.untested.extend(tests(self.join.sides[start].optional.as_deref().unwrap_or_default()));
        let mut route = vec![Visit { side: start, index: 0, key: Vec::new(), optional: None, tests: self.testable() }];
        while let Some(side) = self.next_side() {
            let (own, key) = self.equalities(side).into_iter().unzip();
            let index = intern(&mut self.indexes[side], own);
            self.visited.push(side);
            let optional = self.join.sides[side].optional.as_deref().map(tests);
            route.push(Visit { side, index, key, optional, tests: self.testable() });
        }
        route
    }

    /// A side that an index reaches, or else the first. An optional side waits for all that its `ON` names.
    fn next_side(&self) -> Option<usize> {
        let is_ready = |&side: &usize| {
            let bound = [&self.visited[..], &[side]].concat();
            !self.visited.contains(&side)
                && self.join.sides[side].optional.iter().flatten().all(|on| self.reads_only(&on.test, &bound))
        };
        (0..self.join.sides.len()).filter(is_ready).min_by_key(|&side| self.equalities(side).is_empty())
    }

    /// Pairs of an expression over `side` and an equal one over the visited sides.
    fn equalities(&self, side: usize) -> Vec<(Expr, Expr)> {
        let on = self.join.sides[side].optional.as_deref().map(tests);
        let mut pairs = Vec::new();
        for test in on.as_ref().unwrap_or(&self.untested).iter().filter(|test| !test.has_lookup()) {
            if let Expr::Compare(Comparison::Equal, left, right) = test {
                let fits = |&(own, other): &(&Expr, &Expr)| {
                    !own.columns().is_empty() && self.reads_only(own, &[side]) && self.reads_only(other, &self.visited)
                };
                let found = [(&**left, &**right), (&**right, &**left)].into_iter().find(fits);
                pairs.extend(found.map(|(own, other)| (own.clone(), other.clone())));
            }
        }
        pairs
    }

    fn testable(&mut self) -> Vec<Expr> {
        let untested = std::mem::take(&mut self.untested).into_iter();
        let (testable, untested) = untested.partition(|test| self.reads_only(test, &self.visited));
        self.untested = untested;
        testable
    }

    fn reads_only(&self, expr: &Expr, sides: &[usize]) -> bool {
        expr.columns().iter().all(|column| sides.iter().any(|&side| self.join.sides[side].columns.contains(column)))
    }
}
