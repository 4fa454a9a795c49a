//! All the sinks of a run: their queues and threads, and which rows go to each.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs, io};

use eddyline_connectors::sink::{Row, Sink, SinkId};
use eddyline_connectors::{AlertKeys, Groups, Target};
use eddyline_driver::AlertList;
use eddyline_formats::RunIds;
use eddyline_lang::Rules;
use eddyline_types::Output;
use eddyline_types::names::same;
use eddyline_types::wording::counted;

use super::record::{SinkRecord, SinkRecords};
use super::status::SinkStatus;
use super::worker::Worker;
use crate::disk::{QUEUE_PREFIX, Queue};
use crate::error::Error;
use crate::identity::Identity;
use crate::rejects::Rejects;
use crate::store::{self, Store};
use crate::system::fresh_id;

/// How long a send that is under way may take to finish, when the run ends.
const LAST_SEND_TIMEOUT: Duration = Duration::from_secs(2);

/// A sink with its queue. One that is no longer named keeps only the queue.
struct Entry {
    record: SinkRecord,
    queue: Arc<Queue<Row>>,
    /// The rows of this round, which join the queue once it is committed.
    pending: Vec<Row>,
    /// Set from when it is added until it has taken the alerts that were firing then.
    is_uninformed: Arc<AtomicBool>,
    /// The rows of those alerts, until its worker starts and takes them.
    firing: Vec<Row>,
    /// The open sink, until its worker starts and takes it.
    sink: Option<Box<dyn Sink>>,
    worker: Option<(Worker, JoinHandle<()>)>,
}

impl Entry {
    fn takes(&self, stream: &str) -> bool {
        self.record.active && self.record.stream.as_deref().is_none_or(|own| same(own, stream))
    }
}

pub struct Sinks {
    entries: Vec<Entry>,
    identity: Identity,
    ids: RunIds,
    has_corrected: bool,
    store: Store,
    /// The rules that are running, and the keys of their alerts.
    keys: Option<(Rules, AlertKeys)>,
    /// The groups of their rows, which are worked out for the first row that goes to a sink.
    groups: OnceCell<Groups>,
    is_ending: Arc<AtomicBool>,
}

impl Sinks {
    /// Opens the queues of an earlier run's sinks, so that a replay of its journal can add rows. It changes no file.
    pub fn open(store: &Store, identity: &Identity, earlier: Option<SinkRecords>) -> Result<Sinks, Error> {
        let SinkRecords { sinks, ids, has_corrected, uninformed } =
            earlier.unwrap_or_else(|| SinkRecords::new(identity.run, Vec::new()));
        let mut entries = Sinks {
            entries: Vec::new(),
            identity: identity.clone(),
            ids,
            has_corrected,
            store: store.clone(),
            keys: None,
            groups: OnceCell::new(),
            is_ending: Arc::default(),
        };
        sinks.into_iter().try_for_each(|record| entries.add(record).map(drop))?;
        for Entry { record, is_uninformed, .. } in &entries.entries {
            is_uninformed.store(!record.active || uninformed.contains(&record.number), Ordering::Relaxed);
        }
        Ok(entries)
    }

    fn add(&mut self, record: SinkRecord) -> Result<usize, Error> {
        let queue = Queue::open(self.store.folder()?, record.number, self.identity.session, record.queued, |_| {});
        let queue = queue.map_err(|error| self.store.failure(error))?;
        self.entries.push(Entry {
            record,
            queue: Arc::new(queue),
            pending: Vec::new(),
            is_uninformed: Arc::new(true.into()),
            firing: Vec::new(),
            sink: None,
            worker: None,
        });
        Ok(self.entries.len() - 1)
    }

    /// The number of the last row that any queue has had.
    pub fn last_queued(&self) -> u64 {
        self.entries.iter().map(|entry| entry.queue.last()).max().unwrap_or(0)
    }

    /// What the ids of the rows start with, after the first `rows`.
    pub fn set_run(&mut self, run: u64, rows: u64) {
        self.identity.run = run;
        self.ids.restart(run, rows);
    }

    /// The ids of all the run's rows, those that are printed too.
    pub fn ids(&self) -> &RunIds {
        &self.ids
    }

    /// Whether the run has had a correction, in this process or an earlier one.
    pub fn has_corrected(&self) -> bool {
        self.has_corrected
    }

    /// Says which rules give the rows from here on. The `resolved` rows of a reload are still those of the old rules.
    pub fn follow(&mut self, rules: &Rules) {
        if !self.keys.as_ref().is_some_and(|(known, _)| std::ptr::eq(known.plan(), rules.plan())) {
            (self.keys, self.groups) = (Some((rules.clone(), AlertKeys::of(rules))), OnceCell::new());
        }
    }

