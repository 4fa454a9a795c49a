//! Arithmetic and comparison over whole columns. Each pair of operand types that is common has a loop over the typed
//! slices, which gives what the operator gives for each row's values. Any other pair is boxed a row at a time.

use std::cmp::Ordering;

use eddyline_types::data::{Cells, Column, NullableSlice};
use eddyline_types::time;
use eddyline_types::value::{EXACT_INTEGERS, Number, Text, Type, Value};

use super::{Arithmetic, Comparison, Env};

/// Gives each listed operator a loop of its own, in which it is a constant.
macro_rules! specialised {
    ($op:expr, [$($each:path),*], $name:ident => $body:expr) => {
        match $op { $($each => { let $name = $each; $body })* }
    };
}
pub(super) use specialised;

#[derive(Clone, Copy)]
pub(super) enum Binary {
    Arithmetic(Arithmetic),
    Compare(Comparison),
    PrintsAs,
}

#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Column(Cells<'a>),
    Constant(&'a Value),
}

/// An operand that is a float in every row, with NaN for null.
#[derive(Clone, Copy)]
pub(super) enum Floats<'a> {
    Column(&'a [f64]),
    Constant(f64),
}

/// An operand that is a `T` or null in every row.
enum Typed<'a, T> {
    Column(NullableSlice<'a, T>),
    Constant(&'a T),
}

impl<'a, T> Typed<'a, T> {
    #[inline(always)]
    fn get(&self, row: usize) -> Option<&'a T> {
        match self {
            Typed::Column(cells) => cells.get(row),
            Typed::Constant(value) => Some(value),
        }
    }
}

impl<'a> Operand<'a> {
    #[inline]
    pub(super) fn get(self, row: usize) -> Value {
        match self {
            Operand::Column(column) => column.get(row),
            Operand::Constant(value) => value.clone(),
        }
    }

    fn kind(self) -> Type {
        match self {
            Operand::Column(column) => column.kind(),
            Operand::Constant(value) => value.kind(),
        }
    }

    #[inline]
    pub(super) fn floats(self) -> Option<Floats<'a>> {
        match self {
            Operand::Column(Cells::Float(cells)) => Some(Floats::Column(cells)),
            Operand::Constant(Value::Float(x)) => Some(Floats::Constant(*x)),
            Operand::Constant(Value::Int(n)) if n.unsigned_abs() <= EXACT_INTEGERS => Some(Floats::Constant(*n as f64)),
            _ => None,
        }
    }

    /// Integers, or the microseconds of times or intervals.
    fn integers(self) -> Option<Typed<'a, i64>> {
        match self {
            Operand::Column(Cells::Int(cells) | Cells::Time(cells) | Cells::Interval(cells)) => {
                Some(Typed::Column(cells))
            }
            Operand::Constant(Value::Int(n) | Value::Time(n) | Value::Interval(n)) => Some(Typed::Constant(n)),
            _ => None,
        }
    }

    fn texts(self) -> Option<Typed<'a, Text>> {
        match self {
            Operand::Column(Cells::Text(cells)) => Some(Typed::Column(cells.into())),
            Operand::Column(Cells::NullableText(cells)) => Some(Typed::Column(cells)),
            Operand::Constant(Value::Text(text)) => Some(Typed::Constant(text)),
            _ => None,
        }
    }

    #[inline(always)]
    fn number(self, row: usize) -> Option<Number> {
        match self {
            Operand::Column(Cells::Int(cells)) => cells.get(row).map(|&n| Number::Int(n)),
            Operand::Column(Cells::Float(cells)) => Some(cells[row]).filter(|x| !x.is_nan()).map(Number::Float),
            Operand::Column(other) => other.get(row).number(),
            Operand::Constant(value) => value.number(),
        }
    }
}

