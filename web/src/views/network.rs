//! The sensor network: readings and timeouts go to the rules, and the rules' tickets act back on the room.

use eddyline_messages::{Edit, GetNetwork, Listing, Network, Source};
use leptos::prelude::*;

use crate::format;
use crate::parts::{ChartView, Listed};
use crate::state::State;

const INPUTS: [(&str, &str); 2] = [("TRE", "readings"), ("KTE", "timeouts")];
/// Each ticket that the rules issue, what it does, and the name and unit of what it acts on.
const EFFECTS: [(&str, &str, &str, &str); 3] = [
    ("TCU", "too warm: cool the room", "Room", "°C"),
    ("KTU", "many timeouts: wait longer", "Keepalive", "s"),
    ("MCU", "too noisy: narrow the margin", "Margin", "°C"),
];

#[component]
pub fn NetworkView() -> impl IntoView {
    let session = State::get().session;
    let simulated = Memo::new(move |_| session.source() == Source::Network);
    move || match simulated.get() {
        true => view! { <Running /> }.into_any(),
        false => view! {
            <div class="card row">
                <p class="grow">"This experiment's events do not come from the sensor network."</p>
                <button class="primary" on:click=move |_| session.open("base")>"Open the sensor network"</button>
            </div>
        }
        .into_any(),
    }
}

#[component]
fn Running() -> impl IntoView {
    let State { session, playback, .. } = State::get();
    let network = session.watch(move || GetNetwork { moment_us: playback.moment_us.get() });
    let sizes = Memo::new(move |_| network.with(|network| (network.sensors.len(), network.charts.len())));
    let ticket = move |index: usize, code: &'static str, words: &'static str| {
        view! {
            <div class="ticket" class:fresh=move || network.read().tickets[index].fresh>
                <b>{code}</b> <span class="grow">{words}</span> <b class="count">{move || format::count(network.read().tickets[index].count)}</b>
            </div>
        }
    };
    let effect = move |index: usize| {
        let (code, words, name, unit) = EFFECTS[index];
        let value = move || {
            network.read().state[index]
                .map_or("–".into(), |value| format!("{} {unit}", format::significant(value, 3)))
        };
        view! { {ticket(INPUTS.len() + index, code, words)} <span aria-hidden="true">"→"</span> <div class="gauge">{name} <b>{value}</b></div> }
    };
    let unseen = move || {
        let more = network.with(|network| f64::from(network.sensor_count) - network.sensors.len() as f64);
        (more > 0.0).then(|| format!("and {} more", format::count(more)))
    };
    let chart = move |index: usize| {
        let chart = Signal::derive(move || network.read().charts.get(index).cloned().unwrap_or_default());
        view! { <div class="card"><ChartView chart=chart /></div> }
    };
    let injected = move || f64::from(session.opened.read().interventions);
    view! {
        <section class="card network" aria-label="The network">
            <div class="stack">
                <h3>"Sensors in the room"</h3>
                <ul class="sensors">{move || (0..sizes.get().0).map(|index| view! { <Sensor index=index network=network /> }).collect_view()}</ul>
                <p class="muted">{unseen}</p>
                <div class="row" hidden=move || injected() == 0.0>
                    <span class="grow muted">"The link replays your " {move || format::counted(injected(), "intervention")} "."</span>
                    <button on:click=move |_| session.edit(Edit::ClearInterventions)>"Undo them"</button>
                </div>
            </div>
            <div class="stack">
                <h3>"They send"</h3>
                <div class="fields">{[0, 1].map(|index| ticket(index, INPUTS[index].0, INPUTS[index].1)).collect_view()}</div>
                <h3>"The rules answer, and act back on them"</h3>
                <div class="effects">{(0..EFFECTS.len()).map(effect).collect_view()}</div>
            </div>
        </section>
        <div class="charts">{move || (0..sizes.get().1).map(chart).collect_view()}</div>
        <Listed listing=Listing::Tickets />
    }
}

#[component]
fn Sensor(index: usize, network: ReadSignal<Network>) -> impl IntoView {
    let State { session, playback, .. } = State::get();
    let sensor = Memo::new(move |_| network.read().sensors.get(index).cloned().unwrap_or_default());
    let state = move || match sensor.get() {
        sensor if sensor.silenced => "silenced".into(),
        sensor if sensor.spiked => "spike on its way".into(),
        sensor if sensor.timed_out => "timed out".into(),
        sensor => format::counted(sensor.timeouts.into(), "timeout"),
    };
    let intervene = move |edit: fn(u32, f64) -> Edit| {
        // At the end of the run, an intervention would have no visible effect.
        let (start, end) = playback.span_us.get();
        if playback.moment_us.get() >= end {
            playback.seek((start + end) / 2.0);
        }
        session.edit(edit(index as u32, playback.moment_us.get()));
    };
    view! {
        <li class="sensor" class:troubled=move || sensor.with(|sensor| sensor.timed_out || sensor.spiked) class:silenced=move || sensor.read().silenced>
            <div class="row">
                <span class="grow">{format!("Sensor {index}")}</span>
                <b>{move || sensor.read().temp.map_or("–".into(), |temp| format!("{} °C", format::significant(temp, 3)))}</b>
            </div>
            <span class="muted">{state}</span>
            <div class="row">
                <button aria-label=format!("Spike sensor {index}") on:click=move |_| intervene(|sensor, at_us| Edit::Spike { sensor, at_us })>"Spike"</button>
                <button aria-label=format!("Silence sensor {index}") on:click=move |_| intervene(|sensor, at_us| Edit::Silence { sensor, at_us })>"Silence"</button>
            </div>
        </li>
    }
}
