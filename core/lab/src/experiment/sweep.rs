//! The grid of a benchmark: a list or a range of values for each of some names.

use std::collections::BTreeMap;

use eddyline_engine::Strategy;
use eddyline_types::{Value, names};
use serde::{Deserialize, Serialize};

use super::{Error, Experiment, Setting, Settings};

/// The most points that a grid may have. At a second or so each, this many take hours.
const LARGEST_GRID: f64 = 10_000.0;

/// Axes that choose how a point is run, not what is run.
const STRATEGY: &str = "strategy";
const RUNTIME: &str = "runtime";

/// The values to try for each of some parameters, and for `seed`, `strategy` and `runtime`.
///
/// | Axis | Values |
/// |---|---|
/// | `1,5,20` | those |
/// | `1..4` | 1, 2, 3, 4 |
/// | `0..1:0.25` | steps of 0.25 |
/// | `10..1000:x10` | 10, 100, 1000 |
/// | `1..100:log5` | five, evenly spaced on a logarithmic scale: 1, 3, 10, 32, 100 |
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sweep(BTreeMap<String, Axis>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a sweep's axis is a list such as [1, 5, 20] or a range such as \"10..1000:x10\"")]
enum Axis {
    List(Vec<Setting>),
    Spelt(String),
}

/// A run of values, whose length is known without listing them.
enum Part {
    One(Setting),
    Linear { low: f64, step: f64, count: f64 },
    Geometric { low: f64, factor: f64, count: f64, whole: bool },
}

impl Sweep {
    /// Whether there is no axis.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds an axis written as `NAME=VALUES`, in place of any of that name.
    pub fn add(&mut self, axis: &str) -> Result<(), Error> {
        let split = axis.split_once('=').map(|(name, values)| (name.trim().trim_start_matches('$'), values));
        let (name, values) = split.filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
            Error::invalid(format!("`{axis}` is not a sweep; write NAME=A,B,C or a range such as NAME=10..1000:x10"))
        })?;
        let axis = Axis::Spelt(values.to_owned());
        axis.validate(name)?;
        self.remove(name);
        self.0.insert(name.to_owned(), axis);
        Ok(())
    }

    /// Stops sweeping a name.
    pub fn remove(&mut self, name: &str) {
        self.0.retain(|known, _| !names::same(known, name));
    }

    /// The names that differ between points: all but `strategy` and `runtime`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.axes().map(|(name, _)| name.as_str())
    }

    /// The number of points, found without listing them.
    #[doc(hidden)]
    pub fn size(&self) -> f64 {
        self.axes().map(|(name, axis)| axis.len(name)).product()
    }

    /// The strategies to run, if the sweep names any.
    #[doc(hidden)]
    pub fn strategies(&self) -> Option<Vec<Strategy>> {
        Some(self.words(STRATEGY)?.iter().filter_map(|word| word.parse().ok()).collect())
    }

    /// The runtimes to run on, if the sweep names any.
    #[doc(hidden)]
    pub fn runtimes(&self) -> Option<Vec<String>> {
        self.words(RUNTIME)
    }

    fn words(&self, name: &str) -> Option<Vec<String>> {
        let (_, axis) = self.0.iter().find(|(known, _)| names::same(known, name))?;
        Some(axis.values(name).ok()?.iter().map(|word| word.to_string().to_lowercase()).collect())
    }

    fn axes(&self) -> impl Iterator<Item = (&String, &Axis)> {
        self.0.iter().filter(|(name, _)| !names::same(name, STRATEGY) && !names::same(name, RUNTIME))
    }

    pub(super) fn listed_mut(&mut self) -> impl Iterator<Item = &mut Setting> {
        self.0.values_mut().flat_map(|axis| if let Axis::List(values) = axis { &mut values[..] } else { &mut [] })
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        const MOST_AXES: usize = 32;
        if self.0.len() > MOST_AXES {
            return Err(Error::invalid(format!("the sweep has {} axes, and the most is {MOST_AXES}", self.0.len())));
        }
        self.0.iter().try_for_each(|(name, axis)| axis.validate(name))
    }
}

