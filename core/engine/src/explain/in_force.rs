//! The rows that `time_avg` counts though they have left the window, because their values were in force when it began.

use std::collections::VecDeque;
use std::sync::Arc;

use eddyline_lang::plan::{Keep, Window};
use eddyline_types::sets::distinct;

use super::sight::Sight;
use crate::aggregate::Family;

pub(super) struct InForce {
    /// The argument of each `time_avg`.
    columns: Vec<usize>,
    /// By group and argument, the rows that have a number there, from the last one to have left the window.
    samples: Vec<Vec<VecDeque<Arc<Sight>>>>,
}

impl InForce {
    /// `None` if no value outlasts its row. Also if a cap on the rows has a say in which does: nothing is claimed then.
    pub fn new(window: &Window) -> Option<InForce> {
        let is_capped = matches!(&window.keep, Keep::Sliding(retention) if !retention.caps.is_empty());
        let averages = window.accumulations.iter().filter(|of| of.family == Family::TimeAvg);
        let columns = distinct(averages.map(|of| of.args[0]));
        (window.carries_over() && !is_capped).then(|| InForce { columns, samples: Vec::new() })
    }

    pub fn add(&mut self, group: u32, row: &Arc<Sight>) {
        let groups = self.samples.len().max(group as usize + 1);
        self.samples.resize_with(groups, || vec![VecDeque::new(); self.columns.len()]);
        for (samples, &column) in self.samples[group as usize].iter_mut().zip(&self.columns) {
            samples.extend(row.row[column].number().map(|_| row.clone()));
        }
    }

    /// The rows in force when the window of a group's next report began, oldest first.
    pub fn at(&mut self, group: u32, keep: &Keep, report: &Sight) -> Vec<Arc<Sight>> {
        let has_left = |row: &Arc<Sight>| match keep {
            Keep::Sliding(_) => Some(row.stamp.time) <= keep.start(report.stamp.time),
            _ => Some(row.stamp.batch_time()) < keep.start(report.stamp.time),
        };
        let mut rows = Vec::new();
        for samples in self.samples.get_mut(group as usize).into_iter().flatten() {
            samples.drain(..samples.partition_point(has_left).saturating_sub(1));
            rows.extend(samples.front().filter(|row| has_left(row)).cloned());
        }
        rows.sort_by_key(|row| row.serial);
        rows.dedup_by_key(|row| row.serial);
        rows
    }
}
