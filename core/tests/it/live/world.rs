//! A service whose clock the test moves. It journals its rounds and records them, as `eddyline run` does.

use std::collections::BTreeMap;

use eddyline_core::{Correction, Engine, Output, Rules, Strategy, Value};
use eddyline_driver::recording::{Program, Reader};
use eddyline_driver::{Arrivals, RealTime, Retention, Round, Runner, Start, Tick};
use eddyline_driver::{Checkpoint, Command, Driver, Event, Intake, Message, Moment, Received, Reception, Report};
use eddyline_formats::{Gatherer, Timing};

pub const MS: i64 = 1000;

/// A row as a receiver gets it.
#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub stream: String,
    pub time_us: i64,
    pub alert: Option<&'static str>,
    pub fields: BTreeMap<String, Value>,
    pub text: String,
    pub correction: Option<Correction>,
}

pub fn sent(output: &Output) -> impl Iterator<Item = Sent> {
    output.rows().map(|row| Sent {
        stream: row.stream().into(),
        time_us: row.time(),
        alert: row.alert().map(|alert| alert.as_str()),
        fields: row.fields().map(|(name, value)| (name.to_string(), value)).collect(),
        text: Value::Record(row.columns().collect()).to_string(),
        correction: row.correction(),
    })
}

/// The rows of one engine for the sorted events, up to a time or to the end.
pub fn file_rows(mut engine: Engine, events: &[Event], until_us: Option<i64>, ends: bool) -> Vec<Sent> {
    let (mut events, mut gatherer) = (events.to_vec(), Gatherer::new(engine.rules()));
    events.sort_by_key(|event| event.time_us);
    events.iter().for_each(|event| gatherer.add(event));
    let mut rows: Vec<Sent> = sent(engine.push(gatherer.batch()).unwrap()).collect();
    until_us.into_iter().for_each(|until_us| rows.extend(sent(engine.advance(until_us).unwrap())));
    if ends {
        rows.extend(sent(engine.finish().unwrap()));
    }
    rows
}

pub struct World {
    pub driver: Driver<Runner>,
    pub reception: Reception,
    pub wall_us: i64,
    /// Every row, and when it was sent.
    pub rows: Vec<Sent>,
    pub sent_us: Vec<i64>,
    pub report: Report,
    /// Whether the brokers fail to answer when they are asked for a sign of life.
    pub is_stalled: bool,
    setup: Setup,
    started_us: i64,
    first_rules: Rules,
    recording: String,
    snapshot: (Checkpoint, Rules),
    journal: Vec<Round<'static>>,
    received: Received,
}

#[derive(Clone, Copy)]
pub struct Setup {
    pub strategy: Strategy,
    pub timing: Timing,
    pub max_delay_us: i64,
    pub retention: Retention,
    pub sources: u32,
    pub is_lossy: bool,
}

impl Default for Setup {
    fn default() -> Setup {
        let (strategy, timing, retention) = (Strategy::Reactive, Timing::Running, Retention::default());
        Setup { strategy, timing, max_delay_us: 0, retention, sources: 1, is_lossy: false }
    }
}

impl Setup {
    fn reception(self, earlier: Received, wall_us: i64) -> Reception {
        let mut reception = Reception::new(self.timing, self.max_delay_us, earlier, Moment { wall_us, steady_us: 0 });
        (0..self.sources).for_each(|source| reception.add_source(source, !self.is_lossy, !self.is_lossy));
        (0..self.sources).for_each(|source| reception.can_ask(source));
        reception
    }
}

impl World {
    /// Its sources are up.
    pub fn new(rules: &Rules, setup: Setup, wall_us: i64) -> World {
        let mut driver = Driver::new(Runner::start(Start::Fresh(rules, setup.strategy)).unwrap(), rules);
        driver.record().start_live(&Program::of(rules));
        let mut world = World {
            snapshot: (driver.save().unwrap(), rules.clone()),
            driver,
            reception: setup.reception(Received::default(), wall_us),
            wall_us,
            rows: Vec::new(),
            sent_us: Vec::new(),
            report: Report::default(),
            is_stalled: false,
            setup,
            started_us: wall_us,
            first_rules: rules.clone(),
            recording: String::new(),
            journal: Vec::new(),
            received: Received::default(),
        };
        world.command(world.driver.correct(setup.retention));
        (0..setup.sources).for_each(|source| world.up(source));
        world
    }

    fn now(&self) -> Moment {
        Moment { wall_us: self.wall_us, steady_us: self.wall_us - self.started_us }
    }

    pub fn up(&mut self, source: u32) {
        self.reception.up(source, self.now());
        self.turn(Intake::default(), false);
    }

    pub fn down(&mut self, source: u32) {
        self.reception.down(source);
        self.turn(Intake::default(), false);
    }

    pub fn command(&mut self, command: Command<'static>) {
        self.run(Round::of(vec![command]));
    }

    pub fn reload(&mut self, rules: &Rules) {
        self.run(Round::of(vec![Command::reload(rules), Command::Settle]));
    }

    fn run(&mut self, round: Round<'static>) {
        self.driver.run(&round, &mut |emitted, _| self.rows.extend(sent(emitted.output))).unwrap();
        self.sent_us.resize(self.rows.len(), self.wall_us);
        self.report.add(self.driver.take_report());
        self.recording += &std::mem::take(self.driver.record().catch_up());
        self.journal.push(round);
        self.received = self.reception.save(self.now());
    }

