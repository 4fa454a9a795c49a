//! Figures as people read them, the same in the terminal, the report and the page.

use crate::experiment::Settings;

/// Three significant digits, or the nearest whole number from 1000 on.
pub fn significant(x: f64) -> String {
    let rounded: f64 = format!("{x:.2e}").parse().unwrap_or(x);
    let decimals = if rounded == 0.0 { 0.0 } else { (2.0 - libm::log10(rounded.abs()).floor()).clamp(0.0, 12.0) };
    format!("{x:.*}", decimals as usize)
}

/// `x` in the largest of some units, each a thousand times the last, that leaves at least 1.
fn scaled(mut x: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while x.abs() >= 999.5 && unit + 1 < units.len() {
        (x, unit) = (x / 1000.0, unit + 1);
    }
    format!("{}{}", if unit == 0 && x.fract() == 0.0 { x.to_string() } else { significant(x) }, units[unit])
}

/// `266`, `1.25k`, `38.0M`.
pub fn amount(x: f64) -> String {
    scaled(x, &["", "k", "M", "G", "T"])
}

/// `85.0 ns`, `1.20 ms`.
pub fn duration(ns: f64) -> String {
    scaled(ns, &[" ns", " µs", " ms", " s"])
}

/// `512 B`, `1.20 MB`.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes as f64, &[" B", " kB", " MB", " GB"])
}

/// A share of the time, which is often tiny.
pub fn share(share: f64) -> String {
    if share < 1e-3 { format!("{} ppm", significant(share * 1e6)) } else { format!("{}%", significant(share * 100.0)) }
}

/// A relative error: `+3.2%`.
pub fn error(share: f64) -> String {
    format!("{:+.1}%", share * 100.0)
}

/// `base iterations=130 seed=2`.
pub fn label(experiment: &str, point: &Settings) -> String {
    point.iter().fold(experiment.to_owned(), |label, (name, value)| format!("{label} {name}={value}")).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_a_change_of_unit() {
        let amounts = [0.0, 0.01234, 9.996, 266.0, 999.6, 12_345.0, 999_600.0].map(amount);
        assert_eq!(amounts, ["0", "0.0123", "10.0", "266", "1.00k", "12.3k", "1.00M"]);
        assert_eq!([duration(1500.0), duration(7.2e12), bytes(512)], ["1.50 µs", "7200 s", "512 B"]);
    }
}
