//! What the libraries have to say on stderr, and on a terminal a status line below it. Any thread may speak.

use log::{Level, LevelFilter, Log, Metadata, Record};

struct Stderr;

pub fn start() {
    if log::set_logger(&Stderr).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

impl Log for Stderr {
    /// Other libraries are not heard, since their messages may quote a secret.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("eddyline")
    }

    fn log(&self, record: &Record<'_>) {
        let label = match record.level() {
            Level::Error => "error: ",
            Level::Warn => "warning: ",
            _ => "",
        };
        if self.enabled(record.metadata()) {
            note!("{label}{}", record.args());
        }
    }

    fn flush(&self) {}
}
