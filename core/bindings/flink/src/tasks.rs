//! The intakes and workers that Java has open, and its requests to them.
//!
//! Java holds a number for each, and never a pointer. So a call after `close` is an error, and cannot reach freed memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use eddyline_cluster::wire::{self, Reader};
use eddyline_cluster::{Error, Intake, Job, KeyGroups, Receivers, Worker};
use eddyline_types::Batch;

use crate::reply::{Part, Reply};
use crate::rows::RowWriter;
use crate::{events, planning};

/// `Native.Request` has the same, in the same order.
#[derive(Clone, Copy, Debug)]
enum Request {
    Compile,
    Describe,
    OpenIntake,
    OpenWorker,
    Close,
    Events,
    StoredEvents,
    Announce,
    Packet,
    TableRow,
    CompleteTables,
    Advance,
    End,
    Step,
    Save,
    TakeKeyGroup,
    PutKeyGroup,
    Restore,
}

#[rustfmt::skip]
const REQUESTS: [Request; 18] = {
    use Request::*;
    [
        Compile, Describe, OpenIntake, OpenWorker, Close, Events, StoredEvents, Announce, Packet, TableRow, CompleteTables,
        Advance, End, Step, Save, TakeKeyGroup, PutKeyGroup, Restore,
    ]
};

/// `RowFormat.java` has the same numbers.
#[derive(Clone, Copy)]
enum RowFormat {
    Events,
    Json,
    Frames,
}

/// Flink's own limit.
const MOST_KEY_GROUPS: u32 = 1 << 15;

enum Task {
    Intake(Box<IntakeTask>),
    Worker(Box<WorkerTask>),
}

struct IntakeTask {
    intake: Intake,
    events: Batch,
}

struct WorkerTask {
    worker: Worker,
    format: RowFormat,
    writer: RowWriter,
    /// The state of key groups on its way out or in. Each crosses alone, since an array in Java ends at 2 GiB.
    key_groups: BTreeMap<u32, Vec<u8>>,
    first_key_group: u32,
}

static OPEN: Mutex<BTreeMap<i64, Arc<Mutex<Task>>>> = Mutex::new(BTreeMap::new());
static NEXT_HANDLE: AtomicI64 = AtomicI64::new(1);

fn open_tasks() -> MutexGuard<'static, BTreeMap<i64, Arc<Mutex<Task>>>> {
    // A map is whole between any two calls of its methods.
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn serve(handle: i64, request: i32, message: &[u8]) -> Result<Vec<u8>, Error> {
    let request = usize::try_from(request).ok().and_then(|request| REQUESTS.get(request));
    let (request, mut reply) = (*request.ok_or_else(|| refusal("there is no such request"))?, Reply::default());
    match request {
        Request::Compile => reply.answer(&planning::compile(message)?),
        Request::Describe => reply.answer(&planning::describe(&Job::from_bytes(message)?)),
        Request::OpenIntake | Request::OpenWorker => {
            let (task, handle) = (open(request, message)?, NEXT_HANDLE.fetch_add(1, Ordering::Relaxed));
            open_tasks().insert(handle, Arc::new(Mutex::new(task)));
            reply.answer(&handle.to_le_bytes());
        }
        Request::Close => {
            // Freeing a large state takes long, so that waits until the map's lock is free.
            let task = open_tasks().remove(&handle);
            drop(task);
        }
        _ => {
            let task = open_tasks().get(&handle).cloned().ok_or_else(|| refusal("the task is closed"))?;
            match &mut *task.lock().map_err(|_| refusal("the task has failed"))? {
                Task::Intake(task) => task.serve(request, message, &mut reply)?,
                Task::Worker(task) => task.serve(request, message, &mut reply)?,
            }
        }
    }
    Ok(reply.0)
}

fn refusal(reason: &str) -> Error {
    Error::Input(reason.into())
}

