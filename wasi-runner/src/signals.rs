//! SIGTERM and Ctrl-C ask a long run to stop, and a second one ends it at once. SIGHUP can ask it to reload.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use eddyline_service::Control;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::Failure;

#[derive(Default)]
pub struct Signals {
    stop: Arc<AtomicBool>,
    reload: Arc<AtomicBool>,
}

impl Signals {
    pub fn catch(reloads: bool) -> Result<Signals, Failure> {
        let signals = Signals::default();
        let register = || {
            for signal in [SIGTERM, SIGINT] {
                flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&signals.stop))?;
                flag::register(signal, Arc::clone(&signals.stop))?;
            }
            #[cfg(unix)]
            if reloads {
                flag::register(signal_hook::consts::SIGHUP, Arc::clone(&signals.reload))?;
            }
            Ok(())
        };
        register().map_err(|error| Failure::io("cannot catch signals", error))?;
        Ok(signals)
    }

    /// It is set once a stop is asked for.
    pub fn stop_flag(&self) -> &AtomicBool {
        &self.stop
    }

    /// What a run looks at to learn of them.
    pub fn control(self) -> Control {
        Control { stop: self.stop, reload: self.reload, ..Control::default() }
    }
}
