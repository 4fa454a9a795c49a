//! How long a condition keeps its truth while the clock runs and the rest of its row stands still.
//!
//! Each part of the condition gets a *course*: it is flat, rises or falls, until some time. The clock rises for ever, and
//! `hour(_time)` is flat until the next hour. Where two sides of a comparison move apart or together, their order changes
//! at most twice, so bisection with [`Expr::eval`] finds the very microsecond, whatever the rounding on the way.
//!
//! A forecast may end early, which costs only another look. What has no known course, such as `sin(epoch(_time))`, is
//! looked at again at each whole second.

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
struct Course {
    /// 1 if it never falls, −1 if it never rises, and 0 if it is flat.
    slope: i8,
    /// The first time at which that may no longer hold.
    until: i64,
}

impl Course {
    fn flat(until: i64) -> Course {
        Course { slope: 0, until }
    }

    fn times(self, sign: i8) -> Course {
        Course { slope: self.slope * sign, ..self }
    }

    fn ending(self, until: i64) -> Course {
        Course { until: self.until.min(until), ..self }
    }

    /// The course of a sum, unless its parts pull against each other.
    fn plus(self, other: Course) -> Option<Course> {
        let slope = (self.slope + other.slope).signum();
        (self.slope * other.slope >= 0).then_some(Course { slope, until: self.until.min(other.until) })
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
        match self.course(expr) {
            Course { slope: 0, until } => until,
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

    fn course(&self, expr: &Expr) -> Course {
        let known = match expr {
            Expr::Column(column) => Some(Course { slope: (*column == self.clock).into(), until: self.horizon }),
            Expr::And(parts) => Some(self.connective(parts, false)),
            Expr::Or(parts) => Some(self.connective(parts, true)),
            Expr::Case(arms, otherwise) => Some(self.case(arms, otherwise)),
            Expr::Compare(_, left, right) | Expr::PrintsAs(left, right) => self.comparison(left, right),
            Expr::Arithmetic(op, left, right) => self.arithmetic(*op, left, right),
            Expr::Cast(inner, Type::Integer | Type::Float | Type::Timestamp | Type::Interval | Type::Any) => {
                Some(self.course(inner))
            }
            Expr::IsNull(inner) => {
                let is_null = |time| self.value(inner, time).is_null();
                Some(Course::flat(self.first_change(self.course(inner), is_null)))
            }
            Expr::Call(function, args) => self.call(function.name, args),
            _ => {
                let mut until = self.horizon;
                expr.each_operand(|operand| until = until.min(self.steady_until(operand)));
                Some(Course::flat(until))
            }
        };
        known.unwrap_or_else(|| Course::flat(self.next_second()))
    }

    /// One part that decides an `AND` or an `OR` does so whatever the others do: a shut door needs no look at 22:00.
    fn connective(&self, parts: &[Expr], decisive: bool) -> Course {
        let deciding = parts.iter().filter(|part| self.value(part, self.now).as_bool() == Some(decisive));
        let decided = deciding.map(|part| self.steady_until(part)).max();
        Course::flat(decided.unwrap_or_else(|| self.all_steady_until(parts)))
    }

    fn all_steady_until(&self, parts: &[Expr]) -> i64 {
        parts.iter().map(|part| self.steady_until(part)).fold(self.horizon, i64::min)
    }

    fn case(&self, arms: &[(Expr, Expr)], otherwise: &Expr) -> Course {
        let mut until = self.horizon;
        let taken = arms.iter().find(|(condition, _)| {
            until = until.min(self.steady_until(condition));
            condition.holds(&At(self, self.now), self.env)
        });
        self.course(taken.map_or(otherwise, |(_, result)| result)).ending(until)
    }

    fn comparison(&self, left: &Expr, right: &Expr) -> Option<Course> {
        let difference = self.course(left).plus(self.course(right).times(-1))?;
        let order = |time| {
            let (left, right) = (self.value(left, time), self.value(right, time));
            [Comparison::Less, Comparison::Greater].map(|op| op.apply(&left, &right, self.env.zone))
        };
        Some(Course::flat(self.first_change(difference, order)))
    }

    fn arithmetic(&self, op: Arithmetic, left: &Expr, right: &Expr) -> Option<Course> {
        let (a, b) = (self.course(left), self.course(right));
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
                a.plus(b).map(|course| course.ending(self.first_change(course, quotient)))
            }
            _ => None,
        }
    }

    fn while_sign_stays(&self, expr: &Expr, course: Course) -> Course {
        course.ending(self.first_change(course, |time| self.sign(expr, time)))
    }

    fn call(&self, name: &str, args: &[Expr]) -> Option<Course> {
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
                Some(self.course(x).ending(self.all_steady_until(digits)))
            }
            ("abs", [x]) => Some(self.while_sign_stays(x, self.course(x)).times(self.sign(x, self.now))),
            ("mod", [x, y]) => self.arithmetic(Arithmetic::Remainder, x, y),
            ("least" | "greatest", _) => {
                args.iter().try_fold(Course::flat(self.horizon), |course, arg| course.plus(self.course(arg)))
            }
            ("coalesce", _) => {
                let nulls = args.iter().take_while(|arg| self.value(arg, self.now).is_null()).count();
                let course = args.get(nulls).map_or(Course::flat(self.horizon), |arg| self.course(arg));
                let while_null = |arg| self.first_change(self.course(arg), |time| self.value(arg, time).is_null());
                Some(course.ending(args[..nulls].iter().map(while_null).fold(self.horizon, i64::min)))
            }
            _ => Some(Course::flat(self.all_steady_until(args))),
        }
    }

    /// A part of a local time is flat until the next whole unit, or until the zone's clocks are changed.
    fn calendar(&self, time: &Expr, unit_us: i64) -> Option<Course> {
        let instant = |at| match super::cast(self.value(time, at), Type::Timestamp, self.env) {
            Value::Time(us) => Some(us),
            _ => None,
        };
        let course = self.course(time);
        let Some(start) = instant(self.now).filter(|_| course.slope != 0) else {
            return Some(Course::flat(self.first_change(course, |at| instant(at).is_some())));
        };
        let edge = self.env.zone.next_edge(start, unit_us);
        match (time, course.slope) {
            (Expr::Column(_), _) => Some(Course::flat(edge.min(course.until))),
            (_, 1) => Some(Course::flat(self.first_change(course, |at| instant(at).is_some_and(|us| us < edge)))),
            _ => None,
        }
    }

    /// When `look` first gives something else than now, or else the end of the course. It must depend only on what takes
    /// that course, and never come back to what it gave.
    fn first_change<T: PartialEq>(&self, course: Course, look: impl Fn(i64) -> T) -> i64 {
        if course.slope == 0 {
            return course.until;
        }
        let (present, mut same, mut changed) = (look(self.now), self.now, course.until - 1);
        if look(changed) == present {
            return course.until;
        }
        while changed - same > 1 {
            let middle = same + (changed - same) / 2;
            if look(middle) == present { same = middle } else { changed = middle }
        }
        changed
    }
}
