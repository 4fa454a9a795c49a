//! Why a cell gives no instant, and the flag that would help.

use eddyline_types::wording::quoted;

use crate::error::ReadError;
use crate::settings::DateOrder;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TimeError {
    Missing,
    Unreadable,
    AgainstFormat,
    NoDate,
    NoYear,
    /// Before `--not-before`.
    TooEarly,
    OutOfRange,
    AgainstOrder(DateOrder),
    /// Day and month could be swapped.
    OrderUnknown,
    UnclearZone,
    /// The column of offsets has none for this row.
    NoOffset,
}

impl TimeError {
    /// Whether the fault is the whole file's, so that it is no use to reject the row and go on.
    pub fn is_fatal(self) -> bool {
        matches!(self, TimeError::OrderUnknown | TimeError::UnclearZone | TimeError::NoYear)
    }

    pub fn explain(self, cell: &str) -> ReadError {
        let cell = quoted(cell);
        let (flag, message) = match self {
            TimeError::Missing => ("time", "it has no time".to_owned()),
            TimeError::Unreadable => ("time", format!("{cell} is not a time")),
            TimeError::NoDate => ("time", format!("{cell} has no date; name both columns, as in `--time Date,Time`")),
            TimeError::AgainstFormat => ("time-format", format!("{cell} is not a time under `--time-format`")),
            TimeError::NoYear => {
                ("year", format!("{cell} has no year; name that of the first row, as in `--year 2026`"))
            }
            TimeError::TooEarly => (
                "not-before",
                format!("{cell} is from a clock that was not yet set; if it is true, see `--not-before`"),
            ),
            TimeError::NoOffset => ("time", format!("{cell} has no offset such as +02:00 beside it")),
            TimeError::OutOfRange => ("time-unit", format!("{cell} is outside the years 1 to 8999; see `--time-unit`")),
            TimeError::AgainstOrder(order) => {
                ("date-order", format!("{cell} is not a date under `--date-order {order}`"))
            }
            TimeError::OrderUnknown => (
                "date-order",
                format!(
                    "the day and month of {cell} cannot be told apart; say `--date-order dmy` if the day is first, `mdy` if the month is, or `ymd`"
                ),
            ),
            TimeError::UnclearZone => (
                "zone",
                format!("several zones have the abbreviation of {cell}; name yours, as in `--zone America/Chicago`"),
            ),
        };
        ReadError::settled_by(flag, message)
    }
}
