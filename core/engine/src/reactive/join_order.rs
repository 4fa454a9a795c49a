//! Plans the order in which a join searches its sides, and the indexes that this needs.
//!
//! There is one order for each side that a new row can come from. The planner is greedy: it next takes a side that an
//! equality links to the sides before it, so that an index can find its rows. If there is none, it takes the first side
//! that is left, which must then be scanned. Where
//! conditions compare a side's values, its rows under each key are [sorted](super::sorted_rows) too.
//! Each condition is tested as soon as all its sides have a row.
//!
//! For `FROM a, b, c WHERE a.x = b.x AND b.y = c.y`:
//!
//! | A new row of | Looks up | And then |
//! |---|---|---|
//! | a | b by x | c by y |
//! | b | a by x | c by y |
//! | c | b by y | a by x |
//!
//! So b has two indexes, and a and c have one each. Planning runs once, when the operator is made, and uses no
//! statistics of the data.

use eddyline_lang::expr::{Comparison, Expr};
use eddyline_lang::plan::{Condition, Join};
use eddyline_types::sets::intern;

use super::comparisons::Comparisons;
use super::sorted_rows::{OTHERS, OWN, SortedRows};

/// The lookup of one side's rows. The first probe of a join order stands for the new row, and looks nothing up.
pub(super) struct Probe {
    pub side: usize,
    /// Which of the side's indexes to look in.
    pub index: usize,
    /// The key to look up, computed from the sides before this one. An empty key finds all the side's rows.
    pub key: Vec<Expr>,
    /// Which of the side's sorted indexes narrows the rows under the key, if any.
    pub sorted: Option<usize>,
    /// The equalities behind `key`. They are tested too, because an index can also give rows that are not equal.
    pub equalities: Vec<Expr>,
    /// The rest of the `ON` of an optional side, which decides whether it is null.
    pub optional: Option<Vec<Expr>>,
    /// The other conditions that can be tested once this side has a row.
    pub tests: Vec<Expr>,
}

/// The indexes of one side.
#[derive(Default)]
pub(super) struct Indexes {
    /// The key of each hash index.
    pub keys: Vec<Vec<Expr>>,
    /// Each sorted index, with the hash index that it refines.
    pub sorted: Vec<(usize, SortedRows)>,
}

/// For each side, the join order that starts from it. And for each side, the indexes that those orders use.
pub(super) fn join_orders(join: &Join) -> (Vec<Vec<Probe>>, Vec<Indexes>) {
    let indexes = join.sides.iter().map(|_| Indexes::default()).collect();
    let mut planner = Planner {
        join,
        indexes,
        sorted: vec![Vec::new(); join.sides.len()],
        visited: Vec::new(),
        untested: Vec::new(),
    };
    ((0..join.sides.len()).map(|start| planner.order_from(start)).collect(), planner.indexes)
}

struct Planner<'a> {
    join: &'a Join,
    indexes: Vec<Indexes>,
    /// By side, the hash index and the conditions of each sorted index, so that probes which agree on them share one.
    sorted: Vec<Vec<(usize, Vec<Expr>)>>,
    visited: Vec<usize>,
    untested: Vec<Expr>,
}

fn tests(conditions: &[Condition]) -> Vec<Expr> {
    conditions.iter().map(|condition| condition.test.clone()).collect()
}

