//! One accumulation for all of a window's groups. Replaying a journal costs one dynamic call for each batch.
//!
//! Under a screen, a report takes only a snapshot of the exact sums. The screen works from its bounds, and only the
//! reports that pass are rounded.

use std::mem;

use super::journal::{Change, Journal};
use crate::aggregate::{Accumulation, Accumulator, Args, Arrival, Leaving, Reader, Visitor};
use crate::data::{Column, Frame};
use crate::exact::Frozen;
use crate::expr::{Bounds, Env, Screen};
use crate::operator::{decode, encode};

pub(super) trait Bank: Send {
    fn replay(&mut self, journal: &Journal, input: &Frame<'_>, env: &Env<'_>);

    /// Appends the bounds of one reading for every report of the last replay.
    fn bounds(&self, reading: usize, out: &mut Vec<Bounds>);

    /// Writes each reading to its empty column: for the listed reports under a screen, and otherwise for all.
    fn write(&mut self, reports: Option<&[u32]>, out: &mut [Column]);

    fn save(&self) -> Vec<u8>;
    fn restore(&mut self, saved: &[u8]) -> postcard::Result<()>;
    fn bytes(&self, group: u32) -> u64;
}

pub(super) fn new(plan: &Accumulation, leaving: Leaving, screened: bool) -> Box<dyn Bank> {
    struct Make(Accumulation, Leaving, bool);
    impl Visitor<Box<dyn Bank>> for Make {
        fn visit<A: Accumulator>(self) -> Box<dyn Bank> {
            let Make(plan, leaving, screened) = self;
            let readings = vec![Column::default(); plan.readings.len()];
            Box::new(Typed::<A> { plan, leaving, screened, groups: Vec::new(), readings, reports: Vec::new() })
        }
    }
    plan.accumulator(Make(plan.clone(), leaving, screened))
}

struct Typed<A> {
    plan: Accumulation,
    leaving: Leaving,
    screened: bool,
    groups: Vec<A>,
    /// The readings that have been taken.
    readings: Vec<Column>,
    /// Under a screen, every report.
    reports: Vec<Report>,
}

enum Report {
    Frozen(Frozen),
    /// Its row in the readings.
    Read(usize),
}

impl<A: Accumulator> Bank for Typed<A> {
    fn replay(&mut self, journal: &Journal, input: &Frame<'_>, env: &Env<'_>) {
        let Typed { plan, leaving, screened, groups, readings, reports } = self;
        let args = Args::new(plan, |column| input.columns[column]);
        readings.iter_mut().for_each(Column::clear);
        reports.clear();
        let mut reported = 0;
        for change in &journal.changes {
            if groups.len() <= change.group as usize {
                groups.resize_with(change.group as usize + 1, A::default);
            }
            let state = &mut groups[change.group as usize];
            if change.does(Change::REMOVE) {
                state.remove(change.removed);
            }
            if change.does(Change::ADD) {
                state.add(&args, Arrival { row: change.row as usize, ordinal: change.added, leaving: *leaving });
            }
            if change.does(Change::REPORT) {
                if *screened && let Some(frozen) = state.freeze(plan) {
                    reports.push(Report::Frozen(frozen));
                } else {
                    reports.extend(screened.then(|| Report::Read(readings[0].len())));
                    let reader = Reader { plan, now: journal.reports[reported].time, env };
                    readings
                        .iter_mut()
                        .zip(&plan.readings)
                        .for_each(|(column, &stat)| column.push(state.read(stat, reader)));
                }
                reported += 1;
            }
            if change.does(Change::RESET) {
                *state = A::default();
            }
        }
    }

    fn bounds(&self, reading: usize, out: &mut Vec<Bounds>) {
        let (statistic, unit) = (self.plan.readings[reading].statistic(), self.plan.units[0]);
        out.extend(self.reports.iter().map(|report| match report {
            Report::Frozen(frozen) => frozen.bounds(statistic, unit),
            Report::Read(row) => Screen::point(&self.readings[reading].get(*row)),
        }));
    }

    fn write(&mut self, reports: Option<&[u32]>, out: &mut [Column]) {
        for ((column, taken), stat) in out.iter_mut().zip(&mut self.readings).zip(&self.plan.readings) {
            let Some(reports) = reports else {
                mem::swap(column, taken);
                continue;
            };
            for &report in reports {
                column.push(match &self.reports[report as usize] {
                    Report::Frozen(frozen) => frozen.round(stat.statistic(), self.plan.units[0]).into(),
                    Report::Read(row) => taken.get(*row),
                });
            }
        }
    }

    fn save(&self) -> Vec<u8> {
        encode(&self.groups)
    }

    fn restore(&mut self, saved: &[u8]) -> postcard::Result<()> {
        decode(&mut self.groups, saved)
    }

    fn bytes(&self, group: u32) -> u64 {
        self.groups.get(group as usize).map_or(0, A::bytes)
    }
}
