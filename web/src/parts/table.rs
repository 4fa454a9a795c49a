//! Tables: a plain one, and the list of a run's rows or tickets with its filter and export.

use eddyline_messages::{Export, Exported, GetTable, GetTables, Listing, Mark, PAGE_ROWS, RowNote, Table, Zone};
use leptos::prelude::*;

use crate::format;
use crate::state::State;

/// A table that scrolls sideways on a narrow screen.
pub fn table(label: &'static str, table: impl Fn() -> Table + Send + 'static) -> AnyView {
    let State { session, playback, .. } = State::get();
    table_asking(
        label,
        Box::new(table),
        session.zone.into(),
        Callback::new(move |(stream, row)| playback.ask_why(stream, row)),
    )
}

/// The same, where **Why?** calls `ask` with a row's stream and mark.
pub fn table_asking(
    label: &'static str,
    table: Box<dyn Fn() -> Table + Send>,
    zone: Signal<Zone>,
    ask: Callback<(String, Mark)>,
) -> AnyView {
    let content = move || {
        let Table { columns, rows, marks, notes, .. } = table();
        let why = |(stream, mark): (String, Mark)| {
            let label = format!("Why {stream} has this row at {}", format::moment(mark.time_us, &zone.read()));
            let ask = move |_| ask.run((stream.clone(), mark.clone()));
            view! { <td class="why"><button class="link" aria-label=label on:click=ask>"Why?"</button></td> }
        };
        let correction = |RowNote { kind, detail, .. }| {
            view! { <td class="correction">{(!kind.is_empty()).then(|| view! { <b>{kind}</b> " " })} {unless_empty(detail)}</td> }
        };
        let heading = (!notes.is_empty()).then(|| view! { <th scope="col">"Correction"</th> });
        let (mut marks, mut notes) = (marks.into_iter(), notes.into_iter());
        let names = columns.clone();
        let cell = |(text, name): (String, String)| view! { <td data-name=name>{unless_empty(text)}</td> };
        let row = |cells: Vec<String>| {
            let note = notes.next();
            let is_void = note.as_ref().is_some_and(|note| note.is_void);
            view! { <tr class:void=is_void>{note.map(correction)} {cells.into_iter().zip(names.clone()).map(cell).collect_view()} {marks.next().flatten().map(why)}</tr> }
        };
        view! {
            <thead><tr>{heading} {columns.into_iter().map(|name| view! { <th scope="col">{name}</th> }).collect_view()}</tr></thead>
            <tbody>{rows.into_iter().map(row).collect_view()}</tbody>
        }
    };
    view! { <div class="scroll" tabindex="0" role="group" aria-label=label><table>{content}</table></div> }.into_any()
}

/// Leptos draws an empty text as a space, which the style sheets' `:empty` does not match.
fn unless_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

/// What the run had produced by the moment on show, newest first.
#[component]
pub fn Listed(listing: Listing) -> impl IntoView {
    let State { session, playback, .. } = State::get();
    let (title, noun, filter_label) = match listing {
        Listing::Rows => ("Rows", "row", "Filter rows"),
        Listing::Tickets => ("Tickets", "ticket", "Filter tickets"),
    };
    let (filter, page) = (RwSignal::new(String::new()), RwSignal::new(0));
    let listed = session.watch(move || GetTable {
        listing,
        filter: filter.get(),
        moment_us: playback.moment_us.get(),
        page: page.get(),
    });
    let last_page = Memo::new(move |_| (listed.read().total as u32).saturating_sub(1) / PAGE_ROWS as u32);
    let shown_page = move || page.get().min(last_page.get());
    let export = move |file: Exported, ending: &str| {
        session.export(format!("{noun}s.{ending}"), Export { file, filter: filter.get(), ..Export::default() }, || {});
    };
    let is_subscription = Memo::new(move |_| session.opened.read().broker.is_some());
    let save_recording = move |_| {
        session.export("recording.jsonl".into(), Export { file: Exported::Recording, ..Export::default() }, || {})
    };
    let filtered = move |event| {
        filter.set(event_target_value(&event));
        page.set(0);
    };
    view! {
        <section class="card stack listed">
            <div class="row">
                <h3>{title}</h3>
                <span class="grow muted total">{move || format::counted(listed.read().total, noun)} " by this moment"</span>
                <input type="search" aria-label=filter_label placeholder="Filter" on:input=filtered />
            </div>
            {table(title, move || listed.get())}
            <div class="row">
                <button disabled=move || shown_page() == 0 on:click=move |_| page.set(shown_page() - 1)>"Newer"</button>
                <button disabled=move || shown_page() == last_page.get() on:click=move |_| page.set(shown_page() + 1)>"Older"</button>
                <span class="grow"></span>
                {move || is_subscription.get().then(|| view! {
                    <button title="The messages as they came, with these rules, for `eddyline run`" on:click=save_recording>"Download recording"</button>
                })}
                <button title="The whole run, as filtered" on:click=move |_| export(Exported::Csv(listing), "csv")>"Download CSV"</button>
                <button title="The whole run, as filtered" on:click=move |_| export(Exported::JsonLines(listing), "jsonl")>"Download JSON Lines"</button>
            </div>
        </section>
    }
}

/// The rows of the rules' tables, if they have any.
#[component]
pub fn Tables() -> impl IntoView {
    let tables = State::get().session.watch(|| GetTables {});
    let card = |(name, rows): (String, Table)| {
        let more = (rows.total > rows.rows.len() as f64)
            .then(|| format!(", of which these are the first {}", rows.rows.len()));
        view! {
            <section class="card stack lookup">
                <div class="row"><h3>"Table " {name}</h3> <span class="muted">{format::counted(rows.total, "row")} {more}</span></div>
                {table("Table", move || rows.clone())}
            </section>
        }
    };
    move || tables.get().into_iter().map(card).collect_view()
}
