//! Bytes to events, and rows to text. Nothing here does I/O, so the command line and the page read a file alike.
//!
//! A [`Reader`] is fed bytes in chunks of any size. It decodes them, works out the file's shape from a sample, and
//! then gives batches of events and the rows that it rejects. What it detected is in its [`Report`], and each detection
//! can be overruled in the [`Settings`]. [`read_events`] does all that for a file in memory.
//!
//! In order: `decode` gives text, `syntax` cuts it into cells, through one of the `decoders` if it is neither CSV nor
//! JSON, `detect` tries ways to read a sample, and `rows` makes
//! events, with `times` for their instants and `columns`, `field` and `numbers` for their fields. `reader` drives them
//! all. [`Messages`] reads a broker's payloads with the same parts.

mod charset;
mod columns;
mod csv;
mod decode;
mod decoders;
mod detect;
mod error;
mod fence;
mod field;
mod gather;
mod json;
mod lateness;
mod line_ends;
mod message;
mod numbers;
mod own_time;
mod payload;
mod print;
mod reader;
mod record;
mod report;
mod rows;
mod settings;
mod syntax;
#[cfg(test)]
mod tests;
mod time_field;
mod times;
mod units;
mod whole;

pub use decode::{decode, decode_text, plain_text};
pub use detect::Content;
pub use error::ReadError;
pub use fence::fence_of;
pub use gather::{DEEPEST, Gatherer};
pub use json::Part;
pub use message::{Event, FieldConvention, Messages, TIME_FIELD, Timing};
pub use message::{MOST_FIELDS, OWN_KEYS};
pub use print::{Format, Printer, write_csv_record, write_csv_text};
pub use reader::{Progress, Reader};
pub use report::{ColumnReport, Finding, Preview, Reject, Report};
pub use settings::{DateOrder, Decimal, FLAGS, Flag, InputFormat, ReadLimits, Settings, TimeUnit};
pub use times::parse_instant;
pub use whole::MOST_CELLS;
pub use whole::{Data, inspect, read_events, read_table};
