//! The reactive window: aggregates that are updated as rows enter and leave, in two passes over each batch.
//!
//! # Terms
//!
//! - A *batch* is the input of one call. In the language, and so in [`batches`] and [`hop`], it is also a window that
//!   closes all at once.
//! - A *report* is one output row: a group's aggregates at one step.
//! - The *schedule* decides when rows leave and when groups report. There is one for [`sliding`] windows, one for
//!   tumbling and session windows ([`batches`]), and one for [hopping](hop) windows.
//! - A row's *ordinal* is its number within its group, from 0. Accumulators are told by ordinal which row leaves.
//! - A *change* removes a row from one group, adds a row, reports the group or resets it, or does several of those.
//! - An *accumulation* is the plan of one accumulator and its readings. Each group has one accumulator for each.
//! - A *carried* column is a field outside any aggregate. A report has its value from the group's newest row.
//! - The *screen* is a quick, approximate test of `HAVING`, which drops only the reports that are sure to fail it.
//!
//! # Algorithm
//!
//! 1. Each input row's key becomes a group id. The schedule goes through the rows, and the deadlines between them, and
//!    writes a list of [`changes`]. It reads no argument of an aggregate.
//! 2. Each accumulation applies that list to its [`accumulators`] in a loop of its own, and takes its readings at each
//!    report. It does not know which schedule wrote the list.
//!
//! The reports that pass the screen are then written out, a column at a time. Accumulations whose readings are costly
//! are [deferred] until then.
//!
//! The obvious algorithm keeps each group's rows and scans them for every report, as the iterative window does, at O(n)
//! a report. The obvious incremental one updates every aggregate as each row arrives, which takes a dynamic call for
//! each row and aggregate. With two passes there is one such call for each batch and accumulation, and its loop is
//! compiled for that accumulator. The list also says which groups come next, so their memory can be read ahead.
//!
//! # Cost
//!
//! For each accumulation, a row costs amortised O(1) to add and to remove. That becomes O(log n) for order statistics,
//! and for accumulators that depend on order when rows leave out of order. The g groups that report at one deadline are
//! sorted by key, in O(g log g), and a session's timer costs O(log groups).
//!
//! The window stores no whole rows. Each accumulator keeps what it needs to remove a row or to give its readings. The
//! schedule adds O(1) for each group, and also O(1) for each row if rows slide out by time or under a `PER`.
//!
//! # Interval ends
//!
//! | `KEEP` | A report at time T covers |
//! |---|---|
//! | `d` | (T − d, T]: a row that is exactly d old leaves before a new one enters |
//! | `EVERY d` | [T − d, T): a row at T is in the next batch |
//! | `d EVERY p` | [T − d, T), at each multiple T of p |
//! | `SESSION d` | rows with gaps shorter than d, of which the last came at T − d |
//!
//! For `EVERY`, a row that comes from an earlier query's deadline counts as [just before](Stamp::batch_time) its time.
//!
//! # Example
//!
//! ```sql
//! SELECT sensor, sum(x) AS total, max(x) AS peak FROM reading KEEP 10 SECONDS GROUP BY sensor;
//! ```
//!
//! Let one batch have five rows. The first pass writes the seven changes in the middle column, where #n is an ordinal.
//! In the second pass, `sum` goes down that column, and then `max` does.
//!
//! | Time | Input row | Change | `total` | `peak` |
//! |---|---|---|---|---|
//! | 0 | a, 5 | a: add #0, report | 5 | 5 |
//! | 4 | b, 7 | b: add #0, report | 7 | 7 |
//! | 6 | a, 2 | a: add #1, report | 7 | 5 |
//! | 10 | | a: remove #0 | | |
//! | 10 | a, 1 | a: add #2, report | 3 | 2 |
//! | 14 | | b: remove #0, reset | | |
//! | 15 | a, 3 | a: add #3, report | 6 | 3 |
//!
//! The row from time 0 is not in the report at time 10. Group b is empty at time 14, so it is reset, and its id is
//! freed at the end of the first pass. It gives no report then, because this query has no `ALERT` or `OUTPUT ON CHANGE`
//! that [asks for one](plan::Window::reports_losses).

mod accumulators;
mod batches;
mod changes;
mod deferred;
mod hop;
mod saved_accumulators;
mod sliding;
mod snapshot;
mod waiting;

use eddyline_lang::expr::{Bounds, Screen};
use eddyline_lang::plan::{self, Empties, Keep};
use eddyline_types::data::{Cells, Column, Frame, Rows, Stamp};
use eddyline_types::value::Value;

