//! Writes rows for `Event.java` and `RowFormat.java` to read.
//!
//! Rows that follow each other and have one *shape*, which is a stream and the names of its fields, go as a block: the
//! number of the shape, the number of rows, their times and their columns. Where a shape's number has not come yet, the
//! shape follows it.

use std::ops::Range;

use eddyline_cluster::wire::Writer;
use eddyline_types::data::{Cells, JsonLines, Layout};
use eddyline_types::{Batch, Output, Text, Value};

#[derive(Default)]
pub struct RowWriter {
    out: Writer,
    shapes: usize,
    /// For the rows whose fields are their own: the last shape, and its number.
    last: Option<(Text, Vec<Text>, usize)>,
    json: JsonLines,
    text: String,
}

impl RowWriter {
    pub fn events(&mut self, events: &Batch) -> Vec<u8> {
        for (row, &time_us) in events.times().iter().enumerate() {
            let fields = events.fields(row).map(|(name, value)| (name.clone(), value));
            self.irregular(events.stream(row), time_us, fields.collect());
        }
        self.finish()
    }

    pub fn rows(&mut self, output: &Output) -> Vec<u8> {
        let (tables, mut shapes) = (output.tables(), vec![None; output.tables().len()]);
        if matches!(tables, [(layout, _)] if layout.rest.is_none()) {
            self.block(output, 0, 0..output.len(), &mut shapes);
            return self.finish();
        }
        let mut rows = output.positions().zip(output.rows()).peekable();
        while let Some(((table, first), row)) = rows.next() {
            if tables[table].0.rest.is_some() {
                // The first two are the stream and the time.
                self.irregular(row.stream(), row.time(), row.columns().skip(2).collect());
            } else {
                let more = std::iter::from_fn(|| rows.next_if(|((next, _), _)| *next == table)).count();
                self.block(output, table, first..first + 1 + more, &mut shapes);
            }
        }
        self.finish()
    }

    /// Each row is its time, and its line of JSON as bytes.
    pub fn json(&mut self, output: &Output) -> Vec<u8> {
        self.text.clear();
        // Writing to a string cannot fail.
        let _ = self.json.write(output, &mut self.text);
        for (row, line) in output.rows().zip(self.text.split('\n')) {
            self.out.long(row.time());
            self.out.bytes(line.as_bytes());
        }
        self.finish()
    }

    /// `shapes` has the number of each table's shape, once that has been written.
    fn block(&mut self, output: &Output, table: usize, range: Range<usize>, shapes: &mut [Option<usize>]) {
        let (layout, rows) = &output.tables()[table];
        match shapes[table] {
            Some(shape) => self.out.count(shape),
            None => {
                let names: Vec<Text> = named_columns(layout).map(|(name, _)| name.into()).collect();
                shapes[table] = Some(self.new_shape(&layout.stream, &names));
            }
        }
        self.out.count(range.len());
        self.out.integers(rows.stamps[range.clone()].iter().map(|stamp| stamp.time));
        for (_, column) in named_columns(layout) {
            match column {
                Some(column) => self.out.column(rows.columns[column].cells(), range.clone()),
                None => self.out.column(Cells::Float(&[f64::NAN]), range.clone().map(|_| 0)),
            }
        }
    }

    fn irregular(&mut self, stream: &str, time_us: i64, fields: Vec<(Text, Value)>) {
        let (names, values): (Vec<Text>, Vec<Value>) = fields.into_iter().unzip();
        match &self.last {
            Some((last, known, shape)) if last == stream && *known == names => self.out.count(*shape),
            _ => {
                let shape = self.new_shape(&stream.into(), &names);
                self.last = Some((stream.into(), names, shape));
            }
        }
        self.out.count(1);
        self.out.integers([time_us].into_iter());
        (0..values.len()).for_each(|field| self.out.column(Cells::Any(&values), field..field + 1));
    }

    fn new_shape(&mut self, stream: &Text, names: &[Text]) -> usize {
        self.out.count(self.shapes);
        self.out.text(stream);
        self.out.count(names.len());
        names.iter().for_each(|name| self.out.text(name));
        self.shapes += 1;
        self.shapes - 1
    }

    fn finish(&mut self) -> Vec<u8> {
        (self.shapes, self.last) = (0, None);
        self.out.finish()
    }
}

/// The fields in the order that they print, each with the column that fills it.
fn named_columns(layout: &Layout) -> impl Iterator<Item = (&str, Option<usize>)> {
    let own = [("_start", layout.start), ("_alert", layout.alert)].into_iter().filter(|(_, column)| column.is_some());
    own.chain(layout.fields.iter().map(|(name, column)| (name.as_str(), *column)))
}
