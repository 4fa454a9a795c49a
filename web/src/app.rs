//! The frame of the page: header, notices, the view beside the rules, and files dropped anywhere on it.

use leptos::ev;
use leptos::prelude::*;

use crate::parts::{Header, Transport, prose};
use crate::rules::RulesPanel;
use crate::state::{State, View};
use crate::views;

#[component]
pub fn App() -> impl IntoView {
    let State { session, playback, .. } = State::provide();
    views::LabState::provide();
    let dropping = take_dropped_files();
    let shown = Memo::new(move |_| (session.arrivals.get() > 0).then(|| playback.view.get()));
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
                {move || shown.get().map(draw)}
            </div>
            <aside hidden=wide aria-label="Rules and parameters"><RulesPanel /></aside>
        </main>
        <div class="dropping" hidden=move || !dropping.get()>"Drop a log, a recording, rules or an experiment. It stays in your browser."</div>
    }
}

/// Whether a file is being dragged over the page.
fn take_dropped_files() -> RwSignal<bool> {
    let (session, dropping) = (State::get().session, RwSignal::new(false));
    window_event_listener(ev::dragover, move |event| {
        if event.data_transfer().is_some_and(|data| data.types().includes(&"Files".into(), 0)) {
            event.prevent_default();
            dropping.set(true);
        }
    });
    window_event_listener(ev::dragleave, move |event| dropping.set(event.related_target().is_some()));
    window_event_listener(ev::drop, move |event| {
        dropping.set(false);
        if let Some(file) = event.data_transfer().and_then(|data| data.files()?.get(0)) {
            event.prevent_default();
            session.load(file);
        }
    });
    dropping
}

/// Notices of whatever stops the view from showing the experiment as it is written.
#[component]
fn Notices() -> impl IntoView {
    let session = State::get().session;
    let trouble = Memo::new(move |_| {
        let (opened, progress) = (session.opened.read(), session.progress.read());
        let broken = opened.problems.iter().any(|problem| !problem.warning);
        Some(match (&opened.missing_file, &progress.failure) {
            _ if session.stopped.get() => "Stopped. Change something, or press Play, to run again.".into(),
            (Some(_), _) if opened.broker.is_some() => {
                "These rules listened to a broker. A link never connects by itself: subscribe under Data to go on."
                    .into()
            }
            (Some(name), _) => {
                format!(
                    "The data, “{name}”, was too large for the link. Drop that file here to go on with these rules."
                )
            }
            _ if broken && progress.events > 0.0 => {
                "There is an error by the rules. This is the last run that worked.".into()
            }
            _ if broken => "Nothing can run until the error by the rules is mended.".into(),
            (_, Some(failure)) => format!("The run ended early: {failure}"),
            _ => return None,
        })
    });
    let notice = move |text: String| {
        view! {
            <div class="notice bad">
                <p>{prose(&text)}</p>
                <button on:click=move |_| session.notice.set(None)>"Dismiss"</button>
            </div>
        }
    };
    view! {
        <div role="alert">{move || session.notice.get().map(notice)}</div>
        <div role="status">{move || trouble.get().map(|text| view! { <div class="notice"><p>{prose(&text)}</p></div> })}</div>
    }
}
