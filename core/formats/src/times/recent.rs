//! Reads a written time from the one before it, when the two differ only in their minutes and seconds.

use std::ops::Range;

use eddyline_types::time::{DAY, HOUR, MINUTE, SECOND};

use super::written::{Written, fraction, two_digits};

#[derive(Clone, Debug, Default)]
pub(crate) struct HourCache {
    cell: String,
    /// Where that cell has `MM`, `MM:SS` or `MM:SS.F…`. Empty if it has not.
    minutes: Range<usize>,
    /// What it says, at the start of its hour.
    hour: Written,
}

/// The microseconds of `MM`, `MM:SS` or `MM:SS.F…`.
#[inline]
fn past_the_hour(text: &[u8]) -> Option<i64> {
    let below_60 = |tens: u8, ones: u8| two_digits(60, tens, ones).map(i64::from);
    match *text {
        [m1, m2] => Some(below_60(m1, m2)? * MINUTE),
        [m1, m2, b':', s1, s2] => Some(below_60(m1, m2)? * MINUTE + below_60(s1, s2)? * SECOND),
        [m1, m2, b':', s1, s2, b'.' | b',', ref digits @ ..] if !digits.is_empty() => {
            let (micros, []) = fraction(digits) else { return None };
            Some(below_60(m1, m2)? * MINUTE + below_60(s1, s2)? * SECOND + micros)
        }
        _ => None,
    }
}

impl HourCache {
    /// What [`Written::parse`] would give, if the last cell shows that.
    #[inline]
    pub(super) fn recall(&self, cell: &str) -> Option<Written> {
        let (Range { start, end }, cell, last) = (self.minutes.clone(), cell.as_bytes(), self.cell.as_bytes());
        if start == end || cell.len() != last.len() || cell[..start] != last[..start] || cell[end..] != last[end..] {
            return None;
        }
        Some(Written { clock: Some(self.hour.clock? + past_the_hour(&cell[start..end])?), ..self.hour })
    }

    pub(super) fn parse(&mut self, cell: &str) -> Option<Written> {
        let (written, minutes) = Written::parse_with_minutes(cell)?;
        // `24:00` has no later minutes.
        let clock = written.clock.filter(|&clock| clock < DAY && !cell[..minutes.start].ends_with("24:"));
        self.minutes = 0..0;
        if let Some(clock) =
            clock.filter(|clock| past_the_hour(&cell.as_bytes()[minutes.clone()]) == Some(clock % HOUR))
        {
            cell.clone_into(&mut self.cell);
            (self.minutes, self.hour) = (minutes, Written { clock: Some(clock - clock % HOUR), ..written });
        }
        Some(written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn what_is_recalled_is_what_would_be_parsed(
            head in "( ?13/01/2026 |Jan 13 2026 |20260113T|Tue Jan 13 |)(0?[01]|1[23]|2[34])[:.]?",
            minutes in "([0-6]0|0[0-9:])(:[056]0([.,:][0-9]{1,2})?)?",
            later in "([0-6]0|0[0-9:])(:[056][09]([.,:][0-9]{1,2})?)?",
            tail in "( PM| am| 2026|-0500| CET|:5|)",
        ) {
            let (mut recent, next) = (HourCache::default(), format!("{head}{later}{tail}"));
            recent.parse(&format!("{head}{minutes}{tail}"));
            assert!(recent.recall(&next).is_none_or(|recalled| Some(recalled) == Written::parse(&next)));
        }
    }

    #[test]
    fn a_time_in_the_same_hour_is_recalled() {
        let mut recent = HourCache::default();
        recent.parse("1/13/2026 3:04:05 PM");
        assert_eq!(recent.recall("1/13/2026 3:59:00 PM"), Written::parse("1/13/2026 15:59"));
        assert_eq!(recent.recall("1/13/2026 3:59:00 AM"), None);
    }
}
