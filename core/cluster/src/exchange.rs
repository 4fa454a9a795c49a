//! The sending end of a shuffle: sorts rows into one packet for each task of a stage.

use eddyline_engine::Error;
use eddyline_lang::expr::{Env, Vector};
use eddyline_lang::plan::section::Distribution;
use eddyline_types::data::Frame;
use eddyline_types::time::Zone;

use crate::job::Job;
use crate::key_groups::Grouper;
use crate::packet::{self, Span};
use crate::wire::Writer;

/// Takes a packet, after the numbers of the stage and the task that it is for.
pub type Post<'a> = &'a mut dyn FnMut(usize, u32, &[u8]);

/// The tasks of a stage.
#[derive(Clone, Copy, Debug)]
pub struct Receivers {
    pub stage: usize,
    pub tasks: u32,
    pub key_groups: u32,
}

impl Receivers {
    /// The task that has a key group. Flink shares them out in the same way.
    pub fn task_of(self, key_group: u32) -> u32 {
        (u64::from(key_group) * u64::from(self.tasks) / u64::from(self.key_groups)) as u32
    }
}

pub(crate) struct Exchange {
    stage: usize,
    is_single: bool,
    zone: Zone,
    grouper: Grouper,
    /// By key group.
    owners: Vec<u32>,
    /// Each input's position in the plan, and the test that rows must pass to matter.
    filters: Vec<(usize, Option<Vector>)>,
    passed: Vec<u32>,
    tasks: Vec<Outgoing>,
}

#[derive(Default)]
struct Outgoing {
    rows: Vec<u32>,
    packet: Writer,
    is_begun: bool,
    /// The span that the task was last sent.
    told: Span,
}

impl Exchange {
    /// One for each of the stages that read a stage, or with `None` the events.
    pub fn all(job: &Job, upstream: Option<usize>, receivers: &[Receivers]) -> Result<Vec<Exchange>, Error> {
        let readers = job.stages.iter().enumerate().filter(|(_, stage)| stage.upstream() == upstream);
        let exchange = |(position, stage): (usize, &crate::Stage)| {
            let to = receivers.iter().find(|to| to.stage == position && (1..=to.key_groups).contains(&to.tasks));
            let to = *to.ok_or_else(|| Error::Input(format!("stage {} has no tasks", position + 1)))?;
            let filters = stage.plan.inputs.iter().map(|input| (input.stream, input.filter.as_ref().map(Vector::new)));
            Ok(Exchange {
                stage: position,
                is_single: stage.distribution() == Distribution::Single,
                zone: job.rules.plan().zone.clone(),
                grouper: Grouper::new(stage, to.key_groups),
                owners: (0..to.key_groups).map(|key_group| to.task_of(key_group)).collect(),
                filters: filters.collect(),
                passed: Vec::new(),
                tasks: (0..to.tasks).map(|_| Outgoing::default()).collect(),
            })
        };
        readers.map(exchange).collect()
    }

    /// Adds the rows of a stream to the packets, if the stage reads it.
    pub fn add(&mut self, stream: usize, frame: &Frame<'_>, span: Span) {
        let Exchange { grouper, owners, filters, passed, tasks, zone, .. } = self;
        let Some((_, filter)) = filters.iter_mut().find(|(input, _)| *input == stream) else { return };
        passed.clear();
        match filter {
            Some(filter) => filter.select(frame, &Env::new(zone), passed),
            None => passed.extend(0..frame.len() as u32),
        }
        grouper.each(stream, frame, passed, |row, key_group| tasks[owners[key_group as usize] as usize].rows.push(row));
        for task in tasks.iter_mut().filter(|task| !task.rows.is_empty()) {
            task.begin(span);
            packet::write_rows(&mut task.packet, stream, frame, &task.rows);
            task.rows.clear();
        }
    }

    /// Sends the packets that have rows. With `tell_all`, a task that has no rows is sent the span alone. So is one that
    /// runs by itself, since it may have ticks to start.
    pub fn send(&mut self, span: Span, tell_all: bool, post: Post<'_>) {
        for (number, task) in (0..).zip(&mut self.tasks) {
            if task.told != span && (tell_all || (self.is_single && task.told.first != span.first)) {
                task.begin(span);
            }
            if std::mem::take(&mut task.is_begun) {
                post(self.stage, number, &task.packet.finish());
            }
        }
    }
}

impl Outgoing {
    fn begin(&mut self, span: Span) {
        if !std::mem::replace(&mut self.is_begun, true) {
            self.told = span;
            packet::write_span(&mut self.packet, span);
        }
    }
}
