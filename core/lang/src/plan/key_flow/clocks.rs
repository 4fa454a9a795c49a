//! The key by which rules that do not split can still have a clock for each sender.
//!
//! A join on equal keys, or a state machine, holds the rows of all keys in one operator. Yet each of its rows depends
//! only on the events of one key, and on those of the inputs that do not have the key's fields at all. Such a row need
//! wait only for the senders of those events. This decides when rows go out and never what they are, so it need not
//! allow for values that are equal without being the same, such as `1` and `'1'`.

use std::collections::BTreeSet;

use eddyline_types::sets::distinct;

use super::{KeyAnalysis, KeyFlow, Purpose, Variables};
use crate::expr::{Comparison, Expr};
use crate::plan::{Cap, Condition, Join, Keep, LookupStore, Operation, Plan, Query, QueryInput, StreamKind};

impl<'a> KeyAnalysis<'a> {
    /// `None` unless each row of these queries depends on one value of the key.
    pub fn of_clock(plan: &'a Plan, variables: &'a Variables, key: &Expr, queries: &BTreeSet<usize>) -> Option<Self> {
        let mut analysis = KeyAnalysis::new(plan, variables, Some(key.clone()), Purpose::Terms);
        analysis.follow(queries.iter().copied())?;
        analysis.purpose = Purpose::Clocks;
        analysis.follow(queries.iter().copied()).map(|()| analysis)
    }

    /// The terms that these queries group or join by.
    pub fn clock_candidates(plan: &Plan, variables: &Variables, queries: &BTreeSet<usize>) -> Vec<Expr> {
        let (mut analysis, mut terms) = (KeyAnalysis::new(plan, variables, None, Purpose::Terms), Vec::new());
        analysis.follow(queries.iter().chain(queries).copied());
        for (&query, flows) in &analysis.flows {
            for (stage, flow) in plan.queries[query].stages.iter().zip(flows) {
                terms.extend(stage.operation.groups().flat_map(|group| analysis.terms_of(flow, group)));
                if let Operation::Join(join) = &stage.operation {
                    terms.extend(equalities(join).filter_map(|(left, _)| analysis.term(flow, left)));
                }
            }
        }
        distinct(terms.into_iter().filter(|term| !term.columns().is_empty()))
    }

    /// The output column of a query that has the key. It may be one of those that are added for the query's `group`.
    pub fn key_column(&self, position: usize, group: &[usize]) -> Option<usize> {
        let (query, flows) = (&self.plan.queries[position], self.flows.get(&position)?);
        let last = query.stages.last()?;
        let flow = &flows[query.stages.len() - usize::from(matches!(last.operation, Operation::Select(_)))];
        let in_group = query.grouping.parts.iter().position(|part| self.term(flow, part) == self.key);
        // The rows of one alert must all wait for one clock, or they might pass each other.
        let is_alert = query.layout.as_ref().is_some_and(|layout| layout.alert.is_some());
        let selected = || (0..last.width).find(|&column| !is_alert && self.is_key(&flows[query.stages.len()], column));
        in_group.map(|part| group[part]).or_else(selected)
    }

    /// Whether an operation brings together only the rows of one key, and rows that have none.
    pub(super) fn stays_within_key(&self, query: &Query, operation: &Operation, flow: &KeyFlow) -> bool {
        let looks_up_own_key = |expr: &Expr| {
            let mut is_own = true;
            expr.walk(&mut |part| {
                if let Expr::Lookup(subquery, value) = part {
                    is_own &= self.finds_own_key(&query.subqueries[*subquery], self.term(flow, value));
                }
            });
            is_own
        };
        let has_key = |group: &[usize]| self.follows_from(&self.terms_of(flow, group));
        match operation {
            Operation::Select(select) => {
                select.filter.iter().map(|it| &it.test).chain(&select.columns).all(looks_up_own_key)
            }
            Operation::Join(join) => {
                conditions(join).all(|it| looks_up_own_key(&it.test)) && self.joins_equal_keys(query, join, flow)
            }
            Operation::Pattern(_) => {
                query.subqueries.iter().all(|store| self.lacks_key(&store.input, 0))
                    && self.key_part(flow, operation).is_some()
            }
            Operation::Window(window) if let Keep::Sliding(retention) = &window.keep => {
                has_key(&window.group) && retention.caps.iter().all(|cap| has_key(&cap.key))
            }
            _ => operation.groups().all(has_key),
        }
    }

