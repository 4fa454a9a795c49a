//! A *tap* is a place where a trace sees rows: tap n is the input of stage n, and the last tap is the query's output.
//!
//! A run brings up to a thousand events, and most of its rows are superseded before it ends. So a tap first sorts the rows
//! into groups, which copies nothing, and then copies only the rows that an answer could still be about.

use std::sync::Arc;

use eddyline_lang::expr::{Env, Expr, Vector};
use eddyline_lang::plan::{Operation, OutputControl, OutputRule};
use eddyline_types::data::{Column, Frame};

use super::group::Group;
use crate::context::QueryContext;
use crate::key::KeyFilter;
use crate::row::TracedRow;
use eddyline_engine::internals::{KeyColumns, Keyed};

pub(super) struct Tap {
    position: usize,
    pub key: GroupKey,
    /// Each subquery, with a value that is looked up in it.
    lookups: Vec<(usize, Expr)>,
    /// The columns that the stage before copies: where each stands in its input, and here. They include the identity of
    /// the source rows, so they tell rows with equal values apart.
    copied: Vec<(usize, usize)>,
    /// Whether the stage before is a debounce, which never gives a row in the step in which it took it.
    is_delayed: bool,
    /// Whether the stage after is an alert that reads the clock. The rows here are then those that it judged, and it judges
    /// a group's row again as time passes.
    is_rejudged: bool,
    /// One for each row of the current run.
    pub slots: Vec<Slot>,
    ids: Vec<u32>,
}

pub(super) struct Slot {
    pub group: u32,
    /// Its number among its group's rows at this tap, from 1.
    pub count: u64,
    /// The position of its group's row before it, and that of its parent at the tap before, if they are in this run.
    previous: Option<usize>,
    parent: Option<usize>,
    is_last: bool,
    /// Whether it is to be copied with its ancestors.
    pub is_needed: bool,
    pub copy: Option<Arc<TracedRow>>,
}

/// Computes the key of each row's group.
pub(super) struct GroupKey {
    parts: Vec<Vector>,
    /// With whether each row passes it, which is then the last part of the key.
    filter: Option<(KeyFilter, Column)>,
    columns: Vec<usize>,
}

impl GroupKey {
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    pub fn of<'a>(&'a mut self, frame: &'a Frame<'_>, env: &Env<'_>) -> KeyColumns<'a> {
        let passes = self.filter.as_mut().map(|(filter, passes)| {
            passes.clear();
            (0..frame.len()).for_each(|row| passes.push(filter.passes(frame, row).into()));
            passes.cells()
        });
        let parts = self.parts.iter_mut().map(|part| part.eval(frame, env)).chain(passes);
        KeyColumns::new(&Frame::new(frame.stamps, parts), &self.columns)
    }
}

impl Tap {
    pub fn new(query: QueryContext<'_>, position: usize, lookups: &[(usize, Expr)], filter: Option<KeyFilter>) -> Tap {
        let (info, before) = (query.debug_info, position.checked_sub(1));
        let operation = |stage: usize| Some(&query.plan.stages.get(stage)?.operation);
        let clock = if let Some(Operation::Alert(alert)) = operation(position) { alert.clock.as_ref() } else { None };
        let is_set = |column| clock.is_some_and(|it| it.column == column || it.derived.iter().any(|it| it.0 == column));
        let source = |expr: &Expr| info.layouts[before?].iter().position(|column| column == expr);
        let columns = info.layouts[position].iter().enumerate().filter(|&(column, _)| !is_set(column));
        Tap {
            position,
            key: GroupKey {
                parts: info
                    .group
                    .iter()
                    .map(|it| Vector::new(&info.local(it, position).unwrap_or(Expr::NULL)))
                    .collect(),
                columns: (0..info.group.len() + filter.iter().len()).collect(),
                filter: filter.map(|filter| (filter, Column::default())),
            },
            lookups: lookups.iter().filter_map(|(of, value)| Some((*of, info.local(value, position)?))).collect(),
            copied: columns.filter_map(|(column, expr)| Some((source(expr)?, column))).collect(),
            is_delayed: matches!(
                before.and_then(operation),
                Some(Operation::Output(OutputControl { rule: OutputRule::Debounce(_), .. }))
            ),
            is_rejudged: clock.is_some(),
            slots: Vec::new(),
            ids: Vec::new(),
        }
    }

    /// Gives each row a slot. The last row of each group is needed.
    pub fn sort(&mut self, frame: &Frame<'_>, groups: &mut Keyed<Group>, env: &Env<'_>) {
        if frame.is_empty() {
            return;
        }
        groups.intern_all(&self.key.of(frame, env), frame.len(), &mut self.ids);
        for (row, &group) in self.ids.iter().enumerate() {
            let expiries = groups[group].expiries.partition_point(|&stamp| stamp < frame.stamps[row]);
            let at = groups[group].at(self.position);
            at.count = if std::mem::replace(&mut at.expiries, expiries) == expiries { at.count + 1 } else { 1 };
            let (count, previous) = (at.count, at.cursor.replace(row));
            if let Some(previous) = previous {
                (self.slots[previous].is_last, self.slots[previous].is_needed) = (false, false);
            }
            self.slots.push(Slot { group, count, previous, parent: None, is_last: true, is_needed: true, copy: None });
        }
    }

    /// Finds the parent of each needed row among the rows of the tap `before`, and marks that as needed too.
    ///
    /// The parent is the newest row of the group that is no later and has the same copied values. A stage gives a group's
    /// rows in the order of their parents, so one walk back through each group finds them all.
    pub fn link(&mut self, before: &mut Tap, [input, output]: [&Frame<'_>; 2], groups: &mut Keyed<Group>) {
        for (child, slot) in self.slots.iter_mut().enumerate().rev().filter(|(_, slot)| slot.is_needed) {
            let stamp = output.stamps[child];
            let is_parent = |&row: &usize| {
                (input.stamps[row] < stamp || (input.stamps[row] == stamp && !self.is_delayed))
                    && self
                        .copied
                        .iter()
                        .all(|&(from, to)| input.columns[from].get(row) == output.columns[to].get(child))
            };
            let cursor = &mut groups[slot.group].at(before.position).cursor;
            *cursor = std::iter::successors(*cursor, |&row| before.slots[row].previous).find(is_parent);
            slot.parent = cursor.inspect(|&parent| before.slots[parent].is_needed = true);
        }
    }

    /// The copy of a linked row's parent. One that is not in this run is the newest of the earlier runs.
    pub fn parent(&self, row: usize, before: &Tap, groups: &mut Keyed<Group>) -> Option<Arc<TracedRow>> {
        let group = &mut groups[self.slots[row].group];
        match self.slots[row].parent {
            Some(parent) => before.slots[parent].copy.clone(),
            None if self.is_rejudged => group.newest(self.position)?.parent.clone(),
            None => group.at(before.position).newest.clone(),
        }
    }

    pub fn copy(&self, frame: &Frame<'_>, row: usize, env: &Env<'_>) -> TracedRow {
        let mut copy = TracedRow::new(self.position, frame.stamps[row], frame.row(row).collect());
        copy.count = self.slots.get(row).map_or(0, |slot| slot.count);
        copy.look_up(&self.lookups, env);
        copy
    }

    /// Ends a run: each group's last row becomes its newest.
    pub fn commit(&mut self, groups: &mut Keyed<Group>) {
        for slot in self.slots.drain(..).filter(|slot| slot.is_last) {
            let at = groups[slot.group].at(self.position);
            (at.newest, at.cursor) = (slot.copy, None);
        }
    }
}
