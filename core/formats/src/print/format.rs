//! The trait behind which every output format is written.

use std::fmt;

use eddyline_types::Output;

use super::ids::Marks;

/// Writes the rows of one run in one format.
pub(super) trait RowPrinter: Send + Sync {
    /// Appends rows to `out`, or holds them back. There are `marks` for all of the rows or for none.
    fn write(&mut self, output: &Output, marks: &[Marks], out: &mut String) -> fmt::Result;

    /// A printer that can write later rows on another thread, once any header has gone to `out`. `None` if the text of
    /// a row depends on other rows.
    fn fork(&mut self, out: &mut String) -> Option<Box<dyn RowPrinter>>;

    /// Appends whatever is held back.
    fn flush(&mut self, _out: &mut String) {}
}
