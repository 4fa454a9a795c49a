//! Every aggregate as the compiler knows it: its name, its family and its types. The engine has the accumulators.

use std::ops::RangeInclusive;

use eddyline_exact::{Statistic, Unit};
use eddyline_types::value::{Type, Value};

use crate::expr::Expr;

/// One accumulator that each group keeps, and its *readings*: the statistics that are read from it. For example,
/// `avg(x)` and `variance(x)` are two readings of one accumulation of `x`.
#[derive(Clone, Debug, PartialEq)]
pub struct Accumulation {
    pub family: Family,
    /// The columns of the arguments.
    pub args: Vec<usize>,
    /// The unit of each argument. Times and intervals are summed as microseconds, and reported as seconds.
    pub units: [Unit; 2],
    /// A constant argument, such as the share of a percentile.
    pub setting: Option<Expr>,
    pub readings: Vec<Stat>,
}

impl Accumulation {
    /// The setting, if it is a duration, and otherwise 0.
    #[inline]
    pub fn duration_us(&self) -> i64 {
        if let Some(Value::Interval(us)) = self.setting.as_ref().and_then(Expr::constant) { *us } else { 0 }
    }
}

/// A kind of accumulator. Aggregates of one family share an accumulator if their arguments are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Rows,
    Count,
    Distinct,
    Moments,
    Comoments,
    Min,
    Max,
    Ends,
    Collect,
    Percentile,
    Zscore,
    Increase,
    TimeAvg,
    Ewma,
    Anomaly,
    Forecast,
    Shape,
}

impl Family {
    /// What a checkpoint knows it by, so it never changes.
    pub fn saved_name(self) -> &'static str {
        match self {
            Family::Rows => "rows",
            Family::Count => "count",
            Family::Distinct => "distinct",
            Family::Moments => "moments",
            Family::Comoments => "comoments",
            Family::Min => "min",
            Family::Max => "max",
            Family::Ends => "ends",
            Family::Collect => "collect",
            Family::Percentile => "percentile",
            Family::Zscore => "zscore",
            Family::Increase => "increase",
            Family::TimeAvg => "time_avg",
            Family::Ewma => "ewma",
            Family::Anomaly => "anomaly",
            Family::Forecast => "forecast",
            Family::Shape => "shape_distance",
        }
    }

    /// Whether its state grows with every row, even in a window from which no row ever leaves.
    pub fn grows(self) -> bool {
        matches!(self, Family::Distinct | Family::Collect | Family::Percentile)
    }

    /// Whether it is a model that learns from its rows, and decides for itself how much of the past matters.
    pub fn learns(self) -> bool {
        matches!(self, Family::Anomaly | Family::Forecast)
    }

    /// Whether its arguments are converted to numbers.
    pub fn takes_numbers(self) -> bool {
        !matches!(self, Family::Count | Family::Distinct | Family::Min | Family::Max | Family::Ends | Family::Collect)
    }

    /// The type of a reading, given that of the first argument.
    pub fn kind(self, stat: Stat, arg: Type) -> Type {
        match self {
            Family::Count | Family::Distinct => Type::Integer,
            Family::Min | Family::Max | Family::Ends => arg,
            Family::Collect => Type::List,
            Family::Moments if stat == Stat::Sum && arg != Type::Float => Type::Any,
            _ => Type::Float,
        }
    }
}

/// Which statistic is read from an accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stat {
    /// The only reading of its family.
    Only,
    /// `min` or `max` of a declared `STRING`, compared by code point.
    AsText,
    Count,
    Probability,
    /// Whether no other row held equals the newest, for `SELECT DISTINCT`.
    IsNew,
    Sum,
    Avg,
    VarPop,
    VarSamp,
    CovarPop,
    CovarSamp,
    Corr,
    Slope,
    Intercept,
    R2,
    First,
    Last,
    Ascending,
    Descending,
}

impl Stat {
    /// The same statistic, as the exact arithmetic names it.
    #[inline]
    pub fn statistic(self) -> Statistic {
        match self {
            Stat::Sum => Statistic::Sum,
            Stat::VarPop => Statistic::VarPop,
            Stat::VarSamp => Statistic::VarSamp,
            _ => Statistic::Mean,
        }
    }
}

#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    /// As in [`Function::parameters`](crate::expr::Function::parameters).
    pub parameters: &'static str,
    /// How many arguments it takes.
    pub arity: RangeInclusive<usize>,
    pub family: Family,
    pub stat: Stat,
    pub help: &'static str,
}

const fn row(
    name: &'static str,
    parameters: &'static str,
    arity: RangeInclusive<usize>,
    family: Family,
    stat: Stat,
    help: &'static str,
) -> Definition {
    Definition { name, parameters, arity, family, stat, help }
}

