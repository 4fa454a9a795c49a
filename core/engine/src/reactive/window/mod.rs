//! A window in two passes over a batch. Its schedule first writes a journal of which rows enter and leave each group and
//! when each group reports. Every accumulation then replays the journal in a tight loop of its own.

mod accumulators;
mod batches;
mod hop;
mod journal;
mod sliding;
mod snapshot;
mod waiting;

use eddyline_lang::expr::{Bounds, Screen};
use eddyline_lang::plan::{self, Keep};
use eddyline_types::data::{Cells, Column, Frame, Rows, Stamp};
use eddyline_types::value::Value;

use self::accumulators::GroupAccumulators;
use self::journal::{Change, ChangeWriter, Group, Journal};
use crate::aggregate::Leaving;
use crate::operator::{Context, LimitExceeded, Operator, Stateful, Usage};
use crate::state::{KeyColumns, Keyed, Paged, bytes};

pub(crate) struct Window {
    plan: plan::Window,
    state: State,
    accumulators: Vec<Box<dyn GroupAccumulators>>,
    screen: Option<Screen>,
    journal: Journal,
    ids: Vec<u32>,
    selected: Vec<u32>,
    /// The carried columns of each report, unless the reports are just the input's rows.
    carried: Option<Vec<Column>>,
}

struct State {
    groups: Keyed<Group>,
    schedule: Schedule,
    /// By group, the carried values of its newest row.
    newest: Paged<Value>,
    /// How many rows the groups hold together.
    held: u64,
}

enum Schedule {
    Sliding(sliding::Sliding),
    Batches(batches::Batches),
    Hop(hop::Hop),
}

impl Schedule {
    fn new(plan: &plan::Window) -> Schedule {
        match &plan.keep {
            Keep::Sliding(retention) => Schedule::Sliding(sliding::Sliding::new(retention, &plan.group)),
            Keep::Hop { .. } => Schedule::Hop(hop::Hop::default()),
            _ => Schedule::Batches(batches::Batches::default()),
        }
    }

    fn leaving(&self) -> Leaving {
        match self {
            Schedule::Sliding(sliding) => sliding.leaving(),
            Schedule::Hop(_) => Leaving::OldestFirst,
            Schedule::Batches(_) => Leaving::Never,
        }
    }
}

/// With fewer reports than this, they are screened one by one.
const LEAST_FOR_COLUMNS: usize = 4;

/// Where a column of the reports comes from.
enum Origin<'a> {
    Cells(Cells<'a>),
    Reading(&'a dyn GroupAccumulators, usize),
}

impl Origin<'_> {
    fn bounds(self, out: &mut Vec<Bounds>) {
        match self {
            Origin::Cells(cells) => Screen::bounds_of(cells, out),
            Origin::Reading(accumulator, reading) => accumulator.bounds(reading, out),
        }
    }

    #[inline]
    fn bounds_at(self, report: u32) -> Bounds {
        match self {
            Origin::Cells(cells) => Screen::point(&cells.get(report as usize)),
            Origin::Reading(accumulator, reading) => accumulator.bounds_at(reading, report),
        }
    }
}

impl Window {
    pub fn new(plan: &plan::Window) -> Window {
        let schedule = Schedule::new(plan);
        let leaving = schedule.leaving();
        let screen = plan.screen.as_ref().and_then(Screen::new);
        let reports_are_rows = matches!(plan.keep, Keep::Sliding(_)) && !plan.reports_losses;
        Window {
            accumulators: plan.accumulations.iter().map(|of| accumulators::new(of, leaving)).collect(),
            state: State { groups: Keyed::default(), schedule, newest: Paged::default(), held: 0 },
            screen,
            journal: Journal::new(plan, leaving),
            ids: Vec::new(),
            selected: Vec::new(),
            carried: (!reports_are_rows).then(|| vec![Column::default(); plan.carried.len()]),
            plan: plan.clone(),
        }
    }

    fn write_journal(&mut self, input: &Frame<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        let State { groups, schedule, held, .. } = &mut self.state;
        groups.intern_all(&KeyColumns::new(input, &self.plan.group), input.len(), &mut self.ids);
        self.journal.reset(groups.capacity(), *held);
        let mut writer = ChangeWriter { plan: &self.plan, groups, held, journal: &mut self.journal, cx };
        match schedule {
            Schedule::Sliding(sliding) => sliding.run(input, &self.ids, &mut writer),
            Schedule::Batches(batches) => batches.run(input, &self.ids, &mut writer)?,
            Schedule::Hop(hop) => hop.run(input, &self.ids, &mut writer)?,
        }
        writer.close()
    }

