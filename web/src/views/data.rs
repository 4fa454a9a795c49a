//! The user's own data: how it was read, a column with the alerts over it, and the rows.

use eddyline_messages::{Edit, Flag, GetPlot, GetReading, Listing, Reading, Source};
use js_sys::Reflect;
use leptos::html::Textarea;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use super::broker::BrokerForm;
use crate::files::{self, FileButton};
use crate::parts::{ChartView, Listed, Zoom, prose, table};
use crate::state::{Connection, State};

#[component]
pub fn DataView() -> impl IntoView {
    let session = State::get().session;
    let reading = session.watch(|| GetReading {});
    let reading = Memo::new(move |_| reading.get());
    let own = Memo::new(move |_| {
        session.opened.with(|opened| opened.source == Source::File && opened.missing_file.is_none())
    });
    let read = Memo::new(move |_| reading.read().is_some());
    let has_events = Memo::new(move |_| session.progress.read().events > 0.0);
    let live = Memo::new(move |_| !matches!(session.live.connection.get(), Connection::Off | Connection::Connecting));
    let intake = move || (!live.get()).then(|| view! { <Intake /> <BrokerForm /> });
    let how = move || {
        (read.get() && !live.get())
            .then(|| view! { <HowRead reading=Signal::derive(move || reading.get().unwrap_or_default()) /> })
    };
    view! {
        {move || (!own.get()).then(intake)}
        {move || own.get().then(how)}
        <p class="card muted" hidden=move || !live.get() || has_events.get()>"Waiting for the first message."</p>
        {move || has_events.get().then(|| view! { <PlotCard /> <Listed listing=Listing::Rows /> })}
        {move || if own.get() { intake().into_any() } else { how().into_any() }}
    }
}

#[wasm_bindgen]
extern "C" {
    /// A `DataTransfer`, whose text stays in JavaScript however large it is.
    type Pasted;
    #[wasm_bindgen(method, js_name = getData)]
    fn get_data(this: &Pasted, format: &str) -> js_sys::JsString;
}

#[component]
fn Intake() -> impl IntoView {
    let (session, area) = (State::get().session, NodeRef::<Textarea>::new());
    let paste = move |event: web_sys::ClipboardEvent| {
        let Some(data) = event.clipboard_data() else { return };
        event.prevent_default();
        let text = data.unchecked_ref::<Pasted>().get_data("text");
        let file =
            if text.length() > 0 { files::from_text(&text) } else { data.files().and_then(|files| files.get(0)) };
        file.into_iter().for_each(|file| session.load(file));
    };
    let typed = RwSignal::new(false);
    let read_typed = move |_| {
        let text = area.get().and_then(|area| Reflect::get(&area, &"value".into()).ok());
        text.and_then(|text| files::from_text(&text)).into_iter().for_each(|file| session.load(file));
    };
    view! {
        <section class="card intake">
            <div class="stack">
                <h3>"Try your own data"</h3>
                <p class="muted">"Drop a log in CSV, JSON, SenML or line protocol, or a recording, anywhere on the page. It never leaves your browser."</p>
                <div class="row">
                    <FileButton label="Choose a file" chosen=move |file| session.load(file) />
                    <button hidden=move || !typed.get() on:click=read_typed>"Read the text"</button>
                </div>
            </div>
            <textarea node_ref=area aria-label="Paste data" placeholder="…or paste it here" on:paste=paste on:input=move |_| typed.set(true)></textarea>
        </section>
    }
}

