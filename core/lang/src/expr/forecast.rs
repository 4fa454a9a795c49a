//! Predicts when a condition can next change if only the clock moves, so that an alert needs one timer and no polling.
//!
//! Each subexpression gets a *trend*: it is constant, rising or falling until some time. The clock always rises, and
//! `hour(_time)` is constant until the next hour. While the difference of a comparison's two sides is monotonic, their
//! order changes at most twice, so bisection with [`Expr::eval`] finds the exact microsecond, rounding included.
//!
//! A forecast may be too early, which only costs another evaluation. An expression with no known trend, such as
//! `sin(epoch(_time))`, is evaluated again at each whole second.

use eddyline_types::time::{DAY, HOUR, MINUTE, SECOND};
use eddyline_types::value::{Type, Value};

use super::{Arithmetic, Comparison, Env, Expr, Scope};

pub struct Forecast<'a> {
    pub row: &'a [Value],
    /// The column that stands for the clock.
    pub clock: usize,
    pub now: i64,
    /// How far to look. It is later than `now`.
    pub horizon: i64,
    pub env: &'a Env<'a>,
}

#[derive(Clone, Copy)]
struct Trend {
    /// 1 if it never falls, −1 if it never rises, and 0 if it is flat.
    slope: i8,
    /// The first time at which that may no longer hold.
    until: i64,
}

impl Trend {
    fn flat(until: i64) -> Trend {
        Trend { slope: 0, until }
    }

    fn times(self, sign: i8) -> Trend {
        Trend { slope: self.slope * sign, ..self }
    }

    fn ending(self, until: i64) -> Trend {
        Trend { until: self.until.min(until), ..self }
    }

    /// The trend of a sum, unless one term rises and the other falls.
    fn plus(self, other: Trend) -> Option<Trend> {
        let slope = (self.slope + other.slope).signum();
        (self.slope * other.slope >= 0).then_some(Trend { slope, until: self.until.min(other.until) })
    }
}

/// The row with the clock at a time.
struct At<'a>(&'a Forecast<'a>, i64);

impl Scope for At<'_> {
    fn get(&self, column: usize) -> Value {
        if column == self.0.clock { Value::Time(self.1) } else { self.0.row[column].clone() }
    }
}