/// The `stddev` functions read a variance here, and the compiler takes its square root.
#[rustfmt::skip]
pub(crate) static AGGREGATES: &[Definition] = &[
    row("count", "x", 1..=1, Family::Count, Stat::Count, "How many values are not null. `count(*)` counts rows, and `count(DISTINCT x)` different values."),
    row("sum", "x", 1..=1, Family::Moments, Stat::Sum, "The exact sum. That of INTEGERs is an INTEGER."),
    row("avg", "x", 1..=1, Family::Moments, Stat::Avg, "The exact mean."),
    row("min", "x", 1..=1, Family::Min, Stat::Only, "The smallest value. Text that reads as a number counts as one, unless declared STRING. Other text is skipped when there is a number."),
    row("max", "x", 1..=1, Family::Max, Stat::Only, "The largest value. Text that reads as a number counts as one, unless declared STRING. Other text is skipped when there is a number."),
    row("first", "x", 1..=1, Family::Ends, Stat::First, "The oldest value."),
    row("last", "x", 1..=1, Family::Ends, Stat::Last, "The newest value."),
    row("collect", "x", 1..=1, Family::Collect, Stat::Ascending, "The values as a list, oldest first or by `ORDER BY e [DESC]`."),
    row("median", "x", 1..=1, Family::Percentile, Stat::Only, "The middle value, or the mean of the middle two."),
    row("percentile", "x, p", 2..=2, Family::Percentile, Stat::Only, "The value at share p, from 0 to 1, interpolated linearly."),
    row("variance", "x", 1..=1, Family::Moments, Stat::VarPop, "The exact variance, over n: `var_pop`."),
    row("var_pop", "x", 1..=1, Family::Moments, Stat::VarPop, "The exact variance, over n."),
    row("var_samp", "x", 1..=1, Family::Moments, Stat::VarSamp, "The exact variance, over n − 1."),
    row("stddev", "x", 1..=1, Family::Moments, Stat::VarPop, "The root of `variance`."),
    row("stddev_pop", "x", 1..=1, Family::Moments, Stat::VarPop, "The root of `var_pop`."),
    row("stddev_samp", "x", 1..=1, Family::Moments, Stat::VarSamp, "The root of `var_samp`."),
    row("covar_pop", "y, x", 2..=2, Family::Comoments, Stat::CovarPop, "The exact covariance, over n."),
    row("covar_samp", "y, x", 2..=2, Family::Comoments, Stat::CovarSamp, "The exact covariance, over n − 1."),
    row("corr", "y, x", 2..=2, Family::Comoments, Stat::Corr, "Pearson's correlation, from −1 to 1."),
    row("regr_slope", "y, x", 2..=2, Family::Comoments, Stat::Slope, "The slope of the least-squares line. Against `_time` it is per second."),
    row("regr_intercept", "y, x", 2..=2, Family::Comoments, Stat::Intercept, "Where the least-squares line meets x = 0."),
    row("regr_r2", "y, x", 2..=2, Family::Comoments, Stat::R2, "The share of y's variance that the line explains."),
    row("probability", "condition", 1..=1, Family::Count, Stat::Probability, "The share of rows where the condition is true, of those where it is not null."),
    row("expected", "x[, trials]", 1..=2, Family::Moments, Stat::Avg, "Σ x·p(x) over the window. With trials, x is a condition, and this is its probability times trials."),
    row("zscore", "x", 1..=1, Family::Zscore, Stat::Only, "How many sample deviations the newest value lies from the mean of the others."),
    row("increase", "x", 1..=1, Family::Increase, Stat::Only, "The growth of a counter. A drop counts as a reset to zero."),
    row("ewma", "x, half_life", 2..=2, Family::Ewma, Stat::Only, "A moving mean in which the past loses half its weight in each half-life, such as `10 MINUTES`."),
    row("anomaly", "x", 1..=1, Family::Anomaly, Stat::Only, "How unlike the earlier values the newest is, from 0 to 1. Above 0.5 is an anomaly. It needs 32 values, and no `KEEP`."),
    row("forecast", "x, ahead", 2..=2, Family::Forecast, Stat::Only, "The value to expect so long after the newest, such as `10 MINUTES`. It chooses its own window, and needs no `KEEP`."),
    row("shape_distance", "x, shape", 2..=2, Family::Shape, Stat::Only, "How far the newest values are from a list such as `[0, 5, 9, 4]`, at any level, in the unit of x."),
    row("time_avg", "x", 1..=1, Family::TimeAvg, Stat::Only, "The mean, weighted by how long each value held. The one in force when the window begins counts from there."),
];
