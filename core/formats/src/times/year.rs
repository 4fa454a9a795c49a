//! The year of dates that have none, as in syslog's `Jan 13 10:00:00`.

use eddyline_types::time::{DAY, Zone};

use super::calendar::midnight;
use super::error::TimeError;

#[derive(Clone, Debug, Default)]
pub(super) struct Years {
    /// What `--year` says.
    pub stated: Option<u16>,
    /// A time that no row is after: when the file was last written, or when the message came.
    pub now_us: Option<i64>,
    /// The year of the first such date.
    pub first: Option<u32>,
    /// The year of the last one, and when it starts.
    last: Option<(u32, i64)>,
}

impl Years {
    pub fn new(stated: Option<u16>) -> Years {
        Years { stated, ..Years::default() }
    }

    /// When the next date starts.
    pub fn midnight(&mut self, month: u32, day: u32) -> Result<i64, TimeError> {
        let in_year = |year: u32| Some((year, midnight(year, month, day)?));
        let found = match (self.last, self.stated, self.now_us) {
            // A log moves on, so a date that is more than a month behind the last one is in the next year.
            (Some((year, last)), ..) => {
                let near = (year.saturating_sub(1)..=year + 1).filter_map(in_year);
                near.into_iter().find(|(_, start)| (-31 * DAY..335 * DAY).contains(&(start - last)))
            }
            (None, Some(year), _) => in_year(year.into()),
            (None, None, Some(now_us)) => {
                let this_year = Zone::default().civil(now_us + DAY).year().max(0) as u32;
                (0..=this_year).rev().take(9).filter_map(in_year).find(|&(_, start)| start <= now_us + DAY)
            }
            (None, None, None) => return Err(TimeError::NoYear),
        };
        let (year, start) = found.ok_or(TimeError::Unreadable)?;
        (self.first, self.last) = (self.first.or(Some(year)), found);
        Ok(start)
    }
}
