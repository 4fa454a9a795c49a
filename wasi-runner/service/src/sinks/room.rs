//! How far the sinks' queues may grow before the input is held back.
//!
//! Holding back silences every sink, so by default one that is down has all the room on the disk. Files can wait at no
//! cost, so they are also held back for a sink that is merely slow.

use std::time::{Duration, Instant};

use eddyline_lab::results::words;
use eddyline_types::wording::counted;

use super::SinkStatus;
use crate::state::SourceKind;
use crate::store::{Disk, Store};

/// How far files are read ahead of a sink that is up.
const AHEAD_BYTES: u64 = 256 << 20;

/// A smaller queue is not what has filled a disk.
const SLIGHT_BYTES: u64 = 1 << 20;

/// A queue is warned of at this size, and each time that it doubles.
const NOTABLE_BYTES: u64 = 4 << 20;

/// A queue that drains slowly is full again and again, which is said at most this often.
const WARN_EVERY: Duration = Duration::from_secs(300);

pub struct Room {
    /// From `--max-queue`.
    most_bytes: Option<u64>,
    kind: SourceKind,
    store: Store,
    /// For each sink, the size at which its queue is next warned of.
    notable: Vec<u64>,
    pub is_full: bool,
    /// When that was last said.
    warned: Option<Instant>,
}

impl Room {
    pub fn new(most_bytes: Option<u64>, kind: SourceKind, store: &Store) -> Room {
        Room { most_bytes, kind, store: store.clone(), notable: Vec::new(), is_full: false, warned: None }
    }

    /// Finds whether there is room for more rows, and gives warnings as it runs out.
    pub fn look(&mut self, sinks: &[SinkStatus]) -> Vec<String> {
        let is_any_long = sinks.iter().any(|sink| sink.waiting.bytes >= SLIGHT_BYTES);
        self.judge(sinks, is_any_long.then(|| self.store.disk()).flatten())
    }

    fn judge(&mut self, sinks: &[SinkStatus], disk: Option<Disk>) -> Vec<String> {
        let mut warnings = self.growth(sinks, disk);
        let limit = |sink: &SinkStatus| self.most_bytes.or(self.is_reading_ahead(sink).then_some(AHEAD_BYTES));
        let over = sinks.iter().find(|sink| limit(sink).is_some_and(|most| sink.waiting.bytes >= most));
        let is_cramped = disk.is_some_and(|disk| disk.free_bytes < disk.reserve_bytes);
        let warning = match (sinks.iter().max_by_key(|sink| sink.waiting.bytes), over) {
            (Some(SinkStatus { name, .. }), _) if is_cramped => {
                Some(format!("the disk has no more room for the queue of {name}, so the input waits"))
            }
            (_, Some(SinkStatus { name, health, .. })) if health.down.is_some() && self.kind != SourceKind::Files => {
                Some(format!("the queue of {name} is full (`--max-queue`), so the input waits"))
            }
            _ => None,
        };
        self.is_full = is_cramped || over.is_some();
        if warning.is_some() && self.warned.is_none_or(|then| then.elapsed() >= WARN_EVERY) {
            self.warned = Some(Instant::now());
            warnings.extend(warning.map(|warning| format!("{warning}, and no sink gets new rows")));
        }
        warnings
    }

    fn is_reading_ahead(&self, sink: &SinkStatus) -> bool {
        self.kind == SourceKind::Files && sink.health.down.is_none()
    }

    fn growth(&mut self, sinks: &[SinkStatus], disk: Option<Disk>) -> Vec<String> {
        self.notable.resize(sinks.len(), NOTABLE_BYTES);
        let mut warnings = Vec::new();
        for (place, sink @ SinkStatus { name, waiting, .. }) in sinks.iter().enumerate() {
            if waiting.bytes < SLIGHT_BYTES {
                self.notable[place] = NOTABLE_BYTES;
            } else if waiting.bytes >= self.notable[place] && !self.is_reading_ahead(sink) {
                self.notable[place] = 2 * waiting.bytes;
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
    use crate::queue::Waiting;
    use crate::sinks::Health;

    /// Whether the input is held back, and how many warnings there are.
    fn look(room: &mut Room, is_down: bool, queue_mib: u64, free_mib: u64) -> (bool, usize) {
        let health = Health { down: is_down.then(|| (Instant::now(), String::new())), ..Health::default() };
        let waiting = Waiting { items: 1, bytes: queue_mib << 20 };
        let sink = SinkStatus { name: String::new(), stream: None, waiting, health };
        let warnings = room.judge(&[sink], Some(Disk { free_bytes: free_mib << 20, reserve_bytes: 100 << 20 }));
        (room.is_full, warnings.len())
    }

    #[test]
    fn a_queue_grows_until_the_disk_is_nearly_full_and_is_warned_of_as_it_doubles() {
        let room = &mut Room::new(None, SourceKind::Brokers, &Store::new(None));
        let seen = [(3, 900), (4, 900), (7, 900), (800, 100), (801, 99), (801, 99), (801, 500)];
        let want = [(false, 0), (false, 1), (false, 0), (false, 1), (true, 1), (true, 0), (false, 0)];
        assert_eq!(seen.map(|(queue_mib, free_mib)| look(room, true, queue_mib, free_mib)), want);
    }

    #[test]
    fn files_wait_for_a_sink_that_is_slow_and_not_for_one_that_is_down() {
        let room = &mut Room::new(None, SourceKind::Files, &Store::new(None));
        assert_eq!([false, true].map(|is_down| look(room, is_down, 256, 900)), [(true, 0), (false, 1)]);
    }
}