    /// Says that no more rows will come, so none is to wait for others to share its message.
    pub fn hurry(&self) {
        self.is_ending.store(true, Ordering::Relaxed);
    }

    /// See [`SinkId::alerts_file`]. Its name must not start as those of the queue's own files do.
    fn alerts_file(&self, record: &SinkRecord) -> Result<PathBuf, Error> {
        Ok(self.store.folder()?.join(format!("{QUEUE_PREFIX}{}.alerts", record.number)))
    }

    /// Tells the sinks that have been adopted that no row will be a correction.
    pub fn rule_out_corrections(&mut self) {
        self.entries.iter_mut().flat_map(|entry| &mut entry.sink).for_each(|sink| sink.rule_out_corrections());
    }

    pub fn tidy(&self) -> Result<(), Error> {
        self.entries.iter().try_for_each(|entry| entry.queue.tidy()).map_err(|error| self.store.failure(error))
    }

    /// Opens this run's sinks, and matches each to an earlier queue: by its stream and URL, or else by its stream
    /// alone. So the user can correct a wrong URL and keep the rows that waited for it.
    pub fn adopt(&mut self, targets: &[Target], rules: &Rules) -> Result<(), Error> {
        self.entries.iter_mut().for_each(|entry| entry.record.active = false);
        let mut claim = |target: &Target, exactly: bool| {
            let lower = |stream: &Option<String>| stream.as_deref().map(str::to_lowercase);
            let index = self.entries.iter().position(|Entry { record, .. }| {
                !record.active
                    && lower(&record.stream) == lower(&target.stream)
                    && (!exactly || record.key == target.key())
            });
            index.inspect(|&index| self.entries[index].record.active = true)
        };
        let exact: Vec<_> = targets.iter().map(|target| claim(target, true)).collect();
        let indexes: Vec<_> =
            targets.iter().zip(exact).map(|(target, exact)| exact.or_else(|| claim(target, false))).collect();
        for (target, index) in targets.iter().zip(indexes) {
            let (stream, key, name) = (target.stream.clone(), target.key(), target.to_string());
            let number = self.entries.iter().map(|entry| entry.record.number).max().unwrap_or(0) + 1;
            let record = SinkRecord { number, stream, key, name: name.clone(), active: true, queued: 0 };
            let index = index.map_or_else(|| self.add(record), Ok)?;
            let id = SinkId {
                sink: format!("{:016x}-{}", self.identity.session, self.entries[index].record.number),
                first_run: format!("{:016x}", self.identity.first_run()),
                alerts_file: self.alerts_file(&self.entries[index].record)?,
            };
            let sink = target.open(rules, rules.outputs(), (!self.store.is_temporary()).then_some(id))?;
            let entry = &mut self.entries[index];
            entry.is_uninformed.fetch_or(entry.record.key != key, Ordering::Relaxed);
            (entry.record.key, entry.record.name, entry.sink) = (key, name, Some(sink));
        }
        for Entry { record, queue, .. } in self.entries.iter().filter(|entry| !entry.record.active) {
            if let rows @ 1.. = queue.waiting().items {
                let (rows, stream) = (counted(rows, "row"), record.stream.as_deref().unwrap_or("every stream"));
                log::warn!("no --to takes the {rows} of {stream} that waited for {}; they are kept", record.name);
            }
        }
        Ok(())
    }

    /// Has each new sink that keeps alerts begin with those that are firing, which `list` gives. Their first rows have
    /// gone elsewhere, so these have ids of their own.
    pub fn catch_up(&mut self, list: impl FnOnce() -> Result<AlertList, Error>) -> Result<(), Error> {
        let is_owed = |entry: &Entry| {
            entry.is_uninformed.load(Ordering::Relaxed) && entry.sink.as_ref().is_some_and(|sink| sink.keeps_alerts())
        };
        let Some((_, keys)) = self.keys.as_ref().filter(|_| self.entries.iter().any(is_owed)) else { return Ok(()) };
        let (alerts, run) = (list()?.firing, fresh_id());
        for entry in self.entries.iter_mut().filter(|entry| is_owed(entry)) {
            let own = (1..).zip(&alerts).filter(|(_, alert)| alert.is_sent && entry.takes(&alert.stream));
            entry.firing = own.map(|(number, alert)| Row::of_alert(run, number, alert, keys)).collect();
        }
        Ok(())
    }

