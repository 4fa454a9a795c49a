//! Where `--to` sends rows. Each sink has a queue on disk and a thread, so one that is down holds up no other.

mod courier;
mod room;
mod sender;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use courier::Courier;
pub use courier::Health;
use eddyline_connectors::Target;
use eddyline_lang::Rules;
use eddyline_types::Output;
use eddyline_types::names::same;
use eddyline_types::wording::counted;
pub use room::Room;
pub use sender::{Sender, Setback};
use serde::{Deserialize, Serialize};

use super::queue::{Queue, Waiting};
use super::rejects::Rejects;
use super::state::Identity;
use super::store::{self, Store};
use crate::error::Error;
use eddyline_connectors::sink::{Outlet, Row};
use eddyline_connectors::sqlite;

/// How long a send that is under way may take to finish, when the run ends.
const LAST_SEND: Duration = Duration::from_secs(2);

/// A sink as a snapshot knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinkRecord {
    /// Names its queue's files.
    number: u32,
    stream: Option<String>,
    key: u64,
    name: String,
    /// False if no `--to` names it any more, and its queue is only kept.
    active: bool,
    /// The last row that was in its queue, and on the disk.
    queued: u64,
}

struct Sink {
    record: SinkRecord,
    queue: Arc<Queue<Row>>,
    /// The rows of this round, which join the queue once it is committed.
    pending: Vec<Row>,
    outlet: Option<Box<dyn Outlet>>,
    courier: Option<(Courier, JoinHandle<()>)>,
}

impl Sink {
    fn takes(&self, stream: &str) -> bool {
        self.record.active && self.record.stream.as_deref().is_none_or(|own| same(own, stream))
    }
}

/// One sink, for the status line and the metrics.
#[derive(Clone)]
pub struct SinkStatus {
    pub name: String,
    pub stream: Option<String>,
    pub waiting: Waiting,
    pub health: Health,
}

pub struct Sinks {
    sinks: Vec<Sink>,
    identity: Identity,
    store: Store,
}

impl Sinks {
    /// The sinks of an earlier run, which its journal gives rows to. Nothing is changed yet.
    pub fn open(store: &Store, identity: &Identity, earlier: Vec<SinkRecord>) -> Result<Sinks, Error> {
        let mut sinks = Sinks { sinks: Vec::new(), identity: identity.clone(), store: store.clone() };
        earlier.into_iter().try_for_each(|record| sinks.add(record).map(drop))?;
        Ok(sinks)
    }

    fn add(&mut self, record: SinkRecord) -> Result<usize, Error> {
        let queue = Queue::open(self.store.folder()?, record.number, self.identity.session, record.queued, |_| {});
        let queue = queue.map_err(|error| self.store.failure(error))?;
        self.sinks.push(Sink { record, queue: Arc::new(queue), pending: Vec::new(), outlet: None, courier: None });
        Ok(self.sinks.len() - 1)
    }

    /// The number of the last row that any queue has had.
    pub fn last_queued(&self) -> u64 {
        self.sinks.iter().map(|sink| sink.queue.last()).max().unwrap_or(0)
    }

    /// What the ids of the rows start with from now on.
    pub fn set_run(&mut self, run: u64) {
        self.identity.run = run;
    }

    pub fn tidy(&self) -> Result<(), Error> {
        self.sinks.iter().try_for_each(|sink| sink.queue.tidy()).map_err(|error| self.store.failure(error))
    }

    /// Changes to this run's sinks. A stream whose URL has changed keeps its queue, so a slip can be mended.
    pub fn adopt(&mut self, targets: &[Target], rules: &Rules) -> Result<(), Error> {
        self.sinks.iter_mut().for_each(|sink| sink.record.active = false);
        let mut claim = |target: &Target, exactly: bool| {
            let lower = |stream: &Option<String>| stream.as_deref().map(str::to_lowercase);
            let place = self.sinks.iter().position(|Sink { record, .. }| {
                !record.active
                    && lower(&record.stream) == lower(&target.stream)
                    && (!exactly || record.key == target.key())
            });
            place.inspect(|&place| self.sinks[place].record.active = true)
        };
        let exact: Vec<_> = targets.iter().map(|target| claim(target, true)).collect();
        let places: Vec<_> =
            targets.iter().zip(exact).map(|(target, exact)| exact.or_else(|| claim(target, false))).collect();
        for (target, place) in targets.iter().zip(places) {
            let (stream, key, name) = (target.stream.clone(), target.key(), target.to_string());
            let number = self.sinks.iter().map(|sink| sink.record.number).max().unwrap_or(0) + 1;
            let record = SinkRecord { number, stream, key, name: name.clone(), active: true, queued: 0 };
            let place = place.map_or_else(|| self.add(record), Ok)?;
            let origin = sqlite::Origin {
                sink: format!("{:016x}-{}", self.identity.session, self.sinks[place].record.number),
                first_run: format!("{:016x}", self.identity.first_run()),
            };
            let outlet = target.open(rules.outputs(), (!self.store.is_temporary()).then_some(origin))?;
            let sink = &mut self.sinks[place];
            (sink.record.key, sink.record.name, sink.outlet) = (key, name, Some(outlet));
        }
        for Sink { record, queue, .. } in self.sinks.iter().filter(|sink| !sink.record.active) {
            if let rows @ 1.. = queue.waiting().items {
                let (rows, stream) = (counted(rows, "row"), record.stream.as_deref().unwrap_or("every stream"));
                log::warn!("no --to takes the {rows} of {stream} that waited for {}; they are kept", record.name);
            }
        }
        Ok(())
    }

