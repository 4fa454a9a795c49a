//! Durations as flags and parameters spell them. Those of `jiff` take no bare number, and no fraction of a day.

use super::{Count, DAY, HOUR, LONGEST, MILLISECOND, MINUTE, SECOND};

/// Reads a duration such as `500ms`, `1.5s`, `2 minutes` or `1h30m` as microseconds. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let part = |rest: &mut &str| {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        *rest = after.trim_start();
        let factor = match unit.to_lowercase().as_str() {
            "us" | "µs" | "microsecond" | "microseconds" => 1,
            "ms" | "millisecond" | "milliseconds" => MILLISECOND,
            "" if number == text.trim() => SECOND,
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
            "h" | "hr" | "hour" | "hours" => HOUR,
            "d" | "day" | "days" => DAY,
            "w" | "week" | "weeks" => 7 * DAY,
            _ => return None,
        };
        Count::parse(number)?.times(factor)
    };
    let (mut rest, mut total) = (text.trim(), 0i128);
    loop {
        total = total.saturating_add(part(&mut rest).ok_or("a duration is like 500ms, 5s, 2m, 1h or 1d")?);
        if rest.is_empty() {
            return i64::try_from(total)
                .ok()
                .filter(|&us| us <= LONGEST)
                .ok_or("a duration is at most 100 years".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_units() {
        for (text, us) in [
            ("5", 5_000_000),
            ("500ms", 500_000),
            ("1.5 s", 1_500_000),
            ("1h30m", 5_400_000_000),
            ("1w 1d", 691_200_000_000),
            ("2 DAYS", 172_800_000_000),
        ] {
            assert_eq!(parse_duration(text), Ok(us));
        }
        for text in ["", "-5s", "5x", "1h30", "s", "99999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
