//! The durations and counts of rows that a rule can have: round ones, a few percent apart.

use std::sync::LazyLock;

use eddyline_types::time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND};

pub(super) const LONGEST_US: i64 = 365 * DAY;

/// Each unit, and how many of it are written before the next takes over.
const UNITS: [(i64, &str, i64); 6] = [
    (1, "microseconds", 1000),
    (MILLISECOND, "milliseconds", 10_000),
    (SECOND, "seconds", 1200),
    (MINUTE, "minutes", 1440),
    (HOUR, "hours", 240),
    (DAY, "days", 366),
];

/// Whole numbers from 1, with at most two digits and a 5.
pub(super) static COUNTS: LazyLock<Vec<i64>> = LazyLock::new(|| {
    (1..=10_000)
        .filter(|n| {
            n % [(120, 1), (300, 5), (1000, 10), (3000, 100)].iter().find(|it| *n <= it.0).map_or(500, |it| it.1) == 0
        })
        .collect()
});

/// In microseconds, rising.
pub(super) static LADDER: LazyLock<Vec<i64>> = LazyLock::new(|| {
    let multiples = |&(unit_us, _, most): &(i64, &str, i64)| {
        COUNTS.iter().take_while(move |&&n| n < most).map(move |n| n * unit_us)
    };
    let mut ladder: Vec<i64> = UNITS.iter().flat_map(multiples).collect();
    ladder.sort_unstable();
    ladder.dedup();
    ladder
});

/// The position of the rung that is nearest to a value.
pub(super) fn rung(ladder: &[i64], value: i64) -> usize {
    let above = ladder.partition_point(|&rung| rung < value).min(ladder.len() - 1);
    if above > 0 && value - ladder[above - 1] < ladder[above] - value { above - 1 } else { above }
}

pub(super) fn nearest(us: i64) -> i64 {
    LADDER[rung(&LADDER, us)]
}

/// The count and the name of the largest unit that divides a duration.
pub(super) fn in_units(us: i64) -> (i64, &'static str) {
    UNITS
        .iter()
        .rev()
        .find(|(unit_us, ..)| us % unit_us == 0)
        .map_or((us, UNITS[0].1), |&(unit_us, name, _)| (us / unit_us, name))
}

/// 0 for the counts that people choose first, and more for those that look more arbitrary.
pub(super) fn oddness(count: i64) -> u8 {
    match count {
        1 | 2 | 3 | 5 | 10 | 15 | 20 | 30 | 100 | 500 => 0,
        ..=12 | 45 | 50 | 60 | 90 | 200 | 1000 => 1,
        _ if count % 10 == 0 || (count < 60 && count % 5 == 0) => 2,
        ..60 => 3,
        _ => 4,
    }
}
