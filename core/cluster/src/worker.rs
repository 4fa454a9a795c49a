//! One task of a stage.
//!
//! The caller gives it packets and watermarks, and after each watermark calls [`Worker::step`] until that has nothing
//! left to do. Each step runs a bounded number of rows, so the caller can pass results on in between.

use std::sync::Arc;

use eddyline_engine::Error;
use eddyline_engine::section::{SavedState, StampedRows};
use eddyline_types::data::{Frame, Layout, Stamp};
use eddyline_types::time::RANGE;
use eddyline_types::{Batch, Output, Value};

use crate::engines::Engines;
use crate::exchange::{Exchange, Post, Receivers};
use crate::job::{Job, Stage};
use crate::key_groups::KeyGroups;
use crate::packet::{self, Span};
use crate::pending::Pending;
use crate::results::ResultFrame;
use crate::saved;
use crate::tables::Tables;
use crate::wire::Writer;

/// The rows of one input that a step runs, unless more have one stamp.
const STEP_ROWS: usize = 8192;

/// However low the limit on rows is, this many may wait. The batches between two watermarks need the room.
const LEAST_PENDING: u64 = 1 << 18;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Running,
    /// No more packets will come.
    Ending,
    Ended,
}

pub struct Worker {
    identity: u64,
    number: usize,
    stage: Stage,
    key_groups: KeyGroups,
    until_us: Option<i64>,
    engines: Engines,
    exchanges: Vec<Exchange>,
    pending: Pending,
    most_pending: u64,
    span: Span,
    phase: Phase,
    /// The step up to which no more rows will come, and the step up to which they have run.
    horizon: Option<Stamp>,
    position: Option<Stamp>,
    /// Rows that have been taken out of `pending`, and the step up to which that was done.
    released: (StampedRows, Option<Stamp>),
    output: Output,
}

impl Worker {
    /// A task of the stage with this number. `receivers` are the stages that read it.
    pub fn new(mut job: Job, number: usize, key_groups: KeyGroups, receivers: &[Receivers]) -> Result<Worker, Error> {
        if number >= job.stages.len() || key_groups.own.end > key_groups.count {
            return Err(Error::Input(format!("the job has no stage {} with these key groups", number + 1)));
        }
        let (identity, exchanges) = (job.identity(), Exchange::all(&job, Some(number), receivers)?);
        let stage = job.stages.swap_remove(number);
        Ok(Worker {
            identity,
            number,
            until_us: job.until_us,
            engines: Engines::new(&stage, key_groups.clone(), Tables::new(&job, &stage)),
            exchanges,
            pending: Pending::new(&stage),
            most_pending: job.rules.options().limits.rows.max(LEAST_PENDING),
            span: Span::default(),
            phase: Phase::Running,
            horizon: None,
            position: None,
            released: Default::default(),
            output: Output::new(public_layouts(&stage)),
            key_groups,
            stage,
        })
    }

    /// Holds the rows of a packet, and gives back those that are behind the clock.
    pub fn receive(&mut self, packet: &[u8]) -> Result<Batch, Error> {
        let after = if self.phase == Phase::Running { self.horizon } else { Some(Stamp::ending(i64::MAX)) };
        let (late, most) = (self.hold(packet, after)?, self.most_pending);
        if self.pending.rows() as u64 > most {
            return Err(Error::Input(format!(
                "over {most} rows wait for a watermark in one task; see that each input has watermarks and each table ends, \
                 or raise the limit `rows`"
            )));
        }
        Ok(late)
    }

    fn hold(&mut self, packet: &[u8], after: Option<Stamp>) -> Result<Batch, Error> {
        let ((span, inputs), mut late) = (packet::read(packet)?, Batch::new());
        self.span.widen(span);
        for (stream, rows) in inputs {
            let rows = self.pending.add(stream, rows, after);
            let rows = rows.ok_or_else(|| Error::Input("a packet is for another stage".into()))?;
            let stream = &self.stage.section.plan().streams[stream];
            for (row, stamp) in rows.stamps.iter().enumerate() {
                late.event_in(&stream.name, stamp.time);
                for (field, column) in stream.fields.iter().zip(&rows.columns) {
                    match (field.name.text.as_str(), column.get(row)) {
                        (eddyline_lang::plan::hidden::REST, Value::Record(all)) => {
                            all.iter().for_each(|(name, value)| _ = late.set(name, value.clone()));
                        }
                        (name, value) => _ = late.set(name, value),
                    }
                }
            }
        }
        Ok(late)
    }

    /// The rows of a table, for more to be added. No watermark may come until [`Worker::complete_tables`].
    pub fn table(&mut self, name: &str) -> &mut Batch {
        self.engines.tables.growing(name)
    }

    pub fn complete_tables(&mut self) {
        self.engines.tables.complete();
    }

    /// Notes that no more events before this time will come.
    pub fn advance(&mut self, horizon_us: i64) {
        let horizon_us = Some(horizon_us.min(*RANGE.end())).filter(|us| RANGE.contains(us));
        self.horizon = self.horizon.max(horizon_us.map(Stamp::deadline));
    }

    /// Notes that no more packets will come.
    pub fn end(&mut self) {
        if self.phase == Phase::Running {
            self.phase = Phase::Ending;
            self.horizon = self.horizon.max(self.span.last).max(self.until_us.map(Stamp::deadline));
        }
    }

