//! What `anomaly` found unusual, and what `forecast` relied on.

use eddyline_engine::internals::{Detector, Feature, Method, Novelty, Reliance};
use eddyline_types::value::Value;

use crate::builder::AnswerBuilder;
use crate::trace::{Account, WindowLog, is_endless};

impl AnswerBuilder<'_> {
    /// A sentence for each model in the window's report.
    pub fn models(&self, stage: usize, window: &WindowLog) -> Vec<String> {
        let Some(report) = self.at_tap(stage + 1).filter(|_| window.models.columns().next().is_some()) else {
            return Vec::new();
        };
        let accounts =
            if is_endless(&window.keep) { report.accounts.clone() } else { window.models.over(&window.held(report)) };
        let sentence = |(column, account): (usize, Account)| {
            let call = self.query.label(&self.query.debug_info.layouts[stage + 1][column])?;
            let result = report.values[column].as_f64();
            let why = match account {
                Account::Anomaly(count, _) if result.is_none() => {
                    format!("it needs {} values, and has had {count}", Detector::FIRST_SCORED)
                }
                Account::Anomaly(_, None) => "the newest value, and how it came, are like what it has seen".into(),
                Account::Anomaly(_, Some(novelty)) => unusual(novelty),
                Account::Forecast(_) if result.is_none() => "it has had no value".into(),
                Account::Forecast(None) => "that is the last value, since it has not yet checked a prediction".into(),
                Account::Forecast(Some(reliance)) => relied_on(reliance),
            };
            Some(format!("`{call}` is {}: {why}.", result.map_or("null".into(), |result| rounded(result, DIGITS))))
        };
        window.models.columns().zip(accounts).filter_map(sentence).collect()
    }
}

/// The significant digits that a number has at least.
const DIGITS: usize = 4;

fn rounded(x: f64, digits: usize) -> String {
    let digits = digits.max(format!("{:.0}", x.abs()).len()).min(17);
    Value::float(format!("{x:.*e}", digits - 1).parse().unwrap_or(x)).to_string()
}

fn unusual(Novelty { feature, value, nearest, known, is_repeat }: Novelty) -> String {
    let subject = match feature {
        Feature::Value => "the value".into(),
        Feature::Mean(span) => format!("the mean of about the last {span} values"),
        Feature::Step(span) => format!("the mean step between about the last {span} values"),
        Feature::TimeOfDay(_) => "the recent difference from what is usual at this time of day".into(),
    };
    let is_record = value < known.0 || value > known.1;
    let (low, high) = if is_record { known } else { nearest };
    let (side, bound) = if value > high { ("above", high) } else { ("below", low) };
    // With too few digits, a value could look equal to the bound that it has passed.
    let digits = (DIGITS..17).find(|&digits| rounded(value, digits) != rounded(bound, digits)).unwrap_or(17);
    let [value, low, high] = [value, low, high].map(|x| rounded(x, digits));
    let range = if low == high { low } else { format!("{low} to {high}") };
    let when = if is_record { "" } else { " at the times that were most like this" };
    let repeat = if is_repeat { ", but this follows an anomaly that it has scored already" } else { "" };
    format!("{subject} is {value}, {side} the {range} that it has seen{when}{repeat}")
}

fn relied_on(Reliance { method, span, error, last_value_error }: Reliance) -> String {
    let [error, last_value_error] = [error, last_value_error].map(|x| rounded(x, DIGITS));
    let values = if span == 1.0 { "the last value".into() } else { format!("about the last {span} values") };
    let basis = match method {
        Method::Level | Method::Trend if span == 1.0 => {
            return format!("it relies most on the last value, whose recent error is {error}");
        }
        Method::Level => format!("the level of {values}"),
        Method::Trend => format!("the trend of {values}"),
        Method::TimeOfDay => format!("the time of day and {values}"),
    };
    format!("it relies most on {basis}, with a recent error of {error} against {last_value_error} for the last value")
}