use self::accumulators::GroupAccumulators;
use self::changes::{Change, ChangeList, ChangeWriter, Group};
use self::deferred::Deferred;
use crate::aggregate::Leaving;
use crate::operator::{Context, LimitExceeded, Operator, Persistent, Stateful, Usage};
use crate::state::{KeyColumns, Keyed, Keys, Paged, bytes};

pub(crate) struct Window {
    plan: plan::Window,
    state: State,
    accumulators: Vec<Box<dyn GroupAccumulators>>,
    /// Saves rounding the exact sums of the reports that `HAVING` would drop.
    screen: Option<Screen>,
    deferred: Deferred,
    /// This and the fields below describe the current batch, and are kept so that their memory is reused.
    change_list: ChangeList,
    /// The group of each input row.
    ids: Vec<u32>,
    /// The reports that pass the screen.
    selected: Vec<u32>,
    /// The carried columns of each report. `None` if there is exactly one report for each input row, since the input's
    /// own columns then serve.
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

/// Decides when rows leave and when groups report.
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

    /// The order in which rows leave a group. The less freedom there is in it, the less an accumulator has to keep.
    fn leaving(&self) -> Leaving {
        match self {
            Schedule::Sliding(sliding) => sliding.leaving(),
            Schedule::Hop(_) => Leaving::OldestFirst,
            Schedule::Batches(_) => Leaving::Never,
        }
    }
}

/// Fewer reports than this are screened one by one, and more a column at a time.
const LEAST_SCREENED_BY_COLUMN: usize = 4;

/// Where a column of the reports comes from.
enum ReportColumn<'a> {
    Cells(Cells<'a>),
    Reading(&'a dyn GroupAccumulators, usize),
}

impl ReportColumn<'_> {
    fn bounds(self, out: &mut Vec<Bounds>) {
        match self {
            ReportColumn::Cells(cells) => Screen::bounds_of(cells, out),
            ReportColumn::Reading(accumulator, reading) => accumulator.bounds(reading, out),
        }
    }

    #[inline]
    fn bounds_at(self, report: u32) -> Bounds {
        match self {
            ReportColumn::Cells(cells) => Screen::point(&cells.get(report as usize)),
            ReportColumn::Reading(accumulator, reading) => accumulator.bounds_at(reading, report),
        }
    }
}

impl Window {
    pub fn new(plan: &plan::Window) -> Window {
        let schedule = Schedule::new(plan);
        let leaving = schedule.leaving();
        let accumulators: Vec<_> = plan.accumulations.iter().map(|of| accumulators::new(of, leaving)).collect();
        let deferred = Deferred::new(plan, &accumulators);
        let screen = deferred.test().as_ref().or(plan.screen.as_ref()).and_then(Screen::new);
        let reports_are_rows = matches!(plan.keep, Keep::Sliding(_)) && !plan.reports_losses;
        Window {
            accumulators,
            deferred,
            state: State { groups: Keyed::default(), schedule, newest: Paged::default(), held: 0 },
            screen,
            change_list: ChangeList::new(plan, leaving),
            ids: Vec::new(),
            selected: Vec::new(),
            carried: (!reports_are_rows).then(|| vec![Column::default(); plan.carried.len()]),
            plan: plan.clone(),
        }
    }

    /// The first pass.
    fn list_changes(&mut self, input: &Frame<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        let State { groups, schedule, held, .. } = &mut self.state;
        groups.intern_all(&KeyColumns::new(input, &self.plan.group), input.len(), &mut self.ids);
        self.change_list.clear(groups.capacity(), *held);
        let mut writer = ChangeWriter { plan: &self.plan, groups, held, change_list: &mut self.change_list, cx };
        match schedule {
            Schedule::Sliding(sliding) => sliding.run(input, &self.ids, &mut writer),
            Schedule::Batches(batches) => batches.run(input, &self.ids, &mut writer)?,
            Schedule::Hop(hop) => hop.run(input, &self.ids, &mut writer)?,
        }
        writer.finish()
    }

