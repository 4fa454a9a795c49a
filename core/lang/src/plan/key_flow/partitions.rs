//! What a cluster asks of a key: whether joins can be partitioned by it, and whether its rows can be shuffled on.
//!
//! A join pairs values that `=` finds equal, such as `1` and `'1'`, which are different keys of a group. A *partition*
//! is therefore all the events whose keys have one [`equality_class`](crate::expr::equality_class).

use std::collections::BTreeSet;

use eddyline_types::sets::distinct;

use super::clocks::equalities;
use super::{KeyAnalysis, KeyFlow, Purpose, Variables};
use crate::expr::{Comparison, Expr};
use crate::plan::{Cap, Condition, Join, Operation, Plan, Query};

impl<'a> KeyAnalysis<'a> {
    /// `None` unless the rows of each partition by this key depend on its own events alone.
    pub fn of_partitions(
        plan: &'a Plan,
        variables: &'a Variables,
        key: &Expr,
        queries: &BTreeSet<usize>,
    ) -> Option<Self> {
        let mut analysis = KeyAnalysis::new(plan, variables, Some(key.clone()), Purpose::Partitioning);
        analysis.follow(queries.iter().copied()).map(|()| analysis)
    }

    /// Follows the key through a join that holds events. Every combination must be of rows of one partition, and no
    /// row may evict one of another.
    pub(super) fn partitioned_join(&self, query: &Query, join: &Join, mut flow: KeyFlow) -> Option<KeyFlow> {
        let side_with_key = |expr: &Expr| {
            self.term(&flow, expr).filter(|term| self.key.as_ref() == Some(term))?;
            join.sides.iter().position(|side| expr.columns().iter().all(|column| side.columns.contains(column)))
        };
        let ties = |conditions: &[Condition]| -> Vec<[usize; 2]> {
            let tie = |condition: &Condition| match &condition.test {
                Expr::Compare(Comparison::Equal, left, right) => Some([side_with_key(left)?, side_with_key(right)?]),
                _ => None,
            };
            conditions.iter().filter_map(tie).collect()
        };
        let streams = (0..join.sides.len()).filter(|&side| !self.plan.is_table(&query.input, side));
        let (required, optional): (Vec<_>, Vec<_>) = streams.partition(|&side| join.sides[side].optional.is_none());

        let mut tied = BTreeSet::from([*required.first()?]);
        let mut among_required = ties(&join.conditions);
        among_required.retain(|tie| tie.iter().all(|side| required.contains(side)));
        while let Some(tie) = among_required.iter().find(|[left, right]| tied.contains(left) != tied.contains(right)) {
            tied.extend(tie);
        }
        // Whether a side gives nulls depends on all the rows that meet its own `ON`, so only a tie there confines it.
        for &side in &optional {
            let own = ties(join.sides[side].optional.as_deref()?);
            own.iter().find(|tie| tie.contains(&side) && tie.iter().any(|other| tied.contains(other)))?;
            tied.insert(side);
        }
        let has_key = |cap: &Cap| cap.key.iter().any(|&column| self.is_key(&flow, column));
        let is_confined = |side: &usize| {
            tied.contains(side) && join.sides[*side].retention.iter().flat_map(|it| &it.caps).all(has_key)
        };
        required.iter().chain(&optional).all(is_confined).then_some(())?;

        // The nulls of an optional side are not the key.
        for &column in optional.iter().flat_map(|&side| &join.sides[side].columns) {
            flow.terms[column] = None;
        }
        flow.keys_are_mixed |= flow.is_clock_driven();
        flow.unsorted = flow.clock_driven;
        Some(flow)
    }

    /// The pairs of terms that the queries' joins and patterns want to be equal.
    fn equated(&self) -> Vec<[Expr; 2]> {
        let mut pairs = Vec::new();
        for (&query, flows) in &self.flows {
            for (stage, flow) in self.plan.queries[query].stages.iter().zip(flows) {
                let mut pair = |a: &Expr, b: &Expr| pairs.extend(self.term(flow, a).zip(self.term(flow, b)));
                if let Operation::Join(join) = &stage.operation {
                    equalities(join).for_each(|(left, right)| pair(left, right));
                }
                let groups: Vec<&[usize]> = stage.operation.groups().collect();
                for (a, b) in groups.windows(2).flat_map(|two| two[0].iter().zip(two[1])) {
                    pair(&Expr::Column(*a), &Expr::Column(*b));
                }
            }
        }
        pairs.into_iter().map(Into::into).collect()
    }
}

impl KeyFlow {
    /// Whether the rows that the clock causes at one step are sorted by the key.
    pub fn is_sorted_by_key(&self) -> bool {
        !self.keys_are_mixed
    }

    /// Whether a batch here or upstream can still be open when the input ends.
    pub fn closes_by_time(&self) -> bool {
        self.closes_by_time
    }
}

impl Variables {
    /// The variables of a plan in which some inputs are the rows of queries elsewhere, with these flows.
    pub fn after_shuffle<'f>(plan: &Plan, flows: impl IntoIterator<Item = (usize, &'f KeyFlow)>) -> Variables {
        // Their order is by the old key, which says nothing of a new one.
        let timing = |(stream, flow): (usize, &KeyFlow)| (stream, KeyFlow { keys_are_mixed: true, ..flow.clone() });
        Variables { shuffled: flows.into_iter().map(timing).collect(), ..Variables::new(plan) }
    }

    /// The same variables, but that these fields, each as its stream and position, are a new one.
    pub fn with_alias(&self, fields: &[(usize, usize)]) -> Variables {
        let mut aliased = self.clone();
        let name = fields.first().and_then(|&(stream, field)| self.of_fields[stream][field]);
        aliased.names.extend(name.map(|variable| self.names[variable].clone()));
        fields.iter().for_each(|&(stream, field)| aliased.of_fields[stream][field] = Some(self.names.len()));
        aliased
    }

    /// Each set of fields of different inputs that the queries equate, as in `ON sale.id = payment.sale`.
    pub fn aliases(&self, plan: &Plan, queries: &BTreeSet<usize>) -> Vec<Vec<(usize, usize)>> {
        let (mut apart, mut fields) = (Variables { names: Vec::new(), ..self.clone() }, Vec::new());
        for (stream, variables) in apart.of_fields.iter_mut().enumerate() {
            for (field, variable) in variables.iter_mut().enumerate().filter(|(_, variable)| variable.is_some()) {
                *variable = Some(fields.len());
                fields.push((stream, field));
            }
        }
        let mut analysis = KeyAnalysis::new(plan, &apart, None, Purpose::Terms);
        analysis.follow(queries.iter().copied());
        let mut sets = Vec::<BTreeSet<(usize, usize)>>::new();
        for [left, right] in analysis.equated() {
            let ([left], [right]) = (&left.columns()[..], &right.columns()[..]) else { continue };
            let mut set = BTreeSet::from([fields[*left], fields[*right]]);
            let touching: Vec<_> = sets.extract_if(.., |other| !other.is_disjoint(&set)).collect();
            set.extend(touching.into_iter().flatten());
            sets.push(set);
        }
        let has_one_of_each = |set: &BTreeSet<(usize, usize)>| {
            set.len() > 1 && distinct(set.iter().map(|(stream, _)| stream)).len() == set.len()
        };
        sets.into_iter().filter(has_one_of_each).map(Vec::from_iter).collect()
    }
}
