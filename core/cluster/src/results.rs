//! The rows of all of a job's tasks, merged back into one sequence.
//!
//! Each task writes frames in the order of their steps. They merge by stamp and query, and the rows that the clock causes
//! also by key. That is one engine's order, but that such rows of different keys may change places within one step.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use eddyline_engine::Error;
use eddyline_types::data::{Rows, Stamp};
use eddyline_types::{Output, Value};

use crate::job::{Job, Stage};
use crate::packet::{self, Span};
use crate::saved;
use crate::wire::Writer;

const OUTPUT_ROWS: usize = 4096;

/// The rows of one step of a task.
pub struct ResultFrame {
    stage: usize,
    /// If the task has ended, how far the events reached.
    end: Option<Span>,
    /// By the stage's public output.
    tables: Vec<(usize, Rows)>,
}

impl ResultFrame {
    pub(crate) fn write<'a>(stage: usize, end: Option<Span>, tables: impl Iterator<Item = &'a Rows>) -> Vec<u8> {
        let mut out = Writer::default();
        packet::write_span(&mut out, end.unwrap_or_default());
        for (table, rows) in tables.enumerate().filter(|(_, rows)| !rows.is_empty()) {
            packet::write_rows(&mut out, table, &rows.frame(), &Vec::from_iter(0..rows.len() as u32));
        }
        saved::seal(Vec::new(), &(stage, end.is_some(), serde_bytes::ByteBuf::from(out.finish())))
    }

    pub fn read(bytes: &[u8]) -> Result<ResultFrame, Error> {
        let (stage, has_ended, packet): (usize, bool, serde_bytes::ByteBuf) =
            saved::unseal(bytes, &[]).ok_or_else(damaged)?;
        let (span, tables) = packet::read(&packet)?;
        Ok(ResultFrame { stage, end: has_ended.then_some(span), tables })
    }

    /// The time of its first row.
    pub fn first_us(&self) -> Option<i64> {
        self.tables.iter().filter_map(|(_, rows)| rows.stamps.first()).map(|stamp| stamp.time).min()
    }

    /// If it is the last of a task: that task's stage, and the time of the job's last event, if it had any.
    pub fn ending(&self) -> Option<(usize, Option<i64>)> {
        self.end.map(|span| (self.stage, span.last.map(|last| last.time)))
    }
}

fn damaged() -> Error {
    Error::Input("the job's rows are damaged".into())
}

/// A row's place: its stamp, its table among those of all the rules, and its key if the clock has caused it.
type Place = (Stamp, usize, Value);

/// Merges sequences of frames, each of which one task has written.
pub struct Merge<'j, S> {
    job: &'j Job,
    /// The sequences that are not open yet, each with the time of its first row. The earliest is last.
    unopened: Vec<(i64, S)>,
    open: Vec<Sequence<S>>,
    heads: BinaryHeap<Reverse<(Place, usize)>>,
    output: Output,
}

struct Sequence<S> {
    frames: Option<S>,
    tables: Vec<(usize, Rows)>,
    /// The rows that are left of the frame, the next one last: each with its position in `tables`, and in those rows.
    rows: Vec<(Place, usize, usize)>,
}

impl<'j, E: From<Error>, S: Iterator<Item = Result<ResultFrame, E>>> Merge<'j, S> {
    /// Each sequence comes with a time that none of its rows is before. It is not read until the merge gets there.
    pub fn new(job: &'j Job, mut sequences: Vec<(i64, S)>) -> Merge<'j, S> {
        sequences.sort_by_key(|(first_us, _)| Reverse(*first_us));
        let output = Output::new(job.rules.plan().queries.iter().filter_map(|query| query.layout.clone()));
        Merge { job, unopened: sequences, open: Vec::new(), heads: BinaryHeap::new(), output }
    }

    /// The next rows, or `None` after the last.
    pub fn next_rows(&mut self) -> Result<Option<&Output>, E> {
        self.output.clear();
        for _ in 0..OUTPUT_ROWS {
            while let Some((_, frames)) = self
                .unopened
                .pop_if(|(first_us, _)| self.heads.peek().is_none_or(|Reverse(((next, ..), _))| *first_us <= next.time))
            {
                self.open.push(Sequence { frames: Some(frames), tables: Vec::new(), rows: Vec::new() });
                self.offer(self.open.len() - 1)?;
            }
            let Some(Reverse((_, number))) = self.heads.pop() else { break };
            let sequence = &mut self.open[number];
            if let Some(((stamp, table, _), own, row)) = sequence.rows.pop() {
                let columns = &sequence.tables[own].1.columns;
                self.output.push_row(table, stamp, columns.iter().map(|column| column.get(row)), None);
            }
            self.offer(number)?;
        }
        Ok(Some(&self.output).filter(|output| !output.is_empty()))
    }

    /// Puts a sequence's next row among the heads, or closes it.
    fn offer(&mut self, number: usize) -> Result<(), E> {
        let sequence = &mut self.open[number];
        while sequence.rows.is_empty() {
            let Some(frame) = sequence.frames.as_mut().and_then(Iterator::next).transpose()? else {
                *sequence = Sequence { frames: None, tables: Vec::new(), rows: Vec::new() };
                return Ok(());
            };
            sequence.rows = places(self.job.stages.get(frame.stage).ok_or_else(damaged)?, &frame.tables)?;
            sequence.tables = frame.tables;
        }
        self.heads.extend(sequence.rows.last().map(|(place, ..)| Reverse((place.clone(), number))));
        Ok(())
    }
}

fn places(stage: &Stage, tables: &[(usize, Rows)]) -> Result<Vec<(Place, usize, usize)>, Error> {
    let public = BTreeSet::from_iter((0..stage.plan.is_public.len()).filter(|&output| stage.plan.is_public[output]));
    let mut places = Vec::new();
    for (own, (table, rows)) in tables.iter().enumerate() {
        let output = *public.iter().nth(*table).ok_or_else(damaged)?;
        for (row, &stamp) in rows.stamps.iter().enumerate() {
            let key = stamp.event_number().is_none().then(|| stage.section.key_of_row(output, rows, row));
            places.push(((stamp, stage.section.outputs()[output].table, key.into()), own, row));
        }
    }
    // Within a step and a table, the task's own order stands.
    places.sort_by_key(|&((stamp, table, _), _, row)| Reverse((stamp, table, row)));
    Ok(places)
}
