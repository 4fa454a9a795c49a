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
    inHg mmHg atm lux lm Mil Bil sec m² m³ m2 m3 W/m² W/m2 m³/h m3/h l/min L/min mm/h l/h L/h \
    µS/cm uS/cm mg/L mg/l mg/dL mmol/L bpm ft mi lb lbs gal KiB/s MiB/s GiB/s req/s ops/s \
    € $ £ ¥ ₹ EUR USD GBP CHF JPY";

/// Units that are a whole number of another.
const MULTIPLES: [(&str, &str, u64); 7] = [
    ("min mins", "s", 60),
    ("h hr hour hours", "s", 3_600),
    ("d day days", "s", 86_400),
    ("KiB", "B", 1 << 10),
    ("MiB", "B", 1 << 20),
    ("GiB", "B", 1 << 30),
    ("TiB", "B", 1 << 40),
];

/// A size relative to some unit: the fraction `factor` times ten to the `power`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scale {
    pub power: i32,
    pub factor: (u64, u64),
}

impl Scale {
    pub const ONE: Scale = Scale::power(0);

    const fn power(power: i32) -> Scale {
        Scale { power, factor: (1, 1) }
    }

    /// How many of the unit `to` make one `from`, if they measure the same thing.
    pub fn between(from: &str, to: &str) -> Option<Scale> {
        let ((_, from), (_, to)) = scale(from).zip(scale(to)).filter(|((a, _), (b, _))| a == b)?;
        Some(Scale { power: from.power - to.power, factor: (from.factor.0, to.factor.0) })
    }

    /// What a dashboard means by `1.2 K` in a column of plain numbers.
    pub fn of_abbreviation(unit: &str) -> Option<Scale> {
        [("K", 3), ("Mil", 6), ("Bil", 9)]
            .into_iter()
            .find(|(word, _)| *word == unit)
            .map(|(_, power)| Scale::power(power))
    }
}

/// The unit that this one is a multiple of.
fn scale(unit: &str) -> Option<(&str, Scale)> {
    if SCALED.contains(&unit) {
        return Some((unit, Scale::ONE));
    }
    if let Some(&(_, base, factor)) = MULTIPLES.iter().find(|(names, ..)| names.split(' ').any(|name| name == unit)) {
        return Some((base, Scale { power: 0, factor: (factor, 1) }));
    }
    let split = |&(prefix, power): &(&str, i32)| {
        Some((unit.strip_prefix(prefix).filter(|base| SCALED.contains(base))?, Scale::power(power)))
    };
    PREFIXES.iter().find_map(split)
}

pub(super) fn is_unit(text: &str) -> bool {
    (1..12).contains(&text.len()) && (scale(text).is_some() || OTHERS.split_ascii_whitespace().any(|unit| unit == text))
}

pub(super) fn is_of_time(unit: &str) -> bool {
    unit == "sec" || Scale::between(unit, "s").is_some()
}

/// Whether the sign can stand before a number.
pub(super) fn is_currency(c: char) -> bool {
    matches!(c, '€' | '$' | '£' | '¥' | '₹')
}
