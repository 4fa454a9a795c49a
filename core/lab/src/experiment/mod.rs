//! An experiment: rules, their parameters and a source of events, as one value that gives the same rows everywhere.

mod digest;
mod error;
mod file;
pub(crate) mod knobs;
mod link;
mod pasted;
mod presets;
mod recorded;
mod sweep;

use serde::{Deserialize, Serialize};

pub use digest::{Digest, Digester};
pub use eddyline_types::value::{Setting, Settings};
pub use error::Error;
pub use link::is_link;
pub use presets::PRESETS;
pub use sweep::Sweep;

use eddyline_types::value::EXACT_INTEGERS;
use eddyline_types::version::EXPERIMENT;
use eddyline_types::{Value, names};

/// Everything that decides the rows of a run, and what a reader needs to make sense of them.
///
/// Its fields are the keys of an experiment file, which is its form with serde too. Read one with [`Experiment::parse`]:
/// serde alone does not resolve `extends`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Experiment {
    version: u32,
    /// A short name, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// What the experiment shows.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub look_for: String,
    /// Where the events come from.
    pub source: Source,
    /// The seed of the network or the generator, at most 2⁵³.
    pub seed: u64,
    /// The zone of calendar windows, and of inline times that name none. UTC if `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// A time to run the clock on to after the last event, so that holds and absences complete.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "file::time_text")]
    pub until: Option<String>,
    /// Output streams that are only drawn. Their rows are in the digest, but are not complex events.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub charted: Vec<String>,
    /// The rules' text.
    pub rules: String,
    /// Values for the rules' parameters and the source's settings. A name that both have sets both.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub parameters: Settings,
    /// The grid that a benchmark runs over.
    #[serde(skip_serializing_if = "Sweep::is_empty")]
    pub sweep: Sweep,
    /// The events of [`Source::Inline`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Inline>,
    /// The rows of the rules' tables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<Inline>,
    /// The incidents among the events, as a table with `start`, `end` and perhaps a key. It never changes the rows.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub labels: String,
    /// Disturbances of [`Source::Network`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub interventions: Vec<Intervention>,
    /// What the playground was showing. It never changes the rows.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub view: Settings,
    /// The preset that fills in what a file leaves out. Reading the file resolves it, so that links stand alone.
    #[serde(skip_serializing)]
    extends: Option<String>,
}

/// Where an experiment's events come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// The simulated sensor network, which the rules' rows act back on.
    #[default]
    Network,
    /// Evenly spaced events with a random `sensor` and a uniform `value`.
    Generator,
    /// The text in [`Experiment::inputs`].
    Inline,
}

/// Events, or the rows of a table, as CSV or JSON text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Inline {
    /// The stream or table. Events without one go to the rules' only input, or where their `_stream` field says.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// How to read the text, where it is not to be detected. The keys are the flags of `eddyline run`.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_detected")]
    pub read: eddyline_formats::Settings,
    /// The data.
    pub text: String,
}

impl Inline {
    /// Data for the named stream or table, with everything else detected.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Inline {
        Inline { name: name.into(), read: eddyline_formats::Settings::default(), text: text.into() }
    }
}

fn is_detected(read: &eddyline_formats::Settings) -> bool {
    *read == eddyline_formats::Settings::default()
}

/// Something done to one sensor of the network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Intervention {
    /// When, in seconds of virtual time.
    pub at: f64,
    /// The sensor, counted from 0. One that the network does not have is left alone, so that `sensors` can be swept.
    pub sensor: u32,
    /// Degrees added to the sensor's next reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spike: Option<f64>,
    /// Seconds for which the sensor sends nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silence: Option<f64>,
}

impl Intervention {
    /// Adds `degrees` to the sensor's first reading at or after `at` seconds.
    pub fn spike(at: f64, sensor: u32, degrees: f64) -> Intervention {
        Intervention { at, sensor, spike: Some(degrees), silence: None }
    }

    /// Drops the sensor's readings and timeouts for `seconds`, from `at` seconds on.
    pub fn silence(at: f64, sensor: u32, seconds: f64) -> Intervention {
        Intervention { at, sensor, spike: None, silence: Some(seconds) }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        const LARGEST: f64 = 1e9;
        let seconds = |x: f64| (0.0..=LARGEST).contains(&x);
        let fault = match (self.spike, self.silence) {
            (None, None) => "an intervention needs a `spike` or a `silence`",
            _ if !seconds(self.at) => "an intervention's `at` must be from 0 to 10⁹ seconds",
            (_, Some(silence)) if !seconds(silence) => "a `silence` must be from 0 to 10⁹ seconds",
            (Some(spike), _) if !seconds(spike.abs()) => "a `spike` must be within ±10⁹ degrees",
            _ => return Ok(()),
        };
        Err(Error::invalid(fault))
    }
}

