//! Values from text: how an undeclared cell is typed, and how a STRING reads as a number.

use std::ops::Range;

use super::{EXACT_INTEGERS, Number, Value};

impl Value {
    /// Types a piece of text alone, as an undeclared CSV cell or a `--set` value is typed.
    ///
    /// A number is a `FLOAT`, or an `INTEGER` if written as one beyond ±2⁵³. Empty, `null`, `NaN` and the infinities
    /// are null, and `true` and `false` are `BOOLEAN`. The rest is a `STRING`, which includes `007` and an integer too
    /// large for 64 bits, so that no identifier loses a digit.
    #[inline]
    #[doc(hidden)]
    pub fn infer(text: &str) -> Value {
        short_decimal(text.as_bytes(), b'.').map_or_else(|| Value::infer_any(text), Value::Float)
    }

    fn infer_any(text: &str) -> Value {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        match digits.as_bytes() {
            [b'0', b'0'..=b'9', ..] => text.into(),
            [b'0'..=b'9' | b'.', ..] => infer_number(text, digits),
            _ => infer_word(text, digits),
        }
    }

    /// An undeclared whole number: a `FLOAT` where that is exact.
    #[doc(hidden)]
    pub fn whole(n: i64) -> Value {
        if n.unsigned_abs() > EXACT_INTEGERS { Value::Int(n) } else { Value::Float(n as f64) }
    }
}

const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// [`short_decimal`] for a part of some bytes, unless it ends in its mark. Up to eight digits are read as one word, so
/// that no branch depends on their number.
#[inline(always)]
pub fn short_decimal_at(bytes: &[u8], Range { start, end }: Range<usize>, mark: u8) -> Option<f64> {
    const ONES: u64 = u64::MAX / 0xff;
    let is_negative = *bytes.get(start)? == b'-';
    let length = end.checked_sub(start + usize::from(is_negative))?;
    let (1..=8, Some(last)) = (length, bytes.get(..end)?.last_chunk()) else {
        return short_decimal(&bytes[start..end], mark).filter(|_| bytes[end - 1] != mark);
    };
    // The first digit is in the lowest byte that is kept, and the bytes below it are zero.
    let padding = 8 * (8 - length as u32);
    let own = (u64::from_le_bytes(*last) ^ (ONES * u64::from(b'0'))) >> padding;
    let word = own << padding;
    let others = (word.wrapping_add(ONES * 0x76) | word) & (ONES << 7);
    let (point, has_point) = (others >> 7, others != 0);
    let is_point = others & others.wrapping_sub(1) == 0 && word & (point * 0xff) == point * u64::from(mark ^ b'0');
    let has_leading_zero = (length > 1) & (own & 0xff == 0) & ((own >> 8) & 0xff < 10);
    if !is_point | has_leading_zero | (own & 0xff > 9) | (word >> 56 > 9) {
        return None;
    }
    let before = word & (point - u64::from(has_point));
    let whole = value_of_digits((word & !(point * 0xff)) - before + (before << 8)).cast_signed();
    let decimals = (others.leading_zeros() / 8 % 8) as usize;
    Some(if is_negative { -whole } else { whole } as f64 / POWERS[decimals])
}

