//! The rows that go to no sink, printed as they happen.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use eddyline_connectors::output::OutputFile;
use eddyline_connectors::output::growing;
use eddyline_core::{Output, Rules};
use eddyline_formats::{Format, Printer};

use super::console::Console;
use super::sinks::Sinks;
use crate::failure::Failure;
use crate::flags::RowFlags;

const HEADER_START: &str = "_stream,_time";

pub struct Printed {
    format: Format,
    /// `None` if every stream has a sink.
    printer: Option<Printer>,
    /// Of CSV, the header that the last rows stand under.
    header: Option<String>,
    text: String,
    place: Place,
}

enum Place {
    Whole(OutputFile),
    Growing(File, String),
}

impl Printed {
    pub fn open(flags: &RowFlags, growing: bool) -> Result<Printed, Failure> {
        let options = flags.options();
        let (path, format) = (options.path.as_path(), options.format);
        let (place, header) = if growing && path != Path::new("-") {
            let file = growing::append_to(path, false)?;
            let header = (format == Format::Csv).then(|| growing::last_line(path, HEADER_START)).flatten();
            (Place::Growing(file, path.display().to_string()), header)
        } else {
            (Place::Whole(OutputFile::create(path)?), None)
        };
        Ok(Printed { format, printer: None, header, text: String::new(), place })
    }

    /// Takes the columns of new rules. A table starts again with a header, and so does CSV if they differ.
    pub fn adopt(&mut self, rules: &Rules, sinks: &Sinks) {
        self.printer.iter_mut().for_each(|printer| printer.flush(&mut self.text));
        let is_printed = |stream: &str| !sinks.take(stream);
        let any = rules.outputs().iter().any(|output| is_printed(&output.name));
        self.printer = any.then(|| Printer::of_streams(self.format, rules, &is_printed));
        if let (Some(printer), Format::Csv) = (&mut self.printer, self.format) {
            let mut header = String::new();
            printer.flush(&mut header);
            if self.header.as_ref() != Some(&header) {
                self.text.push_str(self.header.insert(header));
            }
        }
    }

    pub fn write(&mut self, output: &Output, sinks: &Sinks) {
        let Some(printer) = &mut self.printer else { return };
        if sinks.is_empty() {
            return printer.write(output, &mut self.text);
        }
        let mut rest = output.clone();
        rest.retain_streams(|stream| !sinks.take(stream));
        printer.write(&rest, &mut self.text);
    }

    /// Sends every row so far on its way.
    pub fn flush(&mut self, console: &Console, sync: bool) -> Result<(), Failure> {
        self.printer.iter_mut().for_each(|printer| printer.flush(&mut self.text));
        if self.text.is_empty() {
            return Ok(());
        }
        let text = self.text.as_bytes();
        let sent = match &mut self.place {
            Place::Whole(file) => Ok(console
                .aside(|| file.write_all(text).and_then(|()| file.flush()))
                .map_err(|error| file.failure(error))?),
            Place::Growing(file, name) => {
                let is_file = || file.metadata().is_ok_and(|metadata| metadata.is_file());
                let sent =
                    (&*file).write_all(text).and_then(|()| if sync && is_file() { file.sync_data() } else { Ok(()) });
                sent.map_err(|error| Failure::io(format!("cannot write {name}"), error))
            }
        };
        self.text.clear();
        sent
    }

    /// A file that is to appear whole does so now.
    pub fn complete(self) -> Result<(), Failure> {
        if let Place::Whole(file) = self.place { Ok(file.commit()?) } else { Ok(()) }
    }
}
