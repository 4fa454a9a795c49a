//! `format` and `format_time`, which write messages for people. Times are in the rules' zone.

use eddyline_types::time::Zone;
use eddyline_types::value::{Number, Type, Value};
use jiff::Timestamp;

use super::BadArgument;
use crate::expr::functions::{LONGEST_BYTES, instant};
use crate::expr::{Env, Expr, Function, Linked, cast};

const MOST_DECIMALS: usize = 100;

pub(super) fn link_format_time(args: &[Expr]) -> Result<Linked, BadArgument> {
    if let Some(template) = args[1].constant() {
        if !template.is_null() && !template.printed().contains('%') {
            return Err((1, "this template has no code of `strftime`, as '%Y-%m-%d %H:%M:%S' has".into()));
        }
        strftime(&template.printed(), 0, &Zone::default())
            .map_err(|why| (1, format!("this is not a template for a time: {why}")))?;
    }
    Ok(Linked::new("format_time", |args, env| {
        let us = instant(&args[0], env).filter(|_| !args[1].is_null());
        let text = us.and_then(|us| strftime(&args[1].printed(), us, env.zone).ok());
        text.map(|text| env.fit((text.len() <= LONGEST_BYTES).then(|| text.into()))).into()
    }))
}

fn strftime(template: &str, us: i64, zone: &Zone) -> Result<String, jiff::Error> {
    jiff::fmt::strtime::format(template, &Timestamp::from_microsecond(us)?.to_zoned_datetime(zone.rules().clone()))
}

pub(super) fn link_format(args: &[Expr]) -> Result<Linked, BadArgument> {
    let constant = args[0].constant().map(|template| Template::parse(&template.printed(), args.len() - 1));
    let constant = constant.transpose().map_err(|why| (0, why))?;
    let widths = constant.iter().flat_map(|template| &template.0).map(|(_, placeholder)| placeholder.width as u64);
    if widths.sum::<u64>() > LONGEST_BYTES as u64 {
        return Err((0, "this template's widths make text longer than 1 MiB".into()));
    }
    Ok(Linked::new("format", move |args, env| match &constant {
        _ if args[0].is_null() => Value::Null,
        Some(template) => template.fill(&args[1..], env),
        None => Template::parse(&args[0].printed(), args.len() - 1).ok().map(|it| it.fill(&args[1..], env)).into(),
    }))
}

/// Each placeholder with the text before it, and the text after the last.
struct Template(Vec<(String, Placeholder)>, String);

/// `%[flags][width][.precision]conversion`.
struct Placeholder {
    flags: String,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl Template {
    fn parse(mut rest: &str, values: usize) -> Result<Template, String> {
        let (mut parts, mut text) = (Vec::new(), String::new());
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            if let Some(after) = after.strip_prefix('%') {
                text.push('%');
                rest = after;
                continue;
            }
            let wrong =
                "a `%` starts `%s`, `%d`, `%f`, `%e`, `%x` or `%X`, with at most 100 decimals; `%%` is a percent sign";
            let (placeholder, after) = Placeholder::parse(after).ok_or(wrong)?;
            parts.push((std::mem::take(&mut text), placeholder));
            rest = after;
        }
        if parts.len() != values {
            return Err(format!(
                "the template's placeholders number {}, and the values after it {values}",
                parts.len()
            ));
        }
        Ok(Template(parts, text + rest))
    }

    fn fill(&self, values: &[Value], env: &Env<'_>) -> Value {
        let mut out = String::new();
        let fits = self.0.iter().zip(values).all(|((before, placeholder), value)| {
            out.push_str(before);
            out.push_str(&placeholder.fill(value, env));
            out.len() + self.1.len() <= LONGEST_BYTES
        });
        env.fit(fits.then(|| (out + &self.1).into()))
    }
}

impl Placeholder {
    /// Reads what follows a `%`, and gives the rest of the template too.
    fn parse(text: &str) -> Option<(Placeholder, &str)> {
        let (spec, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && !"-+.".contains(c))?);
        let conversion = rest.chars().next().filter(|&c| "sdfexX".contains(c))?;
        let (flags, numbers) = spec.split_at(spec.len() - spec.trim_start_matches(['-', '+', '0']).len());
        let (width, precision) = match numbers.split_once('.') {
            Some((width, digits)) => (width, Some(digits.parse().ok().filter(|&it| it <= MOST_DECIMALS)?)),
            None => (numbers, None),
        };
        let width =
            width.chars().try_fold(0, |n, c| Some((n * 10 + c.to_digit(10)? as usize).min(LONGEST_BYTES + 1)))?;
        Some((Placeholder { flags: flags.into(), width, precision, conversion }, &rest[1..]))
    }

    /// A value that is no number shows as it is, so that a missing reading does not cost the whole message.
    fn fill(&self, value: &Value, env: &Env<'_>) -> String {
        let number = self.number(value, env);
        let (has, is_number) = (|flag| self.flags.contains(flag), number.is_some());
        let text = match (number, value) {
            (Some(digits), _) if has('+') && !digits.starts_with('-') => format!("+{digits}"),
            (Some(digits), _) => digits,
            (None, Value::Null) => "null".into(),
            (None, Value::Time(us)) => strftime("%Y-%m-%d %H:%M:%S", *us, env.zone).unwrap_or_default(),
            (None, other) => {
                let most = self.precision.filter(|_| self.conversion == 's').unwrap_or(usize::MAX);
                other.printed().chars().take(most).collect()
            }
        };
        let missing = self.width.saturating_sub(text.chars().count());
        if has('-') {
            text + &" ".repeat(missing)
        } else if has('0') && is_number {
            let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
            [sign, &"0".repeat(missing), digits].concat()
        } else {
            " ".repeat(missing) + &text
        }
    }

    fn number(&self, value: &Value, env: &Env<'_>) -> Option<String> {
        let number = value.number().filter(|_| self.conversion != 's')?;
        let decimals = if matches!(self.conversion, 'f' | 'e') { self.precision.unwrap_or(6) } else { 0 };
        // A message shows what `round` gives, where Rust alone would round halves to even.
        let rounded = (Function::named("round")?.apply)(&[number.into(), Value::Int(decimals as i64)], env);
        Some(match (self.conversion, rounded.number()?) {
            ('e', _) => format!("{:.decimals$e}", number.to_f64()),
            ('x' | 'X', _) => {
                let Value::Int(n) = cast(rounded, Type::Integer, env) else { return None };
                if self.conversion == 'x' { format!("{n:x}") } else { format!("{n:X}") }
            }
            (_, Number::Int(n)) if decimals == 0 => n.to_string(),
            (_, Number::Int(n)) => format!("{n}.{}", "0".repeat(decimals)),
            (_, Number::Float(x)) => format!("{x:.decimals$}"),
        })
    }
}
