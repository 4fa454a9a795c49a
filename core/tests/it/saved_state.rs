//! State moves between engines by key, and through bytes, without changing a row.

use std::panic::{AssertUnwindSafe, catch_unwind};

use eddyline_core::{Batch, Engine, Error, Output, Rules, Strategy, Value};
use eddyline_engine::{KeyState, Split};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::harness::{Case, Dice, Mode, Outcome, Run, SECOND, check_each};
use crate::{generated, patterns};

/// Draws cases until the rules split by a field.
fn splitting(dice: &mut Dice, draw: fn(&mut Dice) -> Case) -> Case {
    let splits = |case: &Case| Split::of(&case.run().unwrap().rules).is_some_and(|split| split.field().is_some());
    std::iter::repeat_with(|| draw(dice)).find(splits).unwrap()
}

/// One query, a chain of two, or several that share a window.
pub fn windows(dice: &mut Dice) -> Case {
    let mut by_key = |from: &str| {
        let mut queries = std::iter::repeat_with(|| generated::query(dice, from, false));
        queries.find(|query| query.contains("GROUP BY k")).unwrap()
    };
    let (first, second) = (by_key("r"), by_key("m"));
    let rules = match dice.below(4) {
        0 => format!("INSERT INTO m {first}{second}"),
        1 if !first.contains(" WHERE ") => {
            let with_test = |_| first.replace(" GROUP BY", &format!(" WHERE r.j = {} GROUP BY", 1 + dice.below(2)));
            (0..5).map(with_test).collect()
        }
        1 => first.repeat(4),
        _ => first,
    };
    generated::case(dice, rules, &["r", "r", "r", "other"])
}

pub fn matches(dice: &mut Dice) -> Case {
    let streams = patterns::streams(dice);
    let ((head, tail), policy) = (patterns::query(dice, streams), dice.pick(&patterns::POLICIES));
    // Rows at a deadline can be merged only by a key that they show.
    let head = if tail.contains("GROUP BY") { head.replacen("SELECT", "SELECT k,", 1) } else { head };
    let rules = format!("{head} POLICY {policy} {tail};");
    patterns::case(dice, rules, streams)
}

pub fn joins(dice: &mut Dice) -> Case {
    let rules = generated::join(dice, &["r", "s", "s", "t"]);
    generated::case(dice, rules, &["r", "s"])
}

/// The engines of one run, whose keys are moved at random between its batches.
struct Shuffled<'a> {
    split: &'a Split,
    engines: Vec<Engine>,
    /// Every value that the field has in any event.
    keys: Vec<Value>,
    /// An earlier state of one key, and the batches since.
    past: Option<(KeyState, Vec<Batch>)>,
    rows: Vec<String>,
}

impl Shuffled<'_> {
    fn call(&mut self, call: impl Fn(&mut Engine) -> Result<&Output, Error>) -> Result<(), Error> {
        let outputs = self.engines.iter_mut().map(|engine| call(engine).cloned()).collect::<Result<_, _>>()?;
        self.rows.extend(self.split.merge(outputs).rows().map(|row| row.to_string()));
        Ok(())
    }

    fn all(&self) -> Vec<&Engine> {
        self.engines.iter().collect()
    }

    fn owner(&mut self, key: &Value) -> &mut Engine {
        let owner = Split::owner(key, self.engines.len() as u32);
        &mut self.engines[owner as usize]
    }

    fn shuffle(&mut self, dice: &mut Dice) -> Result<(), Error> {
        let (split, count, key) =
            (self.split, 1 + dice.below(4) as u32, self.keys[dice.below(self.keys.len())].clone());
        match dice.below(10) {
            0 => {
                let restored = self.engines.iter().rev().map(|engine| Engine::restore(&engine.save()));
                let restored: Vec<Engine> = restored.collect::<Result<_, _>>()?;
                self.engines = split.divide(&Split::join(&restored.iter().collect::<Vec<_>>())?, count)?;
            }
            1 => self.engines = split.divide(&Engine::restore(&Split::save(&self.all())?)?, count)?,
            2 => {
                for engine in &mut self.engines {
                    *engine = Engine::restore(&engine.save())?;
                    engine.update(&engine.rules().clone())?;
                }
            }
            3 => self.move_all_keys(dice)?,
            4 | 5 => {
                let state = split.take(self.owner(&key), std::slice::from_ref(&key))?;
                split.put(self.owner(&key), &state)?;
            }
            _ => match self.past.take() {
                None => self.past = Some((split.copy(self.owner(&key), std::slice::from_ref(&key))?, Vec::new())),
                Some((state, batches)) => self.replay(&state, &batches)?,
            },
        }
        Ok(())
    }

    /// Takes each key out, merges them all, divides them at random, and puts the shares into an empty engine.
    fn move_all_keys(&mut self, dice: &mut Dice) -> Result<(), Error> {
        let (split, keys) = (self.split, self.keys.clone());
        let mut all = split.take(&mut self.engines[0], &[])?;
        for key in keys {
            all = all.merge(split.take(self.owner(&key), &[key])?)?;
        }
        let mut whole = Split::join(&self.all())?;
        assert!(whole.stats().queries.iter().all(|query| (query.keys, query.pending) == (0, 0)));
        all.partition(|_| dice.one_in(2)).iter().try_for_each(|share| split.put(&mut whole, share))?;
        self.engines = vec![whole];
        Ok(())
    }

    /// Rewinds a second engine to a key's earlier state, runs it up to now, and moves the key across.
    fn replay(&mut self, state: &KeyState, batches: &[Batch]) -> Result<(), Error> {
        let (split, mut second) = (self.split, Split::join(&self.all())?);
        split.rewind(&mut second, state)?;
        batches.iter().try_for_each(|batch| second.push(batch).map(drop))?;
        split.put(self.owner(&state.keys()[0]), &split.take(&mut second, state.keys())?)
    }
}

