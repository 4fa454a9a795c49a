//! The driver on an engine: the order of events, late messages, checkpoints and recordings.

use eddyline_driver::recording::{Program, Reader};
use eddyline_driver::{Backend, Checkpoint, Command, Driver, Event, Round, Start};
use eddyline_engine::Strategy;
use eddyline_lang::Rules;
use eddyline_types::Batch;
use proptest::collection::vec;
use proptest::prelude::*;

const RULES: &str = "SELECT n FROM r; SELECT collect(n) AS ns FROM r KEEP EVERY 10 SECONDS;";
const SECOND: i64 = 1_000_000;

struct Run {
    driver: Driver<Box<dyn Backend>>,
    rows: Vec<String>,
}

impl Run {
    fn new() -> Run {
        let rules = Rules::compile(RULES).unwrap();
        let engine = Start::Fresh(&rules, Strategy::Reactive).engine().unwrap();
        Run { driver: Driver::new(Box::new(engine), &rules), rows: Vec::new() }
    }

    fn run(&mut self, round: &Round<'_>) {
        let rows = &mut self.rows;
        let mut keep = |emitted: eddyline_driver::Emitted<'_>, before| {
            assert_eq!(before, rows.len() as u64);
            rows.extend(emitted.output.rows().map(|row| row.to_string()));
        };
        self.driver.run(round, &mut keep).unwrap();
    }

    /// A round as a broker's would be.
    fn hear(&mut self, messages: Vec<Event>, watermark_us: i64) {
        let deadline_us = self.driver.executor().next_deadline().unwrap();
        self.run(&self.driver.sequencer().plan(messages, Some(watermark_us), deadline_us));
    }

    fn restart(&mut self) {
        let Checkpoint { engine, progress, held } = self.driver.save().unwrap();
        let engine = Box::new(Start::Saved(&engine).engine().unwrap());
        self.driver = Driver::resume(engine, &self.driver.rules().clone(), progress, held);
    }
}

fn message((second, n): (i64, usize)) -> Event {
    Event { stream: "r".into(), time_us: second * SECOND, stamped: false, fields: format!(r#"{{"n":{n}}}"#) }
}

fn ordered(events: &[(i64, usize)]) -> Command<'static> {
    let mut batch = Batch::new();
    events.iter().for_each(|&(second, n)| _ = batch.event(second * SECOND).set("n", n as f64));
    Command::events(batch)
}

fn rows_of_file(events: &[(i64, usize)]) -> Vec<String> {
    let mut file = Run::new();
    file.run(&Round::of(vec![ordered(events), Command::End]));
    file.rows
}

proptest! {
    #[test]
    fn messages_within_the_delay_give_the_rows_of_the_sorted_file(
        arrivals in vec((0..4_i64, 0..=5_i64, any::<bool>()), 1..60),
    ) {
        let (mut live, mut newest, mut events) = (Run::new(), 0, Vec::new());
        for (n, (step, delay, restarts)) in arrivals.into_iter().enumerate() {
            newest += step;
            events.push((newest - delay, n));
            live.hear(vec![message(events[n])], (newest - 5) * SECOND - 1);
            if restarts {
                live.restart();
            }
        }
        live.run(&Round::of(vec![Command::End]));
        events.sort();
        prop_assert_eq!(live.driver.progress().late, 0);
        prop_assert_eq!(live.rows, rows_of_file(&events));
    }
}

#[test]
fn ordered_events_do_not_overtake_held_messages() {
    let mut mixed = Run::new();
    let messages = [(12, 5), (3, 2), (1, 0), (30, 7)].map(message).into();
    mixed.run(&Round { messages, commands: vec![ordered(&[(3, 1), (4, 3), (11, 4), (25, 6)])], watermark_us: None });
    assert_eq!(mixed.driver.sequencer().held(), 1);
    mixed.run(&Round::of(vec![Command::End]));
    assert_eq!(mixed.rows, rows_of_file(&[(1, 0), (3, 1), (3, 2), (4, 3), (11, 4), (12, 5), (25, 6), (30, 7)]));
    assert_eq!(mixed.driver.progress().events, 8);
}

#[test]
fn a_late_message_is_counted_and_taken_at_the_clock_and_a_replay_agrees() {
    let mut live = Run::new();
    let rules = live.driver.rules().clone();
    live.driver.record().start(&Program::of(&rules));
    live.hear(vec![message((4, 0))], 4 * SECOND);
    live.hear(Vec::new(), 11 * SECOND);
    live.hear(vec![message((2, 1))], 11 * SECOND);
    live.hear(Vec::new(), 20 * SECOND);
    assert_eq!(live.driver.progress().late, 1);
    assert_eq!(live.rows, rows_of_file(&[(4, 0), (11, 1)]));

    let (mut reader, mut commands, mut replay) = (Reader::new(&rules), Vec::new(), Run::new());
    live.driver.record().lines.split_inclusive('\n').for_each(|line| reader.read(line, &mut commands).unwrap());
    reader.flush(&mut commands);
    replay.run(&Round::of(commands));
    assert_eq!(replay.rows, live.rows);
}
