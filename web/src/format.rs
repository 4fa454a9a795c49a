//! Numbers and times as people read them.

use eddyline_messages::{Zone, is_simulated};
use js_sys::{Date, Number};
use wasm_bindgen::JsValue;

const SECOND_US: f64 = 1e6;

/// Parses a number. It uses JavaScript's parser, since Rust's would add its tables to the download.
pub fn number(text: &str) -> Option<f64> {
    let decimal = |letter: char| letter.is_ascii_digit() || "+-.eE".contains(letter);
    let plain = !text.is_empty() && text.chars().all(decimal);
    Some(JsValue::from(text).unchecked_into_f64()).filter(|x| plain && x.is_finite())
}

/// A whole number with its thousands marked: `12,345`.
pub fn count(n: f64) -> String {
    let digits = (n.round() as u64).to_string();
    let mut marked = String::new();
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            marked.push(',');
        }
        marked.push(digit);
    }
    marked
}

/// A count with its noun: `1 row`, `2 rows`.
pub fn counted(n: f64, noun: &str) -> String {
    format!("{} {noun}{}", count(n), if n.round() == 1.0 { "" } else { "s" })
}

/// A length of time, roughly: `5 minutes`.
pub fn age(ms: f64) -> String {
    match ms / 60e3 {
        ..1.0 => "a moment".into(),
        minutes @ ..120.0 => counted(minutes, "minute"),
        minutes @ ..2880.0 => counted(minutes / 60.0, "hour"),
        minutes => counted(minutes / 1440.0, "day"),
    }
}

/// At most so many significant digits, with no trailing zeros.
pub fn significant(x: f64, digits: u8) -> String {
    let rounded = Number::from(x).to_precision(digits).map(String::from).unwrap_or_default();
    number(&rounded).unwrap_or(x).to_string()
}

fn scaled(x: f64, units: &[&str]) -> String {
    let power = (1..units.len()).take_while(|power| x >= 0.9995 * 1000_f64.powi(*power as i32)).count();
    format!("{}{}", significant(x / 1000_f64.powi(power as i32), 3), units[power])
}

/// `1.23M`.
pub fn compact(x: f64) -> String {
    scaled(x, &["", "k", "M", "G"])
}

pub fn bytes(n: f64) -> String {
    scaled(n, &[" B", " kB", " MB", " GB"])
}

pub fn nanoseconds(ns: f64) -> String {
    scaled(ns, &[" ns", " µs", " ms", " s"])
}

/// A moment: `12.5 s` in a simulated run, otherwise as `2026-02-03 10:00:00 CET`.
pub fn moment(us: f64, zone: &Zone) -> String {
    if is_simulated(us) {
        return format!("{} s", us.round() / SECOND_US);
    }
    let (east_us, label) = zone.at(us);
    let iso = String::from(Date::new(&((us + east_us) / 1e3).into()).to_iso_string());
    format!("{} {label}", iso.trim_end_matches('Z').trim_end_matches(".000").replace('T', " "))
}

/// A round length of time that is at least `least_us`, for the ticks of an axis and for snapping to.
pub fn round_step(least_us: f64) -> f64 {
    const CLOCK_SECONDS: [f64; 12] = [15., 30., 60., 120., 300., 600., 1800., 3600., 7200., 21600., 43200., 86400.];
    let decimal = |least: f64| {
        let power = 10_f64.powf(least.log10().floor());
        [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|step| *step >= least).unwrap_or(10.0 * power)
    };
    if least_us <= 10.0 * SECOND_US {
        return decimal(least_us.max(1.0)).round();
    }
    let (seconds, day) = (least_us / SECOND_US, 86_400.0);
    CLOCK_SECONDS.into_iter().find(|step| *step >= seconds).unwrap_or_else(|| decimal(seconds / day) * day) * SECOND_US
}

/// The label of a tick on an axis whose ticks are `step_us` apart.
pub fn tick(us: f64, step_us: f64, zone: &Zone) -> String {
    let whole = moment(us, zone);
    match whole.rsplit_once(' ').and_then(|(unlabelled, _)| unlabelled.split_once(' ')) {
        Some((date, time)) if !is_simulated(us) => match time {
            "00:00:00" => date.into(),
            _ if step_us >= 60.0 * SECOND_US => time[..5].into(),
            _ => time.into(),
        },
        _ => whole,
    }
}