    /// Replays the journal for the carried columns.
    fn carry(&mut self, input: &Frame<'_>) {
        let Some(carried) = self.carried.as_mut().filter(|carried| !carried.is_empty()) else { return };
        let (width, newest) = (carried.len(), &mut self.state.newest);
        newest.pad(self.journal.groups * width);
        for (at, (reported, &column)) in carried.iter_mut().zip(&self.plan.carried).enumerate() {
            let cells = input.columns[column];
            reported.clear();
            for change in &self.journal.changes {
                let value = &mut newest[change.group as usize * width + at];
                if change.does(Change::ADD) {
                    *value = cells.get(change.row as usize);
                }
                if change.does(Change::REPORT) {
                    reported.push(value.clone());
                }
            }
        }
    }

    fn write_reports(&mut self, input: &Frame<'_>, out: &mut Rows) {
        let Window { plan, accumulators, screen, journal, selected, carried, .. } = self;
        let carried =
            |at: usize| carried.as_ref().map_or(input.columns[plan.carried[at]], |carried| carried[at].cells());
        let len = journal.reports.len();
        let origin = |column: usize| {
            let Some(mut reading) = column.checked_sub(plan.carried.len()) else {
                return Origin::Cells(carried(column));
            };
            for (accumulator, accumulation) in accumulators.iter().zip(&plan.accumulations) {
                match reading.checked_sub(accumulation.readings.len()) {
                    Some(later) => reading = later,
                    None => return Origin::Reading(&**accumulator, reading),
                }
            }
            Origin::Cells(journal.properties[reading].cells())
        };
        let rows = screen.as_mut().map(|screen| {
            if len < LEAST_FOR_COLUMNS {
                selected.clear();
                selected.extend((0..len as u32).filter(|&row| screen.admits(&|column| origin(column).bounds_at(row))));
            } else {
                screen.select(len, &|column, bounds| origin(column).bounds(bounds), selected);
            }
            &selected[..]
        });
        if let Some([]) = rows {
            return;
        }
        let copy = |to: &mut Column, from: Cells<'_>| match rows {
            Some(rows) => to.gather(from, rows),
            None => to.extend(from, 0..len),
        };
        match rows {
            Some(rows) => out.stamps.extend(rows.iter().map(|&row| journal.reports[row as usize])),
            None => out.stamps.extend_from_slice(&journal.reports),
        }
        let (head, mut rest) = out.columns.split_at_mut(plan.carried.len());
        head.iter_mut().enumerate().for_each(|(at, column)| copy(column, carried(at)));
        for (accumulator, accumulation) in accumulators.iter_mut().zip(&plan.accumulations) {
            let readings;
            (readings, rest) = rest.split_at_mut(accumulation.readings.len());
            accumulator.write(rows, readings);
        }
        rest.iter_mut().zip(&journal.properties).for_each(|(column, properties)| copy(column, properties.cells()));
    }
}

impl Operator for Window {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.write_journal(input, cx)?;
        if self.journal.changes.is_empty() {
            return Ok(());
        }
        for accumulator in &mut self.accumulators {
            accumulator.replay(&self.journal, input, &cx.env);
        }
        self.carry(input);
        if !self.journal.reports.is_empty() {
            self.write_reports(input, out);
        }
        Ok(())
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        match &self.state.schedule {
            Schedule::Sliding(sliding) => sliding.next_due().filter(|_| self.plan.reports_losses && !ended),
            Schedule::Batches(batches) => batches.next_due().filter(|_| !ended || self.state.held > 0),
            Schedule::Hop(hop) => hop.next_due(&self.plan.keep, ended),
        }
    }
}

impl Stateful for Window {
    fn usage(&self) -> Usage {
        let State { groups, schedule, held, .. } = &self.state;
        let carried = self.carried.as_ref().map_or(0, Vec::len) as u64 * bytes::VALUE;
        let accumulators: u64 = groups
            .iter()
            .flat_map(|(id, _)| self.accumulators.iter().map(move |accumulator| accumulator.bytes(id)))
            .sum();
        let order = match schedule {
            Schedule::Sliding(sliding) => sliding.bytes(),
            Schedule::Batches(_) => 0,
            Schedule::Hop(_) => held * 2 * bytes::WORD,
        };
        let rows = if self.journal.keeps_rows { *held } else { 0 };
        Usage { rows, bytes: groups.bytes(4 * bytes::WORD + carried) + accumulators + order, keys: groups.len() as u64 }
    }
}
