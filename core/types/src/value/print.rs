//! Values as text and as JSON. Floats take their shortest exact form, times RFC 3339, and intervals are seconds.

use std::fmt::{self, Display, Write};

use super::{Text, Value};
use crate::time::{self, TimeWriter};

/// Writes an integer in decimal, faster than `Display` does.
#[inline(always)]
pub fn write_integer(out: &mut impl Write, n: i64) -> fmt::Result {
    out.write_str(itoa::Buffer::new().format(n))
}

/// Writes a finite float in its shortest form that reads back exactly: `2`, `0.1`, `1e300`.
#[inline(always)]
pub fn write_float(out: &mut impl Write, x: f64) -> fmt::Result {
    /// No float below this is written with a positive exponent.
    const PLAIN: f64 = 1e15;
    // Most readings have few decimals. A decimal of up to 15 digits that reads back as the float is its shortest form.
    let thousandths = (x * 1000.0 + 0.5f64.copysign(x)) as i64;
    if x.abs() < 1e12 && thousandths != 0 && thousandths as f64 / 1000.0 == x {
        return write_thousandths(out, thousandths);
    }
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(x);
    if x.abs() >= PLAIN {
        return write_large(out, text);
    }
    // A whole number ends in `.0`.
    out.write_str(if x == x as i64 as f64 { &text[..text.len() - 2] } else { text })
}

#[inline(always)]
fn write_thousandths(out: &mut impl Write, thousandths: i64) -> fmt::Result {
    let (whole, fraction) = (thousandths.unsigned_abs() / 1000, thousandths.unsigned_abs() % 1000);
    if thousandths < 0 {
        out.write_char('-')?;
    }
    if whole >= 100 {
        write_integer(out, (whole / 100).cast_signed())?;
    }
    let digit = |n: u64| char::from(b'0' + (n % 10) as u8);
    for (is_written, c) in [
        (whole >= 10, digit(whole / 10)),
        (true, digit(whole)),
        (fraction != 0, '.'),
        (fraction != 0, digit(fraction / 100)),
        (fraction % 100 != 0, digit(fraction / 10)),
        (fraction % 10 != 0, digit(fraction)),
    ] {
        if is_written {
            out.write_char(c)?;
        }
    }
    Ok(())
}

#[cold]
fn write_large(out: &mut impl Write, text: &str) -> fmt::Result {
    match text.split_once("e+") {
        Some((digits, exponent)) => write!(out, "{digits}e{exponent}"),
        None => out.write_str(text.strip_suffix(".0").unwrap_or(text)),
    }
}

/// Writes a JSON string. Every control character is escaped, so the result is safe on a terminal.
#[inline]
pub fn write_json_string(out: &mut impl Write, text: &str) -> fmt::Result {
    const PLAIN: [bool; 256] = {
        let (mut plain, mut byte) = ([false; 256], b' ');
        while byte <= b'~' {
            plain[byte as usize] = byte != b'"' && byte != b'\\';
            byte += 1;
        }
        plain
    };
    out.write_char('"')?;
    if text.bytes().all(|byte| PLAIN[usize::from(byte)]) { out.write_str(text) } else { write_escaped(out, text) }?;
    out.write_char('"')
}

fn write_escaped(out: &mut impl Write, text: &str) -> fmt::Result {
    let mut written = 0;
    for (at, c) in text.char_indices().filter(|(_, c)| matches!(c, '"' | '\\') || c.is_control()) {
        out.write_str(&text[written..at])?;
        written = at + c.len_utf8();
        match c {
            '"' | '\\' => write!(out, "\\{c}")?,
            '\n' => out.write_str("\\n")?,
            '\t' => out.write_str("\\t")?,
            _ => write!(out, "\\u{:04x}", u32::from(c))?,
        }
    }
    out.write_str(&text[written..])
}

/// Writes a value as JSON. `times` keeps the date of the last time that it wrote, so reuse it for many values.
#[inline]
pub fn write_json(out: &mut impl Write, value: &Value, times: &mut TimeWriter) -> fmt::Result {
    match value {
        Value::Null => out.write_str("null"),
        Value::Bool(truth) => out.write_str(if *truth { "true" } else { "false" }),
        Value::Int(n) => write_integer(out, *n),
        Value::Float(x) => write_float(out, *x),
        Value::Text(text) => write_json_string(out, text),
        Value::Time(us) => write_json_time(out, *us, times),
        Value::Interval(us) => time::write_seconds(out, *us),
        Value::List(items) => write_list(out, items, times),
        Value::Record(fields) => write_record(out, fields, times),
    }
}

#[inline(always)]
pub(crate) fn write_json_time(out: &mut impl Write, us: i64, times: &mut TimeWriter) -> fmt::Result {
    out.write_char('"')?;
    times.write(out, us)?;
    out.write_char('"')
}

fn write_list(out: &mut impl Write, items: &[Value], times: &mut TimeWriter) -> fmt::Result {
    out.write_char('[')?;
    for (index, item) in items.iter().enumerate() {
        out.write_str(if index == 0 { "" } else { "," })?;
        write_json(out, item, times)?;
    }
    out.write_char(']')
}

fn write_record(out: &mut impl Write, fields: &[(Text, Value)], times: &mut TimeWriter) -> fmt::Result {
    out.write_char('{')?;
    for (index, (name, value)) in fields.iter().enumerate() {
        out.write_str(if index == 0 { "" } else { "," })?;
        write_json_string(out, name)?;
        out.write_char(':')?;
        write_json(out, value, times)?;
    }
    out.write_char('}')
}

/// Displays a value as JSON.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(pub &'a Value);

impl Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_json(f, self.0, &mut TimeWriter::default())
    }
}

/// Text and times print bare; everything else prints as its JSON.
impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Text(text) => f.write_str(text),
            Value::Time(us) => time::write_time(f, *us),
            other => Json(other).fmt(f),
        }
    }
}

impl Value {
    /// The value as it would print.
    #[doc(hidden)]
    pub fn printed(&self) -> Text {
        match self {
            Value::Text(text) => text.clone(),
            other => Text::of(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_print_as_json() {
        let nested = Value::Record([("a".into(), Value::List([Value::Null, Value::Time(1_500_000)].into()))].into());
        for (value, want) in [
            (Value::Float(2.0), "2"),
            (Value::Float(-999_999_999_999_999.0), "-999999999999999"),
            (Value::Float(1e15), "1000000000000000"),
            (Value::Float(1e300), "1e300"),
            (Value::Float(-1.5e-7), "-1.5e-7"),
            (Value::Interval(-1_500_000), "-1.5"),
            ("a\"\n\u{1b}\u{9b}é".into(), r#""a\"\n\u001b\u009bé""#),
            (nested, r#"{"a":[null,"1970-01-01T00:00:01.5Z"]}"#),
        ] {
            assert_eq!(Json(&value).to_string(), want);
        }
    }

    proptest::proptest! {
        #[test]
        fn a_float_with_few_decimals_has_the_digits_that_the_standard_library_gives(n: i64, size in 0..19u32, point in 0..5) {
            let x = (n % 10i64.pow(size)) as f64 / 10f64.powi(point);
            proptest::prop_assume!(x.abs() < 1e15);
            for x in [x, x.next_up()].into_iter().filter(|x| x.abs() > 1e-5 || *x == 0.0) {
                let printed = Value::Float(x).to_string();
                proptest::prop_assert_eq!((printed.parse(), printed.len()), (Ok(x), x.to_string().len()));
            }
        }
    }
}
