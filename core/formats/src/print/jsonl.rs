//! JSON Lines. The writer is in `eddyline-types`, since a [`Row`](eddyline_types::Row) displays as the same text.

use std::fmt;

use eddyline_types::Output;
use eddyline_types::data::JsonLines;

use super::format::RowPrinter;

impl RowPrinter for JsonLines {
    fn write(&mut self, output: &Output, out: &mut String) -> fmt::Result {
        JsonLines::write(self, output, out)
    }

    fn fork(&mut self, _: &mut String) -> Option<Box<dyn RowPrinter>> {
        Some(Box::new(self.clone()))
    }
}
