//! How far the sinks' queues may grow before the input is held back.
//!
//! Holding the input back stops new rows for every sink, so by default the queue of a sink that is down may grow until
//! the disk is nearly full. Files can wait at no cost, so they are also held back for a sink that is merely slow.

use std::time::{Duration, Instant};

use eddyline_lab::results::words;
use eddyline_types::wording::counted;

use super::status::SinkStatus;
use crate::identity::SourceKind;
use crate::store::{Disk, Store};

/// How far files are read ahead of a sink that is up.
const READ_AHEAD_BYTES: u64 = 256 << 20;

/// A queue below this size is not blamed for a full disk.
const SMALL_BYTES: u64 = 1 << 20;

/// A queue is warned of at this size, and each time that it doubles.
const FIRST_WARNING_BYTES: u64 = 4 << 20;

/// A queue that drains slowly is full again and again, which is said at most this often.
const WARN_EVERY: Duration = Duration::from_secs(300);

pub struct Backpressure {
    /// From `--max-queue`.
    max_bytes: Option<u64>,
    kind: SourceKind,
    store: Store,
    /// For each sink, the size at which its queue is next warned of.
    warn_at_bytes: Vec<u64>,
    pub is_full: bool,
    /// When a full queue was last warned of.
    warned: Option<Instant>,
}

impl Backpressure {
    pub fn new(max_bytes: Option<u64>, kind: SourceKind, store: &Store) -> Backpressure {
        Backpressure { max_bytes, kind, store: store.clone(), warn_at_bytes: Vec::new(), is_full: false, warned: None }
    }

    /// Sets [`Backpressure::is_full`] from the sizes of the queues and the free space, and returns any warnings.
    pub fn update(&mut self, sinks: &[SinkStatus]) -> Vec<String> {
        let is_any_long = sinks.iter().any(|sink| sink.waiting.bytes >= SMALL_BYTES);
        self.update_with(sinks, is_any_long.then(|| self.store.disk()).flatten())
    }

    fn update_with(&mut self, sinks: &[SinkStatus], disk: Option<Disk>) -> Vec<String> {
        let mut warnings = self.growth_warnings(sinks, disk);
        let limit = |sink: &SinkStatus| self.max_bytes.or(self.is_reading_ahead(sink).then_some(READ_AHEAD_BYTES));
        let over = sinks.iter().find(|sink| limit(sink).is_some_and(|max| sink.waiting.bytes >= max));
        let is_disk_full = disk.is_some_and(|disk| disk.free_bytes < disk.reserve_bytes);
        let warning = match (sinks.iter().max_by_key(|sink| sink.waiting.bytes), over) {
            (Some(SinkStatus { name, .. }), _) if is_disk_full => {
                Some(format!("the disk has no more room for the queue of {name}, so the input waits"))
            }
            (_, Some(SinkStatus { name, health, .. })) if health.down.is_some() && self.kind != SourceKind::Files => {
                Some(format!("the queue of {name} is full (`--max-queue`), so the input waits"))
            }
            _ => None,
        };
        self.is_full = is_disk_full || over.is_some();
        if warning.is_some() && self.warned.is_none_or(|then| then.elapsed() >= WARN_EVERY) {
            self.warned = Some(Instant::now());
            warnings.extend(warning.map(|warning| format!("{warning}, and no sink gets new rows")));
        }
        warnings
    }

    fn is_reading_ahead(&self, sink: &SinkStatus) -> bool {
        self.kind == SourceKind::Files && sink.health.down.is_none()
    }

    fn growth_warnings(&mut self, sinks: &[SinkStatus], disk: Option<Disk>) -> Vec<String> {
        self.warn_at_bytes.resize(sinks.len(), FIRST_WARNING_BYTES);
        let mut warnings = Vec::new();
        for (index, sink @ SinkStatus { name, waiting, .. }) in sinks.iter().enumerate() {
            if waiting.bytes < SMALL_BYTES {
                self.warn_at_bytes[index] = FIRST_WARNING_BYTES;
            } else if waiting.bytes >= self.warn_at_bytes[index] && !self.is_reading_ahead(sink) {
                self.warn_at_bytes[index] = 2 * waiting.bytes;
                let (rows, size) = (counted(waiting.items, "row"), words::bytes(waiting.bytes));
                let free = disk.map(|disk| format!(", and the disk has {} free", words::bytes(disk.free_bytes)));
                warnings.push(format!("the queue of {name} has grown to {rows}, {size}{}", free.unwrap_or_default()));
            }
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::Waiting;
    use crate::sinks::status::Health;

    /// Whether the input is held back, and how many warnings there are.
    fn update(backpressure: &mut Backpressure, is_down: bool, queue_mib: u64, free_mib: u64) -> (bool, usize) {
        let health = Health { down: is_down.then(|| (Instant::now(), String::new())), ..Health::default() };
        let waiting = Waiting { items: 1, bytes: queue_mib << 20 };
        let sink = SinkStatus { name: String::new(), stream: None, waiting, health };
        let warnings =
            backpressure.update_with(&[sink], Some(Disk { free_bytes: free_mib << 20, reserve_bytes: 100 << 20 }));
        (backpressure.is_full, warnings.len())
    }

    #[test]
    fn a_queue_grows_until_the_disk_is_nearly_full_and_is_warned_of_as_it_doubles() {
        let backpressure = &mut Backpressure::new(None, SourceKind::Brokers, &Store::new(None));
        let seen = [(3, 900), (4, 900), (7, 900), (800, 100), (801, 99), (801, 99), (801, 500)];
        let want = [(false, 0), (false, 1), (false, 0), (false, 1), (true, 1), (true, 0), (false, 0)];
        assert_eq!(seen.map(|(queue_mib, free_mib)| update(backpressure, true, queue_mib, free_mib)), want);
    }

    #[test]
    fn files_wait_for_a_sink_that_is_slow_and_not_for_one_that_is_down() {
        let backpressure = &mut Backpressure::new(None, SourceKind::Files, &Store::new(None));
        assert_eq!([false, true].map(|is_down| update(backpressure, is_down, 256, 900)), [(true, 0), (false, 1)]);
    }
}
