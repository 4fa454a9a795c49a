//! What a column's name says about time.

use eddyline_types::names::same;

use crate::settings::TimeUnit;

/// How much a name suggests the event's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NameRank {
    None,
    /// It has a word of time in it, as `response_time` has too.
    Possible,
    Likely,
    Usual,
    /// `_time`.
    Reserved,
}

const USUAL: &str = "time timestamp datetime eventtime";
const LIKELY: &str = "ts t date dt when epoch unix unixtime unixtimestamp epochtime millis micros createdat lastchanged lastupdated \
    recordedat measuredat observedat receivedat loggedat localtime utc datetimeutc timeutc zeit zeitstempel zeitpunkt datum datumzeit \
    datumuhrzeit uhrzeit data datahora hora fecha fechahora heure horodatage dateheure tijd tid ora 时间 日期 時刻 日時 время дата";
const WORDS: &str = "time timestamp date datetime ts epoch at created updated changed seen start stamp day clock";

/// Whether a word is in a list that has spaces between its words.
pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.contains(word) && list.split_ascii_whitespace().any(|known| known == word)
}

/// The words of a name in any style, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len().min(200));
    let mut after_lower = false;
    for c in name.chars().take(200) {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        if c.is_ascii() { spaced.push(c.to_ascii_lowercase()) } else { spaced.extend(c.to_lowercase()) }
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

pub(super) fn unit_named(word: &str) -> Option<TimeUnit> {
    match word {
        "s" | "sec" | "secs" | "seconds" => Some(TimeUnit::Seconds),
        "ms" | "msec" | "millis" | "milliseconds" => Some(TimeUnit::Milliseconds),
        "us" | "µs" | "usec" | "micros" | "microseconds" => Some(TimeUnit::Microseconds),
        "ns" | "nanos" | "nanoseconds" => Some(TimeUnit::Nanoseconds),
        _ => None,
    }
}

impl NameRank {
    pub fn of(name: &str) -> NameRank {
        if same(name.trim(), "_time") {
            return NameRank::Reserved;
        }
        // A unit, a format or an offset may follow the name proper.
        let mut stem = words(name.split([',', '(', '[']).next().unwrap_or_default());
        if stem.len() > 1 && stem.last().is_some_and(|last| unit_named(last).is_some()) {
            stem.pop();
        }
        match stem.concat() {
            stem if is_in(USUAL, &stem) => NameRank::Usual,
            stem if is_in(LIKELY, &stem) => NameRank::Likely,
            _ if words(name).iter().any(|word| is_in(WORDS, word)) => NameRank::Possible,
            _ => NameRank::None,
        }
    }
}
