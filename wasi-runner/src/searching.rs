//! Runs a search of `tune` or `learn`, with its progress on show and Ctrl-C to end it early.

use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering;
use std::time::Instant;

use eddyline_core::learn::Search;

use crate::commands::bench::progress::{LOG_EVERY, progress_bar};
use crate::failure::Failure;
use crate::signals::Signals;

const BAR_STEPS: u64 = 1000;

/// The result, and how the command should end once it has printed that. `doing` is said once Ctrl-C can be pressed.
pub fn search<T>(mut search: Search<T>, doing: &str) -> Result<(T, Result<(), Failure>), Failure> {
    let signals = Signals::catch(false)?;
    log::info!("{doing}");
    let (bar, mut logged) = (progress_bar(BAR_STEPS).with_message("Ctrl-C gives the best so far"), Instant::now());
    let is_stopped = || signals.stop_flag().load(Ordering::Relaxed);
    while search.step() {
        if is_stopped() {
            let ending = Failure::Interrupted("the search was stopped, and this is the best so far".into());
            return Ok((search.finish()?, Err(ending)));
        }
        bar.set_position((search.progress() * BAR_STEPS as f64) as u64);
        if !io::stderr().is_terminal() && logged.elapsed() > LOG_EVERY {
            note!("{:.0}% searched", 100.0 * search.progress());
            logged = Instant::now();
        }
    }
    Ok((search.finish()?, Ok(())))
}