fn batch_of(events: &Batch, rows: std::ops::Range<usize>, shift_us: i64) -> Batch {
    let mut batch = Batch::new();
    for row in rows {
        batch.event_in(events.stream(row), events.times()[row] + shift_us);
        events.fields(row).for_each(|(name, value)| _ = batch.set(name, value));
    }
    batch
}

pub fn started(run: &Run, strategy: Strategy) -> Engine {
    let mut engine = Engine::new(&run.rules, strategy);
    run.tables.iter().for_each(|(name, table)| engine.load_table(name, table).unwrap());
    engine
}

/// The events, and each query's rows in and out.
fn counts(engine: &Engine) -> (u64, Vec<(u64, u64)>) {
    let stats = engine.stats();
    (stats.events, stats.queries.iter().map(|query| (query.rows_in, query.rows_out)).collect())
}

fn shuffled_outcome(run: &Run, strategy: Strategy, dice: &mut Dice) -> Result<Outcome, Error> {
    let (split, events) = (Split::of(&run.rules).unwrap(), &run.events);
    let key =
        |row| events.fields(row).find(|(name, _)| Some(name.as_str()) == split.field()).map(|(_, key)| key).into();
    let mut keys: Vec<Value> = (0..events.len()).map(key).chain([Value::Null]).collect();
    keys.sort();
    keys.dedup();
    let (engines, mut unbroken) = (vec![started(run, strategy)], started(run, strategy));
    let mut shuffled = Shuffled { split: &split, engines, keys, past: None, rows: Vec::new() };
    let mut done = 0;
    while done < events.len() {
        let end = events.len().min(done + 1 + dice.below(4));
        let batch = batch_of(events, std::mem::replace(&mut done, end)..end, 0);
        unbroken.push(&batch)?;
        shuffled.call(|engine| engine.push(&batch))?;
        shuffled.past.iter_mut().for_each(|(_, batches)| batches.push(batch.clone()));
        (0..dice.below(3)).try_for_each(|_| shuffled.shuffle(dice))?;
    }
    assert_eq!(counts(&Split::join(&shuffled.all())?), counts(&unbroken));
    run.until.into_iter().try_for_each(|until| shuffled.call(|engine| engine.advance(until)))?;
    shuffled.call(|engine| engine.finish())?;
    let pending = Engine::restore(&Split::save(&shuffled.all())?)?.stats().pending;
    Ok(Outcome { rows: shuffled.rows, pending })
}

fn gives_the_rows_of_the_unbroken_run(case: &Case, seed: u64) -> Result<bool, String> {
    let (run, mode) = (case.run()?, Mode { strategy: Strategy::Iterative, batch: 1, restores: false, advances: false });
    let wanted = run.outcome(mode).map_err(|error| error.to_string())?;
    for strategy in Strategy::ALL {
        let outcome = catch_unwind(AssertUnwindSafe(|| shuffled_outcome(&run, strategy, &mut Dice::new(!seed))));
        let outcome = outcome.map_err(|_| format!("{strategy} panicked"))?.map_err(|it| format!("{strategy}: {it}"))?;
        if outcome != wanted {
            return Err(format!("the unbroken run gave\n{wanted:#?}\nand {strategy} gave\n{outcome:#?}"));
        }
    }
    Ok(!wanted.rows.is_empty())
}

#[test]
fn keys_of_row_patterns_move_without_changing_a_row() {
    check_each(150, gives_the_rows_of_the_unbroken_run, |dice| splitting(dice, crate::recognize::case));
}

#[test]
fn keys_of_windows_and_alerts_move_without_changing_a_row() {
    check_each(300, gives_the_rows_of_the_unbroken_run, |dice| splitting(dice, windows));
}

#[test]
fn keys_of_patterns_move_without_changing_a_row() {
    check_each(100, gives_the_rows_of_the_unbroken_run, |dice| splitting(dice, matches));
}