    fn terms_of(&self, flow: &KeyFlow, columns: &[usize]) -> Vec<Expr> {
        columns.iter().filter_map(|&column| self.term(flow, &Expr::Column(column))).collect()
    }

    /// Whether events that agree in these terms have one key.
    fn follows_from(&self, terms: &[Expr]) -> bool {
        self.key.as_ref().is_some_and(|key| key.depends_only_on(|part| terms.contains(part)))
    }

    /// Whether two terms are equal only for events of one key. A declared type puts a cast on either.
    fn is_key_on_both(&self, terms: [Option<Expr>; 2]) -> bool {
        fn uncast(term: &Expr) -> &Expr {
            if let Expr::Cast(inner, _) = term { uncast(inner) } else { term }
        }
        matches!(&terms, [Some(left), Some(right)]
            if uncast(left) == uncast(right) && self.follows_from(&[uncast(left).clone()]))
    }

    /// Whether a source is a table, or an input without the key's fields.
    fn lacks_key(&self, input: &QueryInput, source: usize) -> bool {
        let fields = self.key.as_ref().map(Expr::columns).unwrap_or_default();
        let lacks_fields = |stream| fields.iter().all(|&variable| self.variables.field(stream, variable).is_none());
        self.plan.is_table(input, source)
            || self.plan.stream(&input.sources[source], StreamKind::Input).is_some_and(lacks_fields)
    }

    /// Whether `value IN (SELECT …)` looks only at the rows of one key.
    fn finds_own_key(&self, store: &LookupStore, value: Option<Expr>) -> bool {
        let is_own = |flow: KeyFlow| {
            let term = |column: usize| self.term(&flow, &store.select.columns[column]);
            let has_key = |cap: &Cap| self.follows_from(&Vec::from_iter(cap.key.iter().filter_map(|&it| term(it))));
            self.is_key_on_both([term(1), value]) && store.retention.caps.iter().all(has_key)
        };
        self.lacks_key(&store.input, 0) || self.input(&store.input).is_some_and(is_own)
    }

    /// Whether equalities tie together all the sides that have the key, and no key's rows evict another's.
    fn joins_equal_keys(&self, query: &Query, join: &Join, flow: &KeyFlow) -> bool {
        let side_of = |expr: &Expr| {
            join.sides.iter().position(|side| expr.columns().iter().all(|column| side.columns.contains(column)))
        };
        let tie = |(left, right): (&Expr, &Expr)| {
            self.is_key_on_both([self.term(flow, left), self.term(flow, right)])
                .then_some([side_of(left)?, side_of(right)?])
        };
        let ties: Vec<[usize; 2]> = equalities(join).filter_map(tie).collect();
        let keyed: Vec<usize> = (0..join.sides.len()).filter(|&side| !self.lacks_key(&query.input, side)).collect();
        let mut tied: BTreeSet<usize> = keyed.first().copied().into_iter().collect();
        while let Some(tie) = ties.iter().find(|[left, right]| tied.contains(left) != tied.contains(right)) {
            tied.extend(tie);
        }
        keyed.iter().all(|side| {
            let mut caps = join.sides[*side].retention.iter().flat_map(|retention| &retention.caps);
            tied.contains(side) && caps.all(|cap| self.follows_from(&self.terms_of(flow, &cap.key)))
        })
    }
}

fn conditions(join: &Join) -> impl Iterator<Item = &Condition> {
    join.conditions.iter().chain(join.sides.iter().flat_map(|side| side.optional.iter().flatten()))
}

pub(super) fn equalities(join: &Join) -> impl Iterator<Item = (&Expr, &Expr)> {
    conditions(join).filter_map(|condition| match &condition.test {
        Expr::Compare(Comparison::Equal, left, right) => Some((&**left, &**right)),
        _ => None,
    })
}
