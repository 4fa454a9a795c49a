//! Which events come too late to be put in order, when a source can be read only once.

use eddyline_types::time::{DAY, write_seconds};
use eddyline_types::value::Value;

/// A step forward that is more likely a wrong date than a pause.
const LEAP: i64 = 365 * DAY;

#[derive(Clone, Copy, Debug)]
pub(super) struct Lateness {
    max_delay_us: i64,
    /// The newest time so far, and its line.
    newest: Option<(i64, u64)>,
    /// The clock of a saved run that these events are added to.
    floor_us: Option<i64>,
}

impl Lateness {
    pub fn new(max_delay_us: i64, floor_us: Option<i64>) -> Lateness {
        Lateness { max_delay_us, newest: None, floor_us }
    }

    fn leaps(&self, from: i64, to: i64) -> bool {
        to - from > LEAP.max(self.max_delay_us)
    }

    /// Whether an event is so far ahead that it is taken only if the next one confirms the jump.
    #[inline]
    pub fn is_suspect(&self, time: i64) -> bool {
        self.newest.is_some_and(|(newest, _)| self.leaps(newest, time))
    }

    /// Why a suspect event is refused, if the `next` one is back where the others are.
    pub fn refute(&self, time: i64, next: i64) -> Option<String> {
        let reason = || {
            format!(
                "its time, {}, is {} days ahead of the rows around it, and would make all later ones late",
                Value::Time(time),
                (time - next) / DAY
            )
        };
        self.leaps(next, time).then(reason)
    }

    /// Takes an event's time, or says why it is late.
    #[inline]
    pub fn admit(&mut self, time: i64, line: u64) -> Result<(), String> {
        if let Some(floor_us) = self.floor_us.filter(|&floor_us| time < floor_us) {
            return Err(format!("it is late, before the clock of the saved state, {}", Value::Time(floor_us)));
        }
        match self.newest {
            Some((newest, line)) if newest - time > self.max_delay_us => {
                let mut delay = String::new();
                let _ = write_seconds(&mut delay, newest - time);
                return Err(format!("it is late, {delay} s behind {} on line {line}", Value::Time(newest)));
            }
            Some((newest, _)) if newest >= time => {}
            _ => self.newest = Some((time, line)),
        }
        Ok(())
    }
}
