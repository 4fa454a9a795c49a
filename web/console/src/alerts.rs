//! The alerts that are firing, and those that are pending.

use eddyline_web::format::{self, count};
use leptos::prelude::*;

use crate::action_form::{ActionForm, Kind};
use crate::api::{self, Action, Alert, Alerts};
use crate::pages::{Pages, passes};
use crate::route::Question;
use crate::service::Service;
use crate::why::tune_link;

pub const PAGE: usize = 25;
/// The most that the API lists.
const MOST_LISTED: usize = 10_000;

#[component]
pub fn AlertsView() -> impl IntoView {
    let (service, filter) = (Service::get(), RwSignal::new(String::new()));
    let pages = [RwSignal::new(0), RwSignal::new(0)];
    // One page more than is on show is fetched, so that the next is at hand. A filter needs them all.
    let wanted = Memo::new(move |_| match filter.read().trim().is_empty() {
        true => ((pages[0].get().max(pages[1].get()) + 2) * PAGE).min(MOST_LISTED),
        false => MOST_LISTED,
    });
    Effect::new(move || service.alerts_wanted.set(wanted.get()));
    let filtered = move |event| {
        filter.set(event_target_value(&event));
        pages.iter().for_each(|page| page.set(0));
    };
    view! {
        <input type="search" aria-label="Filter alerts" placeholder="Filter by key, stream, value or note" on:input=filtered />
        {list(true, filter, pages[0])}
        {list(false, filter, pages[1])}
    }
}

fn texts(alert: &Alert) -> impl Iterator<Item = &str> {
    let actions = [("acknowledged", &alert.acknowledgement), ("silenced", &alert.silence)];
    let handling = actions.into_iter().filter_map(|(word, action)| Some((word, action.as_ref()?)));
    let handling = handling.flat_map(|(word, it)| [Some(word), it.author.as_deref(), it.note.as_deref()]).flatten();
    let values = alert.values.iter().filter_map(|(_, value)| value.as_deref());
    [alert.key.as_str(), &alert.stream].into_iter().chain(values).chain(handling)
}

fn list(is_firing: bool, filter: RwSignal<String>, page: RwSignal<usize>) -> AnyView {
    let service = Service::get();
    let own: fn(&Alerts) -> (&Vec<Alert>, usize) = match is_firing {
        true => |all| (&all.firing, all.total.firing),
        false => |all| (&all.pending, all.total.pending),
    };
    let (title, state) = if is_firing { ("Firing", "firing") } else { ("Pending", "pending") };
    let found = Memo::new(move |_| {
        let (all, filter) = (service.alerts.read(), filter.read());
        let listed = own(&all).0.iter().enumerate();
        listed.filter(|(_, alert)| passes(&filter, texts(alert))).map(|(place, _)| place).collect::<Vec<_>>()
    });
    let total = Memo::new(move |_| own(&service.alerts.read()).1);
    let is_filtered = move || !filter.read().trim().is_empty();
    let listed = Signal::derive(move || if is_filtered() { found.read().len() } else { total.get().min(MOST_LISTED) });
    let pages = Pages::new(PAGE, listed, page);
    let shown = Memo::new(move |_| {
        let (found, all) = (found.get(), service.alerts.read());
        pages.of(found.into_iter()).into_iter().filter_map(|place| own(&all).0.get(place).cloned()).collect::<Vec<_>>()
    });
    let summary = move || {
        let [listed, all, most] = [listed.get(), total.get(), MOST_LISTED].map(|n| count(n as f64));
        let cut =
            if total.get() > MOST_LISTED { format!("; only the oldest {most} are listed") } else { String::new() };
        match total.get() {
            0 => format!("Nothing is {state}."),
            _ if is_filtered() => format!("{listed} of {all} match{cut}"),
            1 => "1 alert".into(),
            _ => format!("{all} alerts, oldest first{cut}"),
        }
    };
    // An entry lasts as long as its alert, so a poll takes neither the focus nor a click away from it.
    let name = |alert: &Alert| (alert.query.clone(), alert.key.clone(), alert.since.clone());
    let draw = move |first: Alert| {
        let (wanted, known) = (name(&first), first.clone());
        let find = move |_: Option<&Alert>| shown.read().iter().find(|it| name(it) == wanted).unwrap_or(&known).clone();
        entry(first, Memo::new(find))
    };
    view! {
        <section class="card stack" aria-label=title>
            <div class="row"><h2>{title}</h2> <span class="muted total">{summary}</span></div>
            <ul class="entries" hidden=move || shown.read().is_empty()><For each=move || shown.get() key=name children=draw /></ul>
            {pages.buttons(["Previous", "Next"])}
        </section>
    }
    .into_any()
}

