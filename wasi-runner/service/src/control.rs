//! How the program around a run steers it and watches it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::status::Status;

#[derive(Default)]
pub struct Control {
    /// Set it to end the run after one more round.
    pub stop: Arc<AtomicBool>,
    /// Set it to have the rules and the tables read again. The run clears it.
    pub reload: Arc<AtomicBool>,
    pub status_line: Option<Box<dyn StatusLine>>,
    /// It is called with the console's address, once that takes connections.
    pub on_console: Option<fn(SocketAddr)>,
}

/// A line on a terminal that shows how the run is doing.
pub trait StatusLine {
    fn show(&self, status: &Status, events_per_second: f64);

    /// Takes the line away while rows are printed.
    fn suspend(&self, print: &mut dyn FnMut());
}

impl Control {
    pub(crate) fn should_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// True once for each request.
    pub(crate) fn should_reload(&self) -> bool {
        self.reload.swap(false, Ordering::Relaxed)
    }
}