impl Binary {
    /// Writes the value for each of `len` rows to `result`, which is empty.
    pub(super) fn run(self, left: Operand<'_>, right: Operand<'_>, len: usize, env: &Env<'_>, result: &mut Column) {
        use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        // Two constants may both be integers, whose arithmetic is not that of floats.
        let has_column = matches!(left, Operand::Column(_)) || matches!(right, Operand::Column(_));
        match (self, left.floats().zip(right.floats()).filter(|_| has_column), left, right) {
            (Binary::Arithmetic(op), Some(floats), ..) => {
                specialised!(op, [Add, Subtract, Multiply, Divide, Remainder], op => {
                    zip_floats(floats, result.reset_floats(), move |x, y| float_cell(op.on_floats(x, y)));
                });
            }
            (Binary::Compare(op), Some(floats), ..) => {
                specialised!(op, [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual], op => {
                    zip_floats(floats, result.reset_truths(), move |x, y| {
                        std::hint::select_unpredictable(x.is_nan() | y.is_nan(), None, Some(op.between(x, y)))
                    });
                });
            }
            (Binary::PrintsAs, _, Operand::Column(Cells::Text(cells)), Operand::Constant(Value::Text(literal))) => {
                result.reset_truths().extend(cells.iter().map(|text| Some(text == literal)));
            }
            _ => self.run_nullable(left, right, len, env, result),
        }
    }

    /// The rest of [`Binary::run`]: loops that test each row for null.
    #[inline(never)]
    fn run_nullable(self, left: Operand<'_>, right: Operand<'_>, len: usize, env: &Env<'_>, result: &mut Column) {
        let (rows, kinds) = (0..len, (left.kind(), right.kind()));
        let are_numbers = matches!(kinds, (Type::Integer | Type::Float, Type::Integer | Type::Float));
        let numbers = |row| left.number(row).zip(right.number(row));
        match (self, left.integers().zip(right.integers()), left.texts().zip(right.texts())) {
            (Binary::Arithmetic(op), Some((a, b)), _)
                if let kind @ (Type::Integer | Type::Timestamp | Type::Interval) = op.kind(kinds.0, kinds.1) =>
            {
                let (cells, is_time) = (result.reset_integers(kind), kind == Type::Timestamp);
                for row in rows {
                    let n = a.get(row).zip(b.get(row)).and_then(|(&m, &n)| op.checked(m, n, env));
                    cells.push(n.filter(|us| !is_time || time::RANGE.contains(us)));
                }
            }
            (Binary::Arithmetic(op), ..) if are_numbers => {
                let apply = |(x, y): (Number, Number)| float_cell(op.on_floats(x.to_f64(), y.to_f64()));
                result.reset_floats().extend(rows.map(|row| numbers(row).map_or(f64::NAN, apply)));
            }
            (Binary::Compare(op), Some((a, b)), _) if kinds.0 == kinds.1 => {
                result.reset_truths().extend(rows.map(|row| Some(op.between(a.get(row)?, b.get(row)?))));
            }
            (Binary::Compare(op), ..) if are_numbers => {
                let apply = |(x, y): (Number, Number)| op.between(x.compare(y), Ordering::Equal);
                result.reset_truths().extend(rows.map(|row| numbers(row).map(apply)));
            }
            // The order of two texts depends on whether they spell numbers, but equality does not.
            (Binary::PrintsAs | Binary::Compare(Comparison::Equal | Comparison::NotEqual), _, Some((a, b))) => {
                let if_equal = !matches!(self, Binary::Compare(Comparison::NotEqual));
                result.reset_truths().extend(rows.map(|row| Some((a.get(row)? == b.get(row)?) == if_equal)));
            }
            _ => rows.for_each(|row| result.push(self.apply(&left.get(row), &right.get(row), env))),
        }
    }

    fn apply(self, left: &Value, right: &Value, env: &Env<'_>) -> Value {
        match self {
            Binary::Arithmetic(op) => op.apply(left, right, env),
            Binary::Compare(op) => op.apply(left, right, env.zone).into(),
            Binary::PrintsAs => Comparison::prints_as(left, right, env.zone).into(),
        }
    }
}

/// [`Value::float`] as a column stores it.
#[inline(always)]
fn float_cell(x: f64) -> f64 {
    if x.is_finite() { x + 0.0 } else { f64::NAN }
}

#[inline(always)]
fn zip_floats<T>(operands: (Floats<'_>, Floats<'_>), out: &mut Vec<T>, f: impl Fn(f64, f64) -> T) {
    match operands {
        (Floats::Column(xs), Floats::Column(ys)) => out.extend(xs.iter().zip(ys).map(move |(&x, &y)| f(x, y))),
        (Floats::Column(xs), Floats::Constant(y)) => out.extend(xs.iter().map(move |&x| f(x, y))),
        (Floats::Constant(x), Floats::Column(ys)) => out.extend(ys.iter().map(move |&y| f(x, y))),
        (Floats::Constant(_), Floats::Constant(_)) => unreachable!("one operand is a column"),
    }
}
