//! A run's rows or tickets, filtered: a page to read, or all of them as a file.

use eddyline_core::{Text, Value};
use eddyline_formats::write_csv_record;
use eddyline_messages::{GetTable, Listing, PAGE_ROWS, Table, is_simulated};

use crate::events::{Fields, json};
use crate::rows::Rows;
use crate::run::Run;
use crate::{live, timeline, view, zone};

/// A cache of the entries that matched the last filter, among those that had been recorded then.
#[derive(Default)]
pub struct Matches {
    of: (Listing, String),
    searched: usize,
    positions: Vec<u32>,
}

/// A live run lists the rows that receivers were sent, corrections included.
fn listed(run: &Run) -> &Rows {
    run.sent().map_or(&run.rows, |sent| &sent.rows)
}

/// An entry's fields as the table shows them, which is also what the filter searches.
fn entry(run: &Run, listing: Listing, position: u32) -> Fields {
    if listing == Listing::Rows {
        return listed(run).printed(position as usize);
    }
    let ticket = &run.tickets[position as usize];
    let cells = [
        ("ticket", Value::Text(ticket.kind.clone())),
        ("time", Value::Interval(ticket.time_us)),
        ("sensor", ticket.sensor.as_deref().map_or(Value::Null, Value::infer)),
        ("value", ticket.value.into()),
        ("event", ticket.event.map(|number| number as i64).into()),
    ];
    cells.map(|(name, value)| (name.into(), value)).into()
}

/// A value as the table shows it.
pub fn cell(run: &Run, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Time(us) if is_simulated(*us as f64) => format!("{} s", Value::Interval(*us)),
        Value::Time(us) => zone::shown(*us, &run.zone),
        Value::Interval(_) => format!("{value} s"),
        other => other.to_string().chars().take(200).collect(),
    }
}

/// Each word of the filter must be in some cell; `name=value` must be the whole of that column's.
fn with_matches<T>(run: &Run, listing: Listing, filter: &str, work: impl FnOnce(&[u32]) -> T) -> T {
    let (mut matches, of) = (run.filtered.borrow_mut(), (listing, filter.to_lowercase()));
    if matches.of != of {
        *matches = Matches { of: of.clone(), ..Matches::default() };
    }
    let is_hidden = |position: &u32| {
        let Rows { all, streams } = listed(run);
        listing == Listing::Rows && view::hides(&run.experiment.view, &streams[all[*position as usize].stream].name)
    };
    let passes = |position: &u32| {
        !is_hidden(position)
            && of.1.split_whitespace().all(|word| {
                let kind = run
                    .sent()
                    .filter(|_| listing == Listing::Rows)
                    .map(|sent| live::row_note(run, sent, *position, i64::MIN).kind);
                kind.is_some_and(|kind| kind == word)
                    || entry(run, listing, *position).iter().any(|(name, value)| match word.split_once('=') {
                        Some((column, wanted)) => {
                            name.to_lowercase() == column && cell(run, value).to_lowercase() == wanted
                        }
                        None => cell(run, value).to_lowercase().contains(word),
                    })
            })
    };
    let recorded = if listing == Listing::Rows { listed(run).all.len() } else { run.tickets.len() };
    let unsearched = std::mem::replace(&mut matches.searched, recorded) as u32..recorded as u32;
    matches.positions.extend(unsearched.filter(passes));
    work(&matches.positions)
}

/// The field names in some entries: first the engine's own, and then the others in order of first appearance.
fn names(entries: impl Iterator<Item = Fields>) -> Vec<Text> {
    let mut names: Vec<Text> = Vec::new();
    for (name, _) in entries.flatten() {
        if !names.contains(&name) {
            let own = ["_start", "_alert"].contains(&name.as_str());
            names.insert(if own { names.len().min(2) } else { names.len() }, name);
        }
    }
    names
}

fn get<'a>(fields: &'a Fields, name: &Text) -> &'a Value {
    fields.iter().find(|(known, _)| known == name).map_or(&Value::Null, |(_, value)| value)
}

