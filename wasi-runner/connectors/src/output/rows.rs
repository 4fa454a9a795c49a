//! Prints a run's rows, in large writes unless someone is waiting for them.

use std::io::Write;
use std::path::{Path, PathBuf};

use eddyline_driver::Emitted;
use eddyline_formats::{Format, Printer};
use eddyline_lang::Rules;
use eddyline_types::Output;

use super::file::OutputFile;
use super::growing;
use crate::Error;

const BUFFERED_BYTES: usize = 64 << 10;

const CSV_HEADER_START: &str = "_stream,_time";

/// Where rows are printed, and how.
#[derive(Clone, Debug)]
pub struct RowOptions {
    /// `-` is stdout.
    pub path: PathBuf,
    pub format: Format,
}

pub struct RowWriter {
    format: Format,
    /// `None` while no stream is printed.
    printer: Option<Printer>,
    /// The output streams that are not printed.
    left_out: Vec<String>,
    /// Of CSV, the header that the last rows stand under.
    header: Option<String>,
    /// What has been printed, and is not in the file yet.
    text: String,
    file: OutputFile,
    is_synced: bool,
}

impl RowWriter {
    /// The file appears whole, at [`RowWriter::finish`].
    pub fn create(options: &RowOptions) -> Result<RowWriter, Error> {
        Ok(RowWriter::new(options, OutputFile::create(&options.path)?, None))
    }

    pub fn append(options: &RowOptions) -> Result<RowWriter, Error> {
        let (path, file) = (&options.path, OutputFile::append(&options.path, false)?);
        let has_header = options.format == Format::Csv && path != Path::new("-");
        Ok(RowWriter::new(options, file, has_header.then(|| growing::last_line(path, CSV_HEADER_START)).flatten()))
    }

    fn new(RowOptions { format, .. }: &RowOptions, file: OutputFile, header: Option<String>) -> RowWriter {
        let (left_out, text) = (Vec::new(), String::new());
        RowWriter { format: *format, printer: None, left_out, header, text, file, is_synced: true }
    }

    /// Prints these rules' streams from now on. A table starts again with a header, and so does CSV if the columns differ.
    pub fn adopt(&mut self, rules: &Rules, is_printed: &dyn Fn(&str) -> bool) {
        self.printer.iter_mut().for_each(|printer| printer.flush(&mut self.text));
        let streams = rules.outputs().iter().map(|output| &output.name);
        self.left_out = streams.filter(|name| !is_printed(name)).cloned().collect();
        let prints_any = self.left_out.is_empty() || self.left_out.len() < rules.outputs().len();
        self.printer = prints_any.then(|| Printer::of_streams(self.format, rules, is_printed));
        if let (Some(printer), Format::Csv) = (&mut self.printer, self.format) {
            let mut header = String::new();
            printer.flush(&mut header);
            if self.header.as_ref() != Some(&header) {
                self.text.push_str(self.header.insert(header));
            }
        }
    }

    /// Prints rows into memory, where they stay until they are sent.
    pub fn write(&mut self, output: &Output) {
        let Some(printer) = &mut self.printer else { return };
        if self.left_out.is_empty() {
            return printer.write(output, &mut self.text);
        }
        let mut rest = output.clone();
        rest.retain_streams(|stream| self.left_out.iter().all(|left_out| left_out != stream));
        printer.write(&rest, &mut self.text);
    }

    /// A printer for another thread, whose text goes to [`RowWriter::write_emitted`]. `None` if the format needs to see
    /// every row, or some streams are not printed.
    pub fn fork(&mut self) -> Option<Printer> {
        self.printer.as_mut().filter(|_| self.left_out.is_empty())?.fork(&mut self.text)
    }

    /// [`RowWriter::write`], unless a fork has printed the rows already.
    pub fn write_emitted(&mut self, rows: Emitted<'_>) {
        match rows.text {
            Some(text) => self.text.push_str(text),
            None => self.write(rows.output),
        }
    }

    pub fn unsent_bytes(&self) -> usize {
        self.text.len()
    }

    /// Forgets all the rows, of which none may have been sent. Rules must then be adopted again.
    pub fn discard(&mut self) {
        (self.printer, self.header, self.text) = (None, None, String::new());
    }

    /// Whether there is anything to send: enough for a large write, or with `all` any row at all.
    pub fn is_due(&mut self, all: bool) -> bool {
        self.printer.iter_mut().filter(|_| all).for_each(|printer| printer.flush(&mut self.text));
        self.text.len() >= if all { 1 } else { BUFFERED_BYTES }
    }

    /// Sends the rows that are [due](RowWriter::is_due).
    pub fn send(&mut self, all: bool) -> Result<(), Error> {
        if !self.is_due(all) {
            return Ok(());
        }
        let sent = self.file.write_all(self.text.as_bytes()).and_then(|()| self.file.flush());
        self.text.clear();
        self.is_synced = false;
        sent.map_err(|error| self.file.failure(error))
    }

    /// Puts the rows that have been sent to a growing file on the disk.
    pub fn sync(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.is_synced, true) {
            return Ok(());
        }
        self.file.sync().map_err(|error| self.file.failure(error))
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.send(true).and_then(|()| self.file.commit())
    }
}
