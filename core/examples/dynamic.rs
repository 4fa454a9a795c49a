//! Changes the rules of a running engine: adds a query, sets a parameter, survives a bad change and removes the query.
//!
//! The count in `total` never starts again, since that query is not touched.

use eddyline_core::{Engine, Error, Rules, Strategy};

const TOTAL: &str = "INSERT INTO total SELECT count(*) AS readings FROM reading;";
const WARM: &str = "CREATE PARAMETER limit_c = 8; INSERT INTO warm SELECT temp FROM reading WHERE temp > $limit_c;";

#[derive(serde::Serialize)]
struct Reading {
    temp: f64,
}

/// Sends a reading of 9 degrees, and gives the rows that it causes.
fn read(engine: &mut Engine, second: i64) -> Result<String, Error> {
    let output = engine.push_event("reading", second * 1_000_000, &Reading { temp: 9.0 })?;
    let values = output.rows().flat_map(|row| row.fields().map(move |(_, value)| format!("{} {value}", row.stream())));
    Ok(values.collect::<Vec<_>>().join(", "))
}

fn story() -> Result<Vec<String>, Error> {
    let mut engine = Engine::new(&Rules::compile(TOTAL)?, Strategy::Reactive);
    let mut told = vec![format!("at first: {}", read(&mut engine, 1)?)];

    engine.update(&Rules::compile(&[TOTAL, WARM].concat())?)?;
    told.push(format!("with a query added: {}", read(&mut engine, 2)?));

    if let Err(error) = engine.set_parameter("limit", 10.0) {
        told.push(format!("after \"{error}\": {}", read(&mut engine, 3)?));
    }

    engine.set_parameter("limit_c", 10.0)?;
    told.push(format!("with a higher limit: {}", read(&mut engine, 4)?));

    engine.update(&Rules::compile(TOTAL)?)?;
    told.push(format!("with the query removed: {}", read(&mut engine, 5)?));
    Ok(told)
}

fn main() -> Result<(), Error> {
    println!("{}", story()?.join("\n"));
    Ok(())
}

#[test]
fn the_untouched_query_keeps_counting() {
    let rows: Vec<String> = story().unwrap().iter().map(|line| line.rsplit(": ").next().unwrap().into()).collect();
    assert_eq!(rows, ["total 1", "total 2, warm 9", "total 3, warm 9", "total 4", "total 5"]);
}
