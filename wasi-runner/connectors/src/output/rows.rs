//! Prints a run's rows, in large writes unless someone is waiting for them.

use std::io::Write;
use std::path::PathBuf;

use eddyline_formats::{Format, Printer};
use eddyline_lang::Rules;
use eddyline_types::Output;

use super::OutputFile;
use crate::Error;

const BUFFERED_BYTES: usize = 64 << 10;

/// Where rows are printed, and how.
#[derive(Clone, Debug)]
pub struct RowOptions {
    /// `-` is stdout.
    pub path: PathBuf,
    pub format: Format,
}

impl RowOptions {
    pub fn open(&self, rules: &Rules) -> Result<RowWriter, Error> {
        self.open_streams(rules, &|_| true)
    }

    /// Opens with columns for only some of the output streams.
    pub fn open_streams(&self, rules: &Rules, keep: &dyn Fn(&str) -> bool) -> Result<RowWriter, Error> {
        Ok(RowWriter {
            printer: Printer::of_streams(self.format, rules, keep),
            text: String::new(),
            file: OutputFile::create(&self.path)?,
            rows: 0,
        })
    }
}

pub struct RowWriter {
    printer: Printer,
    text: String,
    file: OutputFile,
    rows: u64,
}

impl RowWriter {
    pub fn write(&mut self, output: &Output) -> Result<(), Error> {
        self.rows += output.len() as u64;
        self.printer.write(output, &mut self.text);
        if self.text.len() >= BUFFERED_BYTES { self.send() } else { Ok(()) }
    }

    /// A printer whose text can be given to [`RowWriter::write_printed`], unless the format needs to see every row.
    pub fn fork(&mut self) -> Option<Printer> {
        self.printer.fork(&mut self.text)
    }

    pub fn write_printed(&mut self, text: &str, rows: usize) -> Result<(), Error> {
        self.rows += rows as u64;
        if text.len() < BUFFERED_BYTES {
            self.text.push_str(text);
            return if self.text.len() >= BUFFERED_BYTES { self.send() } else { Ok(()) };
        }
        self.send()?;
        self.file.write_all(text.as_bytes()).map_err(|error| self.file.failure(error))
    }

    /// Sends every row so far on its way.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.printer.flush(&mut self.text);
        self.send()
    }

    fn send(&mut self) -> Result<(), Error> {
        let sent = self.file.write_all(self.text.as_bytes()).and_then(|()| self.file.flush());
        self.text.clear();
        sent.map_err(|error| self.file.failure(error))
    }

    /// Completes the output, and gives the number of rows.
    pub fn finish(mut self) -> Result<u64, Error> {
        self.flush()?;
        self.file.commit().map(|()| self.rows)
    }
}