impl Experiment {
    /// Each point of the sweep, or one empty point if there is no sweep. A grid too large to run is an error.
    pub fn points(&self) -> Result<Vec<Settings>, Error> {
        if self.sweep.size() > LARGEST_GRID {
            let axes = self.sweep.axes().map(|(name, axis)| format!("{} of `{name}`", count(axis.len(name))));
            return Err(Error::invalid(format!(
                "the sweep has {} points ({}), and the most is {LARGEST_GRID}; take larger steps, or a logarithmic \
                 range such as 10..100000:x10",
                count(self.sweep.size()),
                axes.collect::<Vec<_>>().join(" × "),
            )));
        }
        self.sweep.axes().try_fold(vec![Settings::new()], |points, (name, axis)| {
            let values = axis.values(name)?;
            let with = |point: &Settings, value: &Setting| {
                point.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
            };
            Ok(points.iter().flat_map(|point| values.iter().map(move |value| with(point, value))).collect())
        })
    }

    /// The experiment at one of its [points](Experiment::points), with nothing left to sweep.
    pub fn at(&self, point: &Settings) -> Result<Experiment, Error> {
        let mut fixed = Experiment { sweep: Sweep::default(), ..self.clone() };
        point.iter().try_for_each(|(name, value)| fixed.set(name, value.0.clone()))?;
        Ok(fixed)
    }
}

fn count(n: f64) -> String {
    if n < 1e18 { format!("{n}") } else { format!("{n:.1e}") }
}

impl Axis {
    fn parts(&self, name: &str) -> Result<Vec<Part>, Error> {
        let fault = |why: String| Error::invalid(format!("cannot sweep `{name}`: {why}"));
        match self {
            Axis::List(values) if values.is_empty() => Err(fault("its list is empty".into())),
            Axis::List(values) => Ok(values.iter().cloned().map(Part::One).collect()),
            Axis::Spelt(text) => text.split(',').map(|part| Part::parse(part.trim()).map_err(fault)).collect(),
        }
    }

    fn len(&self, name: &str) -> f64 {
        self.parts(name).map_or(0.0, |parts| parts.iter().map(Part::len).sum())
    }

    /// The values in order, each once.
    fn values(&self, name: &str) -> Result<Vec<Setting>, Error> {
        let parts = self.parts(name)?;
        let all = parts.iter().flat_map(|part| (0..part.len() as u32).map(|index| part.get(index)));
        let mut seen = std::collections::BTreeSet::new();
        Ok(all.take(LARGEST_GRID as usize).filter(|value| seen.insert(value.0.clone())).collect())
    }

    fn validate(&self, name: &str) -> Result<(), Error> {
        let choices = match name.to_lowercase().as_str() {
            STRATEGY => ["reactive", "iterative"],
            RUNTIME => ["wasi", "native"],
            _ => return self.parts(name).map(drop),
        };
        let words = self.values(name)?.into_iter().map(|word| word.to_string());
        match words.into_iter().find(|word| !choices.iter().any(|choice| choice.eq_ignore_ascii_case(word))) {
            Some(word) => Err(Error::unknown(format!("there is no {name} `{word}`"), &word, choices)),
            None => Ok(()),
        }
    }
}

impl Part {
    fn parse(text: &str) -> Result<Part, String> {
        // Leaves room for the rounding in 0..0.3:0.1, so that its last value is there.
        const SLACK: f64 = 1e-9;
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|x| x.is_finite());
        let Some((low, rest)) = text.split_once("..").and_then(|(low, rest)| Some((number(low)?, rest))) else {
            return if text.is_empty() {
                Err("a value is missing".into())
            } else {
                Ok(Part::One(Value::infer(text).into()))
            };
        };
        let malformed = || format!("`{text}` is not a range; write 1..10, 0..100:25, 10..1000:x10 or 10..1000:log5");
        let (high, step) = rest.split_once(':').unwrap_or((rest, "1"));
        let (high, step) = (number(high).ok_or_else(malformed)?, step.trim());
        if high < low {
            return Err(format!("`{text}` ends before it starts"));
        }
        if let Some(step) = number(step) {
            let count = ((high - low) / step + SLACK).floor() + 1.0;
            return if step > 0.0 {
                Ok(Part::Linear { low, step, count })
            } else {
                Err("a step must be above 0".into())
            };
        }
        let span = libm::log(high) - libm::log(low);
        let (factor, count) = match (step.strip_prefix('x').and_then(number), step.strip_prefix("log").and_then(number))
        {
            (None, None) => return Err(malformed()),
            _ if low <= 0.0 => return Err("a logarithmic range must start above 0".into()),
            (Some(factor), _) if factor > 1.0 => (factor, (span / libm::log(factor) + SLACK).floor() + 1.0),
            (_, Some(count)) if count >= 2.0 && count.fract() == 0.0 => (libm::exp(span / (count - 1.0)), count),
            (Some(_), _) => return Err("a factor must be above 1".into()),
            (_, Some(_)) => return Err("`log` takes a whole number of values, at least 2".into()),
        };
        Ok(Part::Geometric { low, factor, count, whole: low.fract() == 0.0 && high.fract() == 0.0 })
    }

    fn len(&self) -> f64 {
        match *self {
            Part::One(_) => 1.0,
            Part::Linear { count, .. } | Part::Geometric { count, .. } => count,
        }
    }

    fn get(&self, index: u32) -> Setting {
        let index = f64::from(index);
        match *self {
            Part::One(ref value) => value.clone(),
            Part::Linear { low, step, .. } => tidy(low + index * step, step).into(),
            Part::Geometric { low, factor, whole, .. } => {
                let x = low * libm::pow(factor, index);
                if whole { libm::round(x) } else { tidy(x, x) }.into()
            }
        }
    }
}

