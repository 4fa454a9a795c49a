//! A cluster in one thread. It delivers packets at once, and each watermark after them.

use std::ops::Range;

use eddyline_cluster::{Distribution, Error, Intake, Job, KeyGroups, Merge, Receivers, ResultFrame, Worker};
use eddyline_core::Batch;

use super::{Line, lines};

pub const KEY_GROUPS: u32 = 8;

type Packets = Vec<(usize, u32, Vec<u8>)>;

pub struct Cluster<'j> {
    job: &'j Job,
    intake: Intake,
    /// By stage and task. Each has the frames that it has written.
    pub workers: Vec<Vec<(Worker, Vec<Vec<u8>>)>>,
    /// Those of the workers before the last rescaling.
    earlier_frames: Vec<Vec<Vec<u8>>>,
    pub late: Vec<Batch>,
}

pub struct Savepoint {
    intake: Vec<u8>,
    /// By stage and key group.
    pub key_groups: Vec<Vec<Vec<u8>>>,
    tables: Vec<Vec<u8>>,
}

pub fn slice(events: &Batch, rows: Range<usize>) -> Batch {
    let mut batch = Batch::new();
    // `*` gives the fields in the order that the batch has them.
    events.columns().for_each(|(name, _)| _ = batch.field(name));
    for row in rows {
        batch.event_in(events.stream(row), events.times()[row]);
        events.fields(row).for_each(|(name, value)| _ = batch.set(name, value));
    }
    batch
}

fn key_groups(to: Receivers, task: u32) -> KeyGroups {
    let first = |task: u32| (task * to.key_groups).div_ceil(to.tasks);
    KeyGroups { own: first(task)..first(task + 1), count: to.key_groups }
}

fn receivers(job: &Job, tasks: u32) -> Vec<Receivers> {
    let of_stage = |stage: usize| match job.stages[stage].distribution() {
        Distribution::Single => Receivers { stage, tasks: 1, key_groups: 1 },
        _ => Receivers { stage, tasks, key_groups: KEY_GROUPS },
    };
    (0..job.stages.len()).map(of_stage).collect()
}

impl<'j> Cluster<'j> {
    pub fn new(job: &'j Job, tasks: u32) -> Cluster<'j> {
        let (all, bytes) = (receivers(job, tasks), job.to_bytes());
        let worker = |to: Receivers, task| {
            (Worker::new(Job::from_bytes(&bytes).unwrap(), to.stage, key_groups(to, task), &all).unwrap(), Vec::new())
        };
        let workers = all.iter().map(|&to| (0..to.tasks).map(|task| worker(to, task)).collect()).collect();
        let intake = Intake::new(job, [0, 0, 1], &all).unwrap();
        Cluster { job, intake, workers, earlier_frames: Vec::new(), late: Vec::new() }
    }

    pub fn push(&mut self, events: &Batch) {
        let mut packets = Packets::new();
        self.intake.push(events, &mut |stage, task, packet| packets.push((stage, task, packet.into()))).unwrap();
        self.deliver(packets);
    }

    pub fn advance(&mut self, horizon_us: i64) {
        self.intake.advance(horizon_us);
        self.each_worker(|_, worker| worker.advance(horizon_us));
    }

    /// Tells each worker something, and lets it run. The last task of a stage goes first, so its packets do too.
    pub fn each_worker(&mut self, tell: impl Fn(usize, &mut Worker)) {
        for stage in 0..self.workers.len() {
            let mut packets = Packets::new();
            for (task, (worker, frames)) in self.workers[stage].iter_mut().enumerate().rev() {
                tell(task, worker);
                let mut post = |stage, task, packet: &[u8]| packets.push((stage, task, packet.into()));
                while worker.step(&mut post).unwrap().is_some() {
                    frames.extend(worker.result_frame());
                }
            }
            self.deliver(packets);
        }
    }

    fn deliver(&mut self, packets: Packets) {
        for (stage, task, packet) in packets {
            let late = self.workers[stage][task as usize].0.receive(&packet).unwrap();
            self.late.extend(Some(late).filter(|late| !late.is_empty()));
        }
    }

    fn announce(&mut self) {
        let mut packets = Packets::new();
        self.intake.announce(&mut |stage, task, packet| packets.push((stage, task, packet.into())));
        self.deliver(packets);
    }

    pub fn save(&mut self) -> Savepoint {
        self.announce();
        self.each_worker(|_, _| {});
        let tables = self.workers.iter().map(|tasks| tasks[0].0.save_tables()).collect();
        let stages =
            self.workers.iter_mut().map(|tasks| tasks.iter_mut().flat_map(|it| it.0.save().unwrap()).collect());
        Savepoint { intake: self.intake.save(), key_groups: stages.collect(), tables }
    }

    pub fn restore(job: &'j Job, tasks: u32, saved: &Savepoint) -> Result<Cluster<'j>, Error> {
        let mut cluster = Cluster::new(job, tasks);
        cluster.intake.restore(&saved.intake)?;
        for (to, workers) in receivers(job, tasks).into_iter().zip(&mut cluster.workers) {
            for (task, (worker, _)) in (0..).zip(workers) {
                worker.restore_tables(&saved.tables[to.stage])?;
                worker.restore(key_groups(to, task).own.map(|it| (it, &saved.key_groups[to.stage][it as usize])))?;
            }
        }
        Ok(cluster)
    }

    pub fn rescale(&mut self, tasks: u32) {
        let mut next = Cluster::restore(self.job, tasks, &self.save()).unwrap();
        (next.earlier_frames, next.late) = (self.take_frames(), std::mem::take(&mut self.late));
        *self = next;
    }

    fn take_frames(&mut self) -> Vec<Vec<Vec<u8>>> {
        let latest = self.workers.iter_mut().flatten().map(|(_, frames)| std::mem::take(frames));
        self.earlier_frames.drain(..).chain(latest).collect()
    }

    /// Ends the input, and gives all the rows.
    pub fn finish(mut self) -> Vec<Line> {
        self.announce();
        self.each_worker(|_, worker| worker.end());
        assert!(self.late.is_empty(), "these were late: {:?}", self.late);
        let (frames, mut all) = (self.take_frames(), Vec::new());
        let sequences = frames.iter().map(|frames| (i64::MIN, frames.iter().map(|frame| ResultFrame::read(frame))));
        let mut merge = Merge::new(self.job, sequences.collect());
        while let Some(output) = merge.next_rows().unwrap() {
            all.extend(lines(output));
        }
        all
    }
}
