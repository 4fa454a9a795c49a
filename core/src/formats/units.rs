//! The units that exports write beside numbers. Only a known one comes off, so that `12 Main Street` stays text.

/// Units that take a decimal prefix.
const SCALED: [&str; 32] = [
    "W", "Wh", "VA", "VAh", "var", "VAr", "V", "A", "Ah", "Hz", "Pa", "bar", "g", "m", "s", "l", "L", "B", "b", "bit",
    "J", "N", "Ω", "lx", "B/s", "b/s", "bit/s", "bps", "m/s", "m/h", "g/m³", "g/m3",
];

const PREFIXES: [(&str, i32); 12] = [
    ("T", 12),
    ("G", 9),
    ("M", 6),
    ("k", 3),
    ("K", 3),
    ("h", 2),
    ("c", -2),
    ("m", -3),
    ("µ", -6),
    ("μ", -6),
    ("u", -6),
    ("n", -9),
];

const OTHERS: &str = "°C °F ºC ºF ° º ℃ ℉ C F K degC degF deg % %H %RH %rH ‰ ppm ppb dB dBm dBA dB(A) rpm RPM psi mph kph kn kt \
    inHg mmHg atm lux lm min mins h hr hour hours d day days sec m² m³ m2 m3 W/m² W/m2 m³/h m3/h l/min L/min mm/h l/h L/h \
    µS/cm uS/cm mg/L mg/l mg/dL mmol/L bpm ft mi lb lbs gal KiB MiB GiB TiB KiB/s MiB/s GiB/s req/s ops/s \
    € $ £ ¥ ₹ EUR USD GBP CHF JPY";

/// A unit without its prefix, and the power of ten that the prefix stands for.
pub(super) fn scale(unit: &str) -> Option<(&str, i32)> {
    if SCALED.contains(&unit) {
        return Some((unit, 0));
    }
    let split =
        |&(prefix, power): &(&str, i32)| Some((unit.strip_prefix(prefix).filter(|base| SCALED.contains(base))?, power));
    PREFIXES.iter().find_map(split)
}

pub(super) fn is_unit(text: &str) -> bool {
    (1..12).contains(&text.len()) && (scale(text).is_some() || OTHERS.split_ascii_whitespace().any(|unit| unit == text))
}

/// Whether the sign can stand before a number.
pub(super) fn is_currency(c: char) -> bool {
    matches!(c, '€' | '$' | '£' | '¥' | '₹')
}