/// The message has the job, five numbers that say which task this is, and the stages that it sends to.
fn open(request: Request, message: &[u8]) -> Result<Task, Error> {
    let (job, numbers, receivers) = wire::read(message, |reader| {
        let number = |reader: &mut Reader<'_>| Some(reader.count()? as u32).filter(|&it| it <= MOST_KEY_GROUPS);
        let job = reader.bytes()?;
        let numbers = [number(reader)?, number(reader)?, number(reader)?, number(reader)?, number(reader)?];
        let receivers = (0..reader.length()?)
            .map(|_| Some(Receivers { stage: reader.count()?, tasks: number(reader)?, key_groups: number(reader)? }));
        Some((job, numbers, receivers.collect::<Option<Vec<_>>>()?))
    })?;
    let job = Job::from_bytes(job)?;
    if let (Request::OpenIntake, [input, task, tasks, ..]) = (request, numbers) {
        let intake = Intake::new(&job, [input, task, tasks], &receivers)?;
        return Ok(Task::Intake(IntakeTask { intake, events: Batch::new() }.into()));
    }
    let [stage, first, end, count, format] = numbers;
    let format = [RowFormat::Events, RowFormat::Json, RowFormat::Frames].get(format as usize).copied();
    Ok(Task::Worker(Box::new(WorkerTask {
        worker: Worker::new(job, stage as usize, KeyGroups { own: first..end, count }, &receivers)?,
        format: format.ok_or_else(|| refusal("there is no such format"))?,
        writer: RowWriter::default(),
        key_groups: BTreeMap::new(),
        first_key_group: first,
    })))
}

fn add_late(late: &Batch, reply: &mut Reply) {
    if !late.is_empty() {
        reply.add(Part::Late, [0, 0], &RowWriter::default().events(late));
    }
}

impl IntakeTask {
    fn serve(&mut self, request: Request, message: &[u8], reply: &mut Reply) -> Result<(), Error> {
        let IntakeTask { intake, events } = self;
        match request {
            Request::Events => {
                let late = events::read(message, events)?;
                intake.push(events, &mut reply.post())?;
                add_late(&late, reply);
            }
            Request::StoredEvents => intake.push(&Job::stored_events(message)?, &mut reply.post())?,
            Request::Advance => intake.advance(wire::read(message, Reader::long)?),
            Request::Announce => intake.announce(&mut reply.post()),
            Request::Save => reply.answer(&intake.save()),
            Request::Restore => {
                intake.restore(message)?;
                reply.answer(&intake.horizon_us().unwrap_or(i64::MIN).to_le_bytes());
            }
            _ => return Err(refusal("an intake has no such request")),
        }
        Ok(())
    }
}

impl WorkerTask {
    fn serve(&mut self, request: Request, message: &[u8], reply: &mut Reply) -> Result<(), Error> {
        let worker = &mut self.worker;
        match request {
            Request::Packet => add_late(&worker.receive(message)?, reply),
            Request::TableRow => events::read_table_row(message, |name| worker.table(name))?,
            Request::CompleteTables => worker.complete_tables(),
            Request::Advance => worker.advance(wire::read(message, Reader::long)?),
            Request::End => worker.end(),
            Request::Step => self.step(reply)?,
            Request::Save => {
                self.key_groups = (self.first_key_group..).zip(worker.save()?).collect();
                reply.answer(&worker.save_tables());
            }
            Request::TakeKeyGroup => {
                let state = self.key_groups.remove(&(wire::read(message, Reader::count)? as u32));
                reply.answer(&state.ok_or_else(|| refusal("the key group has not been saved"))?);
            }
            Request::PutKeyGroup => {
                let (key_group, state) = wire::read(message, |reader| Some((reader.count()?, reader.bytes()?)))?;
                self.key_groups.insert(key_group as u32, state.into());
            }
            // A task that had finished before the checkpoint has saved no tables.
            Request::Restore => {
                worker.restore(std::mem::take(&mut self.key_groups))?;
                if !message.is_empty() {
                    worker.restore_tables(message)?;
                }
            }
            _ => return Err(refusal("a worker has no such request")),
        }
        Ok(())
    }

    fn step(&mut self, reply: &mut Reply) -> Result<(), Error> {
        let Some(output) = self.worker.step(&mut reply.post())? else { return Ok(()) };
        let rows = match self.format {
            RowFormat::Frames => self.worker.result_frame(),
            _ if output.is_empty() => None,
            RowFormat::Events => Some(self.writer.rows(output)),
            RowFormat::Json => Some(self.writer.json(output)),
        };
        rows.iter().for_each(|rows| reply.add(Part::Rows, [0, 0], rows));
        reply.add(Part::More, [0, 0], &[]);
        Ok(())
    }
}
