//! The frame of the page: header, notices, the view beside the rules, and files dropped anywhere on it.

use eddyline_messages::{LoadMode, Notice};
use leptos::ev;
use leptos::prelude::*;

use crate::parts::{Header, Transport, prose};
use crate::rules::RulesPanel;
use crate::state::{Address, State, View};
use crate::{files, views};

#[component]
pub fn App() -> impl IntoView {
    let State { session, playback, .. } = State::provide();
    Address::provide(session, playback);
    views::LabState::provide();
    let dropping = take_dropped_files();
    let shown = Memo::new(move |_| (session.arrivals.get() > 0).then(|| playback.view.get()));
    // Without a run, these views could show only zeros.
    let drawn = Memo::new(move |_| {
        shown.get().filter(|view| !session.abandoned.get() || matches!(view, View::Lab | View::Gallery))
    });
    let shows_rows = Memo::new(move |_| matches!(drawn.get(), Some(View::Timeline | View::Data)));
    let about = Memo::new(move |_| session.opened.with(|opened| (opened.title.clone(), opened.look_for.clone())));
    let wide = move || matches!(shown.get(), None | Some(View::Gallery));
    let starting = move || shown.get().is_none();
    let draw = move |view: View| {
        if !matches!(view, View::Race | View::Gallery) {
            session.need_whole();
        }
        views::draw(view)
    };
    let tab = move |view: View| {
        let current = move || (playback.view.get() == view).then_some("page");
        view! { <button aria-current=current on:click=move |_| playback.view.set(view)>{view.label()}</button> }
    };
    view! {
        <Header />
        <div class="bar">
            <nav class="tabs" aria-label="Views">{View::ALL.map(tab).collect_view()}</nav>
            <Transport />
        </div>
        <main class:wide=wide>
            <div class="view">
                <Notices />
                <views::Subscribed />
                <p class="starting" hidden=move || !starting() || session.stopped.get()>"Starting the engine…"</p>
                <div class="about" hidden=wide>
                    <h2>{move || Some(about.get().0).filter(|title| !title.is_empty()).unwrap_or("Experiment".into())}</h2>
                    <p>{move || about.get().1}</p>
                </div>
                {move || shows_rows.get().then(views::ChangesCard)}
                {move || drawn.get().map(draw)}
            </div>
            <aside hidden=wide aria-label="Rules and parameters"><RulesPanel /></aside>
        </main>
        <div class="dropping" hidden=move || !dropping.get()>"Drop logs, tables, a recording, rules or an experiment. They stay in your browser."</div>
    }
}

/// Whether a file is being dragged over the page.
fn take_dropped_files() -> RwSignal<bool> {
    let (State { session, playback, .. }, lab) = (State::get(), expect_context::<views::LabState>());
    let dropping = RwSignal::new(false);
    window_event_listener(ev::dragover, move |event| {
        if event.data_transfer().is_some_and(|data| data.types().includes(&"Files".into(), 0)) {
            event.prevent_default();
            dropping.set(true);
        }
    });
    window_event_listener(ev::dragleave, move |event| dropping.set(event.related_target().is_some()));
    window_event_listener(ev::drop, move |event| {
        dropping.set(false);
        let dropped = files::listed(event.data_transfer().and_then(|data| data.files()));
        let Some(first) = dropped.first() else { return };
        event.prevent_default();
        if playback.view.get_untracked() == View::Lab && first.name().to_lowercase().ends_with(".json") {
            return lab.compare(first.clone());
        }
        session.load(dropped, LoadMode::Replace);
    });
    dropping
}

/// Notices of whatever stops the view from showing the experiment as it is written.
#[component]
fn Notices() -> impl IntoView {
    let (session, address) = (State::get().session, Address::get());
    let trouble = Memo::new(move |_| {
        let (opened, progress) = (session.opened.read(), session.progress.read());
        let broken = opened.problems.iter().any(|problem| !problem.warning);
        Some(match (opened.missing.first(), &progress.failure) {
            _ if session.abandoned.get() => "Stopped before the end of the run, so there is nothing to show. Change something, or press Play, to run again.".into(),
            _ if session.stopped.get() => "Stopped. Change something, or press Play, to run again.".into(),
            (Some(_), _) if opened.broker.is_some() => {
                "These rules listened to a broker. A link never connects by itself: subscribe under Data to go on."
                    .into()
            }
            (Some(_), _) => {
                let name = opened.missing.join("” and “");
                format!(
                    "The data, “{name}”, was too large for the link. Drop it here to go on with these rules."
                )
            }
            _ if broken && progress.events > 0.0 => {
                "There is an error by the rules. This is the last run that worked.".into()
            }
            _ if broken => "Nothing can run until the error by the rules is mended.".into(),
            (_, Some(failure)) => format!("The run ended early: {failure}"),
            _ if address.kept.failed.get() => "This browser could not store your work. Save it as a file, under Share, before you leave.".into(),
            _ => return None,
        })
    });
    let notice = move |Notice { text, offer }| {
        let bad = offer.is_none();
        let offer = offer.map(|(label, edit)| view! { <button class="primary" on:click=move |_| session.edit(edit.clone())>{label}</button> });
        view! {
            <div class="notice" class:bad=bad>
                <p class="grow">{prose(&text)}</p>
                {offer}
                <button on:click=move |_| session.notice.set(None)>"Dismiss"</button>
            </div>
        }
    };
    view! {
        <div role="alert">{move || session.notice.get().map(notice)}</div>
        <div role="status">{move || trouble.get().map(|text| view! { <div class="notice"><p>{prose(&text)}</p></div> })}</div>
    }
}
