//! Round numbers and durations, which are the only ones that a rule for people should have.

use eddyline_types::time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND};

/// `part / whole`, or 0 if there is no whole.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// The nearest multiple of `digit` times ten to the `power`, as the float that prints shortest.
pub(crate) fn round_to(x: f64, digit: f64, power: i32) -> f64 {
    let scale = libm::pow(10.0, f64::from(power.abs()));
    // Dividing by a power of ten rounds once, and multiplying by its inexact inverse would round twice.
    let rounded = if power < 0 {
        (x * scale / digit).round() * digit / scale
    } else {
        (x / scale / digit).round() * digit * scale
    };
    if rounded.is_finite() { rounded + 0.0 } else { x }
}

/// The power of ten of a number's first digit.
pub(crate) fn magnitude(x: f64) -> i32 {
    libm::log10(x.abs()).floor().clamp(-300.0, 300.0) as i32
}

/// The number with the fewest digits from `low` to `high`, and of several the one nearest to their middle.
pub(crate) fn roundest(low: f64, high: f64) -> f64 {
    let (middle, first) = (low.midpoint(high), magnitude(low.abs().max(high.abs())) + 1);
    let steps = (first - 17..=first).rev().flat_map(|power| [(5.0, power), (1.0, power)]);
    steps.map(|(digit, power)| round_to(middle, digit, power)).find(|x| (low..=high).contains(x)).unwrap_or(middle)
}

/// Such as `90 s` or `4.5 min`.
pub(crate) fn brief_duration(us: i64) -> String {
    let units = [(DAY, "days"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")];
    let fitting = units.into_iter().find(|&(unit_us, _)| us >= 2 * unit_us);
    let (unit_us, unit) = fitting.unwrap_or(if us == 0 || us >= SECOND { (SECOND, "s") } else { (MILLISECOND, "ms") });
    format!("{} {unit}", round_to(us as f64 / unit_us as f64, 1.0, -1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_roundest_number_of_a_range_prints_shortest() {
        let cases = [
            (7.93, 8.21, 8.0),
            (0.291, 0.312, 0.3),
            (-3.0, 40.0, 0.0),
            (361.0, 369.0, 365.0),
            (-0.0721, -0.0719, -0.072),
        ];
        for (low, high, want) in cases {
            assert_eq!(roundest(low, high), want);
        }
        assert_eq!(roundest(1.234, 1.234), 1.234);
    }

    #[test]
    fn a_duration_has_the_largest_unit_of_which_it_has_two() {
        assert_eq!([0, 1500, 90 * SECOND, 270 * SECOND].map(brief_duration), ["0 s", "1.5 ms", "90 s", "4.5 min"]);
    }
}
