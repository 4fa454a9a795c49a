//! A chart with its title and legend.

use eddyline_messages::{Chart, Ink, Scale, Stroke};
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::state::State;
use crate::{format, glue};

/// `picked` is called with the range of x that the user dragged over. For a click, both ends are the same.
#[component]
pub fn ChartView(
    #[prop(into)] chart: Signal<Chart>,
    #[prop(optional)] picked: Option<Box<dyn Fn(f64, f64)>>,
    #[prop(optional)] tall: bool,
) -> impl IntoView {
    let (dark, zone, canvas) = (State::get().theme.dark, State::get().session.zone, NodeRef::<Div>::new());
    let chart = Memo::new(move |_| chart.get());
    let picked = picked.map_or(JsValue::UNDEFINED, |picked| Closure::wrap(picked).into_js_value());
    let plot = StoredValue::new_local(None::<glue::Chart>);
    Effect::new(move || {
        let Some(parent) = canvas.get() else { return };
        let mut plot = plot.write_value();
        let plot = plot.get_or_insert_with(|| glue::Chart::new(&parent, picked.clone()));
        if chart.read().scale == Scale::Dates {
            plot.set_zone(glue::to_js(&*zone.read()));
        }
        plot.draw(glue::to_js(&*chart.read()), dark.get());
    });
    on_cleanup(move || _ = plot.try_with_value(|plot| plot.as_ref().map(glue::Chart::destroy)));

    let key = Memo::new(move |_| {
        let chart = chart.read();
        chart.lines.iter().map(|line| (line.label.clone(), line.ink, line.stroke)).collect::<Vec<_>>()
    });
    let band = Memo::new(move |_| chart.with(|chart| (!chart.bands.is_empty()).then(|| chart.band_label.clone())));
    let has_incidents = move || !chart.read().incidents.is_empty();
    let entry = |(label, ink, stroke): (String, Ink, Stroke)| {
        let class = ["data", "faint", "reactive", "iterative", "alert", "good"][ink as usize];
        let sample = ["━", "╍", "┈", "●", "○", "▲", "■", "✕"][stroke as usize];
        view! { <span><b class=format!("ink-{class}") aria-hidden="true">{sample}</b> {label}</span> }
    };
    let description = move || {
        let chart = chart.read();
        let last = chart
            .lines
            .iter()
            .filter(|line| !line.is_marker)
            .filter_map(|line| Some((&line.label, format::significant(*line.y.last()?, 4))));
        last.fold(format!("{}. Latest values:", chart.title), |text, (label, y)| format!("{text} {label} {y};"))
    };
    view! {
        <figure class="chart" class:tall=tall>
            <figcaption>
                <h3>{move || chart.read().title.clone()}</h3>
                <div class="key">{move || key.get().into_iter().map(entry).collect_view()} {move || band.get().map(|label| view! { <span><b class="shade"></b> {label}</span> })} <span hidden=move || !has_incidents()><b class="shade marked"></b> "marked"</span></div>
            </figcaption>
            <div class="plot" node_ref=canvas role="img" aria-label=description></div>
        </figure>
    }
}
