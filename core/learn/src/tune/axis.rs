//! The values that are tried for one parameter: round numbers, spread evenly or, over a wide range, geometrically.

use eddyline_lang::{Diagnostic, Parameter, Rules};
use eddyline_types::Value;
use eddyline_types::names::same;
use eddyline_types::wording::quoted;

use crate::numbers::{magnitude, round_to};
use crate::{Error, TuneOptions};

/// A ladder has about this many values, or up to two and a half times as many.
const RUNGS: f64 = 100.0;

pub(super) struct Axis {
    pub name: String,
    /// Rising.
    pub ladder: Vec<f64>,
    pub current: f64,
}

pub(super) fn with_values<'a>(
    rules: &Rules,
    values: impl IntoIterator<Item = (&'a str, f64)>,
) -> Result<Rules, Diagnostic> {
    let mut options = rules.options().clone();
    options.parameters.extend(values.into_iter().map(|(name, value)| (name.to_owned(), Value::Float(value))));
    Rules::compile_with(rules.text(), &options)
}

/// `None` if the parameter is not to be searched.
pub(super) fn axis(parameter: &Parameter, rules: &Rules, options: &TuneOptions) -> Result<Option<Axis>, Error> {
    let name = parameter.name.clone();
    let is_fixed = rules.options().parameters.iter().any(|(given, _)| same(given, &name));
    let given = options.ranges.iter().rfind(|(given, _)| same(given, &name)).map(|it| it.1);
    let Some((low, high)) = given.or(parameter.range.filter(|_| !is_fixed)) else { return Ok(None) };
    let Some(current) = parameter.value.as_f64().filter(|_| low < high && (high - low).is_finite()) else {
        return Err(Error::Invalid(format!(
            "{} needs a number, and a range from a number to a greater one",
            quoted(&name)
        )));
    };
    // Only the compiler knows whether a parameter counts rows or events, and so must be whole.
    let is_whole = with_values(rules, [(name.as_str(), current.floor() + 0.5)]).is_err();
    let mut ladder = vec![low, high];
    if low > 0.0 && high / low >= RUNGS {
        let geometric = (1..2 * RUNGS as i32).map(|rung| low * libm::pow(high / low, f64::from(rung) / (2.0 * RUNGS)));
        ladder.extend(geometric.map(|x| round_to(x, 1.0, magnitude(x) - 1)));
    } else {
        let (most, power) = ((high - low) / RUNGS, magnitude((high - low) / RUNGS));
        let unit = libm::pow(10.0, f64::from(power));
        let digit = [5.0, 2.0].into_iter().find(|digit| digit * unit <= most).unwrap_or(1.0);
        ladder.extend((0..3 * RUNGS as i32).map(|rung| round_to(low + f64::from(rung) * digit * unit, digit, power)));
    }
    ladder.push(current);
    ladder.retain(|x| (low..=high).contains(x));
    ladder.iter_mut().filter(|_| is_whole).for_each(|x| *x = x.round());
    ladder.sort_by(f64::total_cmp);
    ladder.dedup();
    Ok(Some(Axis { name, ladder, current }))
}