impl Forecast<'_> {
    /// The first time after `now` at which the value may differ, or else the horizon.
    pub fn steady_until(&self, expr: &Expr) -> i64 {
        match self.trend(expr) {
            Trend { slope: 0, until } => until,
            moving => moving.until.min(self.next_second()),
        }
    }

    fn next_second(&self) -> i64 {
        self.horizon.min(self.now - self.now.rem_euclid(SECOND) + SECOND)
    }

    fn value(&self, expr: &Expr, time: i64) -> Value {
        expr.eval(&At(self, time), self.env)
    }

    fn sign(&self, expr: &Expr, time: i64) -> i8 {
        self.value(expr, time).as_f64().map_or(0, |x| i8::from(x > 0.0) - i8::from(x < 0.0))
    }

    fn trend(&self, expr: &Expr) -> Trend {
        let known = match expr {
            Expr::Column(column) => Some(Trend { slope: (*column == self.clock).into(), until: self.horizon }),
            Expr::And(parts) => Some(self.connective(parts, false)),
            Expr::Or(parts) => Some(self.connective(parts, true)),
            Expr::Case(arms, otherwise) => Some(self.case(arms, otherwise)),
            Expr::Compare(_, left, right) | Expr::PrintsAs(left, right) => self.comparison(left, right),
            Expr::Arithmetic(op, left, right) => self.arithmetic(*op, left, right),
            Expr::Cast(inner, Type::Integer | Type::Float | Type::Timestamp | Type::Interval | Type::Any) => {
                Some(self.trend(inner))
            }
            Expr::IsNull(inner) => {
                let is_null = |time| self.value(inner, time).is_null();
                Some(Trend::flat(self.first_change(self.trend(inner), is_null)))
            }
            Expr::Call(function, args) => self.call(function.name, args),
            _ => {
                let mut until = self.horizon;
                expr.each_operand(|operand| until = until.min(self.steady_until(operand)));
                Some(Trend::flat(until))
            }
        };
        known.unwrap_or_else(|| Trend::flat(self.next_second()))
    }

    /// While one operand short-circuits an `AND` or an `OR`, the others do not matter. `open AND hour(_time) >= 22` needs
    /// no timer while `open` is false.
    fn connective(&self, parts: &[Expr], decisive: bool) -> Trend {
        let deciding = parts.iter().filter(|part| self.value(part, self.now).as_bool() == Some(decisive));
        let decided = deciding.map(|part| self.steady_until(part)).max();
        Trend::flat(decided.unwrap_or_else(|| self.all_steady_until(parts)))
    }

    fn all_steady_until(&self, parts: &[Expr]) -> i64 {
        parts.iter().map(|part| self.steady_until(part)).fold(self.horizon, i64::min)
    }

    fn case(&self, arms: &[(Expr, Expr)], otherwise: &Expr) -> Trend {
        let mut until = self.horizon;
        let taken = arms.iter().find(|(condition, _)| {
            until = until.min(self.steady_until(condition));
            condition.holds(&At(self, self.now), self.env)
        });
        self.trend(taken.map_or(otherwise, |(_, result)| result)).ending(until)
    }

    fn comparison(&self, left: &Expr, right: &Expr) -> Option<Trend> {
        let difference = self.trend(left).plus(self.trend(right).times(-1))?;
        let order = |time| {
            let (left, right) = (self.value(left, time), self.value(right, time));
            [Comparison::Less, Comparison::Greater].map(|op| op.apply(&left, &right, self.env.zone))
        };
        Some(Trend::flat(self.first_change(difference, order)))
    }

    fn arithmetic(&self, op: Arithmetic, left: &Expr, right: &Expr) -> Option<Trend> {
        let (a, b) = (self.trend(left), self.trend(right));
        match op {
            Arithmetic::Add => a.plus(b),
            Arithmetic::Subtract => a.plus(b.times(-1)),
            _ if a.slope == 0 && b.slope == 0 => a.plus(b),
            Arithmetic::Multiply | Arithmetic::Divide if b.slope == 0 => a.times(self.sign(right, self.now)).plus(b),
            Arithmetic::Multiply if a.slope == 0 => b.times(self.sign(left, self.now)).plus(a),
            Arithmetic::Divide if a.slope == 0 => {
                self.while_sign_stays(right, b).times(-self.sign(left, self.now)).plus(a)
            }
            // A remainder follows its dividend until that passes a multiple of the divisor.
            Arithmetic::Remainder if b.slope == 0 => {
                let divisor = self.value(right, self.now);
                let quotient = |time| {
                    let dividend = self.value(left, time);
                    let rest = op.apply(&dividend, &divisor, self.env).as_f64()?;
                    Some(libm::round((dividend.as_f64()? - rest) / divisor.as_f64()?))
                };
                a.plus(b).map(|trend| trend.ending(self.first_change(trend, quotient)))
            }
            _ => None,
        }
    }

    fn while_sign_stays(&self, expr: &Expr, trend: Trend) -> Trend {
        trend.ending(self.first_change(trend, |time| self.sign(expr, time)))
    }

    fn call(&self, name: &str, args: &[Expr]) -> Option<Trend> {
        match (name, args) {
            ("second", [time]) => self.calendar(time, SECOND),
            ("minute", [time]) => self.calendar(time, MINUTE),
            ("hour", [time]) => self.calendar(time, HOUR),
            ("day" | "weekday" | "dayofweek" | "dayofyear" | "week" | "month" | "year", [time]) => {
                self.calendar(time, DAY)
            }
            ("date_trunc", [unit, time]) => {
                let word = self.value(unit, self.now).printed();
                let short = [("second", SECOND), ("minute", MINUTE), ("hour", HOUR)];
                let unit_us = short.iter().find(|(name, _)| word.eq_ignore_ascii_case(name)).map_or(DAY, |it| it.1);
                Some(self.calendar(time, unit_us)?.ending(self.steady_until(unit)))
            }
            ("epoch" | "to_timestamp" | "floor" | "ceil" | "round" | "trunc" | "sign", [x, digits @ ..]) => {
                Some(self.trend(x).ending(self.all_steady_until(digits)))
            }
            ("abs", [x]) => Some(self.while_sign_stays(x, self.trend(x)).times(self.sign(x, self.now))),
            ("mod", [x, y]) => self.arithmetic(Arithmetic::Remainder, x, y),
            ("least" | "greatest", _) => {
                args.iter().try_fold(Trend::flat(self.horizon), |trend, arg| trend.plus(self.trend(arg)))
            }
            ("coalesce", _) => {
                let nulls = args.iter().take_while(|arg| self.value(arg, self.now).is_null()).count();
                let trend = args.get(nulls).map_or(Trend::flat(self.horizon), |arg| self.trend(arg));
                let while_null = |arg| self.first_change(self.trend(arg), |time| self.value(arg, time).is_null());
                Some(trend.ending(args[..nulls].iter().map(while_null).fold(self.horizon, i64::min)))
            }
            _ => Some(Trend::flat(self.all_steady_until(args))),
        }
    }

    /// A part of a local time is flat until the next whole unit, or until the zone's clocks are changed.
    fn calendar(&self, time: &Expr, unit_us: i64) -> Option<Trend> {
        let instant = |at| match super::cast(self.value(time, at), Type::Timestamp, self.env) {
            Value::Time(us) => Some(us),
            _ => None,
        };
        let trend = self.trend(time);
        let Some(start) = instant(self.now).filter(|_| trend.slope != 0) else {
            return Some(Trend::flat(self.first_change(trend, |at| instant(at).is_some())));
        };
        let edge = self.env.zone.next_edge(start, unit_us);
        match (time, trend.slope) {
            (Expr::Column(_), _) => Some(Trend::flat(edge.min(trend.until))),
            (_, 1) => Some(Trend::flat(self.first_change(trend, |at| instant(at).is_some_and(|us| us < edge)))),
            _ => None,
        }
    }

    /// The first time at which `observe` differs from its present result, or else the end of the trend. For bisection to
    /// work, it must depend only on the expression with that trend, and never return to an earlier result.
    fn first_change<T: PartialEq>(&self, trend: Trend, observe: impl Fn(i64) -> T) -> i64 {
        if trend.slope == 0 {
            return trend.until;
        }
        let (present, mut same, mut changed) = (observe(self.now), self.now, trend.until - 1);
        if observe(changed) == present {
            return trend.until;
        }
        while changed - same > 1 {
            let middle = same + (changed - same) / 2;
            if observe(middle) == present { same = middle } else { changed = middle }
        }
        changed
    }
}
