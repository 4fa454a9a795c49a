//! A long jump of the clock in a window that hops often needs no room for all its reports at once.

use eddyline_core::{Batch, Engine, Options, Output, Rules, Strategy};
use eddyline_driver::{Command, Driver, Runner, Start};

use crate::harness::SECOND;

/// Thirty keys send once at each of these seconds.
fn bursts(seconds: &[i64]) -> Batch {
    let mut events = Batch::new();
    for (second, key) in seconds.iter().flat_map(|&second| (0..30).map(move |key| (second, key))) {
        events.event(second * SECOND).set("k", key);
    }
    events
}

fn limited(text: &str, rows: u64) -> Rules {
    let mut options = Options::default();
    options.limits.rows = rows;
    Rules::compile_with(text, &options).unwrap()
}

#[test]
fn reports_that_give_no_row_do_not_add_up_to_a_limit() {
    let rules = limited("SELECT k FROM r KEEP 1 HOUR EVERY 1 SECOND GROUP BY k HAVING count(*) > 2", 2_000);
    for strategy in Strategy::ALL {
        let mut engine = Engine::new(&rules, strategy);
        assert!(engine.push(&bursts(&[0, 4_000])).unwrap().is_empty() && engine.finish().unwrap().is_empty());
    }
}

#[test]
fn the_driver_hands_the_rows_on_in_pieces() {
    let text = "INSERT INTO a SELECT k, count(*) AS n FROM r KEEP 1000 SECONDS EVERY 1 SECOND GROUP BY k;
                INSERT INTO b SELECT count(*) AS n FROM r KEEP EVERY 7 SECONDS FILL; INSERT INTO c SELECT k FROM r;";
    let commands = [
        Command::events(bursts(&[0, 900, 1_500])),
        Command::Clock(2_500 * SECOND),
        Command::events(bursts(&[2_600])),
        Command::End,
    ];
    let rows = |output: &Output| Vec::from_iter(output.rows().map(|row| row.to_string()));
    let mut engine = Engine::new(&Rules::compile(text).unwrap(), Strategy::Reactive);
    let whole = Vec::from_iter(commands.iter().flat_map(|command| rows(command.run_on(&mut engine).unwrap().unwrap())));

    // Each jump gives more rows than this limit allows at once.
    let (rules, mut pieces) = (limited(text, 20_000), Vec::new());
    let mut driver = Driver::new(Runner::start(Start::Fresh(&rules, Strategy::Reactive)).unwrap(), &rules);
    driver.give_pieces();
    for command in &commands {
        driver.execute(command, &mut |emitted, _| pieces.extend(rows(emitted.output))).unwrap();
    }
    assert!(whole.len() > 100_000 && pieces == whole);
}
