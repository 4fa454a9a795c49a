//! Any bytes restore or are refused, even under a checksum that fits them.
#![no_main]

use eddyline_core::{Engine, Strategy};
use eddyline_fuzz::{cases, prepare, seed};

const CHECKSUM_BYTES: usize = 8;

fn saved(rules: &str, input: &str, strategy: Strategy) -> Option<Vec<u8>> {
    let (rules, events) = prepare(rules, input, false)?;
    let mut engine = Engine::new(&rules, strategy);
    engine.push(&events).ok()?;
    Some(engine.save())
}

libfuzzer_sys::fuzz_target!(
    init: seed(cases().iter().flat_map(|(rules, input)| Strategy::ALL.map(|strategy| saved(rules, input, strategy))).flatten()),
    |input: &[u8]| {
        let _ = Engine::restore(input);
        let body = &input[..input.len().saturating_sub(CHECKSUM_BYTES)];
        let _ = Engine::restore(&[body, &xxhash_rust::xxh3::xxh3_64(body).to_le_bytes()].concat());
    }
);
