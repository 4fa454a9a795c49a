//! Measures the journal and the queue against the same two things built on SQLite. It needs Linux, for `/proc`.
//!
//! ```sh
//! cargo bench -p eddyline-service --bench disk
//! ```
//!
//! Both sides get the same batches, encode them alike, and sync at the same points. SQLite is tuned for the job: WAL,
//! an exclusive lock, cached statements, and one transaction and one blob for each batch, which costs it less than a
//! row for each item. It runs with two page sizes, and each ratio is against the better of them. The sides take turns,
//! and each figure is the median of their runs. The files go in Cargo's `target/tmp`, since `/tmp` may be held in
//! memory.

use std::path::Path;
use std::time::Instant;
use std::{array, fs};

use eddyline_connectors::sink::Row;
use eddyline_service::disk::{Journal, Queue, Waiting};
use eddyline_types::Value;
use rusqlite::{Connection, params};

const RUNS: usize = 5;

/// A run takes a snapshot each time that the journal reaches this size. That empties the journal and syncs the queues.
const SNAPSHOT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Job {
    /// Each batch is a round, and is synced.
    Journal,
    /// A sink's queue. Each batch is read and settled before the next is added.
    SinkUp,
    /// A sink's queue. All the batches are added before any is read.
    SinkDown,
    /// As `SinkDown`, but each batch is synced.
    Spool,
}

/// A name, a job, the rows in a batch, and the number of batches.
const CASES: [(&str, Job, usize, usize); 9] = [
    ("journal", Job::Journal, 1, 1500),
    ("journal", Job::Journal, 100, 700),
    ("journal", Job::Journal, 5000, 60),
    ("queue, sink up", Job::SinkUp, 1, 20_000),
    ("queue, sink up", Job::SinkUp, 100, 2000),
    ("queue, sink up", Job::SinkUp, 1000, 300),
    ("queue, sink down", Job::SinkDown, 1, 20_000),
    ("queue, sink down", Job::SinkDown, 1000, 300),
    ("spool", Job::Spool, 100, 700),
];

trait Log {
    fn add(&mut self, rows: &[Row], sync: bool);

    /// Does what a snapshot asks of it.
    fn snapshot(&mut self);

    /// Reads and settles about a megabyte of rows, and returns their number.
    fn consume(&mut self) -> usize;
}

/// With the number of the next entry.
impl Log for (Journal, u64) {
    fn add(&mut self, rows: &[Row], sync: bool) {
        self.0.append(self.1, &rows, sync).unwrap();
        self.1 += 1;
    }

    fn snapshot(&mut self) {
        self.0.clear().unwrap();
    }

    fn consume(&mut self) -> usize {
        unreachable!("a journal is read only after a crash")
    }
}

impl Log for Queue<Row> {
    fn add(&mut self, rows: &[Row], sync: bool) {
        Queue::add(self, rows).unwrap();
        if sync {
            self.sync().unwrap();
        }
    }

    fn snapshot(&mut self) {
        self.sync().unwrap();
    }

    fn consume(&mut self) -> usize {
        let (rows, mut gone) = (self.next().unwrap(), Waiting::default());
        rows.iter().for_each(|row| gone.add(row));
        self.settle(gone, rows.last().unwrap().number).unwrap();
        rows.len()
    }
}

struct Sqlite {
    connection: Connection,
    job: Job,
    syncs: bool,
}

impl Sqlite {
    fn open(folder: &Path, job: Job, page_bytes: usize) -> Sqlite {
        let connection = Connection::open(folder.join("log.db")).unwrap();
        // Each checkpoint costs syncs, so a sink's queue has few. Where every commit is synced anyway, a short WAL is
        // better, since writing over it costs less than making it longer.
        let wal_bytes = if matches!(job, Job::Journal | Job::Spool) { 4 << 20 } else { 16 << 20 };
        let setup = format!(
            "PRAGMA page_size = {page_bytes}; PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = {}; PRAGMA cache_size = -16384;
            PRAGMA secure_delete = OFF; CREATE TABLE log (last INTEGER PRIMARY KEY, batch BLOB NOT NULL);",
            wal_bytes / page_bytes
        );
        connection.execute_batch(&setup).unwrap();
        Sqlite { connection, job, syncs: false }
    }

    /// In WAL mode, `FULL` syncs each commit. `NORMAL` does not, and a power cut then loses the last commits but
    /// damages nothing, as it is with our files.
    fn set_syncs(&mut self, syncs: bool) {
        if std::mem::replace(&mut self.syncs, syncs) != syncs {
            self.connection.pragma_update(None, "synchronous", if syncs { "FULL" } else { "NORMAL" }).unwrap();
        }
    }
}

impl Log for Sqlite {
    fn add(&mut self, rows: &[Row], sync: bool) {
        self.set_syncs(sync);
        let (last, batch) = (rows.last().unwrap().number as i64, postcard::to_stdvec(rows).unwrap());
        self.connection.prepare_cached("INSERT INTO log VALUES (?, ?)").unwrap().execute(params![last, batch]).unwrap();
    }

