//! Conditions that compare several rows, in a form that an index can search: over intervals in place of values.
//!
//! A *party* is one of the rows that are compared: a step of a pattern, or a side of a join. A *term* is a part of a
//! condition that reads only one party, such as `A.x` or `ln(B.y)`. Given bounds on each term, interval arithmetic
//! tells whether the conditions can be true of any rows within those bounds. An index that knows the bounds of a block
//! of rows can thus skip the whole block.
//!
//! The test has false positives but no false negatives, so the real conditions still run on the rows that it admits.

use eddyline_lang::expr::{Arithmetic, Bounds, Env, Expr, Scope, Screen};
use eddyline_types::sets::{distinct, intern};
use eddyline_types::value::Value;

/// The bounds of a value that is not a number, such as text, or that is not known yet.
pub(super) const ANY: Bounds = (f64::NEG_INFINITY, f64::INFINITY);

/// The bounds of null. No comparison is true of it, so it adds nothing to the bounds of a block.
pub(super) const NULL: Bounds = (f64::MAX, f64::MIN);

/// The relative margin around a time or a large integer, which a float holds only approximately.
pub(super) const MARGIN: f64 = 1e-14;

/// What one bisection counts as, in rows touched. It runs about 64 tests, each far cheaper than reading a row.
const BISECTION_WORK: usize = 16;

#[derive(Default)]
pub(super) struct Comparisons {
    /// Each term with its party.
    pub terms: Vec<(usize, Expr)>,
    /// Each condition over the terms, with the parties that it reads.
    screens: Vec<(Screen, Vec<usize>)>,
    /// A multiple of an interval is rounded to a microsecond, which interval arithmetic does not allow for.
    has_product: bool,
    /// Whether there is an `OR`, through which a condition can be true although one of its terms is null.
    pub has_alternatives: bool,
}

impl Comparisons {
    /// Adds as much of a condition as intervals can test. `party_of` gives the party that has a column. A
    /// term without columns, such as `5 SECONDS`, goes to the condition's lowest party.
    pub fn add(&mut self, condition: &Expr, party_of: &dyn Fn(usize) -> usize) {
        let parties = distinct(condition.columns().into_iter().map(party_of));
        // The result of a subquery can change while a row is held.
        let Some(&first) = parties.iter().min().filter(|_| !condition.has_lookup()) else { return };
        let known = self.terms.len();
        match Screen::new(&self.over_terms(condition, &|column| column.map_or(first, party_of))) {
            Some(screen) => self.screens.push((screen, parties)),
            None => self.terms.truncate(known),
        }
    }

    /// A condition with a column for each term. A part that intervals cannot test is null, which a screen ignores.
    fn over_terms(&mut self, condition: &Expr, party_of: &dyn Fn(Option<usize>) -> usize) -> Expr {
        self.has_alternatives |= match condition {
            Expr::Not(inner) => !matches!(**inner, Expr::Compare(..)),
            other => matches!(other, Expr::Or(_)),
        };
        let mut each = |parts: &[Expr]| parts.iter().map(|part| self.over_terms(part, party_of)).collect();
        match condition {
            Expr::And(parts) => Expr::And(each(parts)),
            Expr::Or(parts) => Expr::Or(each(parts)),
            Expr::Not(inner) => Expr::Not(self.over_terms(inner, party_of).into()),
            Expr::Compare(op, left, right) => match (self.operand(left, party_of), self.operand(right, party_of)) {
                (Some(left), Some(right)) => Expr::Compare(*op, left.into(), right.into()),
                _ => Expr::NULL,
            },
            _ => Expr::NULL,
        }
    }

    fn operand(&mut self, expr: &Expr, party_of: &dyn Fn(Option<usize>) -> usize) -> Option<Expr> {
        if expr.constant().is_some_and(|value| !Screen::point(value).0.is_nan()) {
            return Some(expr.clone());
        }
        let mut reads = Vec::new();
        expr.walk(&mut |part| reads.extend(if let Expr::Column(it) = part { Some(party_of(Some(*it))) } else { None }));
        let is_shared = reads.iter().any(|&party| party != reads[0]);
        // `B.x + 5` is taken apart, so that it has the term `B.x` in common with other conditions. `B.x - B.y` is not,
        // because its own bounds are tighter than those that follow from its parts.
        let is_split = is_shared || reads.len() == 1;
        match expr {
            Expr::Arithmetic(op, left, right) if is_split && *op != Arithmetic::Remainder => {
                self.has_product |= *op == Arithmetic::Multiply;
                Some(Expr::Arithmetic(*op, self.operand(left, party_of)?.into(), self.operand(right, party_of)?.into()))
            }
            Expr::Call(function, args) if is_split && ["abs", "sqrt"].contains(&function.name) => {
                Some(Expr::Call(function, vec![self.operand(&args[0], party_of)?]))
            }
            _ if is_shared => None,
            _ => {
                let party = reads.first().copied().unwrap_or_else(|| party_of(None));
                Some(Expr::Column(intern(&mut self.terms, (party, expr.clone()))))
            }
        }
    }

    pub fn terms_of(&self, party: usize) -> impl Iterator<Item = usize> + use<'_> {
        (0..self.terms.len()).filter(move |&term| self.terms[term].0 == party)
    }

    /// The bounds of a term in one row. They are a point if a float holds the value exactly.
    pub fn bounds(&self, term: usize, row: &dyn Scope, env: &Env<'_>) -> Bounds {
        // An overflow is counted when the real condition runs, and not here.
        let value = self.terms[term].1.eval(row, &Env::new(env.zone));
        match (&value, Screen::point(&value)) {
            (_, point) if !point.0.is_nan() => point,
            (Value::Null, _) => NULL,
            (Value::Time(_) | Value::Interval(_) | Value::Int(_), _) if !self.has_product => {
                value.as_f64().map_or(ANY, |x| (x - x.abs() * MARGIN, x + x.abs() * MARGIN))
            }
            _ => ANY,
        }
    }

    /// Whether the conditions that read a party may all be true, given the bounds of each term.
    #[inline]
    pub fn admit(&self, party: usize, bounds: &impl Fn(usize) -> Bounds) -> bool {
        self.screens.iter().all(|(screen, parties)| !parties.contains(&party) || screen.admits(bounds))
    }
}

/// An integer in the order of the floats. Neighbouring floats differ by one.
pub(super) fn rank(x: f64) -> i64 {
    let bits = x.to_bits() as i64;
    if bits < 0 { i64::MIN - bits } else { bits }
}

pub(super) fn of_rank(rank: i64) -> f64 {
    f64::from_bits(if rank < 0 { i64::MIN - rank } else { rank } as u64)
}

/// Cuts from each end of an interval the longest piece that `admits` rejects. `None` if it rejects the whole.
pub(super) fn tighten(whole: Bounds, admits: impl Fn(Bounds) -> bool, env: &Env<'_>) -> Option<Bounds> {
    let cut = |end: f64, other_end: f64| {
        if admits((end, end)) {
            return end;
        }
        env.touch(BISECTION_WORK);
        let (mut rejected, mut admitted) = (rank(end), rank(other_end));
        while rejected.abs_diff(admitted) > 1 {
            let middle = rejected.midpoint(admitted);
            let piece = (end.min(of_rank(middle)), end.max(of_rank(middle)));
            *(if admits(piece) { &mut admitted } else { &mut rejected }) = middle;
        }
        of_rank(admitted)
    };
    let low = admits(whole).then(|| cut(whole.0, whole.1))?;
    Some((low, cut(whole.1, low)))
}