/// Rounds to a billionth of `scale` or so, which makes three steps of 0.1 the 0.3 that was meant.
fn tidy(x: f64, scale: f64) -> f64 {
    let decimals = (9.0 - libm::log10(scale).floor()).max(0.0) as usize;
    format!("{x:.decimals$}").parse().unwrap_or(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn swept(axes: &[&str]) -> Result<Vec<String>, Error> {
        let mut experiment = Experiment::default();
        axes.iter().try_for_each(|axis| experiment.sweep.add(axis))?;
        let spell = |point: &Settings| point.values().map(Setting::to_string).collect::<Vec<_>>().join("/");
        Ok(experiment.points()?.iter().map(spell).collect())
    }

    #[test]
    fn lists_and_ranges_give_their_values() {
        for (axis, want) in [
            ("n=1, 5,on,5", "1 5 on"),
            ("n=-1..2", "-1 0 1 2"),
            ("n=0..0.3:0.1", "0 0.1 0.2 0.3"),
            ("n=-0.3..0:0.1", "-0.3 -0.2 -0.1 0"),
            ("n=0..10:4", "0 4 8"),
            ("n=10..1e3:x10,5000", "10 100 1000 5000"),
            ("n=0.001..0.1:x10", "0.001 0.01 0.1"),
            ("n=1..100:log5", "1 3 10 32 100"),
            ("n=1..3:log9", "1 2 3"),
        ] {
            assert_eq!(swept(&[axis]).unwrap().join(" "), want, "{axis}");
        }
    }

    #[test]
    fn the_grid_crosses_every_axis_but_strategy_and_runtime() {
        let axes = ["b=9", "a=1,2", "B=x,y", "strategy=iterative", "runtime=Native,wasi"];
        assert_eq!(swept(&axes).unwrap(), ["x/1", "x/2", "y/1", "y/2"]);
        let file = Experiment::parse("rules = ''\nsweep = { strategy = ['iterative'], seed = [7] }").unwrap();
        assert_eq!((file.sweep.strategies(), file.sweep.runtimes()), (Some(vec![Strategy::Iterative]), None));
        assert_eq!(file.at(&file.points().unwrap()[0]).unwrap().seed, 7);
    }

    #[test]
    fn a_bad_or_absurd_sweep_is_refused_with_the_reason() {
        for (axes, want) in [
            (&["n"][..], "is not a sweep"),
            (&["n=1,,2"], "a value is missing"),
            (&["n=1..x"], "is not a range"),
            (&["n=5..1"], "ends before it starts"),
            (&["n=1..5:0"], "a step must be above 0"),
            (&["n=0..5:x2"], "must start above 0"),
            (&["n=1..5:x1"], "a factor must be above 1"),
            (&["strategy=reactiv"], "did you mean `reactive`?"),
            (&["a=1..1000000", "b=1..1000"], "1000000000 points (1000000 of `a` × 1000 of `b`)"),
            (&["a=0..1e300"], "1.0e300 points"),
        ] {
            let refusal = swept(axes).unwrap_err().to_string();
            assert!(refusal.contains(want), "{refusal}");
        }
    }
}
