//! The form that subscribes to a broker, and the line that says how a subscription is going.

use eddyline_messages::{Broker, Source};
use leptos::ev::SubmitEvent;
use leptos::prelude::*;

use crate::format;
use crate::parts::prose;
use crate::state::{Connection, State};

/// The stream that the first rules for a broker read.
const FIRST_STREAM: &str = "reading";

fn entry(label: String, kind: &'static str, example: &'static str, text: RwSignal<String>) -> AnyView {
    let typed = move |event| text.set(event_target_value(&event));
    view! {
        <label class="field">
            {label} <input type=kind placeholder=example autocomplete="off" spellcheck="false" prop:value=text on:input=typed />
        </label>
    }
    .into_any()
}

fn tick(label: &'static str, ticked: RwSignal<bool>) -> AnyView {
    let changed = move |event| ticked.set(event_target_checked(&event));
    view! { <label class="tick"><input type="checkbox" prop:checked=ticked on:change=changed /> {label}</label> }
        .into_any()
}

#[component]
pub fn BrokerForm() -> impl IntoView {
    let session = State::get().session;
    let (live, known) = (session.live, Memo::new(move |_| session.opened.read().broker.clone()));
    let [url, user, password] = [(); 3].map(|()| RwSignal::new(String::new()));
    let [keep_rules, retained, stamp_all] = [false; 3].map(RwSignal::new);
    Effect::new(move || {
        session.arrivals.track();
        keep_rules.set(matches!(untrack(|| session.source()), Source::Events | Source::File));
        if let Some(broker) = known.get() {
            url.set(broker.url);
            retained.set(broker.retained);
            stamp_all.set(broker.stamp_all);
        }
    });
    let streams = Memo::new(move |_| {
        let plan = session.plan.read();
        let inputs: Vec<_> =
            plan.streams.iter().filter(|stream| stream.input).map(|stream| stream.name.text.clone()).collect();
        match known.get() {
            _ if !keep_rules.get() => vec![FIRST_STREAM.into()],
            // Without its data, a link has no plan.
            Some(broker) if inputs.is_empty() => broker.topics.into_iter().map(|(stream, _)| stream).collect(),
            _ if inputs.is_empty() => vec![FIRST_STREAM.into()],
            _ => inputs,
        }
    });
    let filters = StoredValue::new(Vec::<ArcRwSignal<String>>::new());
    let topics = move || {
        let (streams, known) = (streams.get(), known.get().unwrap_or_default().topics);
        let mut typed = filters.get_value().into_iter().map(|filter| filter.get_untracked());
        let first = |stream: &String| {
            let (typed, known) = (typed.next(), known.iter().find(|(known, _)| known == stream));
            ArcRwSignal::new(known.map(|(_, filter)| filter.clone()).or(typed).unwrap_or_default())
        };
        filters.set_value(streams.iter().map(first).collect());
        let field =
            |(stream, filter)| entry(format!("Topic for {stream}"), "text", "sensors/+", RwSignal::from(filter));
        streams.into_iter().zip(filters.get_value()).map(field).collect_view()
    };
    let subscribe = move |event: SubmitEvent| {
        event.prevent_default();
        let filters = filters.get_value().into_iter().map(|filter| filter.get().trim().to_owned());
        let broker = Broker {
            url: url.get(),
            topics: streams.get().into_iter().zip(filters).collect(),
            retained: retained.get(),
            stamp_all: stamp_all.get(),
        };
        session.subscribe(&broker, &user.get(), &password.get(), keep_rules.get());
    };
    let connecting = move || live.connection.get() == Connection::Connecting;
    let awaited = Memo::new(move |_| known.read().is_some() && !session.opened.read().missing.is_empty());
    view! {
        <details class="card broker" open=awaited>
            <summary>"Listen to an MQTT broker"</summary>
            <form class="stack" on:submit=subscribe>
                <p class="muted">"The browser connects to it over WebSocket, and only when you ask. No link holds the user or the password."</p>
                <div class="flags">
                    {entry("Address".into(), "text", "ws://localhost:9001", url)} {topics}
                    {entry("User".into(), "text", "none", user)} {entry("Password".into(), "password", "none", password)}
                </div>
                <div class="row">
                    {tick("Keep the rules on show", keep_rules)} {tick("Take retained messages", retained)} {tick("Stamp all on arrival", stamp_all)}
                    <span class="grow"></span>
                    <button class="primary" disabled=connecting>{move || if connecting() { "Connecting…" } else { "Subscribe" }}</button>
                </div>
                <div role="alert">{move || live.failure.get().map(|why| view! { <p class="problem bad">{why}</p> })}</div>
            </form>
        </details>
    }
}

/// On every view, for as long as the page is connected.
#[component]
pub fn Subscribed() -> impl IntoView {
    let session = State::get().session;
    let live = session.live;
    let on = move || matches!(live.connection.get(), Connection::Up | Connection::Down);
    let down = move || live.connection.get() == Connection::Down;
    let url = move || session.opened.read().broker.as_ref().map(|broker| broker.url.clone());
    let counts = move || {
        let tally = live.tally.read();
        let others = [
            (tally.retained_skipped, "retained and skipped"),
            (tally.late, "late"),
            (tally.restamped, "stamped on arrival"),
            (tally.rejected, "rejected"),
        ];
        let others = others.into_iter().filter(|(count, _)| *count > 0.0);
        others.fold(format::counted(tally.received, "message"), |text, (count, words)| {
            format!("{text}, {} {words}", format::count(count))
        })
    };
    let reject = move || Some(live.tally.get().last_reject).filter(|why| !why.is_empty());
    let warnings = Memo::new(move |_| live.tally.get().warnings);
    let line = move || {
        view! {
            <div class="live row" class:down=down>
                <p class="grow">
                    <b role="status">{move || if down() { "◌ Reconnecting to " } else { "● Live from " }} {url}</b>
                    <span class="tally">{counts}</span>
                    {move || reject().map(|why| view! { <span class="muted reject">"Last rejected: " {prose(&why)}</span> })}
                    {move || warnings.get().iter().map(|why| view! { <span class="reject warning">"Warning: " {prose(why)}</span> }).collect_view()}
                </p>
                <button on:click=move |_| live.end()>"Unsubscribe"</button>
            </div>
        }
    };
    let shown = Memo::new(move |_| on());
    move || shown.get().then(line)
}
