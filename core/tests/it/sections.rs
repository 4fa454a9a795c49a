//! Engines for the sections of some rules give each key the rows of one engine for all the rules.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use eddyline_core::{Batch, Engine, Error, Output, Rules, Strategy, Value};
use eddyline_engine::section::{SavedState, Scope, Section};
use serde_json::json;

use crate::generated;
use crate::harness::{Case, Dice, Run, SECOND, check_each};
use crate::saved_state::{joins, matches, started, windows};

/// The printed rows of each key, by the table of the whole rules.
type RowsByKey = BTreeMap<(usize, Value), Vec<String>>;

fn section_engine(section: &Section, run: &Run, strategy: Strategy) -> Engine {
    let mut engine = section.engine(strategy);
    run.tables.iter().for_each(|(name, table)| engine.load_table(name, table).unwrap());
    engine
}

fn note(section: &Section, output: &Output, rows: &mut RowsByKey) -> Vec<Value> {
    let keyed = output.positions().zip(output.rows()).map(|((table, position), row)| {
        let key = section.key_of_row(table, &output.tables()[table].1, position);
        rows.entry((section.outputs()[table].table, key.clone())).or_default().push(row.to_string());
        key
    });
    keyed.collect()
}

fn event(events: &Batch, row: usize) -> Batch {
    let mut batch = Batch::new();
    batch.event_in(events.stream(row), events.times()[row]);
    events.fields(row).for_each(|(name, value)| _ = batch.set(name, value));
    batch
}

/// One section's engines: one that some keys share, and one for each of the others.
struct Scattered<'a> {
    section: &'a Section,
    run: &'a Run,
    shared: Engine,
    apart: BTreeMap<Value, Engine>,
    rows: RowsByKey,
}

impl Scattered<'_> {
    fn call(&mut self, key: Option<&Value>, call: impl Fn(&mut Engine) -> Result<&Output, Error>) -> Result<(), Error> {
        let own = key.and_then(|key| self.apart.get_mut(key));
        let is_alone = own.is_some();
        let keys = note(self.section, call(own.unwrap_or(&mut self.shared))?, &mut self.rows);
        assert!(keys.iter().all(|it| if is_alone { Some(it) == key } else { !self.apart.contains_key(it) }));
        Ok(())
    }

    fn call_all(&mut self, call: impl Fn(&mut Engine) -> Result<&Output, Error>) -> Result<(), Error> {
        let keys: Vec<_> = self.apart.keys().cloned().map(Some).chain([None]).collect();
        keys.iter().try_for_each(|key| self.call(key.as_ref(), &call))
    }

    /// An engine with a state. It may have had other events before, even to the end of the input.
    fn loaded(&self, state: &SavedState, dice: &mut Dice) -> Result<Engine, Error> {
        let mut engine = section_engine(self.section, self.run, self.shared.strategy());
        if dice.one_in(2) {
            engine.push(&self.run.events)?;
        }
        if dice.one_in(4) {
            engine.finish()?;
        }
        let state: SavedState = serde_json::from_value(json!(state)).unwrap();
        self.section.load(&mut engine, &state).map(|()| engine)
    }

    fn shuffle(&mut self, key: &Value, now: i64, dice: &mut Dice) -> Result<(), Error> {
        let section = self.section;
        if section.scope() != Scope::Keyed || dice.one_in(4) {
            let state = section.save(&mut self.shared, None)?;
            let same = section.succession(section).filter(|it| it.is_same()).unwrap();
            self.shared = self.loaded(&if dice.one_in(2) { same.carry(&state)? } else { state }, dice)?;
        } else if self.apart.contains_key(key) {
            self.call(Some(key), |engine| engine.advance(now))?;
            self.call(None, |engine| engine.advance(now))?;
            let state = section.save(&mut self.apart.remove(key).unwrap(), dice.one_in(2).then_some(key))?;
            section.add(&mut self.shared, &state)?;
        } else {
            let state = section.save(&mut self.shared, Some(key))?;
            section.remove(&mut self.shared, key)?;
            self.apart.insert(key.clone(), self.loaded(&state, dice)?);
        }
        Ok(())
    }
}

