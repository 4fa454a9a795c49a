//! The frame of the console: its tabs, whether the service answers, and the form for its token.

use eddyline_web::format::count;
use eddyline_web::{Icon, State, ThemeButton, prose};
use leptos::ev::SubmitEvent;
use leptos::prelude::*;

use crate::action_form::ActionForm;
use crate::api::{self, Failure};
use crate::route::{Route, View};
use crate::service::Service;
use crate::{alerts, health, rows, silences, why};

#[component]
pub fn App() -> impl IntoView {
    State::provide().playback.has_margin.set(true);
    let (service, form) = (Service::provide(), ActionForm::provide());
    let needs_token = Memo::new(move |_| service.failure.get() == Some(Failure::NeedsToken));
    let is_lost = Memo::new(move |_| service.failure.read().is_some() && !needs_token.get());
    let shown = Memo::new(move |_| {
        (service.heard_ms.read().is_some() && !needs_token.get()).then(|| service.route.read().view)
    });
    let status = Memo::new(move |_| match (service.failure.get(), service.heard_ms.get()) {
        (Some(Failure::NeedsToken), _) => ("Needs a token", "muted"),
        (Some(_), _) => ("Not connected", "ink-alert"),
        (None, None) => ("Connecting…", "muted"),
        (None, _) if service.health.read().ok => ("Running", "good"),
        (None, _) => ("Needs attention", "ink-alert"),
    });
    // A tab in the background shows no more than this.
    Effect::new(move || {
        let news = match service.alerts.read().total.firing {
            _ if service.failure.read().is_some() => format!("{} · ", status.get().0),
            0 => String::new(),
            firing => format!("{} firing · ", count(firing as f64)),
        };
        document().set_title(&format!("{news}Eddyline console"));
    });
    let outage = Memo::new(move |_| {
        let failure = service.failure.get().filter(|_| is_lost.get())?.sentence();
        let age = service.heard_ms.get().map(|ms| format!(" What you see is from {}.", service.second_at(ms)));
        Some(format!("{failure}{} This page keeps trying.", age.unwrap_or_default()))
    });
    let draw = |view: View| match view {
        View::Alerts => alerts::AlertsView().into_any(),
        View::Rows => rows::RowsView().into_any(),
        View::Why => why::WhyView().into_any(),
        View::Silences => silences::SilencesView().into_any(),
        View::Health => health::HealthView().into_any(),
        View::Tune => why::TuneView().into_any(),
    };
    view! {
        <header>
            <h1>{Icon::Eddy.draw()} "Eddyline" <span>"console"</span></h1>
            <p role="status"><b class=move || status.get().1>{move || status.get().0}</b></p>
            <ThemeButton />
        </header>
        <div class="bar">
            <nav class="tabs" aria-label="Views">{View::TABS.map(tab).collect_view()}</nav>
            <div role="alert">{move || outage.get().map(|text| view! { <p class="notice bad outage">{text}</p> })}</div>
        </div>
        <main class="wide" class:stale=is_lost>
            <div class="view">
                {move || needs_token.get().then(SignIn)}
                {move || shown.get().map(draw)}
            </div>
        </main>
        {form.draw()}
    }
}

fn tab(view: View) -> impl IntoView {
    let service = Service::get();
    let badge = Memo::new(move |_| {
        let (alerts, health) = (service.alerts.read(), service.health.read());
        let counted = |n: usize| (n > 0).then(|| count(n as f64));
        match view {
            View::Alerts => counted(alerts.total.firing),
            View::Silences => counted(alerts.silences.len()),
            View::Health => (!health.ok && service.heard_ms.read().is_some()).then(|| "!".into()),
            _ => None,
        }
    });
    let current = move || (service.route.read().view == view).then_some("page");
    view! {
        <button aria-current=current on:click=move |_| Route { view, ..Route::default() }.go()>
            {view.label()} {move || badge.get().map(|text| view! { " " <b class:bad=view != View::Silences>{text}</b> })}
        </button>
    }
}

#[component]
fn SignIn() -> impl IntoView {
    let (service, token, has_tried) = (Service::get(), RwSignal::new(String::new()), RwSignal::new(false));
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let token = token.get();
        leptos::task::spawn_local(async move {
            // No token has other letters, and a header cannot hold them.
            api::set_token(
                Some(token.trim()).filter(|it| it.bytes().all(|byte| byte.is_ascii_graphic())).unwrap_or_default(),
            );
            has_tried.try_set(api::get::<api::Health>("health", &[]).await.err() == Some(Failure::NeedsToken));
            service.refresh();
        });
    };
    view! {
        <form class="card stack sign-in" on:submit=submit>
            <h2>"This console needs its token"</h2>
            <p class="muted">{prose("It is what the service was given in `EDDYLINE_CONSOLE_TOKEN`. This tab keeps it until you close it.")}</p>
            <label class="field">"Token"
                <input type="password" required autocomplete="current-password" on:input=move |event| token.set(event_target_value(&event)) />
            </label>
            <div role="alert">{move || has_tried.get().then(|| view! { <p class="problem bad">"That is not the token."</p> })}</div>
            <button class="primary">"Open the console"</button>
        </form>
    }
}
