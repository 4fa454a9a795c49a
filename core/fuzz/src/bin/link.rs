//! Any link or experiment file is read or refused, and one that is read survives being written again, and starts.
#![no_main]

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use eddyline_core::{Limits, Strategy};
use eddyline_lab::experiment::{Experiment, PRESETS};
use eddyline_lab::sim::{Player, Setup};
use miniz_oxide::{deflate, inflate};

fn spellings(experiment: &Experiment) -> [Vec<u8>; 3] {
    let link = experiment.to_link().expect("a preset has a link");
    let deflated = URL_SAFE_NO_PAD.decode(&link["#v1.".len()..]).expect("a link is base64");
    [inflate::decompress_to_vec(&deflated).expect("a link is deflated"), link.into(), experiment.to_toml().into()]
}

fn open(text: &str) {
    let Ok(experiment) = Experiment::parse(text) else { return };
    if let Ok(link) = experiment.to_link() {
        assert_eq!(Experiment::from_link(&link).expect("a link that was just made opens").to_link().ok(), Some(link));
    }
    let _ = (experiment.sweep.size(), experiment.to_toml());
    let mut limits = Limits::default();
    limits.rows = 2_000;
    let player = Setup::limited(&experiment, limits).and_then(|setup| Player::start(&setup, Strategy::Reactive));
    let _ = player.and_then(|mut player| player.step(20));
}

libfuzzer_sys::fuzz_target!(
    init: eddyline_fuzz::seed(PRESETS.iter().filter_map(|name| Experiment::preset(name)).flat_map(|preset| spellings(&preset))),
    |input: &[u8]| {
        // Changes to deflated bytes seldom give JSON, so JSON is changed first and then made into a link.
        if input.starts_with(b"{") {
            open(&format!("#v1.{}", URL_SAFE_NO_PAD.encode(deflate::compress_to_vec(input, 0))));
        } else {
            open(&String::from_utf8_lossy(input));
        }
    }
);
