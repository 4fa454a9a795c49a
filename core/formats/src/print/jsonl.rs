//! JSON Lines. The writer is in `eddyline-types`, since a [`Row`](eddyline_types::Row) displays as the same text.

use std::fmt;

use eddyline_types::Output;
use eddyline_types::data::JsonLines;

use super::format::RowPrinter;
use super::ids::Marks;

impl RowPrinter for JsonLines {
    fn write(&mut self, output: &Output, marks: &[Marks], out: &mut String) -> fmt::Result {
        if marks.is_empty() {
            return JsonLines::write(self, output, out);
        }
        output.rows().zip(marks).try_for_each(|(row, marks)| marks.write_json(row, out).map(|()| out.push('\n')))
    }

    fn fork(&mut self, _: &mut String) -> Option<Box<dyn RowPrinter>> {
        Some(Box::new(self.clone()))
    }
}