/// The rows of a section that takes over from an engine for all the rules after `first` events, and whose keys move.
fn scattered_rows(
    section: &Section,
    run: &Run,
    strategy: Strategy,
    first: usize,
    dice: &mut Dice,
) -> Result<RowsByKey, Error> {
    let (events, mut whole) = (&run.events, started(run, strategy));
    let mut keys = Vec::new();
    section.key_reader().read(events, &mut keys)?;
    let shared = section_engine(section, run, strategy);
    let mut scattered = Scattered { section, run, shared, apart: BTreeMap::new(), rows: RowsByKey::new() };
    for row in 0..first {
        let batch = event(events, row);
        whole.push(&batch)?;
        scattered.call(None, |engine| engine.push(&batch))?;
    }
    scattered.shared = scattered.loaded(&section.share_of(&whole)?, dice)?;
    for row in first..events.len() {
        let (batch, Some(key)) = (event(events, row), &keys[row]) else { continue };
        scattered.call(Some(key), |engine| engine.push(&batch))?;
        for _ in 0..dice.below(3) {
            let key = keys[dice.below(keys.len())].as_ref().unwrap_or(key);
            scattered.shuffle(key, events.times()[row], dice)?;
        }
    }
    if let Some(end) = run.until.or(events.times().last().copied()) {
        scattered.call_all(|engine| engine.advance(end))?;
    }
    scattered.call_all(|engine| engine.finish()).map(|()| scattered.rows)
}

/// Runs an engine over all the events, and shows each output.
fn run_through(mut engine: Engine, run: &Run, mut see: impl FnMut(&Output)) -> Result<(), Error> {
    see(engine.push(&run.events)?);
    run.until.into_iter().try_for_each(|until| engine.advance(until).map(&mut see))?;
    engine.finish().map(see)
}

/// One engine for each section must give the tables of the whole engine, and so tells the key of each of their rows.
fn compare(run: &Run, dice: &mut Dice) -> Result<Result<bool, String>, Error> {
    let note_tables = |output: &Output, table: &dyn Fn(usize) -> usize, tables: &mut BTreeMap<usize, Vec<String>>| {
        let rows = output.positions().zip(output.rows());
        rows.for_each(|((own, _), row)| tables.entry(table(own)).or_default().push(row.to_string()));
    };
    let (mut wanted, mut tables) = (BTreeMap::new(), BTreeMap::new());
    run_through(started(run, Strategy::Iterative), run, |output| note_tables(output, &|own| own, &mut wanted))?;
    for section in Section::all(&run.rules) {
        let mut by_key = RowsByKey::new();
        run_through(section_engine(&section, run, Strategy::Reactive), run, |output| {
            note_tables(output, &|own| section.outputs()[own].table, &mut tables);
            note(&section, output, &mut by_key);
        })?;
        for strategy in Strategy::ALL {
            let first = dice.below(run.events.len() / 2 + 1);
            let rows = scattered_rows(&section, run, strategy, first, dice)?;
            if rows != by_key {
                return Ok(Err(format!("{section:?} gave\n{by_key:#?}\nand its {strategy} engines gave\n{rows:#?}")));
            }
        }
    }
    let differs = || format!("the whole engine gave\n{wanted:#?}\nand the sections gave\n{tables:#?}");
    Ok(if tables == wanted { Ok(!wanted.is_empty()) } else { Err(differs()) })
}

fn gives_each_key_its_rows(case: &Case, seed: u64) -> Result<bool, String> {
    // `_members` numbers the events of its own engine.
    let run = Case { members: false, ..case.clone() }.run()?;
    let compared = catch_unwind(AssertUnwindSafe(|| compare(&run, &mut Dice::new(!seed))));
    compared.map_err(|_| "it panicked")?.map_err(|error| error.to_string())?
}

/// Chains and unions, with keys that are computed, have two parts or are not selected, and with readers that drop them.
pub fn chains(dice: &mut Dice) -> Case {
    let key = dice.pick(&["k", "k", "k, j", "j, k", "upper(k)", "j, coalesce(k, 'a')"]);
    let query = |dice: &mut Dice, from: &str| match dice.below(8) {
        0 => format!("SELECT {} FROM {from};\n", dice.pick(&["*", "x, y", "k, j, x, y", "j AS k, k AS j, x, y"])),
        1 => format!(
            "SELECT a.x AS x, t.y AS y{} FROM {from} a LEFT JOIN t ON t.j = 1;\n",
            dice.pick(&["", ", a.k, a.j"])
        ),
        _ => {
            let mut queries = std::iter::repeat_with(|| generated::query(dice, from, false));
            let query = queries.find(|query| query.contains("GROUP BY k") && !query.contains("GROUP BY k, j")).unwrap();
            query.replace("GROUP BY k", &format!("GROUP BY {key}"))
        }
    };
    let mut rules = "CREATE OUTPUT STREAM result; CREATE OUTPUT STREAM n;\n".repeat(dice.one_in(3).into());
    rules += &format!("INSERT INTO m {}", query(dice, "r"));
    if dice.one_in(3) {
        rules += &format!("INSERT INTO m {}", query(dice, "s"));
    }
    rules += &format!("INSERT INTO n {}", query(dice, "m"));
    let last = dice.pick(&["m", "n", "r"]);
    rules += &query(dice, last).replacen("k, j, ", dice.pick(&["k, j, ", ""]), 1);
    generated::case(dice, rules, &["r", "r", "s", "other"])
}