    fn turn(&mut self, intake: Intake, is_last: bool) {
        let (pending, now) = (self.driver.pending(), self.now());
        let asked = self.reception.sources_to_ask(pending, now);
        let round = self.reception.round(intake, pending, is_last, now);
        asked.into_iter().filter(|_| !self.is_stalled).for_each(|source| self.reception.answered(source, now));
        if !round.is_empty() {
            self.run(round);
        }
    }

    /// Takes messages that come now.
    pub fn hear(&mut self, mut messages: Vec<Message>, has_more: bool) {
        let now = self.now();
        messages.iter_mut().filter(|it| it.event.stamped).for_each(|it| it.event.time_us = now.wall_us);
        self.reception.observe(&mut messages, now.wall_us, now);
        self.turn(Intake { messages, behind_since_us: has_more.then_some(now.wall_us), ..Intake::default() }, false);
    }

    /// Lets time pass, and wakes when the service would.
    pub fn wait_until(&mut self, wall_us: i64) {
        while self.wall_us < wall_us {
            let patience_us = self.reception.patience_us(self.driver.pending(), self.now());
            self.wall_us = wall_us.min(self.wall_us + patience_us.unwrap_or(i64::MAX).clamp(5 * MS, 250 * MS));
            self.turn(Intake::default(), false);
        }
    }

    pub fn save(&mut self) {
        self.snapshot = (self.driver.save().unwrap(), self.driver.rules().clone());
        self.journal.clear();
    }

    /// Kills the service, and starts it again later with its sources down. The journal must give the same rows.
    pub fn restart(&mut self, wall_us: i64) {
        let (Checkpoint { engine, progress, held }, rules) = &self.snapshot;
        self.driver = Driver::resume(Runner::start(Start::Saved(engine)).unwrap(), rules, *progress, held.clone());
        let mut again = Vec::new();
        self.journal
            .iter()
            .for_each(|round| self.driver.run(round, &mut |it, _| again.extend(sent(it.output))).unwrap());
        assert_eq!(again, self.rows[progress.rows as usize..], "the journal gives other rows");
        self.driver.take_report();
        self.driver.record();
        (self.wall_us, self.started_us) = (wall_us, wall_us);
        self.reception = self.setup.reception(self.received, wall_us);
        self.command(self.driver.correct(self.setup.retention));
    }

    /// Lets go of the messages that wait, and puts every clock forward.
    pub fn advance(&mut self, time_us: i64) {
        self.turn(Intake::default(), true);
        let real = (self.setup.timing != Timing::Events).then_some(RealTime {
            wall_us: self.wall_us,
            runs_on: true,
            ..RealTime::default()
        });
        let arrivals = Some(Arrivals { tick: Tick { real, has_more: false }, ..Arrivals::default() });
        self.run(Round { arrivals, ..Round::default() });
        self.command(Command::Clock(time_us));
    }

    /// What a receiver has once it has applied the corrections, in order.
    pub fn corrected(&self) -> Vec<Sent> {
        let mut table = BTreeMap::new();
        for (number, row) in (1_u64..).zip(&self.rows) {
            if let Some(Correction::Replaces(old) | Correction::Withdraws(old)) = row.correction {
                let old: Sent =
                    table.remove(&old).unwrap_or_else(|| panic!("row {number} names {old}, which does not stand"));
                assert_eq!((&old.stream, old.time_us), (&row.stream, row.time_us));
            }
            if !matches!(row.correction, Some(Correction::Withdraws(_))) {
                table.insert(number, Sent { correction: None, ..row.clone() });
            }
        }
        table.into_values().collect()
    }

    pub fn replayed(&self) -> Vec<Sent> {
        let (rules, mut commands, mut rows) = (&self.first_rules, Vec::new(), Vec::new());
        let mut reader = Reader::new(rules);
        self.recording.split_inclusive('\n').for_each(|line| reader.read(line, &mut commands).unwrap());
        reader.flush(&mut commands);
        let mut driver = Driver::new(Runner::start(Start::Fresh(rules, self.setup.strategy)).unwrap(), rules);
        driver.run(&Round::of(commands), &mut |emitted, _| rows.extend(sent(emitted.output))).unwrap();
        rows
    }

    pub fn recording(&self) -> &str {
        &self.recording
    }

    pub fn log(&self) -> String {
        let line = |(number, row): (u64, &Sent)| format!("{number} {} {:?}\n", row.text, row.correction);
        (1..).zip(&self.rows).map(line).collect()
    }
}

pub fn sorted(rows: impl IntoIterator<Item = Sent>) -> Vec<String> {
    let mut texts: Vec<String> = rows.into_iter().map(|row| row.text).collect();
    texts.sort();
    texts
}

/// A message of the stream `r` from a sensor's own topic.
pub fn reading(sensor: &str, time_us: i64, x: f64) -> Message {
    let fields = format!(r#"{{"topic":"{sensor}","k":"{sensor}","x":{x}}}"#);
    Message::new(Event { stream: "r".into(), time_us, stamped: false, fields }, 0, sensor)
}
