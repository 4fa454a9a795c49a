//! `rolling-alert` as a hand-written loop: exact, and rounded only when needed.
//!
//! It is the floor that the engine is measured against, so it takes every liberty that the engine cannot: keys are
//! array indices, the window and thresholds are constants, and the scale is fixed for readings of 0 or 0.01 to 99.99.

pub const WINDOW: usize = 1000;
const MEAN_LIMIT: f64 = 52.6;
const VARIANCE_LIMIT: f64 = 900.0;

/// The last bit of 0.01 is worth 2⁻⁵⁹, so each reading is a whole number of those, below 2⁶⁶.
const SCALE: i32 = -59;

/// Far more than an estimate can be off by, for readings of this size.
const MARGIN: f64 = 1e-9;

/// An output row: the event's position, its sensor, and the mean and variance.
pub type Row = (usize, usize, f64, f64);

/// `high` · 2⁶⁴ + `low`.
#[derive(Clone, Copy, Default)]
struct Triple {
    high: u128,
    low: u64,
}

impl Triple {
    /// For `n` below 2⁹⁵.
    fn square(n: u128) -> Triple {
        let (high, low) = (n >> 64, u128::from(n as u64));
        Triple { high: ((low * low) >> 64) + 2 * high * low + ((high * high) << 64), low: (low * low) as u64 }
    }

    fn plus(self, other: Triple) -> Triple {
        let (low, carry) = self.low.overflowing_add(other.low);
        Triple { high: self.high + other.high + u128::from(carry), low }
    }

    fn minus(self, other: Triple) -> Triple {
        let (low, borrow) = self.low.overflowing_sub(other.low);
        Triple { high: self.high - other.high - u128::from(borrow), low }
    }

    fn times(self, n: u64) -> Triple {
        let low = u128::from(self.low) * u128::from(n);
        Triple { high: self.high * u128::from(n) + (low >> 64), low: low as u64 }
    }

    /// The nearest float to this number · 2^`exponent` / `divisor`.
    fn round(self, exponent: i32, divisor: u64) -> f64 {
        let Triple { high, low } = self;
        let zeros = high.leading_zeros();
        let (bits, rest, exponent) = if zeros < 64 {
            (high << zeros | u128::from(low) >> (64 - zeros), low << zeros, exponent + 64 - zeros as i32)
        } else {
            let all = high << 64 | u128::from(low);
            (all.wrapping_shl(all.leading_zeros()), 0, exponent - all.leading_zeros() as i32)
        };
        let divisor = u128::from(divisor);
        ((bits / divisor) | u128::from(rest != 0 || bits % divisor != 0)) as f64 * 2f64.powi(exponent)
    }
}

#[derive(Clone)]
struct Sensor {
    /// Starts as zeros, whose removal changes nothing.
    ring: [f64; WINDOW],
    next: usize,
    count: i64,
    sum: u128,
    squares: Triple,
}

fn fixed(reading: f64) -> u128 {
    let bits = reading.to_bits();
    let shift = (bits >> 52) as i32 - 1075 - SCALE;
    if bits == 0 { 0 } else { u128::from(bits & ((1 << 52) - 1) | 1 << 52) << (shift & 63) }
}

pub fn run(sensor_count: usize, events: &[(usize, f64)], rows: &mut Vec<Row>) {
    let empty = Sensor { ring: [0.0; WINDOW], next: 0, count: 0, sum: 0, squares: Triple::default() };
    let mut sensors = vec![empty; sensor_count];
    let (sum_worth, squares_worth) = (2f64.powi(SCALE + 16), 2f64.powi(2 * SCALE + 82));
    for (position, &(key, reading)) in events.iter().enumerate() {
        let sensor = &mut sensors[key];
        let (new, old) = (fixed(reading), fixed(std::mem::replace(&mut sensor.ring[sensor.next], reading)));
        sensor.next = if sensor.next + 1 == WINDOW { 0 } else { sensor.next + 1 };
        sensor.count = (sensor.count + 1).min(WINDOW as i64);
        sensor.sum = sensor.sum + new - old;
        sensor.squares = sensor.squares.plus(Triple::square(new)).minus(Triple::square(old));

        let share = 1.0 / sensor.count as f64;
        let mean = (sensor.sum >> 16) as i64 as f64 * sum_worth * share;
        let variance = (sensor.squares.high >> 18) as i64 as f64 * squares_worth * share - mean * mean;
        if mean > MEAN_LIMIT - MARGIN || variance > VARIANCE_LIMIT - MARGIN {
            let count = sensor.count as u64;
            let mean = Triple { high: sensor.sum >> 64, low: sensor.sum as u64 }.round(SCALE, count);
            let variance =
                sensor.squares.times(count).minus(Triple::square(sensor.sum)).round(2 * SCALE, count * count);
            if mean > MEAN_LIMIT || variance > VARIANCE_LIMIT {
                rows.push((position, key, mean, variance));
            }
        }
    }
}
