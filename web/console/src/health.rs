//! The run's counts, its sources and sinks, and its newest rejects.

use eddyline_messages::Table;
use eddyline_web::format::{bytes, count};
use eddyline_web::{prose, table};
use leptos::prelude::*;

use crate::api::{Health, Reject, Sink, Source};
use crate::service::Service;

fn troubles(health: &Health) -> Vec<String> {
    let sources = health.sources.iter().filter(|it| !it.up).map(|it| format!("The source {} is down.", it.url));
    let sinks =
        health.sinks.iter().filter(|it| !it.up).map(|Sink { url, failure, .. }| {
            format!("The sink {url} is down: {}", failure.as_deref().unwrap_or_default())
        });
    let others = [
        (!health.rules_current, "The rules in the file were refused, so the run goes on with the earlier ones."),
        (health.input_held_back, "A sink's queue is full, so the input is held back."),
    ];
    sources.chain(sinks).chain(others.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into())).collect()
}

fn card(title: &'static str, none: &'static str, content: impl Fn() -> Table + Send + Sync + 'static) -> AnyView {
    let content = Memo::new(move |_| content());
    let is_empty = Memo::new(move |_| content.read().rows.is_empty());
    let body = move || match is_empty.get() {
        true => view! { <p class="muted">{prose(none)}</p> }.into_any(),
        false => table(title, move || content.get()),
    };
    view! { <section class="card stack health"><h2>{title}</h2> {body}</section> }.into_any()
}

#[component]
pub fn HealthView() -> impl IntoView {
    let service = Service::get();
    let (health, state) = (service.health, |up: bool| if up { "up" } else { "down" }.to_owned());
    let troubles = Memo::new(move |_| troubles(&health.read()));
    let counts = move || {
        let health = health.read();
        let counts = [
            ("Events", count(health.events)),
            ("Late", count(health.late)),
            ("Rejected", count(health.rejected)),
            ("Waiting to be read", count(health.spooled)),
            ("Rows", count(health.rows)),
            ("Corrections", count(health.corrections)),
            ("Limits passed", count(health.limits_passed)),
            ("History", bytes(health.history_bytes)),
        ];
        counts.map(|(name, text)| view! { <div><dt>{name}</dt> <dd>{text}</dd></div> }).collect_view()
    };
    let clock =
        move || health.read().clock.as_ref().map(|clock| format!(" Its clock is at {}.", service.second(clock)));
    let sources = move || {
        let row = |Source { url, up, messages, losses }| vec![state(up), url, count(messages), count(losses)];
        Table::new(&["State", "Source", "Messages", "Losses"], health.get().sources.into_iter().map(row))
    };
    let sinks = move || {
        let row = |Sink { url, stream, up, sent, refused, waiting, .. }| {
            vec![state(up), url, stream.unwrap_or("all".into()), count(sent), count(waiting), count(refused)]
        };
        Table::new(&["State", "Sink", "Stream", "Sent", "Waiting", "Refused"], health.get().sinks.into_iter().map(row))
    };
    let rejects = move || {
        let row = |Reject { time, source, topic, reason, text }| {
            vec![service.second(&time), reason, text, topic.unwrap_or_default(), source]
        };
        let newest_first = service.rejects.get().rejects.into_iter().rev();
        Table::new(&["Time", "Reason", "Text", "Topic", "Source or sink"], newest_first.map(row))
    };
    view! {
        <div role="status">{move || troubles.get().into_iter().map(|text| view! { <p class="problem bad">{text}</p> }).collect_view()}</div>
        <section class="card stack">
            <div class="row"><h2>"The run"</h2> <span class="muted">"Counted since the service started." {clock}</span></div>
            <dl class="counts">{counts}</dl>
        </section>
        {card("Sources", "There are none.", sources)}
        {card("Sinks", "There are none, so rows are only printed. `--to` adds one.", sinks)}
        {card("Newest rejects", "Nothing has been rejected since the service started.", rejects)}
    }
}
