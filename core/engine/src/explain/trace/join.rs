//! What each side of a join held at each step that may be asked about.

use std::collections::BTreeSet;
use std::sync::Arc;

use eddyline_lang::plan::{Empties, Join, Keep, Side};
use eddyline_types::data::{Frame, Stamp};

use super::log::RowLog;
use crate::explain::row::{TracedRow, View};
use crate::iterative::{Moment, ShadowWindow};
use crate::operator::Context;

pub(in crate::explain) struct JoinLog {
    sides: Vec<SideLog>,
    /// How many rows have come, to any side.
    rows: u64,
}

struct SideLog {
    /// The column that is true in the side's rows, and the one that identifies them before the join and after it.
    present: usize,
    identity: usize,
    /// `None` if the side has no `KEEP`.
    shadow: Option<ShadowWindow>,
    log: RowLog,
}

/// The moment at which all of a step's rows have come. `before` is how many rows came before these `stamps`.
fn end_of(step: Stamp, stamps: &[Stamp], before: u64) -> Moment {
    Moment { time_us: step.time, row: before + stamps.partition_point(|&stamp| stamp <= step) as u64 }
}

impl JoinLog {
    pub(super) fn new(join: &Join, identities: Vec<Option<usize>>) -> JoinLog {
        let log = |(side, identity): (&Side, Option<usize>)| SideLog {
            present: side.present,
            identity: identity.expect("the rules were compiled to be explained"),
            shadow: side.retention.clone().map(|it| ShadowWindow::new(&Keep::Sliding(it), &[], Empties::Never)),
            log: RowLog::default(),
        };
        JoinLog { sides: join.sides.iter().zip(identities).map(log).collect(), rows: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.sides.iter().map(|side| side.log.len()).sum()
    }

    /// The view for a row of a run whose input has these stamps, and is about to be added.
    pub(super) fn view(&self, step: Stamp, input: &[Stamp]) -> View {
        View { key: 0, moment: end_of(step, input, self.rows) }
    }

    /// Takes a run's input, as a frame and as copies.
    pub(super) fn add(&mut self, input: &Frame<'_>, rows: &[Arc<TracedRow>], cx: &Context<'_>) {
        let before = self.rows;
        self.rows += rows.len() as u64;
        for SideLog { present, shadow, log, .. } in &mut self.sides {
            let own = (0..rows.len()).filter(|&row| input.columns[*present].truth(row).is_some());
            let number = |row: usize| before + 1 + row as u64;
            own.clone().for_each(|row| log.add(rows[row].clone(), 0, number(row)));
            // A row that sets the join off takes part in its own step, whatever its side keeps.
            let mut leave = |number: u64, at: Moment| {
                let view = number.checked_sub(before + 1).and_then(|row| rows[row as usize].view);
                log.leave(
                    number,
                    view.map_or(at, |View { moment, .. }| at.max(Moment { row: moment.row + 1, ..moment })),
                );
            };
            match shadow {
                Some(shadow) => shadow.run(input, own, before, cx, leave),
                None => own.for_each(|row| leave(number(row), Moment { time_us: i64::MIN, row: 0 })),
            }
        }
    }

    /// The positions of the input rows that are in none of the joined rows of their own step.
    pub(super) fn unpaired(&self, input: &Frame<'_>, output: &Frame<'_>) -> Vec<usize> {
        let (mut unpaired, mut joined) = (Vec::new(), output.steps().peekable());
        for (stamp, rows) in input.steps() {
            let Some((_, joined)) = joined.next_if(|(step, _)| *step == stamp) else {
                unpaired.extend(rows);
                continue;
            };
            // Every joined row has a row of its step, so a step's only row is in them all.
            if rows.len() > 1 {
                let columns = || self.sides.iter().map(|side| side.identity);
                let parts =
                    |frame: &Frame<'_>, row| columns().map(|it| (it, frame.columns[it].get(row))).collect::<Vec<_>>();
                let paired: BTreeSet<_> =
                    joined.flat_map(|row| parts(output, row)).filter(|it| !it.1.is_null()).collect();
                unpaired.extend(rows.filter(|&row| !parts(input, row).iter().any(|part| paired.contains(part))));
            }
        }
        unpaired
    }

    /// Drops the rows of a table, just after the step `now`.
    pub(super) fn vacate(&mut self, side: usize, now: Stamp) {
        self.sides[side].log.leave_all(Moment { time_us: now.time, row: self.rows + 1 });
    }

    pub(super) fn prune(&mut self, views: &[View]) {
        self.sides.iter_mut().for_each(|side| side.log.prune(views, |logged| logged.left));
    }

    /// The step at which a side's part of a row came, unless that part is null.
    pub fn came(&self, side: usize, row: &TracedRow) -> Option<Stamp> {
        Stamp::from_value(&row.values[self.sides[side].identity])
    }

    /// By side, the rows that took part in the step of this one.
    pub fn held(&self, row: &TracedRow) -> Vec<Vec<&TracedRow>> {
        self.sides.iter().map(|side| row.view.map_or(Vec::new(), |view| side.log.held(view))).collect()
    }
}