    fn snapshot(&mut self) {
        match self.job {
            Job::Journal => self.connection.execute_batch("DELETE FROM log").unwrap(),
            Job::SinkUp | Job::SinkDown => self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").unwrap(),
            Job::Spool => {}
        }
    }

    fn consume(&mut self) -> usize {
        self.set_syncs(false);
        let (mut rows, mut bytes) = (Vec::new(), 0);
        let mut select = self.connection.prepare_cached("SELECT batch FROM log ORDER BY last").unwrap();
        let mut batches = select.query([]).unwrap();
        while bytes < 1 << 20
            && let Some(batch) = batches.next().unwrap()
        {
            let batch = batch.get_ref(0).unwrap().as_blob().unwrap();
            rows.extend(postcard::from_bytes::<Vec<Row>>(batch).unwrap());
            bytes += batch.len();
        }
        drop(batches);
        let last = rows.last().unwrap().number as i64;
        self.connection.prepare_cached("DELETE FROM log WHERE last <= ?").unwrap().execute([last]).unwrap();
        rows.len()
    }
}

/// Nanoseconds of wall time; nanoseconds of processor time, the kernel's included; bytes passed to `write`; and bytes
/// of the pages that go to the device, without the file system's own records.
type Cost = [f64; 4];

fn measure(work: impl FnOnce()) -> Cost {
    let read = |file: &str, label: &str| -> f64 {
        let text = fs::read_to_string(format!("/proc/thread-self/{file}")).expect("this benchmark needs Linux");
        let rest = text.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    };
    // The kernel brings a thread's processor time up to date when it yields.
    let counters = || {
        std::thread::yield_now();
        [read("schedstat", ""), read("io", "wchar:"), read("io", "write_bytes:") - read("io", "cancelled_write_bytes:")]
    };
    let (before, start) = (counters(), Instant::now());
    work();
    let (wall, after) = (start.elapsed(), counters());
    [wall.as_nanos() as f64, after[0] - before[0], after[1] - before[1], after[2] - before[2]]
}

fn run(log: &mut dyn Log, job: Job, rows: &[Row], batch_rows: usize) {
    let (mut consumed, mut bytes) = (0, 0);
    for batch in rows.chunks(batch_rows) {
        log.add(batch, matches!(job, Job::Journal | Job::Spool));
        if job == Job::SinkUp {
            consumed += log.consume();
        }
        bytes += batch.len() * batch[0].json().len();
        if bytes > SNAPSHOT_BYTES {
            log.snapshot();
            bytes = 0;
        }
    }
    if job == Job::SinkDown {
        // An outage lasts long enough for all its rows to reach the disk.
        log.snapshot();
    }
    if job != Job::Journal {
        while consumed < rows.len() {
            consumed += log.consume();
        }
        assert_eq!(consumed, rows.len());
    }
    // So that neither side leaves writing for later.
    log.snapshot();
}

/// A row of about 140 bytes.
fn row(number: u64) -> Row {
    let fields = [
        ("_stream", "too_warm".into()),
        ("_time", Value::Time(1_767_225_600_000_000 + 1000 * number as i64)),
        ("sensor", format!("fridge-{}", number % 1000).into()),
        ("mean_temp", Value::Float(8.0 + (number % 977) as f64 / 97.0)),
    ];
    Row::of_fields(1, number, fields.map(|(name, value)| (name.into(), value)).into())
}

fn median(runs: &[Cost], measure: usize) -> f64 {
    let mut values: Vec<f64> = runs.iter().map(|cost| cost[measure]).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    println!("Ours for each row, and SQLite's cost as a multiple of ours.");
    println!(
        "{:<17} {:>10} {:>20} {:>20} {:>20} {:>20}",
        "", "batch", "wall time", "processor time", "written", "to the device"
    );
    for (name, job, batch_rows, batches) in CASES {
        let rows: Vec<Row> = (1..=(batch_rows * batches) as u64).map(row).collect();
        let page_sizes = if batch_rows == 1 { [1 << 10, 4 << 10] } else { [4 << 10, 64 << 10] };
        let mut sides: [Vec<Cost>; 3] = Default::default();
        for _ in 0..RUNS {
            for (side, costs) in sides.iter_mut().enumerate() {
                let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
                let path = folder.path();
                let mut log: Box<dyn Log> = match (side, job) {
                    (0, Job::Journal) => {
                        Box::new((Journal::open(&path.join("log"), path.join("synced"), 1).unwrap(), 0))
                    }
                    (0, _) => Box::new(Queue::<Row>::open(path, 1, 1, 0, |_| {}).unwrap()),
                    _ => Box::new(Sqlite::open(path, job, page_sizes[side - 1])),
                };
                costs.push(measure(|| run(&mut *log, job, &rows, batch_rows)));
            }
        }
        let [wall, processor, written, device] = array::from_fn(|measure| {
            let [ours, small_pages, large_pages] = sides.each_ref().map(|runs| median(runs, measure));
            let unit = ["ns", "ns", "B", "B"][measure];
            format!("{:.0} {unit} {:>6.2}×", ours / rows.len() as f64, small_pages.min(large_pages) / ours)
        });
        println!("{name:<17} {batch_rows:>10} {wall:>20} {processor:>20} {written:>20} {device:>20}");
    }
}
