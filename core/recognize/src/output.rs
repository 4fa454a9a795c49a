//! The rows that a match gives: the carried columns, and then the terms of the measures.

use eddyline_lang::plan::recognize::{Aggregate, Anchor, Navigation, RowsPerMatch, Term};
use eddyline_types::data::{Rows, Stamp};
use eddyline_types::value::Value;

use crate::fold::Fold;
use crate::terms::{Candidate, View};

/// A term while the rows of a match are given one by one, so that no row costs a scan of those before it.
enum Measure<'a> {
    /// It is the same in every row.
    Fixed(Value),
    /// With the index of each row so far that is of the navigation's variables.
    Last(&'a Term, Navigation, Vec<usize>),
    Running(&'a Aggregate, Fold),
}

impl View<'_> {
    #[inline]
    fn give(&self, position: u64, measures: impl Iterator<Item = Value>, stamp: Stamp, out: &mut Rows) {
        let carried = &self.rows.values(position)[..self.pattern.plan.carried];
        out.stamps.push(stamp);
        let (first, rest) = out.columns.split_at_mut(carried.len());
        first.iter_mut().zip(carried).for_each(|(column, value)| column.push(value.clone()));
        rest.iter_mut().zip(measures).for_each(|(column, value)| column.push(value));
    }

    pub(crate) fn give_unmatched(&self, position: u64, stamp: Stamp, out: &mut Rows) {
        self.give(position, std::iter::repeat(Value::Null), stamp, out);
    }
}

impl Candidate<'_> {
    /// Whether every row that the measures read has come. `NEXT` can read one beyond the match.
    #[inline]
    pub(crate) fn is_measurable(&self) -> bool {
        let View { pattern, rows, cx, .. } = self.view;
        // Of a term's values, the one at the match's last row reads furthest.
        let has_come = |term: &Term| match term {
            Term::Field(to, _) if to.physical > 0 => {
                self.locate(to).is_none_or(|index| self.start + index as u64 + (to.physical as u64) < rows.end())
            }
            _ => true,
        };
        !pattern.measures_look_ahead || cx.ended || pattern.plan.measures.iter().all(has_come)
    }

    #[inline]
    pub(crate) fn give(&self, stamp: Stamp, out: &mut Rows) {
        let plan = &self.view.pattern.plan;
        match plan.rows_per_match {
            RowsPerMatch::OmitEmpty if self.labels.is_empty() => {}
            rows if rows == RowsPerMatch::One || self.labels.is_empty() => {
                self.view.give(self.start, plan.measures.iter().map(|term| self.value(term)), stamp, out);
            }
            _ => self.give_each_row(stamp, out),
        }
    }

    fn give_each_row(&self, stamp: Stamp, out: &mut Rows) {
        let view = self.view;
        let measure = |term| match term {
            &Term::Field(to, _) | &Term::Classifier(to) if to.anchor == Anchor::Last => {
                Measure::Last(term, to, Vec::new())
            }
            Term::Aggregate(aggregate) if !aggregate.is_final => Measure::Running(aggregate, Fold::new(aggregate)),
            // As in Trino, `FIRST` looks through the whole match even when it is `RUNNING`.
            _ => Measure::Fixed(self.value(term)),
        };
        let mut measures: Vec<Measure<'_>> = view.pattern.plan.measures.iter().map(measure).collect();
        for (index, (position, &label)) in (self.start..).zip(self.labels).enumerate() {
            for measure in &mut measures {
                match measure {
                    Measure::Fixed(_) => {}
                    Measure::Last(_, to, rows) => rows.extend(label.is_in(to.variables).then_some(index)),
                    Measure::Running(aggregate, fold) => fold.add(aggregate, view, position, label),
                }
            }
            let read = |measure: &Measure<'_>| match measure {
                Measure::Fixed(value) => value.clone(),
                Measure::Last(term, to, rows) => {
                    self.value_from(term, rows.iter().nth_back(to.logical as usize).copied())
                }
                Measure::Running(aggregate, fold) => fold.read(aggregate, view, position),
            };
            if !label.is_excluded {
                view.give(position, measures.iter().map(read), stamp, out);
            }
        }
    }
}