/// Draws cases until the rules compile.
pub fn compiling(dice: &mut Dice, draw: fn(&mut Dice) -> Case) -> Case {
    std::iter::repeat_with(|| draw(dice)).find(|case| case.run().is_ok()).unwrap()
}

#[test]
fn windows_and_alerts() {
    check_each(150, gives_each_key_its_rows, windows);
}

#[test]
fn chains_and_unions() {
    check_each(200, gives_each_key_its_rows, |dice| compiling(dice, chains));
}

#[test]
fn keys_that_expire() {
    check_each(100, gives_each_key_its_rows, |dice| {
        let draw = dice.pick(&[windows, chains, matches]);
        generated::expiring(dice, draw)
    });
}

#[test]
fn patterns() {
    check_each(100, gives_each_key_its_rows, |dice| {
        let case = matches(dice);
        Case { rules: case.rules.replacen("SELECT k,", dice.pick(&["SELECT k,", "SELECT"]), 1), ..case }
    });
}

#[test]
fn joins_and_named_windows() {
    check_each(100, gives_each_key_its_rows, |dice| dice.pick(&[joins, generated::state_machines])(dice));
}

#[test]
fn lists_ranks_ticks_and_aggregated_joins() {
    check_each(200, gives_each_key_its_rows, |dice| {
        dice.pick(&[generated::everyday, generated::everyday, generated::ticking, generated::aggregated_joins])(dice)
    });
}

#[test]
fn row_patterns() {
    check_each(150, gives_each_key_its_rows, crate::recognize::case);
}

fn sections(text: &str) -> Vec<Section> {
    Section::all(&Rules::compile(text).unwrap())
}

#[test]
fn each_output_goes_to_the_finest_key() {
    for (text, wanted) in [
        (
            "SELECT split_part(topic, '/', 2) AS sensor FROM r KEEP 1 HOUR GROUP BY topic ALERT WHEN count(*) = 0;",
            "topic",
        ),
        ("SELECT n FROM r MATCH_RECOGNIZE (PARTITION BY k MEASURES count(*) AS n PATTERN (A B+));", "k"),
        ("SELECT count(*) FROM r GROUP BY split_part(topic, '/', 2);", "split_part(topic, '/', 2)"),
        ("INSERT INTO m SELECT lower(id) AS k FROM r; SELECT count(*) FROM m GROUP BY k;", "lower(id)"),
        ("INSERT INTO m SELECT * FROM r; SELECT count(*) FROM m GROUP BY k;", "k"),
        ("SELECT count(*) FROM r GROUP BY device.id;", "device.id"),
        ("SELECT count(*) FROM r KEEP EVERY 1 HOUR GROUP BY site, sensor;", "site, sensor"),
        ("INSERT INTO m SELECT a, sum(x) AS s FROM r GROUP BY b, a; SELECT max(s) FROM m GROUP BY a;", "a"),
        ("INSERT INTO m SELECT k FROM r; INSERT INTO m SELECT k FROM s; SELECT count(*) FROM m GROUP BY k;", "k"),
        ("SELECT 1 AS n FROM r, s MATCHING [1 HOUR: r | s] ON k;", "k"),
        ("SELECT count(*) FROM r GROUP BY a; SELECT sum(x) FROM r GROUP BY b; SELECT sum(x) FROM s GROUP BY a;", "a|b"),
        ("SELECT count(*) FROM r; SELECT sum(x) FROM r; SELECT x FROM r;", "Whole|Whole"),
        ("INSERT INTO m SELECT x FROM r; SELECT count(*) FROM m; SELECT sum(x) FROM m;", "Whole"),
        ("CREATE PARAMETER p = 2; SELECT count(*) FROM r GROUP BY k % $p;", "Whole"),
        ("SELECT count(*) FROM r GROUP BY k, hour(_time);", "k"),
        ("CREATE TABLE t; SELECT t.x FROM r JOIN t ON r.k = t.k;", ""),
    ] {
        let mut sections = sections(text);
        assert_eq!(sections.pop().unwrap().scope(), Scope::Stateless);
        let name =
            |it: &Section| if it.scope() == Scope::Keyed { it.key_name().into() } else { format!("{:?}", it.scope()) };
        assert_eq!(sections.iter().map(name).collect::<Vec<_>>().join("|"), wanted, "{text}");
    }
}

