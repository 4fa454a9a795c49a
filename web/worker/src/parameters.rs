//! Keeps each parameter's value in one place: its default in the text of the rules.
//!
//! An experiment can override a default. The page writes every override into the text, so that the editor, the slider
//! and a copy of the rules always agree.

use eddyline_core::{Limits, Options, Rules, Value};
use eddyline_lab::experiment::{Experiment, Setting};
use eddyline_lang::syntax::{self, ast::Statement};
use eddyline_types::names;
use eddyline_types::time::SECOND;

use crate::Refusal;

/// Ways to write a value in rules, the plainest first.
fn spellings(value: &Value) -> Vec<String> {
    const UNITS: [(&str, i64); 3] = [("DAYS", 86_400 * SECOND), ("HOURS", 3600 * SECOND), ("MINUTES", 60 * SECOND)];
    match value {
        Value::Text(text) => vec![format!("'{}'", text.as_str().replace('\'', "''"))],
        Value::Time(_) => vec![format!("TIMESTAMP '{value}'")],
        Value::Interval(us) => {
            let whole = UNITS.into_iter().filter(|(_, unit)| *us != 0 && us % unit == 0);
            whole.map(|(name, unit)| format!("{} {name}", us / unit)).chain([format!("{value} SECONDS")]).collect()
        }
        Value::Null => vec!["NULL".into()],
        _ => vec![value.to_string(), format!("{value}.0"), format!("CAST({value} AS INTEGER)")],
    }
}

fn outline(text: &str, experiment: &Experiment, given: Option<(&str, &Value)>) -> Result<Rules, Refusal> {
    let mut options = Options::default();
    options.zone.clone_from(&experiment.zone);
    options.parameters.extend(given.map(|(name, value)| (name.to_owned(), value.clone())));
    Rules::outline(text, &options).map_err(|error| error.to_string())
}

fn value_in(rules: &Rules, name: &str) -> Option<Value> {
    Some(rules.parameters().iter().find(|parameter| names::same(&parameter.name, name))?.value.clone())
}

/// The rules with `value` as the default of the parameter, which they declare.
fn with_default(experiment: &Experiment, name: &str, value: &Value) -> Result<String, Refusal> {
    let text = &experiment.rules;
    let wanted = value_in(&outline(text, experiment, Some((name, value)))?, name).unwrap_or_default();
    let has_it = |text: &String| {
        let found = outline(text, experiment, None).ok().and_then(|rules| value_in(&rules, name));
        found.is_some_and(|found| found == wanted && found.kind() == wanted.kind())
    };
    if has_it(text) {
        return Ok(text.clone());
    }
    let statements = syntax::parse(text, &Limits::default()).map_err(|error| error.to_string())?;
    let span = statements.iter().find_map(|statement| match statement {
        Statement::Parameter { name: declared, default, .. } if names::same(declared.text(), name) => {
            Some(default.span)
        }
        _ => None,
    });
    let respelt = |spelt: String| span.map(|span| format!("{}{spelt}{}", &text[..span.start], &text[span.end..]));
    let found = spellings(&wanted).into_iter().filter_map(respelt).find(has_it);
    found.ok_or_else(|| format!("`{value}` cannot be written as the default of `{name}`"))
}

/// Writes the experiment's overrides into its rules. One that cannot be written stays an override.
pub fn write_overrides(experiment: &mut Experiment) {
    let Ok(rules) = outline(&experiment.rules, experiment, None) else { return };
    for (name, Setting(value)) in experiment.parameters.clone() {
        if value_in(&rules, &name).is_some()
            && let Ok(text) = with_default(experiment, &name, &value)
        {
            experiment.rules = text;
        }
    }
}

/// Sets a parameter of the rules, or a setting of the source.
pub fn set(experiment: &mut Experiment, name: &str, value: Value) -> Result<(), Refusal> {
    let text = match outline(&experiment.rules, experiment, None) {
        Ok(rules) if value_in(&rules, name).is_some() => Some(with_default(experiment, name, &value)?),
        Err(_) if experiment.rules.to_lowercase().contains(&name.to_lowercase()) => {
            return Err(format!("`{name}` is set in the rules, so mend their error first"));
        }
        _ => None,
    };
    experiment.set(name, value).map_err(|error| error.to_string())?;
    if let Some(text) = text {
        experiment.rules = text;
        write_overrides(experiment);
        follow_rules(experiment);
    }
    Ok(())
}

/// Changes the rules. Their defaults then hold.
pub fn rewrite(experiment: &mut Experiment, text: String) {
    experiment.rules = text;
    follow_rules(experiment);
}

/// Leaves only the settings of the source. One that the rules declare too takes their value.
fn follow_rules(experiment: &mut Experiment) {
    let Ok(rules) = outline(&experiment.rules, experiment, None) else { return };
    let known = experiment.parameters_with(&rules);
    experiment.parameters.retain(|name, setting| {
        value_in(&rules, name).into_iter().for_each(|default| setting.0 = default);
        known.iter().any(|known| names::same(&known.name, name) && !known.help.is_empty())
    });
}
