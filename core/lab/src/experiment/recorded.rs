//! The experiment that replays a recording.

use eddyline_lang::Options;
use eddyline_types::names::same;

use super::{Experiment, Inline, Setting, Source};

impl Experiment {
    /// It runs `rules`, with the zone and the parameters of `options`.
    #[doc(hidden)]
    pub fn of_recording(recording: String, rules: String, options: Options) -> Experiment {
        let (source, inputs, zone) = (Source::Inline, vec![Inline::new("", recording)], options.zone);
        let mut experiment = Experiment { source, inputs, rules, zone, ..Experiment::default() };
        for (name, value) in options.parameters {
            experiment.parameters.retain(|known, _| !same(known, &name));
            experiment.parameters.insert(name, Setting(value));
        }
        experiment
    }
}
