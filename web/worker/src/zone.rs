//! Times in the zone of the rules.

use eddyline_core::Value;
use eddyline_messages::{self as messages, Offset};
use eddyline_types::time::{SECOND, Zone};
use jiff::Timestamp;

/// The years 1900 to 2200. Outside them, the page shows times at the nearest offset, under that offset's label.
const LISTED_SECONDS: (i64, i64) = (-2_208_988_800, 7_258_118_400);

/// The zone's offsets as a table, so that the page needs no zone database and cannot disagree with the engine's.
pub fn described(name: Option<&str>) -> messages::Zone {
    let Some((name, zone)) = name.and_then(|name| Some((name, Zone::named(name)?))) else {
        return messages::Zone::default();
    };
    let first = Timestamp::from_second(LISTED_SECONDS.0).unwrap_or_default();
    let changes = zone.rules().following(first).map(|change| change.timestamp());
    let offset = |from: Timestamp| {
        let info = zone.rules().to_offset_info(from);
        Offset {
            from_us: from.as_microsecond() as f64,
            east_us: (i64::from(info.offset().seconds()) * SECOND) as f64,
            label: info.abbreviation().into(),
        }
    };
    let starts = [first].into_iter().chain(changes).take_while(|from| from.as_second() < LISTED_SECONDS.1);
    messages::Zone { name: name.into(), offsets: starts.map(offset).collect() }
}

/// Such as `2026-02-03 10:00:00 CET`.
pub fn shown(us: i64, zone: &messages::Zone) -> String {
    let (east_us, label) = zone.at(us as f64);
    let local = Value::Time(us.saturating_add(east_us as i64)).to_string();
    format!("{} {label}", local.trim_end_matches('Z').replace('T', " "))
}