/// The checksum would refuse any damage, so it is made to fit.
fn damaged(saved: &[u8], from: usize, dice: &mut Dice) -> Vec<u8> {
    let mut bytes = saved[..saved.len() - 8].to_vec();
    let at = from + dice.below(bytes.len() - from);
    match dice.below(5) {
        0 => _ = bytes.remove(at),
        1 => bytes[at] = bytes[at].wrapping_add(dice.pick(&[1, 255])),
        2 => bytes[at] = dice.pick(&[0, 1, 2, 127]),
        _ => bytes[at] ^= 1 << dice.below(8),
    }
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

#[test]
fn damaged_state_is_refused_or_runs_and_never_panics() {
    let check = |case: &Case, seed: u64| {
        let (run, dice) = (case.run()?, &mut Dice::new(!seed));
        let mut engine = started(&run, dice.pick(&Strategy::ALL));
        engine.push(&run.events).map_err(|error| error.to_string())?;
        let (saved, mut refused) = (engine.save(), false);
        for _ in 0..20 {
            let bytes = damaged(&saved, case.rules.len(), dice);
            let go_on = || {
                let mut engine = Engine::restore(&bytes)?;
                let shift_us = engine.clock().zip(run.events.times().first()).map_or(0, |(now, first)| now - first);
                engine.push(&batch_of(&run.events, 0..run.events.len(), shift_us))?;
                engine.finish()?;
                Ok::<_, Error>((engine.stats(), engine.save()))
            };
            refused |= catch_unwind(AssertUnwindSafe(go_on)).map_err(|_| "it panicked")?.is_err();
        }
        Ok(refused)
    };
    check_each(200, check, |dice| dice.pick(&[windows, windows, matches, joins])(dice));
    check_each(80, check, crate::recognize::case);
}

const TOTALS: &str = "CREATE PARAMETER p = 1; SELECT k, $p * sum(x) AS v FROM r KEEP 1 HOUR GROUP BY k;";

/// Pushes an event for each of ten keys, and gives the field `v` of each row.
fn round(engine: &mut Engine, second: i64) -> Vec<f64> {
    let mut values = Vec::new();
    for k in 0..10 {
        let output = engine.push_event("r", second * SECOND, &json!({ "k": k, "x": 1 })).unwrap();
        values.extend(output.rows().filter_map(|row| row.get("v").as_f64()));
    }
    values
}

#[test]
fn a_part_keeps_its_share_of_the_keys_and_refuses_rules_that_split_otherwise() {
    for strategy in Strategy::ALL {
        let mut values = Vec::new();
        for mut part in Split::of(&Rules::compile(TOTALS).unwrap()).unwrap().engines(3, strategy) {
            let share = round(&mut part, 1).len();
            let mut part = Engine::restore(&part.save()).unwrap();
            part.set_parameter("p", 5).unwrap();
            for other in ["SELECT sum(x) FROM r;", "SELECT sum(x) FROM r GROUP BY x;"] {
                let refusal = part.update(&Rules::compile(other).unwrap()).unwrap_err();
                assert!(refusal.to_string().contains("do not split by `k`"), "{refusal}");
            }
            values.push(round(&mut part, 2));
            assert!((1..10).contains(&share) && values.last().unwrap().len() == share);
        }
        assert_eq!(values.concat(), [10.0; 10]);
    }
}

#[test]
fn engines_and_states_that_do_not_belong_together_are_refused() {
    let rules = Rules::compile(TOTALS).unwrap();
    let (split, mut whole) = (Split::of(&rules).unwrap(), Engine::new(&rules, Strategy::Reactive));
    round(&mut whole, 1);
    let (mut parts, key) = (split.divide(&whole, 2).unwrap(), Value::from(3));
    assert!(split.divide(&whole, 0).is_err() && split.divide(&parts[0], 2).is_err());
    for wrong in [&[][..], &[&parts[0]], &[&parts[0], &parts[0]], &[&parts[0], &whole]] {
        assert!(Split::join(wrong).is_err() && Split::save(wrong).is_err());
    }

    let (state, owner) = (split.copy(&mut whole, std::slice::from_ref(&key)).unwrap(), Split::owner(&key, 2) as usize);
    assert!(state.clone().merge(state.clone()).is_err());
    assert!(split.put(&mut parts[1 - owner], &state).is_err() && split.put(&mut parts[owner], &state).is_ok());
    assert!(split.rewind(&mut Engine::new(&rules, Strategy::Iterative), &state).is_err());
    parts[owner].advance(2 * SECOND).unwrap();
    assert!(split.put(&mut parts[owner], &state).is_err() && Split::join(&[&parts[0], &parts[1]]).is_err());
    whole.set_parameter("p", 2).unwrap();
    assert!(split.take(&mut whole, &[key]).is_err());
    assert_eq!(round(&mut whole, 3), [4.0; 10]);
}

#[test]
fn queries_that_share_a_window_store_it_once() {
    let size = |queries: usize| {
        let query = |top| format!("SELECT k FROM r KEEP 1 HOUR GROUP BY k HAVING avg(x) > {top};");
        let rules = Rules::compile(&(0..queries).map(query).collect::<String>()).unwrap();
        let mut engine = Engine::new(&rules, Strategy::Reactive);
        (0..100).for_each(|second| _ = round(&mut engine, second));
        engine.save().len()
    };
    assert!(size(20) < size(1) * 5 / 4);
}
