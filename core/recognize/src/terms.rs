//! The definition of each term: its value, worked out from a match's rows and labels alone.

use eddyline_lang::expr::Scope;
use eddyline_lang::plan::recognize::{Anchor, Label, Navigation, Term};
use eddyline_types::value::Value;

use crate::Context;
use crate::fold::Fold;
use crate::pattern::{LocalTest, Operand, Pattern, local_field};
use crate::rows::HeldRows;

/// All that an attempt reads.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub pattern: &'a Pattern,
    pub rows: &'a HeldRows,
    /// `MATCH_NUMBER()` of the partition's next match.
    pub number: u64,
    pub cx: &'a Context<'a>,
}

impl View<'_> {
    /// Whether the rows that a variable's conditions read have come, for a row that has come itself.
    #[inline]
    pub(crate) fn can_test(&self, variable: u8, position: u64) -> bool {
        self.cx.ended || position + self.pattern.definitions[variable as usize].ahead < self.rows.end()
    }

    /// The time of the row at a position. If that has not come yet, it will be no earlier than the clock.
    #[inline]
    pub(crate) fn time_at(&self, position: u64) -> i64 {
        if position < self.rows.end() { self.rows.time(position) } else { self.cx.now }
    }

    /// Whether `WITHIN` keeps the attempt from `start` from taking a row at this time.
    #[inline]
    pub(crate) fn has_expired(&self, start: u64, time: i64) -> bool {
        self.pattern.plan.within_us.is_some_and(|us| self.rows.time(start) + us <= time)
    }

    #[inline(always)]
    pub(crate) fn meets_local(&self, variable: u8, position: u64) -> bool {
        let tests = &self.pattern.definitions[variable as usize].local;
        tests.is_empty()
            || self.rows.remembered(position, variable, || tests.iter().all(|it| self.passes(it, variable, position)))
    }

    #[inline(always)]
    fn passes(&self, test: &LocalTest, variable: u8, position: u64) -> bool {
        match test {
            LocalTest::Compare(op, left, right) => {
                match (self.operand(left, position), self.operand(right, position)) {
                    (Value::Float(a), Value::Float(b)) => op.between(a, b),
                    (a, b) => op.apply(a, b, self.cx.env.zone) == Some(true),
                }
            }
            LocalTest::Other(test) => test.holds(&LocalScope { view: self, variable, position }, self.cx.env),
        }
    }

    #[inline(always)]
    fn operand<'o>(&'o self, operand: &'o Operand, position: u64) -> &'o Value {
        match operand {
            Operand::Constant(value) => value,
            Operand::Field(offset, column) => self.rows.value(position, *offset, *column),
        }
    }

    /// The value of a local field in a variable's conditions, or `None` for any other term.
    #[inline]
    pub(crate) fn local_value(&self, term: usize, variable: u8, position: u64) -> Option<Value> {
        let (offset, column) = local_field(&self.pattern.plan.terms[term], variable)?;
        Some(self.rows.value(position, offset, column).clone())
    }

    pub(crate) fn classifier(&self, variable: u8) -> Value {
        Value::Text(self.pattern.plan.variables[variable as usize].name.clone())
    }
}

struct LocalScope<'a> {
    view: &'a View<'a>,
    variable: u8,
    position: u64,
}

impl Scope for LocalScope<'_> {
    fn get(&self, term: usize) -> Value {
        self.view.local_value(term, self.variable, self.position).unwrap_or_default()
    }
}

/// A match, or as much of one as is known. As a [`Scope`] it gives the terms of conditions, for its last row.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub view: &'a View<'a>,
    pub start: u64,
    pub labels: &'a [Label],
}

impl Scope for Candidate<'_> {
    fn get(&self, term: usize) -> Value {
        self.value(&self.view.pattern.plan.terms[term])
    }
}

impl Candidate<'_> {
    /// The index of the row from which a navigation takes its physical offset.
    #[inline]
    pub(crate) fn locate(&self, to: &Navigation) -> Option<usize> {
        let mut rows = self.labels.iter().enumerate().filter(|(_, label)| label.is_in(to.variables));
        let found =
            if to.anchor == Anchor::First { rows.nth(to.logical as usize) } else { rows.nth_back(to.logical as usize) };
        found.map(|(index, _)| index)
    }

    /// The value of a field or a classifier whose navigation has been [located](Candidate::locate).
    #[inline]
    pub(crate) fn value_from(&self, term: &Term, index: Option<usize>) -> Value {
        match (term, index) {
            (Term::Field(to, column), Some(index)) => {
                self.view.rows.value(self.start + index as u64, to.physical, *column).clone()
            }
            (Term::Classifier(to), Some(index)) => {
                let label = index.checked_add_signed(to.physical as isize).and_then(|index| self.labels.get(index));
                label.map_or(Value::Null, |label| self.view.classifier(label.variable))
            }
            _ => Value::Null,
        }
    }

    /// A term's value at the last row.
    #[inline]
    pub(crate) fn value(&self, term: &Term) -> Value {
        match term {
            Term::Field(to, _) | Term::Classifier(to) => self.value_from(term, self.locate(to)),
            Term::MatchNumber => Value::Int(self.view.number as i64),
            Term::IsMatch => true.into(),
            Term::Aggregate(aggregate) => {
                let mut fold = Fold::new(aggregate);
                (self.start..).zip(self.labels).for_each(|(at, &label)| fold.add(aggregate, self.view, at, label));
                fold.read(aggregate, self.view, self.start + self.labels.len().saturating_sub(1) as u64)
            }
        }
    }
}
