//! Made-up logs, and the incidents that a rule finds in one.

use eddyline_engine::{Engine, Strategy};
use eddyline_lang::Rules;
use eddyline_learn::{Alarms, History, Label, Labels, Score};
use eddyline_types::time::{MINUTE, SECOND};
use eddyline_types::{Alert, Batch};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

/// Monday 5 January 2026.
pub const START_US: i64 = 1_767_571_200 * SECOND;

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Nearly normal, with a standard deviation of 1.
    pub fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[(self.uniform() * items.len() as f64) as usize]
    }
}

/// Two sensors that report every five minutes. `temp` and `load` wander, `flow` is noisy about a level that wanders, and
/// `door` opens now and then.
pub fn readings(seed: u64, count: usize) -> Batch {
    let (mut random, mut events, mut states) = (Random::new(seed), Batch::new(), [([0.0; 3], false); 2]);
    for number in 0..count {
        let (levels, is_open) = &mut states[number % 2];
        levels.iter_mut().for_each(|level| *level = 0.95 * *level + 0.312 * random.normal());
        *is_open ^= random.uniform() < if *is_open { 0.15 } else { 0.03 };
        let rounded = |x: f64| (x * 100.0).round() / 100.0;
        events.event(START_US + (number / 2) as i64 * 5 * MINUTE).set("sensor", ["north", "south"][number % 2]);
        events.set("temp", rounded(20.0 + 4.0 * levels[0])).set("load", rounded(50.0 + 10.0 * levels[1]));
        events.set("flow", rounded(100.0 + 10.0 * levels[2] + 10.0 * random.normal()));
        events.set("door", if *is_open { "open" } else { "shut" });
    }
    events
}

/// What three users do, about once a minute each, at uneven times.
pub fn actions(seed: u64, count: usize) -> Batch {
    let (mut random, mut events, mut time_us) = (Random::new(seed), Batch::new(), START_US);
    let kinds =
        ["view", "view", "view", "view", "view", "search", "search", "search", "login", "reset", "export", "pay"];
    for _ in 0..count {
        time_us += SECOND + (-20.0 * (1.0 - random.uniform()).ln()) as i64 * SECOND;
        events.event(time_us).set("user", random.pick(&["ann", "bo", "cy"])).set("kind", random.pick(&kinds));
    }
    events
}

/// Three sensors that report about once a minute, and now and then fall silent for up to half an hour.
pub fn heartbeats(seed: u64, count: usize) -> Batch {
    let (mut random, mut events) = (Random::new(seed), Batch::new());
    for sensor in ["a", "b", "c"] {
        let mut time_us = START_US;
        for _ in 0..count / 3 {
            let most = if random.uniform() < 0.02 { 1800.0 } else { 10.0 };
            time_us += (55.0 + most * random.uniform()) as i64 * SECOND;
            events.event(time_us).set("sensor", sensor).set("volts", 3.0 + random.uniform());
        }
    }
    events.sort();
    events
}

/// The stretches in which an alert fires. Its key is its first field.
pub fn firings(rules: &str, events: &Batch) -> Vec<Label> {
    let mut engine = Engine::new(&Rules::compile(rules).unwrap(), Strategy::Reactive);
    let (mut labels, end_us) = (Vec::<Label>::new(), events.times()[events.len() - 1] + 1);
    for row in engine.push(events).unwrap().rows() {
        let key = row.fields().next().map(|(_, key)| key.to_string());
        match row.alert().unwrap() {
            Alert::Firing => labels.push(Label::new(row.time(), end_us, key)),
            _ => labels.iter_mut().rfind(|label| label.key == key).unwrap().end_us = row.time(),
        }
    }
    labels
}

pub fn score(rules: &Rules, history: &History) -> Score {
    let (mut engine, mut alarms) = (Engine::new(rules, Strategy::Reactive), Alarms::new(rules, history.key()));
    alarms.add(engine.push(history.events()).unwrap());
    alarms.add(engine.finish().unwrap());
    history.score(&alarms)
}

pub fn history(events: &Batch, incidents: &[Label]) -> History {
    History::new(events.clone(), &Labels::new(incidents.to_vec())).unwrap()
}

/// The events with a field `bad`, which says whether each is in an incident of its key, and is wrong with some probability.
pub fn with_column(events: &Batch, incidents: &[Label], wrong: f64) -> Batch {
    let (mut random, mut marked) = (Random::new(99), Batch::new());
    for (row, &time_us) in events.times().iter().enumerate() {
        marked.event(time_us);
        events.fields(row).for_each(|(name, value)| _ = marked.set(name, value));
        let key = events.fields(row).next().map(|(_, key)| key.to_string());
        let is_inside = incidents.iter().any(|it| (it.start_us..it.end_us).contains(&time_us) && it.key == key);
        marked.set("bad", is_inside != (random.uniform() < wrong));
    }
    marked
}