/// Who did it, until when and why.
fn handling(service: Service, word: &'static str, action: Action, remark: &'static str) -> impl IntoView {
    let Action { time, ends, author, note, .. } = action;
    let when = move || match &ends {
        Some(ends) => format!(" until {}", service.second(ends)),
        None => format!(" at {}", service.second(&time)),
    };
    let (author, note) = (author.map(|name| format!(" by {name}")), note.map(|note| format!(": {note}")));
    view! { <p class="handling"><b>{word}</b> {author} {when} {remark} {note}</p> }
}

/// `first` gives what never changes.
fn entry(first: Alert, alert: Memo<Alert>) -> AnyView {
    let (service, form) = (Service::get(), ActionForm::get());
    let Alert { stream, key, since, due, .. } = first;
    let (is_firing, now) = (due.is_none(), Question::new(&stream, &key));
    let name = if key.is_empty() { stream.clone() } else { format!("{key} in {stream}") };
    let since_ms = api::time_us(&since).unwrap_or_default() / 1e3;
    let age = Memo::new(move |_| format::age(service.heard_ms.get().unwrap_or_default() - since_ms));
    let question = Question { at: if is_firing { since } else { String::new() }, ..now.clone() };
    let value = |(name, value): (String, Option<String>)| {
        view! { <div><dt>{name}</dt> <dd>{value.unwrap_or("null".into())}</dd></div> }
    };
    let values = move || {
        let Alert { values, due, .. } = alert.get();
        let due = due.map(|due| ("fires at".into(), Some(service.second(&due))));
        values.into_iter().filter(|(name, _)| name != "_alert").chain(due).map(value).collect_view()
    };
    let handled = move || {
        let Alert { acknowledgement, silence, sent, .. } = alert.get();
        let remark = if sent { "" } else { ", and not sent" };
        (
            acknowledgement.map(|action| handling(service, "Acknowledged", action, "")),
            silence.map(|action| handling(service, "Silenced", action, remark)),
        )
    };
    let act = |kind: Kind| {
        let open = move |_| alert.with(|alert| form.open(kind, &alert.stream, &alert.key));
        view! { <button aria-label=format!("{} {name}", kind.label()) on:click=open>{kind.label()}</button> }
    };
    let why = if is_firing { "Why?" } else { "Why not?" };
    view! {
        <li class="entry" class:is-firing=is_firing class:is-pending=!is_firing
            class:is-handled=move || alert.with(|it| it.acknowledgement.is_some() || it.silence.is_some())>
            <div><b>{if key.is_empty() { stream.clone() } else { key }}</b> <p class="muted">{stream}</p></div>
            <div>"for " {age} <p class="muted">"since " {move || service.second_at(since_ms)}</p></div>
            <dl class="values">{values}</dl>
            <div class="row">
                <button aria-label=format!("{why} {name}") on:click=move |_| service.ask_why(question.clone(), alert.get().values)>{why}</button>
                {is_firing.then(|| act(Kind::Acknowledge))}
                {act(Kind::Silence)}
                {tune_link(now, "Tune", format!("Tune {name} in the playground"))}
            </div>
            {handled}
        </li>
    }
    .into_any()
}