pub fn page(run: &Run, &GetTable { listing, ref filter, moment_us, page }: &GetTable) -> Table {
    let sent = run.sent().filter(|_| listing == Listing::Rows);
    with_matches(run, listing, filter, |positions| {
        let time = |position: usize| match (listing, sent) {
            (Listing::Tickets, _) => run.tickets[position].time_us,
            (_, Some(sent)) => sent.deliveries[position].sent_us,
            (_, None) => run.rows.all[position].time_us,
        };
        let past = &positions[..positions.partition_point(|position| time(*position as usize) <= moment_us as i64)];
        let shown = past.rchunks(PAGE_ROWS).take(page as usize + 1).next_back().unwrap_or_default();
        let entries: Vec<Fields> = shown.iter().rev().map(|position| entry(run, listing, *position)).collect();
        // Each stream's first row sets the columns, so that they do not shift during playback.
        let firsts = listed(run)
            .streams
            .iter()
            .filter(|stream| listing == Listing::Rows && !view::hides(&run.experiment.view, &stream.name))
            .map(|stream| entry(run, listing, stream.positions[0]));
        let names = names(firsts.chain(entries.iter().cloned()));
        let names = &names[..names.len().min(50)];
        let note = |&position: &u32| {
            let sent = sent.filter(|sent| !sent.corrections.is_empty())?;
            Some(live::row_note(run, sent, position, moment_us as i64))
        };
        let mark = |&position: &u32| {
            if let Some(sent) = sent {
                return live::sorted_mark(run, sent, position);
            }
            let stream = run.rows.streams[run.rows.all[position as usize].stream].name.to_string();
            let mark = timeline::row_mark(run, &stream, position);
            Some((stream, mark))
        };
        Table {
            columns: names.iter().map(|name| name.to_string()).collect(),
            rows: entries
                .iter()
                .map(|fields| names.iter().map(|name| cell(run, get(fields, name))).collect())
                .collect(),
            total: past.len() as f64,
            marks: shown.iter().rev().filter(|_| listing == Listing::Rows).map(mark).collect(),
            notes: shown.iter().rev().filter_map(note).collect(),
        }
    })
}

/// Some entries, in the columns that they have.
pub fn table(run: &Run, entries: &[Fields]) -> Table {
    let names = names(entries.iter().cloned());
    let row = |fields: &Fields| names.iter().map(|name| cell(run, get(fields, name))).collect();
    Table {
        columns: names.iter().map(Text::to_string).collect(),
        rows: entries.iter().map(row).collect(),
        ..Table::default()
    }
}

/// The first rows of each table, in the columns that the rules declare.
pub fn tables(run: &Run) -> Vec<(String, Table)> {
    const ROWS_SHOWN: usize = 50;
    let first_rows = |(name, batch): &(String, eddyline_core::Batch)| {
        let fields = |row| batch.fields(row).map(|(name, value)| (name.clone(), value)).collect();
        let entries: Vec<Fields> = (0..batch.len().min(ROWS_SHOWN)).map(fields).collect();
        (name.clone(), Table { total: batch.len() as f64, ..table(run, &entries) })
    };
    run.setup.tables().iter().map(first_rows).collect()
}

/// As `eddyline simulate` writes it.
fn record(run: &Run, listing: Listing, position: u32) -> Fields {
    match listing {
        Listing::Rows => {
            run.sent().map_or_else(|| run.rows.printed(position as usize), |it| it.printed(position as usize))
        }
        Listing::Tickets => run.tickets[position as usize].record(),
    }
}

pub fn json_lines(run: &Run, listing: Listing, filter: &str) -> String {
    let line = |position: &u32| {
        let mut fields = record(run, listing, *position);
        fields.retain(|(_, value)| listing == Listing::Rows || !value.is_null());
        json(fields) + "\n"
    };
    with_matches(run, listing, filter, |positions| positions.iter().map(line).collect())
}

pub fn csv(run: &Run, listing: Listing, filter: &str) -> String {
    with_matches(run, listing, filter, |positions| {
        let entries = || positions.iter().map(|position| record(run, listing, *position));
        let (names, mut text) = (names(entries()), String::new());
        write_csv_record(&mut text, names.iter().cloned().map(Value::Text));
        entries().for_each(|fields| write_csv_record(&mut text, names.iter().map(|name| get(&fields, name).clone())));
        text
    })
}