#[component]
fn HowRead(reading: Signal<Reading>) -> impl IntoView {
    let flag_count = Memo::new(move |_| reading.read().flags.len());
    let flag = move |index: usize| view! { <FlagControl flag=Memo::new(move |_| reading.read().flags.get(index).cloned().unwrap_or_default()) /> };
    let remarks = move || {
        let Reading { error, warnings, .. } = reading.get();
        let error = error.map(|text| view! { <p class="problem bad"><b>"Cannot read it"</b> " " {prose(&text)}</p> });
        (
            error,
            warnings
                .into_iter()
                .map(|text| view! { <p class="problem"><b>"Note"</b> " " {prose(&text)}</p> })
                .collect_view(),
        )
    };
    // The panel opens when there is a problem, and stays open once that is fixed, to show the result.
    let troubled = Memo::new(move |earlier| {
        earlier == Some(&true) || reading.with(|reading| reading.error.is_some() || reading.rejects.total > 0.0)
    });
    view! {
        <section class="card stack reading">
            <div class="row"><h3>{move || reading.read().name.clone()}</h3> <span class="muted summary">{move || prose(&reading.read().summary)}</span></div>
            <div class="problems" aria-live="polite">{remarks}</div>
            <details open=troubled>
                <summary>{move || if flag_count.get() > 0 { "Columns, time and how the file is read" } else { "Fields" }}</summary>
                <div class="stack">
                    <div class="flags">{move || (0..flag_count.get()).map(flag).collect_view()}</div>
                    {table("Columns", move || reading.read().columns.clone())}
                    <div class="stack" hidden=move || reading.read().rejects.rows.is_empty()>
                        <h4>"Rejected rows"</h4>
                        {table("Rejected rows", move || reading.read().rejects.clone())}
                    </div>
                </div>
            </details>
        </section>
    }
}

#[component]
fn FlagControl(flag: Memo<Flag>) -> impl IntoView {
    let session = State::get().session;
    let set = move |event| session.edit(Edit::Flag { name: flag.get().name, value: event_target_value(&event) });
    let automatic = move || match flag.get().detected {
        detected if detected.is_empty() => "automatic".into(),
        detected => format!("automatic: {detected}"),
    };
    let option = move |(value, label): (String, String)| {
        let own = value.clone();
        view! { <option value=value prop:selected=move || flag.read().value == own>{label}</option> }
    };
    let options = move || {
        [vec![(String::new(), automatic())], flag.get().choices].concat().into_iter().map(option).collect_view()
    };
    let free = Memo::new(move |_| flag.read().choices.is_empty());
    let control = move || match free.get() {
        true => view! { <input placeholder=automatic prop:value=move || flag.get().value on:change=set /> }.into_any(),
        false => view! { <select on:change=set>{options}</select> }.into_any(),
    };
    view! {
        <label class="field" class:wanted=move || flag.read().wanted>
            {move || flag.with(|flag| format!("{}{}", flag.label, if flag.wanted { " (set this)" } else { "" }))} {control}
        </label>
    }
}

#[component]
fn PlotCard() -> impl IntoView {
    let State { session, playback, .. } = State::get();
    let plot = session.watch(move || GetPlot { column: playback.column.get(), range_us: playback.range_us() });
    let columns = Memo::new(move |_| plot.with(|plot| (plot.columns.clone(), plot.column.clone())));
    let options = move || {
        let (columns, chosen) = columns.get();
        let option = |name: String| {
            let (value, selected) = (name.clone(), chosen.as_ref() == Some(&name));
            view! { <option value=value prop:selected=selected>{name}</option> }
        };
        columns.into_iter().map(option).collect_view()
    };
    let picked = move |from: f64, to: f64| {
        if from < to {
            return playback.zoom_to(from * 1e6, to * 1e6);
        }
        playback.seek(from * 1e6);
    };
    let chart = Signal::derive(move || {
        let mut chart = plot.read().chart.clone();
        chart.moment = Some(playback.moment_us.get() / 1e6);
        chart
    });
    view! {
        <section class="card stack" hidden=move || columns.read().0.is_empty()>
            <ChartView chart=chart picked=Box::new(picked) tall=true />
            <div class="row">
                <label class="row">"Column" <select on:change=move |event| playback.column.set(Some(event_target_value(&event)))>{options}</select></label>
                <span class="grow muted">"Drag to zoom; click to go to a moment."</span>
                <Zoom />
            </div>
        </section>
    }
}
