//! Any rules compile or are refused, and those that compile give the same rows under both strategies.
#![no_main]

use eddyline_core::{Batch, Engine, Error, Rules, Strategy};
use eddyline_formats::{Format, Printer};
use eddyline_fuzz::{DIVIDER, cases, prepare, seed};

fn rows(rules: &Rules, events: &Batch, strategy: Strategy) -> Result<String, Error> {
    let (mut engine, mut text) = (Engine::new(rules, strategy), String::new());
    let mut printers = [Format::Jsonl, Format::Csv].map(|format| Printer::new(format, rules));
    let output = engine.push(events)?;
    printers.iter_mut().for_each(|printer| printer.write(output, &mut text));
    let mut engine = Engine::restore(&engine.save()).expect("saved state restores");
    let output = engine.finish()?;
    printers.iter_mut().for_each(|printer| printer.write(output, &mut text));
    Ok(text)
}

libfuzzer_sys::fuzz_target!(
    init: seed(cases().into_iter().map(|(rules, input)| rules + DIVIDER + &input)),
    |input: &[u8]| {
        let text = String::from_utf8_lossy(input);
        let fallback = "{\"t\":1,\"x\":1,\"k\":\"a\"}\n{\"t\":2,\"x\":\"on\",\"k\":\"b\"}\n{\"t\":70,\"x\":-2.5,\"k\":\"a\"}";
        let (text, events) = text.split_once(DIVIDER).unwrap_or((&text, fallback));
        let Some((rules, events)) = prepare(text, events, input.len() % 2 == 0) else { return };
        // The strategies hold different things, so one may pass a limit that the other does not.
        if let [Ok(reactive), Ok(iterative)] = Strategy::ALL.map(|strategy| rows(&rules, &events, strategy)) {
            assert_eq!(reactive, iterative);
        }
    }
);
