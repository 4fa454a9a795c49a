//! The newest rows as receivers were sent them, corrections included, in the playground's table.

use eddyline_messages::{CHANGED, Cell, LATE, Mark, RowNote, Table, WITHDRAWN, correction_detail};
use eddyline_web::format::counted;
use eddyline_web::table_asking;
use leptos::prelude::*;

use crate::api;
use crate::pages::{Pages, passes};
use crate::route::Question;
use crate::service::Service;

const PAGE: usize = 20;
const MOST_COLUMNS: usize = 50;

/// What a sink's row has for the sake of corrections. The table says it in words.
const MARKS: [&str; 4] = ["_id", "_late", "_replaces", "_withdrawn"];

fn get<'a>(row: &'a [Cell], name: &str) -> Option<&'a str> {
    row.iter().find(|(own, _)| own == name)?.1.as_deref()
}

fn word(row: &[Cell]) -> Option<&'static str> {
    let marks = [("_withdrawn", WITHDRAWN), ("_replaces", CHANGED), ("_late", LATE)];
    marks.into_iter().find(|(mark, _)| get(row, mark).is_some()).map(|(_, word)| word)
}

/// Without its marks, its stream and its time.
fn values(row: &[Cell]) -> Vec<Cell> {
    row.iter().filter(|(name, _)| !MARKS.iter().chain(&["_stream", "_time"]).any(|it| it == name)).cloned().collect()
}

fn note(row: &[Cell], all: &[Vec<Cell>]) -> RowNote {
    let with = |mark: &str, id: &str| all.iter().find(|other| get(other, mark) == Some(id));
    let detail = |word: &str| match get(row, "_replaces").map(|id| with("_id", id)) {
        Some(None) => "the earlier row is no longer listed".into(),
        old => correction_detail(
            old.flatten().map(|old| values(old)),
            &if word == WITHDRAWN { Vec::new() } else { values(row) },
        ),
    };
    let later = get(row, "_id").and_then(|id| word(with("_replaces", id)?));
    RowNote::new(word(row).map(|word| (word, detail(word))), later)
}

/// The rows at some places of `all`. A mark's id is its row's place.
fn table(service: Service, all: &[Vec<Cell>], places: Vec<usize>) -> Table {
    let rows = || places.iter().map(|&place| all[place].as_slice());
    let mut columns = vec!["_stream".to_owned(), "_time".to_owned()];
    for (name, _) in rows().flat_map(values) {
        if !columns.contains(&name) {
            columns.insert(if name == "_alert" { 2 } else { columns.len() }, name);
        }
    }
    columns.truncate(MOST_COLUMNS);
    let cell = |row: &[Cell], name: &str| match (name, get(row, name).unwrap_or_default()) {
        ("_time" | "_start", time) => service.time(time),
        (_, text) => text.chars().take(200).collect(),
    };
    let notes: Vec<RowNote> = rows().map(|row| note(row, all)).collect();
    // A replay gives only the rows that stand.
    let mark = |(&place, note): (&usize, &RowNote)| {
        let row = Some(&all[place]).filter(|_| !note.is_void && note.kind != WITHDRAWN)?;
        let mark = Mark { id: place as u32, time_us: api::time_us(get(row, "_time")?)?, ..Mark::default() };
        Some((get(row, "_stream")?.into(), mark))
    };
    Table {
        rows: rows().map(|row| columns.iter().map(|name| cell(row, name)).collect()).collect(),
        total: places.len() as f64,
        marks: places.iter().zip(&notes).map(mark).collect(),
        notes: if notes.iter().all(|note| *note == RowNote::default()) { Vec::new() } else { notes },
        columns,
    }
}

#[component]
pub fn RowsView() -> impl IntoView {
    let (service, filter, page) = (Service::get(), RwSignal::new(String::new()), RwSignal::new(0));
    // New rows would move the older pages, and take a button away from under the focus.
    let (is_paused, has_focus) = (RwSignal::new(false), RwSignal::new(false));
    let is_held = Memo::new(move |_| is_paused.get() || has_focus.get() || page.get() > 0);
    let all = Memo::new(move |shown: Option<&Vec<Vec<Cell>>>| match (is_held.get(), shown) {
        (true, Some(shown)) => shown.clone(),
        _ => service.rows.get().rows,
    });
    let found = Memo::new(move |_| {
        let (all, filter) = (all.read(), filter.read());
        let passes = |row: &[Cell]| {
            let cells = row.iter().filter(|(name, _)| !MARKS.contains(&name.as_str()));
            passes(&filter, cells.filter_map(|(_, value)| value.as_deref()).chain(word(row)))
        };
        (0..all.len()).rev().filter(|&place| passes(&all[place])).collect::<Vec<_>>()
    });
    let pages = Pages::new(PAGE, Signal::derive(move || found.read().len()), page);
    let shown = Memo::new(move |_| {
        let places = pages.of(found.get().into_iter());
        table(service, &all.read(), places)
    });
    let ask = Callback::new(move |(stream, mark): (String, Mark)| {
        let row = all.read_untracked().get(mark.id as usize).cloned().unwrap_or_default();
        let [id, at] = ["_id", "_time"].map(|name| get(&row, name).unwrap_or_default().to_owned());
        service.ask_why(Question { stream, row: id, at, ..Question::default() }, values(&row));
    });
    let resume = move || {
        is_paused.set(false);
        page.set(0);
    };
    let choose = move |event| {
        service.rows_wanted.set(event_target_value(&event));
        resume();
    };
    let filtered = move |event| {
        filter.set(event_target_value(&event));
        page.set(0);
    };
    let is_stopped = move || is_paused.get() || page.get() > 0;
    let summary = move || match all.read().len() {
        0 => "None since the service started.".into(),
        count => {
            format!("The newest {}{}", counted(count as f64, "row"), if is_held.get() { ", paused" } else { ", live" })
        }
    };
    view! {
        <section class="card stack" aria-label="Recent rows">
            <div class="row">
                <h2>"Rows"</h2>
                <span class="grow muted total">{summary}</span>
                <button on:click=move |_| if is_stopped() { resume() } else { is_paused.set(true) }>
                    {move || if is_stopped() { "Resume" } else { "Pause" }}
                </button>
            </div>
            <div class="fields">
                <select aria-label="Stream" on:change=choose>
                    <option value="">"Every stream"</option> {service.stream_options(service.rows_wanted)}
                </select>
                <input type="search" aria-label="Filter rows" placeholder="Filter" on:input=filtered />
            </div>
            <div hidden=move || all.read().is_empty() on:focusout=move |_| _ = has_focus.try_set(false)
                on:focusin=move |event| has_focus.set(event_target::<web_sys::Element>(&event).tag_name() == "BUTTON")>
                {table_asking("Rows", Box::new(move || shown.get()), service.zone.into(), ask)}
            </div>
            {pages.buttons(["Newer", "Older"])}
        </section>
    }
}