    /// Starts to send.
    pub fn start(&mut self, rejects: &Rejects) -> Result<(), Error> {
        for sink in &mut self.sinks {
            let Some(outlet) = sink.outlet.take() else { continue };
            let (name, queue) = (sink.record.name.clone(), Arc::clone(&sink.queue));
            let courier = Courier { name, queue, rejects: rejects.clone(), health: Arc::default() };
            let runner = courier.clone();
            let thread = thread::Builder::new().name("sink".into()).spawn(move || runner.run(outlet));
            sink.courier = Some((courier, thread.map_err(|error| Error::io("cannot start a thread", error))?));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.sinks.is_empty()
    }

    /// Whether any sink takes a stream.
    pub fn take(&self, stream: &str) -> bool {
        self.sinks.iter().any(|sink| sink.takes(stream))
    }

    /// Notes rows, of which the first has the number after `before`.
    pub fn write(&mut self, output: &Output, before: u64) {
        if self.sinks.is_empty() {
            return;
        }
        for (number, row) in (before + 1..).zip(output.rows()) {
            let mut made = None;
            for sink in self.sinks.iter_mut().filter(|sink| sink.takes(row.stream())) {
                sink.pending.push(made.get_or_insert_with(|| Row::new(self.identity.run, number, row)).clone());
            }
        }
    }

    /// Forgets the rows so far that a queue has had before, as most of a journal's are.
    pub fn drop_known(&mut self) {
        for sink in &mut self.sinks {
            let last = sink.queue.last();
            sink.pending.retain(|row| row.number > last);
        }
    }

    /// Queues the rows so far. Their inputs must be durable, or a number could later stand for another row.
    pub fn commit(&mut self) -> Result<(), Error> {
        let added = self.sinks.iter_mut().try_for_each(|sink| sink.queue.add(&std::mem::take(&mut sink.pending)));
        added.map_err(|error| self.store.failure(error))
    }

    /// Puts the queues on the disk, for a snapshot.
    pub fn records(&self) -> Result<Vec<SinkRecord>, Error> {
        let record = |sink: &Sink| Ok(SinkRecord { queued: sink.queue.sync()?, ..sink.record.clone() });
        self.sinks.iter().map(record).collect::<io::Result<_>>().map_err(|error| self.store.failure(error))
    }

    pub fn statuses(&self) -> Vec<SinkStatus> {
        let status = |sink: &Sink| {
            let (courier, _) = sink.courier.as_ref()?;
            let (name, stream, waiting) = (sink.record.name.clone(), sink.record.stream.clone(), sink.queue.waiting());
            Some(SinkStatus { name, stream, waiting, health: courier.health().clone() })
        };
        self.sinks.iter().filter_map(status).collect()
    }

    /// Stops sending. Without `--state`, the rows that are left go to a file, and that is a failure.
    pub fn close(&mut self) -> Result<(), Error> {
        self.sinks.iter().for_each(|sink| sink.queue.close());
        let (start, threads) = (Instant::now(), self.sinks.iter().filter_map(|sink| Some(&sink.courier.as_ref()?.1)));
        while start.elapsed() < LAST_SEND && !threads.clone().all(JoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(2));
        }
        let mut rescued = Vec::new();
        for sink in self.sinks.iter().filter(|sink| self.store.is_temporary() && sink.queue.waiting().items > 0) {
            let path = store::rescue("unsent", |file| sink.queue.export(|row| writeln!(file, "{}", row.json())));
            let (rows, path) =
                (counted(sink.queue.waiting().items, "row"), path.map_err(|error| self.store.failure(error))?);
            rescued.push(format!("{} did not get {rows}, now in {}", sink.record.name, path.display()));
        }
        match rescued.is_empty() {
            true => Ok(()),
            false => {
                Err(Error::failed(format!("{}; with `--state DIR` the next run would send them", rescued.join("; "))))
            }
        }
    }
}
