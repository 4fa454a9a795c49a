//! Prints a run's rows, in large writes unless someone is waiting for them.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use eddyline_core::{Output, Rules};
use eddyline_formats::{Format, Printer};

use super::{OutputFile, text_file};
use crate::failure::Failure;

const BUFFERED_BYTES: usize = 64 << 10;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct RowFlags {
    /// How rows are printed: jsonl, csv or table [default: table on a terminal, csv into a .csv file, else jsonl]
    #[arg(long)]
    format: Option<Format>,

    /// Write the rows to FILE, which is replaced only if the run succeeds; a run on brokers or with --state adds to it
    #[arg(long, short, value_name = "FILE", value_parser = text_file())]
    pub output: Option<PathBuf>,
}

impl RowFlags {
    /// `-` is stdout.
    pub fn path(&self) -> &Path {
        self.output.as_deref().unwrap_or(Path::new("-"))
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or_else(|| match self.path().extension() {
            Some(extension) if extension.eq_ignore_ascii_case("csv") => Format::Csv,
            _ if self.path() == Path::new("-") && io::stdout().is_terminal() => Format::Table,
            _ => Format::Jsonl,
        })
    }

    pub fn open(&self, rules: &Rules) -> Result<RowWriter, Failure> {
        self.open_streams(rules, &|_| true)
    }

    /// Opens with columns for only some of the output streams.
    pub fn open_streams(&self, rules: &Rules, keep: &dyn Fn(&str) -> bool) -> Result<RowWriter, Failure> {
        Ok(RowWriter {
            printer: Printer::of_streams(self.format(), rules, keep),
            text: String::new(),
            file: OutputFile::create(self.path())?,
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
    pub fn write(&mut self, output: &Output) -> Result<(), Failure> {
        self.rows += output.len() as u64;
        self.printer.write(output, &mut self.text);
        if self.text.len() >= BUFFERED_BYTES { self.send() } else { Ok(()) }
    }

    /// A printer whose text can be given to [`RowWriter::write_printed`], unless the format needs to see every row.
    pub fn fork(&mut self) -> Option<Printer> {
        self.printer.fork(&mut self.text)
    }

    pub fn write_printed(&mut self, text: &str, rows: usize) -> Result<(), Failure> {
        self.rows += rows as u64;
        if text.len() < BUFFERED_BYTES {
            self.text.push_str(text);
            return if self.text.len() >= BUFFERED_BYTES { self.send() } else { Ok(()) };
        }
        self.send()?;
        self.file.write_all(text.as_bytes()).map_err(|error| self.file.failure(error))
    }

    /// Sends every row so far on its way.
    pub fn flush(&mut self) -> Result<(), Failure> {
        self.printer.flush(&mut self.text);
        self.send()
    }

    fn send(&mut self) -> Result<(), Failure> {
        let sent = self.file.write_all(self.text.as_bytes()).and_then(|()| self.file.flush());
        self.text.clear();
        sent.map_err(|error| self.file.failure(error))
    }

    /// Completes the output, and gives the number of rows.
    pub fn finish(mut self) -> Result<u64, Failure> {
        self.flush()?;
        self.file.commit().map(|()| self.rows)
    }
}
