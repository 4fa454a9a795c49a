//! How far a partition has been read, and where reading goes on.
//!
//! An offset means something only in the log that it came from. A topic may have been deleted and made anew, cut short
//! by an unclean election, or mirrored to another cluster. So a cursor also knows the last record, which is read again
//! and compared. If the log is another, the records' timestamps say where to go on.

use eddyline_types::Value;
use eddyline_types::wording::counted;
use serde::{Deserialize, Serialize};

use super::options::Place;

/// It is stored in a state, so its fields are part of that format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// The offset of the first record that has not been read.
    pub(super) next: i64,
    /// The offset and the hash of the last that has. The markers of transactions may lie between the two.
    pub(super) last: Option<(i64, u64)>,
    /// Records with this timestamp or a later one are taken to be unread, if the offsets are of no use.
    pub(super) since_ms: i64,
}

/// The offsets of a partition's first record, and of the first that cannot be read yet.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub start: i64,
    pub end: i64,
}

impl Cursor {
    /// Before any record, at the `offset` that a place has been found to have.
    pub(super) fn at(place: Place, offset: i64, now_ms: i64) -> Cursor {
        let since_ms = match place {
            Place::Start => 0,
            Place::Time(ms) => ms,
            Place::End => now_ms,
        };
        Cursor { next: offset, last: None, since_ms }
    }

    /// That of the last record.
    pub fn offset(&self) -> Option<i64> {
        self.last.map(|(offset, _)| offset)
    }

    /// Says that its offsets are those of another log.
    pub(super) fn invalidate(&mut self) {
        self.next = i64::MAX;
    }

    /// If reading cannot go on at its offset: where it does, and what has been lost.
    pub(super) fn displaced(&self, partition: i32, extent: Extent) -> Option<(Place, String)> {
        if self.next > extent.end {
            let since = Value::Time(self.since_ms.saturating_mul(1000));
            let loss = format!(
                "partition {partition} is not the log that was being read, as when a topic is made anew, so messages \
                 may be lost; reading goes on with those written since {since}"
            );
            return Some((Place::Time(self.since_ms), loss));
        }
        let lost = u64::try_from(extent.start - self.next).ok().filter(|&lost| lost > 0)?;
        let lost = counted(lost, "message");
        Some((Place::Start, format!("partition {partition} has dropped up to {lost} unread; keep them for longer")))
    }

    /// The offset to fetch from: that of the last record if the log still has it.
    pub(super) fn fetch_from(&self, extent: Extent) -> i64 {
        self.offset().filter(|&offset| offset >= extent.start).unwrap_or(self.next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_holds_while_the_log_has_its_offset() {
        let cursor = Cursor { next: 10, last: Some((8, 77)), since_ms: 5000 };
        let resumed = |start, end| {
            let extent = Extent { start, end };
            cursor.displaced(0, extent).ok_or(cursor.fetch_from(extent))
        };
        assert_eq!([resumed(0, 10), resumed(8, 20), resumed(9, 20), resumed(10, 10)], [8, 8, 10, 10].map(Err));
        assert!(matches!(resumed(13, 20), Ok((Place::Start, loss)) if loss.contains("up to 3 messages")));
        assert!(matches!(resumed(0, 9), Ok((Place::Time(5000), loss)) if loss.contains("1970-01-01T00:00:05Z")));
    }
}
