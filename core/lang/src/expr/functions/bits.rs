//! Functions on the 64 bits of a whole number, in two's complement. A number with a fraction gives null.

use eddyline_types::value::{Number, Type, Value};

use super::{Function, function};

const INTEGER: Option<Type> = Some(Type::Integer);

#[rustfmt::skip]
pub(super) static TABLE: &[Function] = &[
    function("bit_get", "x, n", 2..=2, INTEGER, "Bit n of x, counted from 0 for the lowest: 0 or 1.", |args, _| binary(args, |x, n| Some(shift_right(x, n)? & 1))),
    function("bit_and", "x, y", 2..=2, INTEGER, "The bits that are set in both.", |args, _| binary(args, |x, y| Some(x & y))),
    function("bit_or", "x, y", 2..=2, INTEGER, "The bits that are set in either.", |args, _| binary(args, |x, y| Some(x | y))),
    function("bit_xor", "x, y", 2..=2, INTEGER, "The bits that are set in just one.", |args, _| binary(args, |x, y| Some(x ^ y))),
    function("bit_not", "x", 1..=1, INTEGER, "x with every bit flipped.", |args, _| whole(&args[0]).map(|x| !x).into()),
    function("shift_left", "x, n", 2..=2, INTEGER, "x moved n bits up. Bits beyond the 64th are lost.",
        |args, _| binary(args, |x, n| (n >= 0).then(|| if n < 64 { x << n } else { 0 }))),
    function("shift_right", "x, n", 2..=2, INTEGER, "x moved n bits down, keeping its sign.", |args, _| binary(args, shift_right)),
];

pub(super) fn whole(value: &Value) -> Option<i64> {
    match value.number()? {
        Number::Int(n) => Some(n),
        Number::Float(x) => Some(x as i64).filter(|&n| Number::Int(n).compare(Number::Float(x)).is_eq()),
    }
}

fn binary(args: &[Value], f: fn(i64, i64) -> Option<i64>) -> Value {
    whole(&args[0]).zip(whole(&args[1])).and_then(|(x, y)| f(x, y)).into()
}

fn shift_right(x: i64, n: i64) -> Option<i64> {
    (n >= 0).then(|| x >> n.min(63))
}
