//! What the libraries have to say on stderr, and on a terminal a status line below it. Any thread may speak.

use std::sync::OnceLock;

use eddyline_service::{Status, StatusLine};
use indicatif::{ProgressBar, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::failure::harmless;
use crate::summary;

static STATUS_LINE: OnceLock<ProgressBar> = OnceLock::new();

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
            let say = || note!("{label}{}", harmless(&record.args().to_string()));
            STATUS_LINE.get().map_or_else(say, |line| line.suspend(say));
        }
    }

    fn flush(&self) {}
}

/// Clears its line when it is dropped.
struct Line(&'static ProgressBar);

/// `None` unless stderr is a terminal.
pub fn status_line() -> Option<Box<dyn StatusLine>> {
    let style = ProgressStyle::with_template("{wide_msg}").expect("the template is sound");
    let line = Some(ProgressBar::new_spinner().with_style(style)).filter(|line| !line.is_hidden())?;
    Some(Box::new(Line(STATUS_LINE.get_or_init(|| line))))
}

impl StatusLine for Line {
    fn show(&self, status: &Status, events_per_second: f64) {
        self.0.set_message(summary::status_line(status, events_per_second));
    }

    fn suspend(&self, print: &mut dyn FnMut()) {
        self.0.suspend(print);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