impl Default for Experiment {
    fn default() -> Experiment {
        Experiment {
            version: 1,
            title: String::new(),
            look_for: String::new(),
            source: Source::default(),
            seed: 1,
            zone: None,
            until: None,
            charted: Vec::new(),
            rules: String::new(),
            parameters: Settings::new(),
            sweep: Sweep::default(),
            inputs: Vec::new(),
            tables: Vec::new(),
            labels: String::new(),
            interventions: Vec::new(),
            view: Settings::new(),
            extends: None,
        }
    }
}

impl Experiment {
    /// Reads any spelling: a preset's name, a link or a URL that ends in one, TOML, or JSON.
    pub fn parse(text: &str) -> Result<Experiment, Error> {
        let text = &eddyline_formats::plain_text(text);
        let trimmed = text.trim();
        if is_link(trimmed) {
            Experiment::from_link(trimmed)
        } else if trimmed.starts_with('{') {
            Experiment::from_json(text)
        } else if !trimmed.is_empty() && !trimmed.contains(['=', '\n']) {
            presets::named(trimmed)
        } else {
            Experiment::from_toml(text)
        }
    }

    /// Sets a parameter of the rules, a setting of the source, or `seed`, and stops sweeping it.
    ///
    /// Whether there is such a parameter is checked when the experiment is compiled.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<(), Error> {
        let (name, setting) = (name.trim_start_matches('$'), Setting(value.into()));
        if names::same(name, "seed") {
            let seed = setting.0.as_f64().filter(|x| x.fract() == 0.0 && (0.0..=EXACT_INTEGERS as f64).contains(x));
            let seed = seed.filter(|_| !matches!(setting.0, Value::Int(n) if n > EXACT_INTEGERS as i64));
            self.seed = seed.ok_or_else(|| bad_seed(&setting))? as u64;
        } else {
            self.parameters.retain(|known, _| !names::same(known, name));
            self.parameters.insert(name.to_owned(), setting);
        }
        self.sweep.remove(name);
        Ok(())
    }

    /// Whether the rows of an output stream count as complex events.
    #[doc(hidden)]
    pub fn counts(&self, stream: &str) -> bool {
        !self.charted.iter().any(|charted| names::same(charted, stream))
    }

    /// Itself, in the first version that has all its keys.
    fn versioned(self) -> Experiment {
        let versions = self.inputs.iter().chain(&self.tables).map(|inline| inline.read.first_version());
        let of_labels = if self.labels.is_empty() { 1 } else { 2 };
        Experiment { version: versions.fold(of_labels, u32::max), ..self }
    }

    /// Checks what the types cannot. Every size has a bound, because a link may come from anyone.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        EXPERIMENT.check(self.version).map_err(Error::invalid)?;
        if self.extends.is_some() {
            return Err(Error::invalid("`extends` is only for an experiment's own file or link"));
        }
        let text_bytes = |(name, value): (&String, &Setting)| name.len() + value.to_string().len();
        let sizes = [
            ("title", self.title.chars().count(), 200, "characters"),
            ("look_for", self.look_for.chars().count(), 4000, "characters"),
            ("charted", self.charted.len(), 100, "streams"),
            ("parameters", self.parameters.len(), 1000, "entries"),
            ("inputs", self.inputs.len(), 100, "entries"),
            ("tables", self.tables.len(), 100, "entries"),
            ("labels", self.labels.len(), 1 << 22, "bytes"),
            ("interventions", self.interventions.len(), 1000, "entries"),
            ("view", self.view.iter().map(text_bytes).sum(), 4096, "bytes"),
        ];
        if let Some((key, size, most, unit)) = sizes.into_iter().find(|&(_, size, most, _)| size > most) {
            return Err(Error::invalid(format!("`{key}` has {size} {unit}, and the most is {most}")));
        }
        if self.seed > EXACT_INTEGERS {
            return Err(bad_seed(&self.seed));
        }
        if self.source != Source::Inline && !self.inputs.is_empty() {
            return Err(Error::invalid("`inputs` needs `source = \"inline\"`"));
        }
        if self.source != Source::Inline && !self.labels.is_empty() {
            return Err(Error::invalid("`labels` needs `source = \"inline\"`"));
        }
        if self.source != Source::Network && !self.interventions.is_empty() {
            return Err(Error::invalid("`interventions` needs `source = \"network\"`"));
        }
        if self.tables.iter().any(|table| table.name.is_empty()) {
            return Err(Error::invalid("each of `tables` needs a `name`"));
        }
        self.interventions.iter().try_for_each(Intervention::validate)?;
        self.sweep.validate()
    }
}

fn bad_seed(seed: &impl std::fmt::Display) -> Error {
    Error::invalid(format!("the seed must be a whole number from 0 to 2⁵³, not `{seed}`"))
}
