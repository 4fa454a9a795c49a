//! Which alerts are firing in a state whose rows are not known.

use std::collections::BTreeSet;

use eddyline_lang::expr::Env;
use eddyline_types::Alert;
use eddyline_types::sets::distinct;
use eddyline_types::value::Value;

use super::{SavedState, Section, key_of};
use crate::Error;
use crate::snapshot::State;

impl Section {
    /// The alerts that are firing, in outputs or not: the position of each query in the section, and the group.
    pub fn firing_groups(&self, state: &SavedState) -> Result<BTreeSet<(usize, Vec<Value>)>, Error> {
        let mut firing = BTreeSet::new();
        for (query, states) in self.format.read(state)?.iter().enumerate() {
            let alerts = states.iter().filter_map(|it| if let State::Alert(groups) = it { Some(groups) } else { None });
            let groups = alerts.flat_map(|groups| groups.iter()).filter(|(_, alert)| alert.firing);
            firing.extend(groups.map(|(group, _)| (query, group.to_vec())));
        }
        Ok(firing)
    }

    /// For each alert that is firing: its place in [`Section::outputs`], the section's key, and its row. The state has
    /// only an alert's group, so the row's other values are null, and an alert is left out if its group does not give
    /// all the values that name it.
    pub fn firing(&self, state: &SavedState) -> Result<Vec<(usize, Value, Vec<Value>)>, Error> {
        let (plan, states, mut firing) = (self.plan.rules.plan(), self.format.read(state)?, Vec::new());
        let writers =
            plan.queries.iter().zip(&states).filter_map(|(it, states)| Some((it, it.layout.as_ref()?, states)));
        for (table, (query, layout, states)) in writers.enumerate() {
            let groups = states.iter().find_map(|it| if let State::Alert(groups) = it { Some(groups) } else { None });
            let (Some(groups), Some(column)) = (groups, layout.alert) else { continue };
            let is_constant = |column: &usize| query.grouping.constant.iter().any(|(known, _)| known == column);
            if !self.outputs()[table].identity.iter().all(is_constant) {
                continue;
            }
            for (group, _) in groups.iter().filter(|(_, group)| group.firing) {
                let (mut row, parts) =
                    (vec![Value::Null; query.stages.last().map_or(0, |it| it.width)], group.to_vec());
                let columns = distinct(self.outputs()[table].group.iter().copied());
                columns.into_iter().zip(&parts).for_each(|(column, part)| row[column] = part.clone());
                for (column, expr) in &query.grouping.constant {
                    row[*column] = expr.eval(&parts, &Env::new(&plan.zone));
                }
                row[column] = Alert::Firing.as_str().into();
                firing.push((table, key_of(&self.plan.key_columns[table], |column| row[column].clone()), row));
            }
        }
        Ok(firing)
    }
}