    /// Runs some of what is due, and gives the rows of the rules' outputs. `None` if nothing is due.
    pub fn step(&mut self, post: Post<'_>) -> Result<Option<&Output>, Error> {
        let is_ending = self.phase == Phase::Ending;
        let mut target = self.horizon.filter(|_| self.phase != Phase::Ended && self.position < self.horizon);
        if self.engines.waits_for_first_event() {
            let first = self.span.first.filter(|&first| Some(first) <= target);
            target = first.or(target.filter(|_| is_ending));
        }
        let target = target.map(|target| self.engines.next_joining().map_or(target, |joining| joining.min(target)));
        if target.is_none() && !is_ending {
            return Ok(None);
        }

        let (rows, released_until) = &mut self.released;
        if rows.stamp_after(0).is_none() {
            let until = target.unwrap_or(Stamp::ending(i64::MAX));
            (*rows, *released_until) = (self.pending.release(until), Some(until));
        }
        let until = target.min(*released_until).map(|end| rows.stamp_after(STEP_ROWS).map_or(end, |it| it.min(end)));
        self.engines.run(rows, until, self.position)?;
        match until {
            Some(_) => self.position = until,
            None => self.phase = Phase::Ended,
        }
        self.pass_on(post);
        Ok(Some(&self.output))
    }

    /// Sends the rows of the last run to the stages that read them, and moves those of the outputs into their place.
    fn pass_on(&mut self, post: Post<'_>) {
        let Worker { stage, engines, exchanges, output, span, phase, .. } = self;
        for export in stage.plan.exports.iter().filter(|export| !engines.rows[export.table].is_empty()) {
            let rows = &engines.rows[export.table];
            let frame = Frame::new(&rows.stamps, export.columns.iter().map(|&column| rows.columns[column].cells()));
            exchanges.iter_mut().for_each(|exchange| exchange.add(export.stream, &frame, *span));
        }
        exchanges.iter_mut().for_each(|exchange| exchange.send(*span, *phase == Phase::Ended, post));
        output.clear();
        let public = engines.rows.iter_mut().zip(&stage.plan.is_public).filter(|(_, is_public)| **is_public);
        public.enumerate().for_each(|(table, (rows, _))| _ = output.take(table, rows));
        output.seal(0..0, &mut Vec::new());
    }

    /// The rows of the last step, for a [`Merge`](crate::Merge). `None` if it had none, and was not the end.
    pub fn result_frame(&self) -> Option<Vec<u8>> {
        let end = Some(self.span).filter(|_| self.phase == Phase::Ended);
        let tables = self.output.tables().iter().map(|(_, rows)| rows);
        (end.is_some() || !self.output.is_empty()).then(|| ResultFrame::write(self.number, end, tables))
    }

    /// The state of each of its key groups, in order. It must have no step left to take.
    pub fn save(&mut self) -> Result<Vec<Vec<u8>>, Error> {
        let (own, has_ended) = (self.key_groups.own.clone(), self.phase == Phase::Ended);
        let states = if has_ended { vec![SavedState::default(); own.len()] } else { self.engines.save()? };
        let mut packets: Vec<Writer> = own.clone().map(|_| Writer::default()).collect();
        packets.iter_mut().for_each(|packet| packet::write_span(packet, self.span));
        for (stream, rows, range) in self.pending.runs() {
            for (key_group, picked) in self.engines.grouper.lists(stream, &rows.frame(), range) {
                packet::write_rows(&mut packets[(key_group - own.start) as usize], stream, &rows.frame(), &picked);
            }
        }
        let (stage, horizon_us) = (self.number as u32, self.horizon.map(|horizon| horizon.time));
        let write = |(engine, mut packet): (SavedState, Writer)| {
            let state = saved::KeyGroup { stage, horizon_us, has_ended, engine, pending: packet.finish() };
            saved::write(self.identity, &state)
        };
        Ok(states.into_iter().zip(packets).map(write).collect())
    }

    /// The tables that it has been sent. Every task of a stage has the same.
    pub fn save_tables(&self) -> Vec<u8> {
        saved::write(self.identity, &self.engines.tables.sent)
    }

    pub fn restore_tables(&mut self, bytes: &[u8]) -> Result<(), Error> {
        saved::read(self.identity, bytes).map(|sent| self.engines.tables.sent = sent)
    }

    /// Goes on from the state of its key groups, whichever tasks saved them. It must be new.
    pub fn restore<B: AsRef<[u8]>>(&mut self, key_groups: impl IntoIterator<Item = (u32, B)>) -> Result<(), Error> {
        let mut states = Vec::new();
        for (key_group, bytes) in key_groups {
            let saved::KeyGroup { stage, horizon_us, has_ended, engine, pending } =
                saved::read(self.identity, bytes.as_ref())?;
            if stage as usize != self.number || !self.key_groups.own.contains(&key_group) {
                return Err(saved::damaged());
            }
            horizon_us.into_iter().for_each(|horizon_us| self.advance(horizon_us));
            self.hold(&pending, None).map_err(|_| saved::damaged())?;
            self.phase = if has_ended { Phase::Ended } else { self.phase };
            states.push((key_group, engine));
        }
        self.engines.restore(states)
    }
}

pub(crate) fn public_layouts(stage: &Stage) -> impl Iterator<Item = Arc<Layout>> {
    let layouts = stage.section.plan().queries.iter().filter_map(|query| query.layout.clone());
    layouts.zip(&stage.plan.is_public).filter(|(_, is_public)| **is_public).map(|(layout, _)| layout)
}
