//! The settings of the sources, which share one namespace with the rules' parameters.

use eddyline_lang::{Limits, Options, Rules};
use eddyline_types::{Value, names};
use serde::{Deserialize, Serialize};

use super::{Error, Experiment, Setting, Source};

/// The most events and other actions that a source may be set to make. A trace of as many takes about 2 GB.
pub(crate) const MOST_ACTIONS: f64 = 5e7;

pub(crate) const NETWORK: [Knob; 8] = [
    Knob::whole("sensors", 4.0, (1.0, 1e6), (1.0, 50.0), "Sensors in the room"),
    Knob::whole("iterations", 50.0, (1.0, MOST_ACTIONS), (10.0, 2000.0), "Readings that each sensor takes"),
    Knob::real("read_period", 2.0, (0.001, 3600.0), (1.0, 10.0), "Seconds between a sensor's readings"),
    Knob::whole("qos", 50.0, (0.0, 100.0), (0.0, 100.0), "Quality of service: the higher, the fewer timeouts"),
    Knob::real("keepalive", 3.0, (0.001, 3600.0), (1.0, 10.0), "Seconds between keepalive checks, at the start"),
    Knob::real("room_temp", 30.0, (-1e9, 1e9), (0.0, 100.0), "The room's temperature at the start"),
    Knob::real("temp_growth", 2.0, (-1e6, 1e6), (0.0, 10.0), "Degrees that the room warms every 5 seconds"),
    Knob::real("margin", 5.0, (0.0, 1e9), (0.0, 50.0), "The largest error of a reading, at the start"),
];

pub(crate) const GENERATOR: [Knob; 6] = [
    Knob::whole("sensors", 100.0, (1.0, 1e7), (1.0, 1000.0), "Sensors, named sensor-0, sensor-1 and so on"),
    Knob::whole("events", 1e5, (0.0, MOST_ACTIONS), (100.0, 1e5), "Events in all"),
    Knob::real("period_ms", 1.0, (0.001, 1e6), (1.0, 1000.0), "Milliseconds from one event to the next"),
    Knob::real("min_value", 0.0, (-1e12, 1e12), (-100.0, 100.0), "The lowest value"),
    Knob::real("max_value", 99.99, (-1e12, 1e12), (0.0, 1000.0), "The highest value"),
    Knob::whole("decimals", 2.0, (0.0, 9.0), (0.0, 6.0), "Decimal places of the values"),
];

/// One setting of a source.
pub(crate) struct Knob {
    name: &'static str,
    default: f64,
    /// The values that are allowed.
    limits: (f64, f64),
    /// The values that are worth a slider's length.
    slider: (f64, f64),
    whole: bool,
    help: &'static str,
}

impl Knob {
    const fn whole(
        name: &'static str,
        default: f64,
        limits: (f64, f64),
        slider: (f64, f64),
        help: &'static str,
    ) -> Knob {
        Knob { name, default, limits, slider, whole: true, help }
    }

    const fn real(
        name: &'static str,
        default: f64,
        limits: (f64, f64),
        slider: (f64, f64),
        help: &'static str,
    ) -> Knob {
        Knob { name, default, limits, slider, whole: false, help }
    }

    /// The experiment's value, or else the default of the rules' parameter of this name, so that the two agree.
    fn value(&self, experiment: &Experiment, rules: &Rules) -> Value {
        let declared = || rules.parameters().iter().find(|parameter| names::same(&parameter.name, self.name));
        let value = given(experiment, self.name).or_else(|| Some(&declared()?.value));
        value.cloned().unwrap_or(self.default.into())
    }

    pub fn read(&self, experiment: &Experiment, rules: &Rules) -> Result<f64, Error> {
        let (value, (low, high)) = (self.value(experiment, rules), self.limits);
        value.as_f64().filter(|x| (low..=high).contains(x) && (!self.whole || x.fract() == 0.0)).ok_or_else(|| {
            let kind = if self.whole { "whole number" } else { "number" };
            Error::invalid(format!("`{}` must be a {kind} from {low} to {high}, not `{value}`", self.name))
        })
    }
}

fn knobs(source: Source) -> &'static [Knob] {
    match source {
        Source::Network => &NETWORK,
        Source::Generator => &GENERATOR,
        Source::Inline => &[],
    }
}

/// Whether `name` is one of the source's settings.
pub(super) fn is_setting(source: Source, name: &str) -> bool {
    knobs(source).iter().any(|knob| names::same(knob.name, name))
}

fn given<'a>(experiment: &'a Experiment, name: &str) -> Option<&'a Value> {
    experiment.parameters.iter().rev().find(|(known, _)| names::same(known, name)).map(|(_, setting)| &setting.0)
}

/// The rules with their own defaults, which tells what they declare.
pub(crate) fn bare_rules(experiment: &Experiment, limits: Limits) -> Result<Rules, Error> {
    let mut options = Options::default();
    (options.zone, options.limits) = (experiment.zone.clone(), limits);
    Ok(Rules::outline(&experiment.rules, &options)?)
}

/// The experiment's values for the parameters that `rules` declare. A name that nothing has is an error.
pub(crate) fn rule_parameters(experiment: &Experiment, rules: &Rules) -> Result<Vec<(String, Value)>, Error> {
    let declared = || rules.parameters().iter().map(|parameter| parameter.name.as_str());
    let known = || knobs(experiment.source).iter().map(|knob| knob.name).chain(declared());
    if let Some(name) = experiment.parameters.keys().find(|name| !known().any(|known| names::same(known, name))) {
        let mut choices: Vec<&str> = known().collect();
        choices.sort_unstable();
        choices.dedup();
        return Err(Error::unknown(format!("the experiment has no parameter `{name}`"), name, choices));
    }
    Ok(declared().filter_map(|name| Some((name.to_owned(), given(experiment, name)?.clone()))).collect())
}

/// Something that can be set, swept or put on a slider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParameterInfo {
    pub name: String,
    pub value: Setting,
    /// The ends of its slider. Values beyond them may be allowed.
    pub range: Option<(f64, f64)>,
    /// Whether a slider should keep to whole numbers.
    pub whole: bool,
    /// Empty for a parameter that only the rules have.
    pub help: String,
}

impl Experiment {
    /// The source's settings, then the rules' other parameters. Values that are wrong or left over do not fail it.
    #[doc(hidden)]
    pub fn parameter_list(&self) -> Result<Vec<ParameterInfo>, Error> {
        Ok(self.parameters_with(&bare_rules(self, Limits::default())?))
    }

    /// [`Experiment::parameter_list`], for a caller that has the experiment's rules compiled.
    #[doc(hidden)]
    pub fn parameters_with(&self, rules: &Rules) -> Vec<ParameterInfo> {
        let knobs = knobs(self.source);
        let settings = knobs.iter().map(|knob| ParameterInfo {
            name: knob.name.into(),
            value: knob.value(self, rules).into(),
            range: Some(knob.slider),
            whole: knob.whole,
            help: knob.help.into(),
        });
        let others = rules.parameters().iter().filter(|it| !knobs.iter().any(|knob| names::same(knob.name, &it.name)));
        let others = others.map(|parameter| {
            let integral = parameter.default.as_f64().is_some_and(|x| x.fract() == 0.0);
            ParameterInfo {
                name: parameter.name.clone(),
                value: given(self, &parameter.name).unwrap_or(&parameter.value).clone().into(),
                range: parameter.range,
                whole: integral && parameter.range.is_none_or(|(low, high)| low.fract() == 0.0 && high - low >= 2.0),
                help: String::new(),
            }
        });
        settings.chain(others).collect()
    }
}