/// The number whose eight decimal digits are the bytes of a word, the first one lowest.
#[inline(always)]
pub fn value_of_digits(digits: u64) -> u64 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The quick way for a number such as `-21.5`. Up to 15 digits and their power of ten are both exact as floats, so one
/// division rounds correctly.
#[inline(always)]
pub fn short_decimal(text: &[u8], mark: u8) -> Option<f64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.len() > POWERS.len() || !digits.first()?.is_ascii_digit() || matches!(digits, [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let (mut whole, mut point) = (0i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
            _ if byte == mark && point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let signed = if digits.len() < text.len() { -whole } else { whole };
    Some(signed as f64 / POWERS[point.map_or(0, |at| digits.len() - at - 1)])
}

/// A quick test for text that is surely a `STRING`: it starts with a letter, and is none of the words that are not.
#[inline(always)]
pub fn is_plain_word(text: &str) -> bool {
    let Some(first) = text.as_bytes().first().map(u8::to_ascii_lowercase) else { return false };
    first.is_ascii_lowercase() && !matches!((first, text.len()), (b'n', 3 | 4) | (b'i', 3 | 8) | (b't', 4) | (b'f', 5))
}

fn infer_number(text: &str, digits: &str) -> Value {
    const ALWAYS_EXACT_DIGITS: usize = 15;
    if digits.len() > ALWAYS_EXACT_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse().map_or_else(|_| text.into(), Value::whole);
    }
    text.parse().map_or_else(|_| text.into(), Value::float)
}

fn infer_word(text: &str, unsigned: &str) -> Value {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if text.is_empty() || is("null") || ["nan", "inf", "infinity"].iter().any(|w| unsigned.eq_ignore_ascii_case(w)) {
        Value::Null
    } else if is("true") || is("false") {
        Value::Bool(is("true"))
    } else {
        text.into()
    }
}

/// A STRING used as a number.
pub(super) fn number(text: &str) -> Option<Number> {
    let text = text.trim_ascii();
    if !matches!(text.as_bytes().first()?, b'0'..=b'9' | b'.' | b'-' | b'+') {
        return None;
    }
    match text.parse::<i64>() {
        Ok(n) => Value::whole(n).number(),
        Err(_) => text.parse().map_or_else(|_| hex(text).map(Value::whole), |x| Some(Value::float(x)))?.number(),
    }
}

/// Reads `0x1F`. All 64 bits may be given, as two's complement.
pub fn hex(text: &str) -> Option<i64> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).filter(|it| !it.starts_with('+'))?;
    u64::from_str_radix(digits, 16).ok().map(u64::cast_signed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_cell_is_typed_alone() {
        for (text, want) in [
            ("7", "Float(7.0)"),
            ("-0", "Float(0.0)"),
            (".5", "Float(0.5)"),
            ("0.5e1", "Float(5.0)"),
            ("007", "Text(\"007\")"),
            ("9007199254740992", "Float(9007199254740992.0)"),
            ("-9007199254740993", "Int(-9007199254740993)"),
            ("89440000000000000001", "Text(\"89440000000000000001\")"),
            ("1e999", "Null"),
            ("NaN", "Null"),
            ("-Infinity", "Null"),
            ("", "Null"),
            ("TRUE", "Bool(true)"),
            ("-", "Text(\"-\")"),
            ("1.2.3", "Text(\"1.2.3\")"),
        ] {
            assert_eq!(format!("{:?}", Value::infer(text)), want, "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn the_quick_way_gives_the_same_value(text in "-?[0-9]{0,9}[.]?[0-9]{0,9}") {
            assert_eq!(format!("{:?}", Value::infer(&text)), format!("{:?}", Value::infer_any(&text)));
        }

        #[test]
        fn and_so_does_reading_a_word_at_a_time(before in "[9é,-]{0,9}", text in "-?[0-9]{0,5}[.,é/:]?[0-9]{0,5}[.,]?") {
            let all = format!("{before}{text}\n");
            for mark in [b'.', b','] {
                let wanted = short_decimal(text.as_bytes(), mark).filter(|_| !text.ends_with(char::from(mark)));
                let read = short_decimal_at(all.as_bytes(), before.len()..all.len() - 1, mark);
                assert_eq!(read.map(f64::to_bits), wanted.map(f64::to_bits));
            }
        }
    }

    #[test]
    fn a_word_that_is_no_text_is_not_plain() {
        for word in ["null", "NaN", "inf", "Infinity", "TRUE", "false"] {
            assert!(Value::infer(word).as_str().is_none() && !is_plain_word(word), "{word}");
        }
    }

    #[test]
    fn text_reads_as_a_number_or_not_at_all() {
        assert_eq!(number(" 007 "), Some(Number::Float(7.0)));
        assert_eq!(number("9007199254740993"), Some(Number::Int(9_007_199_254_740_993)));
        assert_eq!(number("-inf"), None);
        assert_eq!(number("unavailable"), None);
    }
}
