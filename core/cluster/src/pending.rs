//! The rows that wait for a watermark.
//!
//! Each packet's rows are kept as a sorted run. A release joins the due front of each run, and sorts that with a merge
//! sort, which costs one pass if the runs follow each other.

use std::collections::BTreeMap;
use std::ops::Range;

use eddyline_engine::section::StampedRows;
use eddyline_types::data::{Column, Rows, Stamp};

use crate::job::Stage;

pub(crate) struct Pending {
    inputs: Vec<Input>,
    runs_taken: u64,
    rows: usize,
}

struct Input {
    stream: usize,
    width: usize,
    order: Option<usize>,
    /// By the stamp of the run's next row, then by the order in which the runs came. Each has the position of that row.
    runs: BTreeMap<(Stamp, u64), (Rows, usize)>,
}

impl Pending {
    pub fn new(stage: &Stage) -> Pending {
        let streams = &stage.section.plan().streams;
        let inputs = stage.plan.inputs.iter().map(|input| Input {
            stream: input.stream,
            width: streams[input.stream].fields.len(),
            order: input.order,
            runs: BTreeMap::new(),
        });
        Pending { inputs: inputs.collect(), runs_taken: 0, rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Holds the rows after a step, and gives back the others. `None` if they are not rows of that input.
    pub fn add(&mut self, stream: usize, rows: Rows, after: Option<Stamp>) -> Option<Rows> {
        let input = self.inputs.iter_mut().find(|it| it.stream == stream && it.width == rows.columns.len())?;
        let (rows, mut late) = (sorted(rows, input.order), Rows::new(input.width));
        let start = rows.stamps.partition_point(|&stamp| Some(stamp) <= after);
        if start > 0 {
            late.extend(&rows.frame(), 0..start);
        }
        if let Some(&next) = rows.stamps.get(start) {
            self.runs_taken += 1;
            self.rows += rows.len() - start;
            input.runs.insert((next, self.runs_taken), (rows, start));
        }
        Some(late)
    }

    /// Takes out the rows up to a step.
    pub fn release(&mut self, until: Stamp) -> StampedRows {
        let mut released = StampedRows::default();
        for Input { stream, width, order, runs } in &mut self.inputs {
            let mut due = Rows::new(*width);
            while let Some(run) = runs.first_entry().filter(|run| run.key().0 <= until) {
                let ((_, number), (mut rows, start)) = run.remove_entry();
                let end = rows.stamps.partition_point(|&stamp| stamp <= until);
                match (start, rows.stamps.get(end).copied()) {
                    (0, None) if due.is_empty() => due = rows,
                    (0, None) => due.append(&mut rows),
                    (_, next) => {
                        due.extend(&rows.frame(), start..end);
                        runs.extend(next.map(|next| ((next, number), (rows, end))));
                    }
                }
            }
            self.rows -= due.len();
            if !due.is_empty() {
                released.add(*stream, sorted(due, *order));
            }
        }
        released
    }

    /// Each run, with its input and the rows that are left of it.
    pub fn runs(&self) -> impl Iterator<Item = (usize, &Rows, Range<usize>)> {
        let runs = self.inputs.iter().flat_map(|input| input.runs.values().map(|run| (input.stream, run)));
        runs.map(|(stream, (rows, start))| (stream, rows, *start..rows.len()))
    }
}

/// Puts rows in stamp order, and those that the clock has caused at one step in the order of a column. Ties stay as they are.
pub(crate) fn sorted(rows: Rows, order: Option<usize>) -> Rows {
    let compare = |&a: &u32, &b: &u32| {
        let (a, b) = (a as usize, b as usize);
        rows.stamps[a].cmp(&rows.stamps[b]).then_with(|| {
            let keys = order.filter(|_| rows.stamps[a].event_number().is_none()).map(|column| &rows.columns[column]);
            keys.map(|keys| keys.get(a)).cmp(&keys.map(|keys| keys.get(b)))
        })
    };
    if rows.stamps.is_sorted_by(|a, b| a < b) || (0..rows.len() as u32).is_sorted_by(|a, b| compare(a, b).is_le()) {
        return rows;
    }
    let (mut positions, mut in_order) = (Vec::from_iter(0..rows.len() as u32), Rows::new(rows.columns.len()));
    positions.sort_by(compare);
    in_order.gather(&rows.stamps, rows.columns.iter().map(Column::cells), &positions);
    in_order
}
