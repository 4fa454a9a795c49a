//! The experiments that are built in: the files in this crate's `presets` folder.

use super::{Error, Experiment};

macro_rules! presets {
    ($($name:literal),*) => {
        /// The names of the built-in experiments: the CEPSwift study's four settings, then its three operators.
        pub const PRESETS: &[&str] = &[$($name),*];
        const FILES: &[&str] = &[$(include_str!(concat!("../../presets/", $name, ".toml"))),*];
    };
}

presets!("base", "variance", "burst", "mcu", "mean", "expectation", "variance-operator");

impl Experiment {
    /// One of the [`PRESETS`].
    pub fn preset(name: &str) -> Option<Experiment> {
        let position = PRESETS.iter().position(|preset| preset.eq_ignore_ascii_case(name))?;
        Some(Experiment::from_toml(FILES[position]).expect("tests read every preset"))
    }
}

pub(super) fn named(name: &str) -> Result<Experiment, Error> {
    let unknown = || Error::unknown(format!("there is no preset `{name}`"), name, PRESETS.iter().copied());
    Experiment::preset(name).ok_or_else(unknown)
}
