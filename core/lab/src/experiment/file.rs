//! An experiment as TOML or JSON text.

use std::fmt::Display;

use eddyline_types::Value;
use eddyline_types::version::EXPERIMENT;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::{Error, Experiment, Setting, Source, knobs, pasted, presets};

impl Experiment {
    /// Reads an experiment file.
    pub fn from_toml(text: &str) -> Result<Experiment, Error> {
        let text = eddyline_formats::plain_text(text);
        let line_of = |error: &toml::de::Error| {
            error.span().map(|span| 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count())
        };
        let place = |error: &toml::de::Error| line_of(error).map(|line| format!("line {line}: ")).unwrap_or_default();
        let explain = |error: toml::de::Error| explained(&place(&error), error.message());
        let keys: toml::Table = text.parse().map_err(|error| {
            let advice = pasted::advice(&text, line_of(&error).unwrap_or(1));
            explained(&place(&error), &format!("{}{advice}", error.message()))
        })?;
        check_version(keys.get("version"))?;
        toml::from_str::<Experiment>(&text).map_err(explain)?.completed(|key| keys.contains_key(key))
    }

    /// Reads the keys of an experiment that is a part of another file.
    pub(crate) fn from_keys(keys: &toml::Table) -> Result<Experiment, Error> {
        let experiment: Experiment =
            keys.clone().try_into().map_err(|error: toml::de::Error| explained("", error.message()))?;
        experiment.completed(|key| keys.contains_key(key))
    }

    pub(super) fn from_json(text: &str) -> Result<Experiment, Error> {
        let explain = |error: serde_json::Error| explained("", &error.to_string());
        let keys: serde_json::Map<String, Json> = serde_json::from_str(text)
            .map_err(|error| explained("", &format!("{error}{}", pasted::advice(text, error.line()))))?;
        check_version(keys.get("version"))?;
        serde_json::from_str::<Experiment>(text).map_err(explain)?.completed(|key| keys.contains_key(key))
    }

    /// Writes an experiment file that stands alone.
    pub fn to_toml(&self) -> String {
        let mut spelt = self.clone().versioned();
        let settings = spelt.parameters.values_mut().chain(spelt.view.values_mut()).chain(spelt.sweep.listed_mut());
        settings.filter(|setting| setting.0.is_null()).for_each(|null| null.0 = Value::Float(f64::NAN));
        toml::to_string_pretty(&spelt).expect("TOML can spell every value but null")
    }

    /// Fills in the keys that were not `given`.
    fn completed(mut self, given: impl Fn(&str) -> bool) -> Result<Experiment, Error> {
        if let Some(name) = self.extends.take() {
            let mut preset = presets::named(&name)?;
            macro_rules! inherit {
                ($($key:ident),*) => { $(if !given(stringify!($key)) { self.$key = preset.$key.clone(); })* };
            }
            inherit!(title, look_for, source, seed, zone, until, charted, rules, sweep);
            // A value goes with its owner, the source or the rules, and so does an axis.
            let source = if self.inputs.is_empty() { self.source } else { Source::Inline };
            let kept = |name: &str| {
                if knobs::is_setting(preset.source, name) { source == preset.source } else { !given("rules") }
            };
            preset.parameters.retain(|name, _| kept(name));
            if !given("sweep") {
                preset.sweep.names().filter(|name| !kept(name)).for_each(|name| self.sweep.remove(name));
            }
            let swept = self.sweep.clone();
            for (name, value) in std::mem::replace(&mut self.parameters, preset.parameters) {
                self.set(&name, value.0)?;
            }
            if given("sweep") {
                self.sweep = swept;
            }
        }
        if !given("source") && !self.inputs.is_empty() {
            self.source = Source::Inline;
        }
        if !given("rules") && self.rules.is_empty() {
            return Err(Error::invalid(
                "an experiment needs `rules`, or a preset to take them from: `extends = \"base\"`",
            ));
        }
        self.validate()?;
        Ok(self.versioned())
    }
}