impl Planner<'_> {
    fn order_from(&mut self, start: usize) -> Vec<Probe> {
        self.visited = vec![start];
        // A new row of an optional side is not null, so its `ON` is a condition like any other.
        self.untested = tests(&self.join.conditions);
        self.untested.extend(tests(self.join.sides[start].optional.as_deref().unwrap_or_default()));
        let mut probes = vec![Probe {
            side: start,
            index: 0,
            key: Vec::new(),
            sorted: None,
            equalities: Vec::new(),
            optional: None,
            tests: self.take_testable(),
        }];
        while let Some(side) = self.next_side() {
            let (equalities, (own, key)): (Vec<Expr>, _) = self.equalities(side).into_iter().unzip();
            let index = intern(&mut self.indexes[side].keys, own);
            self.visited.push(side);
            let mut optional = self.join.sides[side].optional.as_deref().map(tests);
            let mut tests = self.take_testable();
            optional.as_mut().unwrap_or(&mut tests).retain(|test| !equalities.contains(test));
            // As with equalities, only its `ON` may narrow an optional side.
            let sorted = self.sorted_index(side, index, optional.as_deref().unwrap_or(&tests));
            probes.push(Probe { side, index, key, sorted, equalities, optional, tests });
        }
        probes
    }

    /// The side's sorted index for these conditions, which is added if it is new. `None` if they compare none of its values.
    fn sorted_index(&mut self, side: usize, index: usize, tests: &[Expr]) -> Option<usize> {
        let is_own = |column: usize| self.join.sides[side].columns.contains(&column);
        // Equalities are left to the hash index.
        let is_wanted = |test: &&Expr| {
            !matches!(test, Expr::Compare(Comparison::Equal, ..)) && test.columns().into_iter().any(is_own)
        };
        let (tests, mut comparisons): (Vec<Expr>, _) =
            (tests.iter().filter(is_wanted).cloned().collect(), Comparisons::default());
        tests.iter().for_each(|test| comparisons.add(test, &|column| if is_own(column) { OWN } else { OTHERS }));
        let (rows, place) = (SortedRows::new(comparisons)?, intern(&mut self.sorted[side], (index, tests)));
        if place == self.indexes[side].sorted.len() {
            self.indexes[side].sorted.push((index, rows));
        }
        Some(place)
    }

    /// The first side that an index can search, or else the first that is left. An optional side waits for all the
    /// sides that its `ON` names, since the whole `ON` decides whether it is null.
    fn next_side(&self) -> Option<usize> {
        let is_ready = |&side: &usize| {
            let bound = [&self.visited[..], &[side]].concat();
            !self.visited.contains(&side)
                && self.join.sides[side].optional.iter().flatten().all(|on| self.reads_only(&on.test, &bound))
        };
        (0..self.join.sides.len()).filter(is_ready).min_by_key(|&side| self.equalities(side).is_empty())
    }

    /// Each equality between an expression over `side` and one over the visited sides, with those two.
    fn equalities(&self, side: usize) -> Vec<(Expr, (Expr, Expr))> {
        // An optional side may be narrowed only by its `ON`. A row that met the `ON` and failed the `WHERE` would
        // otherwise go unseen, and the side would wrongly be null.
        let on = self.join.sides[side].optional.as_deref().map(tests);
        let mut pairs = Vec::new();
        // The result of a subquery can change while a row is held, so it cannot be part of an index's key.
        for test in on.as_ref().unwrap_or(&self.untested).iter().filter(|test| !test.has_lookup()) {
            if let Expr::Compare(Comparison::Equal, left, right) = test {
                let fits = |&(own, other): &(&Expr, &Expr)| {
                    !own.columns().is_empty() && self.reads_only(own, &[side]) && self.reads_only(other, &self.visited)
                };
                let found = [(&**left, &**right), (&**right, &**left)].into_iter().find(fits);
                pairs.extend(found.map(|(own, other)| (test.clone(), (own.clone(), other.clone()))));
            }
        }
        pairs
    }

    /// Removes and gives the untested conditions that read only the visited sides.
    fn take_testable(&mut self) -> Vec<Expr> {
        let untested = std::mem::take(&mut self.untested).into_iter();
        let (testable, untested) = untested.partition(|test| self.reads_only(test, &self.visited));
        self.untested = untested;
        testable
    }

    fn reads_only(&self, expr: &Expr, sides: &[usize]) -> bool {
        expr.columns().iter().all(|column| sides.iter().any(|&side| self.join.sides[side].columns.contains(column)))
    }
}
