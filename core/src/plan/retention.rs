//! Which rows a window holds, and when it reports.

use super::Calendar;

/// Durations are in microseconds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Keep {
    /// Reports on each row.
    Sliding(Retention),
    /// Reports and starts again at this many rows.
    Rows(u64),
    /// Reports [start, end) at each end.
    Clock(Calendar),
    /// Reports [T − length, T) at each multiple T of the period.
    Hop { length: i64, period: i64 },
    /// Reports once no row has come for this long.
    Session(i64),
}

/// A row is held while every cap and the expiry would each hold it alone. With neither, it is held for ever.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Retention {
    pub caps: Vec<Cap>,
    pub expiry: Option<Expiry>,
}

/// Holds the newest `rows` for each value of the `key` columns.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cap {
    pub rows: u64,
    pub key: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expiry {
    After(i64),
    Clock(Calendar),
}

impl Expiry {
    /// When a row of this time leaves. Later rows never leave earlier.
    #[inline]
    pub fn of(&self, time: i64) -> i64 {
        match self {
            Expiry::After(us) => time + us,
            Expiry::Clock(calendar) => calendar.bounds(time).1,
        }
    }
}

impl Keep {
    /// `is_full()`, for a group of `held` rows that has had rows for `unbroken_us`.
    pub fn is_full(&self, held: u64, unbroken_us: i64) -> bool {
        match self {
            Keep::Sliding(Retention { caps, expiry }) => {
                caps.iter().any(|cap| held >= cap.rows)
                    || matches!(expiry, Some(Expiry::After(length)) if held > 0 && unbroken_us >= *length)
            }
            Keep::Rows(rows) => held >= *rows,
            Keep::Hop { length, .. } => unbroken_us >= *length,
            Keep::Clock(_) | Keep::Session(_) => true,
        }
    }

    /// Whether it reports at deadlines.
    pub fn closes_by_time(&self) -> bool {
        matches!(self, Keep::Clock(_) | Keep::Hop { .. } | Keep::Session(_))
    }
}