#[test]
fn a_whole_section_has_clocks_by_a_key_only_if_no_row_depends_on_two() {
    for (first, wanted) in [
        ("SELECT r.k FROM r KEEP 1 HOUR JOIN s KEEP LAST PER k ON r.k = s.k", Some("k")),
        ("SELECT r.k FROM r JOIN weather KEEP LAST ON r.x > weather.x", Some("k")),
        ("SELECT k FROM r WHERE k IN (SELECT k FROM s KEEP 1 HOUR)", Some("k")),
        ("SELECT lower(id) AS k, count(*) AS n FROM r GROUP BY id", Some("lower(id)")),
        ("SELECT r.k FROM r KEEP 1 HOUR JOIN s KEEP LAST ON r.k = s.k", None),
        ("SELECT r.k FROM r KEEP 1 HOUR JOIN s KEEP 1 HOUR ON r.k <> s.k", None),
        ("SELECT k FROM r WHERE x IN (SELECT x FROM r KEEP 1 HOUR)", None),
        ("SELECT k, count(*) AS n FROM r", None),
    ] {
        let text = format!("INSERT INTO m {first}; SELECT count(*) FROM m KEEP EVERY 1 HOUR GROUP BY k;");
        let section = &sections(&text)[0];
        assert_eq!((section.scope(), section.clock_key_name()), (Scope::Whole, wanted), "{text}");
    }
}

#[test]
fn a_row_tells_its_group_and_its_identity() {
    for ending in ["", "HAVING n > 0", "ALERT WHEN n > 0"] {
        let text = format!("SELECT upper(k) AS name, 'up' AS what, count(*) AS n FROM r GROUP BY k, x > 0 {ending};");
        let section = &sections(&text)[0];
        let mut engine = section.engine(Strategy::Reactive);
        let output = engine.push_event("r", 1, &json!({ "k": "a", "x": 1 })).unwrap();
        let values =
            |columns: &[usize]| Vec::from_iter(columns.iter().map(|&it| output.tables()[0].1.columns[it].get(0)));
        assert_eq!(values(&section.outputs()[0].group), ["a".into(), Value::from(true)]);
        assert_eq!(values(&section.outputs()[0].identity), ["A".into(), Value::from("up")]);
    }
}

/// The field `v` of each row that an event of the key `a` gives.
fn values(engine: &mut Engine, second: i64) -> Vec<f64> {
    let output = engine.push_event("r", second * SECOND, &json!({ "k": "a", "x": 1 })).unwrap();
    output.rows().filter_map(|row| row.get("v").as_f64()).collect()
}

#[test]
fn a_query_keeps_its_state_in_new_rules_unless_it_has_changed() {
    let text = |p: u32, last: &str| {
        format!(
            "CREATE PARAMETER p = {p}; INSERT INTO m SELECT k, x * $p AS x FROM r;
             INSERT INTO a SELECT sum(x) AS v FROM m GROUP BY k; INSERT INTO b SELECT {last} AS v FROM r GROUP BY k;"
        )
    };
    let old = &sections(&text(1, "sum(x)"))[0];
    let mut engine = old.engine(Strategy::Reactive);
    values(&mut engine, 1);
    let state = old.save(&mut engine, None).unwrap();
    for (text, is_same, kept, continued, wanted) in [
        (format!("SELECT y FROM s; {}", text(1, "sum(x)")), true, "m a b", [Some(0), Some(1)], [2.0, 2.0]),
        (text(5, "sum(x)"), false, "b", [Some(0), Some(1)], [6.0, 2.0]),
        (text(1, "sum(x + 2)"), false, "m a", [Some(0), None], [2.0, 3.0]),
    ] {
        let new = &sections(&text)[0];
        let (succession, mut engine) = (new.succession(old).unwrap(), new.engine(Strategy::Reactive));
        let names = succession.kept().iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" ");
        assert_eq!((succession.is_same(), names.as_str(), succession.continued()), (is_same, kept, &continued[..]));
        new.load(&mut engine, &succession.carry(&state).unwrap()).unwrap();
        assert_eq!(values(&mut engine, 2), wanted);
    }
    let other = &sections("SELECT sum(x) FROM r GROUP BY j;")[0];
    assert!(other.succession(old).is_none() && other.load(&mut other.engine(Strategy::Reactive), &state).is_err());
}

#[test]
fn one_query_starts_afresh_even_if_it_shared_a_window() {
    let section = &sections(&"SELECT sum(x) AS v FROM r KEEP 1 HOUR GROUP BY k;".repeat(5))[0];
    let [mut engine, mut other] = [(); 2].map(|()| section.engine(Strategy::Reactive));
    values(&mut engine, 1);
    other.push_event("r", SECOND, &json!({ "k": "b", "x": 7 })).unwrap();
    let state = section.without_query(&section.save(&mut engine, None).unwrap(), "result").unwrap();
    section.load(&mut engine, &state).unwrap();
    section.add(&mut other, &state).unwrap();
    assert_eq!([values(&mut engine, 2), values(&mut other, 2)], [[1.0, 2.0, 2.0, 2.0, 2.0]; 2]);
    let output = other.push_event("r", 2 * SECOND, &json!({ "k": "b", "x": 1 })).unwrap();
    assert!(output.len() == 5 && output.rows().all(|row| row.get("v") == 8.into()));
}