/// Reads a time as its text, whether it is written as a string, a number or one of TOML's own dates.
pub(super) fn time_text<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a time, such as \"2026-01-31 18:00\" or a number of seconds")]
    enum Time {
        Scalar(Setting),
        Date(toml::value::Datetime),
    }
    Ok(Option::deserialize(from)?.map(|time| match time {
        Time::Scalar(scalar) => scalar.to_string(),
        Time::Date(date) => date.to_string(),
    }))
}

/// Without one, it is 1.
fn check_version(version: Option<impl Display>) -> Result<(), Error> {
    version.map_or(Ok(()), |version| EXPERIMENT.check(version).map_err(Error::invalid))
}

/// Puts serde's message in a user's words. For an unknown name it quotes that name and then each choice.
fn explained(place: &str, message: &str) -> Error {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), quoted.next()) {
        (Some("unknown field"), Some(key)) => Error::unknown(format!("{place}there is no key `{key}`"), key, quoted),
        (Some("unknown variant"), Some(name)) => {
            let what = if quoted.clone().any(|choice| choice == "network") { "source" } else { "choice" };
            Error::unknown(format!("{place}there is no {what} `{name}`"), name, quoted)
        }
        (Some("missing field"), Some(key)) => Error::invalid(format!("{place}the key `{key}` is missing")),
        _ => {
            let types = [("u32", "a whole number from 0"), ("u64", "a whole number from 0"), ("f64", "a number")];
            let plain = types.iter().fold(message.trim().replace('\n', "; "), |message, (rust, words)| {
                message.replace(&format!("expected {rust}"), &format!("expected {words}"))
            });
            Error::invalid(format!("{place}{plain}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Inline, Intervention, PRESETS};
    use super::*;

    fn refusal(text: &str) -> String {
        Experiment::parse(text).unwrap_err().to_string()
    }

    #[test]
    fn every_spelling_gives_the_same_value() {
        let mut network = Experiment::parse("extends = 'mcu'\nzone = 'Europe/Berlin'").unwrap();
        network.interventions = vec![Intervention::spike(2.5, 1, -40.0), Intervention::silence(3.0, 0, 20.0)];
        network.view.insert("tab".into(), "race".into());
        for value in [Value::Null, Value::Int(i64::MIN), 0.1.into(), 1e300.into(), "5".into(), true.into()] {
            network.set(&format!("p {value}"), value).unwrap();
        }
        network.sweep.add("seed=1..3").unwrap();
        network.sweep.add("x=null,a,2").unwrap();
        let mut inline =
            Experiment { source: Source::Inline, rules: "''' \"\"\" \\ \r\n é".into(), ..Default::default() };
        inline.inputs.push(Inline::new("", "t,x\r\n1,2\r\n"));
        inline.tables.push(Inline::new("rooms", "[]"));
        for experiment in PRESETS.iter().filter_map(|name| Experiment::preset(name)).chain([network, inline]) {
            let json = serde_json::to_string(&experiment).unwrap();
            for text in [experiment.to_toml(), experiment.to_link().unwrap(), json] {
                assert_eq!(Experiment::parse(&text).unwrap(), experiment, "{text}");
            }
        }
    }

    #[test]
    fn line_ends_and_a_byte_order_mark_change_nothing() {
        let base = Experiment::preset("base").unwrap();
        for end in ["\r\n", "\r"] {
            assert_eq!(Experiment::parse(&format!("\u{feff}{}", base.to_toml().replace('\n', end))).unwrap(), base);
        }
    }

    #[test]
    fn a_file_takes_what_it_leaves_out_from_the_preset_it_extends() {
        let mine = Experiment::parse("extends = 'burst'\nseed = 9\n[parameters]\nSensors = 70").unwrap();
        assert_eq!((mine.seed, &mine.rules), (9, &Experiment::preset("base").unwrap().rules));
        assert_eq!(mine.parameters["read_period"], Setting::from(1.0));
        assert_eq!((mine.parameters.get("sensors"), &mine.parameters["Sensors"]), (None, &Setting::from(70.0)));
        assert!(Experiment::parse("extends = 'mean'\n[parameters]\nwindow = 5").unwrap().sweep.is_empty());
    }

    #[test]
    fn other_rules_keep_the_presets_source_settings_but_not_its_thresholds_or_axes() {
        let mine = Experiment::parse("extends = 'mcu'\nrules = 'SELECT temp FROM reading'").unwrap();
        assert!(mine.parameters.contains_key("margin") && !mine.parameters.contains_key("max_margin"));
        assert!(Experiment::parse("extends = 'mean'\nrules = 'SELECT value FROM r'").unwrap().sweep.is_empty());
    }

    #[test]
    fn a_delimiter_is_spelt_as_its_flag_takes_it() {
        let file = |delimiter: &str| format!("rules = ''\n[[inputs]]\ntext = ''\nread.delimiter = '{delimiter}'");
        for (spelt, meant) in [("tab", '\t'), ("\t", '\t'), (";", ';')] {
            assert_eq!(Experiment::parse(&file(spelt)).unwrap().inputs[0].read.delimiter, Some(meant));
        }
        assert!(refusal(&file("x")).starts_with("line 4: a delimiter is"));
    }

    #[test]
    fn only_a_newer_key_makes_a_newer_version() {
        let mut experiment =
            Experiment::parse("version = 2\nrules = ''\n[[inputs]]\ntext = ''\nread.time = 'at'").unwrap();
        assert!(experiment.to_toml().starts_with("version = 1\n"));
        experiment.inputs[0].read.time_format = Some("%s".into());
        assert!(experiment.to_toml().starts_with("version = 2\n"));
        let linked = Experiment::parse(&experiment.to_link().unwrap()).unwrap();
        assert_eq!((linked.version, linked.inputs), (2, experiment.inputs));
    }

    #[test]
    fn until_needs_no_quotes() {
        for time in ["500", "2026-01-31T18:00:00Z"] {
            assert_eq!(Experiment::parse(&format!("rules = ''\nuntil = {time}")).unwrap().until.as_deref(), Some(time));
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_near_miss() {
        for (text, want) in [
            ("rules = ''\n[paramters]\nx = 1", "line 2: there is no key `paramters`; did you mean `parameters`?"),
            ("rules = ''\nsource = 'netwrok'", "line 2: there is no source `netwrok`; did you mean `network`?"),
            ("rules = ''\n[[inputs]]\ntxt = ''", "line 3: there is no key `txt`; did you mean `text`?"),
            ("[[inputs]]\nread.decimal = 'coma'", "line 2: there is no choice `coma`; did you mean `comma`?"),
            ("rules = ''\nseed = -1", "line 2: invalid value: integer `-1`, expected a whole number from 0"),
            ("{\"rule\": \"\"}", "there is no key `rule`; did you mean `rules`?"),
            ("extends = 'bass'", "there is no preset `bass`; did you mean `base`?"),
            ("brust", "there is no preset `brust`; did you mean `burst`?"),
            ("rules = ''\n[[interventions]]\nat = 1\nsensor = 0", "an intervention needs a `spike` or a `silence`"),
            ("rules = ''\nsource = 'network'\n[[inputs]]\ntext = ''", "`inputs` needs `source = \"inline\"`"),
        ] {
            assert_eq!(refusal(text), want);
        }
        assert!(refusal("").starts_with("an experiment needs `rules`"));
        assert!(refusal(&format!("rules = ''\nview.x = '{}'", "x".repeat(5000))).starts_with("`view` has 5001 bytes"));
        assert!(!refusal("\"\\u001b[2J\" = 1").contains('\u{1b}'));
    }

    #[test]
    fn a_newer_file_is_refused_before_its_keys_are_read() {
        for text in ["version = 3\nfuture = true", "{\"future\": true, \"version\": 3}"] {
            assert!(refusal(text).starts_with("this experiment has version 3"), "{text}");
        }
    }
}
