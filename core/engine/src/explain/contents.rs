//! The rows that a window held at each report that may be asked about, and those of its open batches.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;

use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::{Cap, DebugInfo, Keep, Retention, Window};
use eddyline_types::data::Stamp;
use eddyline_types::value::Value;
use smallvec::SmallVec;

use super::group::{Group, Link, positions_by};
use super::in_force::InForce;
use super::ledger::{Kept, Ledger, Moment};
use super::sight::Sight;
use super::trail::Grouped;
use crate::aggregate::Stat;
use crate::state::Keyed;

pub(super) struct Contents {
    pub keep: Keep,
    /// The window's key, which `PER` can make finer than the query's: its columns, and as it stands in a report.
    pub key: Vec<usize>,
    reported_key: Vec<Expr>,
    /// The rows of a window that slides or hops, where one row can be in many reports.
    ledger: Ledger,
    /// By group, the positions of its rows in the ledger. It is made for the first answer, once no more rows come.
    by_group: OnceCell<Vec<Vec<usize>>>,
    /// For each key of any other window, the rows that no report has taken yet.
    open: Keyed<VecDeque<Arc<Sight>>>,
    in_force: Option<InForce>,
}

/// `DISTINCT` is planned as a second window, which the rules do not speak of.
pub(super) fn is_for_distinct(window: &Window) -> bool {
    window.accumulations.iter().any(|of| of.readings.contains(&Stat::IsNew))
}

pub(super) fn is_endless(keep: &Keep) -> bool {
    *keep == Keep::Sliding(Retention::default())
}

impl Contents {
    pub fn new(window: &Window, debug_info: &DebugInfo, step: usize, most_rows: usize) -> Contents {
        let retention = match &window.keep {
            // Only the rows that will be shown are worth keeping.
            keep if is_endless(keep) => {
                Retention { caps: vec![Cap { rows: most_rows.max(1) as u64, key: window.group.clone() }], expiry: None }
            }
            Keep::Sliding(retention) => retention.clone(),
            _ => Retention::default(),
        };
        let reported =
            |&column: &usize| debug_info.local(&debug_info.layouts[step][column], step + 1).unwrap_or(Expr::NULL);
        Contents {
            keep: window.keep.clone(),
            key: window.group.clone(),
            reported_key: window.group.iter().map(reported).collect(),
            ledger: Ledger::new(retention),
            by_group: OnceCell::new(),
            open: Keyed::default(),
            in_force: InForce::new(window),
        }
    }

    /// Whether each row is in exactly one report.
    pub fn has_batches(&self) -> bool {
        !matches!(self.keep, Keep::Sliding(_) | Keep::Hop { .. })
    }

    fn key_of(&self, row: &Sight) -> SmallVec<[Value; 4]> {
        self.key.iter().map(|&column| row.row[column].clone()).collect()
    }

    pub fn add(&mut self, rows: &Grouped) {
        for (group, sight) in rows {
            self.in_force.iter_mut().for_each(|in_force| in_force.add(*group, sight));
            if self.has_batches() {
                let id = self.open.intern(&self.key_of(sight));
                self.open[id].push_back(sight.clone());
            } else {
                self.ledger.add(sight.clone(), Moment::of(sight), *group);
            }
        }
    }

    /// Tells a group's report where it came from.
    pub fn complete(&mut self, (id, group): (u32, &mut Group), report: &mut Sight, link: &Link, env: &Env<'_>) {
        if self.has_batches() {
            self.close(report, link, env);
        } else {
            group.link(report, link);
        }
        if let Some(in_force) = &mut self.in_force {
            report.in_force = in_force.at(id, &self.keep, report);
        }
    }

    /// Moves a batch's rows to its report. They end with the one whose values the report carries.
    fn close(&mut self, report: &mut Sight, link: &Link, env: &Env<'_>) {
        let key: Vec<Value> = self.reported_key.iter().map(|part| part.eval(&report.row, env)).collect();
        let Some(id) = self.open.find(&key) else { return };
        let open = &mut self.open[id];
        let last = open.iter().take_while(|row| row.stamp <= report.stamp).position(|row| link.is_parent(row, report));
        report.members = open.drain(..last.map_or(0, |last| last + 1)).map(|row| (0, row)).collect();
        report.parent = report.members.last().map(|(_, row)| row.clone());
    }

    /// Keeps the rows that a later report may hold, and those of the reports that can still be asked about.
    pub fn prune(&mut self, groups: &Keyed<Group>, step: usize, now: Stamp) {
        let (keep, ledger) = (&self.keep, &mut self.ledger);
        if ledger.wants_pruning() {
            ledger.prune(|ledger, kept| {
                let is_held = match keep {
                    Keep::Hop { period, .. } => {
                        Some(kept.sight.stamp.time) >= keep.start(period.bounds(now.time - 1).1)
                    }
                    _ => !ledger.has_left(kept, Moment::end_of(now)),
                };
                is_held || groups[kept.group].recallable(step + 1).any(|report| is_in(keep, ledger, kept, report))
            });
        }
    }

    /// A group's rows in the ledger, oldest first.
    fn kept(&self, group: u32) -> impl Iterator<Item = &Kept> {
        let by_group = self.by_group.get_or_init(|| positions_by(self.ledger.rows.iter().map(|kept| kept.group)));
        by_group.get(group as usize).into_iter().flatten().map(|&position| &self.ledger.rows[position])
    }

    /// The rows that one of a group's reports is of, oldest first. Of an endless window, only the newest.
    pub fn reported<'a>(&'a self, group: u32, report: &'a Sight) -> Vec<&'a Sight> {
        let held = self.kept(group).filter(|kept| is_in(&self.keep, &self.ledger, kept, report));
        held.map(|kept| &*kept.sight).chain(report.members.iter().map(|(_, row)| &**row)).collect()
    }

    /// A group's rows in the hop that begins at this time.
    pub fn filed_since(&self, group: u32, start_us: i64) -> Vec<&Sight> {
        self.kept(group).map(|kept| &*kept.sight).filter(|row| row.stamp.batch_time() >= start_us).collect()
    }

    /// The open batch of a row's key.
    pub fn open_with(&self, row: &Sight) -> Vec<&Sight> {
        self.open.find(&self.key_of(row)).into_iter().flat_map(|id| &self.open[id]).map(|row| &**row).collect()
    }
}

fn is_in(keep: &Keep, ledger: &Ledger, kept: &Kept, report: &Sight) -> bool {
    let end = report.stamp.time;
    match (keep, &report.parent) {
        (Keep::Hop { length, period }, _) => {
            (period.before(end, *length)..end).contains(&kept.sight.stamp.batch_time())
        }
        (_, Some(newest)) if report.is_prompt => ledger.holds(kept, Moment::of(newest)),
        _ => ledger.holds(kept, Moment::end_of(report.stamp)),
    }
}
