//! A count of some unit of time, in integer arithmetic so that no microsecond is lost to a float.

/// A decimal number: `digits` times ten to the `power`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    digits: i128,
    power: i32,
}

impl Count {
    pub fn parse(text: &str) -> Option<Count> {
        const KEPT: i128 = 10i128.pow(24);
        let text = text.trim();
        let (mantissa, mut power) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, i32::from(exponent.parse::<i8>().ok()?)),
            None => (text, 0),
        };
        let (mut digits, mut in_fraction, mut any) = (0, false, false);
        for byte in mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa).bytes() {
            match byte {
                b'0'..=b'9' if digits < KEPT && power > -200 => {
                    (digits, any) = (digits * 10 + i128::from(byte - b'0'), true);
                    power -= i32::from(in_fraction);
                }
                b'0'..=b'9' if in_fraction => {}
                b'.' | b',' if !in_fraction => in_fraction = true,
                _ => return None,
            }
        }
        any.then_some(Count { digits: if mantissa.starts_with('-') { -digits } else { digits }, power })
    }

    /// The number times `factor`, to the nearest whole.
    pub fn times(self, factor: i64) -> Option<i128> {
        let scaled = self.digits.checked_mul(factor.into())?;
        match 10i128.checked_pow(self.power.unsigned_abs()) {
            Some(scale) if self.power >= 0 => scaled.checked_mul(scale),
            Some(scale) => Some((scaled + scale / 2).div_euclid(scale)),
            None => (self.power < 0).then_some(0),
        }
    }

    /// The nearest whole number.
    pub fn whole(self) -> Option<i128> {
        self.times(1)
    }

    pub fn abs(self) -> Count {
        Count { digits: self.digits.abs(), ..self }
    }
}