    /// The second pass for the carried columns: notes each group's newest values, and copies them at each report.
    fn carry(&mut self, input: &Frame<'_>) {
        let Some(carried) = self.carried.as_mut().filter(|carried| !carried.is_empty()) else { return };
        let (width, newest) = (carried.len(), &mut self.state.newest);
        newest.pad(self.change_list.group_capacity * width);
        for (at, (reported, &column)) in carried.iter_mut().zip(&self.plan.carried).enumerate() {
            let cells = input.columns[column];
            reported.clear();
            for change in &self.change_list.changes {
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

    /// Appends the reports that pass the screen to `out`, but for their deferred columns.
    fn write_reports(&mut self, input: &Frame<'_>, out: &mut Rows) {
        let Window { plan, accumulators, deferred, screen, change_list, selected, carried, .. } = self;
        let carried =
            |at: usize| carried.as_ref().map_or(input.columns[plan.carried[at]], |carried| carried[at].cells());
        let len = change_list.reports.len();
        // A report has the carried columns, then each accumulation's readings, and then the window's properties.
        let report_column = |column: usize| {
            let Some(mut reading) = column.checked_sub(plan.carried.len()) else {
                return ReportColumn::Cells(carried(column));
            };
            for (accumulator, accumulation) in accumulators.iter().zip(&plan.accumulations) {
                match reading.checked_sub(accumulation.readings.len()) {
                    Some(later) => reading = later,
                    None => return ReportColumn::Reading(&**accumulator, reading),
                }
            }
            ReportColumn::Cells(change_list.properties[reading].cells())
        };
        // Without a screen this is `None`, which stands for every report.
        let rows = screen.as_mut().map(|screen| {
            if len < LEAST_SCREENED_BY_COLUMN {
                selected.clear();
                selected.extend(
                    (0..len as u32).filter(|&row| screen.admits(&|column| report_column(column).bounds_at(row))),
                );
            } else {
                screen.select(len, &|column, bounds| report_column(column).bounds(bounds), selected);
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
            Some(rows) => out.stamps.extend(rows.iter().map(|&row| change_list.reports[row as usize])),
            None => out.stamps.extend_from_slice(&change_list.reports),
        }
        let (head, mut rest) = out.columns.split_at_mut(plan.carried.len());
        head.iter_mut().enumerate().for_each(|(at, column)| copy(column, carried(at)));
        for (position, (accumulator, accumulation)) in accumulators.iter_mut().zip(&plan.accumulations).enumerate() {
            let readings;
            (readings, rest) = rest.split_at_mut(accumulation.readings.len());
            if !deferred.has(position) {
                accumulator.write(rows, readings);
            }
        }
        rest.iter_mut().zip(&change_list.properties).for_each(|(column, properties)| copy(column, properties.cells()));
    }
}

impl Operator for Window {
    fn run(&mut self, input: &Frame<'_>, cx: &Context<'_>, out: &mut Rows) -> Result<(), LimitExceeded> {
        self.list_changes(input, cx)?;
        if self.change_list.changes.is_empty() {
            return Ok(());
        }
        for (_, accumulator) in self.accumulators.iter_mut().enumerate().filter(|(it, _)| !self.deferred.has(*it)) {
            accumulator.apply(&self.change_list, input, None, &cx.env);
        }
        self.carry(input);
        if !self.change_list.reports.is_empty() {
            self.write_reports(input, out);
        }
        let selected = self.screen.as_ref().map(|_| &self.selected[..]);
        self.deferred.apply(&mut self.accumulators, (&self.change_list, input), (selected, out), &cx.env);
        Ok(())
    }

    fn forget(&mut self, group: &[Value], _: &Context<'_>, _: &mut Rows) -> Result<(), LimitExceeded> {
        let State { groups, schedule, .. } = &mut self.state;
        groups.index_by_start(group.len(), self.plan.group.len());
        if let (Schedule::Sliding(sliding), Keep::Sliding(retention)) = (schedule, &self.plan.keep)
            && let sliding::Eviction::Mixed(mixed) = &mut sliding.eviction
        {
            mixed.evictor.caps[0].index_by_start(group.len(), retention.caps[0].key.len());
        }
        self.remove(Keys::Within(group));
        Ok(())
    }

    fn next_due(&self, ended: bool) -> Option<Stamp> {
        // Once the input has ended, the clock runs on only to close the batches and hops that have rows, or are filled.
        let ended = ended && self.plan.empties != Empties::Filled;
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
        let schedule_bytes = match schedule {
            Schedule::Sliding(sliding) => sliding.bytes(),
            Schedule::Batches(_) => 0,
            Schedule::Hop(_) => held * 2 * bytes::WORD,
        };
        let rows = if self.change_list.keeps_rows { *held } else { 0 };
        Usage {
            rows,
            bytes: groups.bytes(4 * bytes::WORD + carried) + accumulators + schedule_bytes,
            keys: groups.len() as u64,
        }
    }
}