    /// Starts a worker thread for each sink.
    pub fn start(&mut self, rejects: &Rejects) -> Result<(), Error> {
        // Such a list misses the rows of this run, so a later one would take resolved alerts for firing.
        for entry in self.entries.iter().filter(|it| it.sink.as_ref().is_none_or(|sink| sink.refresh_every().is_none()))
        {
            match fs::remove_file(self.alerts_file(&entry.record)?) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(self.store.failure(error)),
                _ => {}
            }
        }
        for entry in &mut self.entries {
            let Some(sink) = entry.sink.take() else { continue };
            let (name, queue) = (entry.record.name.clone(), Arc::clone(&entry.queue));
            let (is_ending, is_uninformed) = (Arc::clone(&self.is_ending), Arc::clone(&entry.is_uninformed));
            let firing = std::mem::take(&mut entry.firing);
            is_uninformed.store(!firing.is_empty(), Ordering::Relaxed);
            let worker =
                Worker { name, queue, rejects: rejects.clone(), health: Arc::default(), is_ending, is_uninformed };
            let runner = worker.clone();
            let thread = thread::Builder::new().name("sink".into()).spawn(move || runner.run(sink, firing));
            entry.worker = Some((worker, thread.map_err(|error| Error::io("cannot start a thread", error))?));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether any sink takes a stream.
    pub fn take(&self, stream: &str) -> bool {
        self.entries.iter().any(|entry| entry.takes(stream))
    }

    /// Buffers rows until [`Sinks::commit`]. The first of them is numbered `before + 1`.
    pub fn write(&mut self, output: &Output, before: u64) {
        self.has_corrected |= output.has_corrections();
        if self.entries.is_empty() {
            return;
        }
        for (number, row) in (before + 1..).zip(output.rows()) {
            let mut made = None;
            let make = || match &self.keys {
                Some((rules, keys)) => {
                    let groups = self.groups.get_or_init(|| Groups::of(rules));
                    Row::new(&self.ids, number, row).with_key(&self.ids, row, keys, groups)
                }
                None => Row::new(&self.ids, number, row),
            };
            for entry in self.entries.iter_mut().filter(|entry| entry.takes(row.stream())) {
                entry.pending.push(made.get_or_insert_with(make).clone());
            }
        }
    }

    /// Drops the buffered rows that a queue has had before, as most of those from a replay of the journal are.
    pub fn drop_known(&mut self) {
        for entry in &mut self.entries {
            let last = entry.queue.last();
            entry.pending.retain(|row| row.number > last);
        }
    }

    /// Queues the buffered rows. Their inputs must be durable, or a number could later stand for another row.
    pub fn commit(&mut self) -> Result<(), Error> {
        let added = self.entries.iter_mut().try_for_each(|entry| entry.queue.add(&std::mem::take(&mut entry.pending)));
        added.map_err(|error| self.store.failure(error))
    }

    /// Syncs the queues, and returns what a snapshot stores of them.
    pub fn records(&self) -> Result<SinkRecords, Error> {
        let record = |entry: &Entry| Ok(SinkRecord { queued: entry.queue.sync()?, ..entry.record.clone() });
        let sinks = self.entries.iter().map(record).collect::<io::Result<_>>();
        let sinks = sinks.map_err(|error| self.store.failure(error))?;
        let uninformed = self.entries.iter().filter(|entry| entry.is_uninformed.load(Ordering::Relaxed));
        let uninformed = uninformed.map(|entry| entry.record.number).collect();
        Ok(SinkRecords { sinks, ids: self.ids.clone(), has_corrected: self.has_corrected, uninformed })
    }

    pub fn statuses(&self) -> Vec<SinkStatus> {
        let status = |entry: &Entry| {
            let (worker, _) = entry.worker.as_ref()?;
            let (name, stream, waiting) =
                (entry.record.name.clone(), entry.record.stream.clone(), entry.queue.waiting());
            Some(SinkStatus { name, stream, waiting, health: worker.health().clone() })
        };
        self.entries.iter().filter_map(status).collect()
    }

    /// Stops sending. Without `--state`, the rows that are left go to a file, and that is a failure.
    pub fn close(&mut self) -> Result<(), Error> {
        self.entries.iter().for_each(|entry| entry.queue.close());
        let (start, threads) =
            (Instant::now(), self.entries.iter().filter_map(|entry| Some(&entry.worker.as_ref()?.1)));
        while start.elapsed() < LAST_SEND_TIMEOUT && !threads.clone().all(JoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(2));
        }
        let mut rescued = Vec::new();
        for entry in self.entries.iter().filter(|entry| self.store.is_temporary() && entry.queue.waiting().items > 0) {
            let path = store::rescue("unsent", |file| entry.queue.export(|row| writeln!(file, "{}", row.json())));
            let (rows, path) =
                (counted(entry.queue.waiting().items, "row"), path.map_err(|error| self.store.failure(error))?);
            rescued.push(format!("{} did not get {rows}, now in {}", entry.record.name, path.display()));
        }
        match rescued.is_empty() {
            true => Ok(()),
            false => {
                Err(Error::failed(format!("{}; with `--state DIR` the next run would send them", rescued.join("; "))))
            }
        }
    }
}
