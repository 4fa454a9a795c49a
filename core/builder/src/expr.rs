//! Expressions.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, ops};

use eddyline_lang::catalogue::spelt;
use eddyline_types::Value;

/// An expression of the rule language. Numbers, text, booleans, durations and [`Value`]s convert to constants, and
/// `+ - * / %` and `!` work as they do in rules.
#[derive(Clone, Debug)]
pub struct Expr(pub(crate) Vec<Piece>);

#[derive(Clone, Debug)]
pub(crate) enum Piece {
    Text(String),
    /// A name, before which a query may put that of its source.
    Field(String),
    /// The name of a function, which is chosen when the rules are written.
    Closure(Closure),
}

pub(crate) type Code = Arc<dyn Fn(&[Value]) -> Value + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Closure {
    pub arity: usize,
    pub code: Code,
}

impl fmt::Debug for Closure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a closure of {} arguments", self.arity)
    }
}

/// The field with this name. In a join or a pattern, `field("a").get("x")` is the field x of the source a.
pub fn field(name: &str) -> Expr {
    Expr(vec![Piece::Field(spelt(name))])
}

/// A constant.
pub fn value(value: impl Into<Value>) -> Expr {
    Expr::text(match value.into() {
        Value::Null => "NULL".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(n) if n != i64::MIN => format!("({n})"),
        Value::Float(x) if x.is_finite() => format!("({x:?})"),
        Value::Text(text) if !text.contains('\n') => format!("'{}'", text.as_str().replace('\'', "''")),
        Value::Interval(us) if us != i64::MIN => format!("({us}) MICROSECONDS"),
        time @ Value::Time(_) => format!("TIMESTAMP '{time}'"),
        // The language has no literal for it.
        other => return apply([], move |[]| other.clone()),
    })
}

/// A call of any function or aggregate of the language, such as `call("percentile", [field("ms"), value(0.95)])`.
pub fn call(name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::text(spelt(name)).with_arguments(args)
}

/// A call of a closure. It must give equal results for equal arguments and have no other effect, since the engine
/// calls it as often as it likes. Any argument may be null.
pub fn apply<const N: usize, R: Into<Value>>(
    args: [Expr; N],
    function: impl Fn(&[Value; N]) -> R + Send + Sync + 'static,
) -> Expr {
    let code = move |args: &[Value]| args.try_into().map_or(Value::Null, |args| function(args).into());
    Expr(vec![Piece::Closure(Closure { arity: N, code: Arc::new(code) })]).with_arguments(args)
}

/// `count(*)`.
pub fn count() -> Expr {
    Expr::text("count(*)")
}

macro_rules! aggregates {
    ($($name:ident)*) => {$(
        #[doc = concat!("`", stringify!($name), "(x)`.")]
        pub fn $name(x: Expr) -> Expr {
            call(stringify!($name), [x])
        }
    )*};
}

aggregates!(sum avg min max);

macro_rules! binary {
    ($($name:ident $operator:literal)*) => {$(
        #[doc = concat!("`self ", $operator, " other`.")]
        pub fn $name(self, other: impl Into<Expr>) -> Expr {
            self.infix($operator, other.into())
        }
    )*};
}

impl Expr {
    binary!(eq "=" ne "<>" lt "<" le "<=" gt ">" ge ">=" and "AND" or "OR" like "LIKE");

    /// `self IS NULL`.
    pub fn is_null(self) -> Expr {
        self.infix("IS", Expr::text("NULL"))
    }

    /// A field of a nested event, or of a source.
    pub fn get(self, name: &str) -> Expr {
        self.then(format!(".{}", spelt(name)))
    }

    /// An expression in the rule language, for what has no method here, such as `CASE`. The text goes into the rules
    /// as it is, so pass data through [`value`] and names through [`field`].
    pub fn parse(text: &'static str) -> Expr {
        // The line break ends a comment.
        Expr::text(format!("({text}\n)"))
    }

    pub(crate) fn text(text: impl Into<String>) -> Expr {
        Expr(vec![Piece::Text(text.into())])
    }

    pub(crate) fn then(mut self, text: impl Into<String>) -> Expr {
        self.0.push(Piece::Text(text.into()));
        self
    }

    pub(crate) fn followed_by(mut self, next: Expr) -> Expr {
        self.0.extend(next.0);
        self
    }

    /// With each field as one of this source.
    pub(crate) fn of_source(mut self, label: &str) -> Expr {
        for piece in &mut self.0 {
            if let Piece::Field(name) = piece {
                *piece = Piece::Text(format!("{}.{name}", spelt(label)));
            }
        }
        self
    }

    pub(crate) fn joined(parts: impl IntoIterator<Item = Expr>, separator: &str) -> Expr {
        parts.into_iter().reduce(|all, part| all.then(separator).followed_by(part)).unwrap_or(Expr(Vec::new()))
    }

    fn with_arguments(self, args: impl IntoIterator<Item = Expr>) -> Expr {
        self.then("(").followed_by(Expr::joined(args, ", ")).then(")")
    }

    fn infix(self, operator: &str, other: Expr) -> Expr {
        Expr::text("(").followed_by(self).then(format!(" {operator} ")).followed_by(other).then(")")
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $symbol:literal)*) => {$(
        impl<T: Into<Expr>> ops::$operator<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.infix($symbol, other.into())
            }
        }
    )*};
}

operators!(Add add "+" Sub sub "-" Mul mul "*" Div div "/" Rem rem "%");

impl ops::Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        Expr::text("(- ").followed_by(self).then(")")
    }
}

impl ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Expr::text("(NOT ").followed_by(self).then(")")
    }
}

macro_rules! constants {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Expr {
            fn from(constant: $kind) -> Expr {
                value(constant)
            }
        }
    )*};
}

constants!(bool, i64, f64, &str, String, Value);

impl From<Duration> for Expr {
    fn from(duration: Duration) -> Expr {
        Expr::text(format!("{} MICROSECONDS", duration.as_micros()))
    }
}
