//! Why a key has a row, or why not: its history, replayed in the worker and drawn by the playground's timeline.

use eddyline_messages::FindRow;
use eddyline_web::{Asked, State, TimelineView, hand_over, prose};
use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::action_form::text_field;
use crate::api::{self, Replay};
use crate::route::{Question, Route, View};
use crate::service::Service;

/// How far the answer to the question in the address has got.
#[derive(Clone, PartialEq)]
enum Stage {
    Unasked,
    Fetching,
    Replaying { key: String, at_us: f64 },
    Shown { key: String },
    Failed(String),
}

/// It opens in a new tab, so that the console stays in sight. With `opener`, that tab is given the token.
pub fn tune_link(question: Question, text: &'static str, label: String) -> AnyView {
    let href = Route { view: View::Tune, question }.fragment();
    view! { <a class="button" href=href target="_blank" rel="opener" aria-label=label>{text}</a> }.into_any()
}

#[component]
pub fn WhyView() -> impl IntoView {
    let (service, State { session, playback, .. }) = (Service::get(), State::get());
    let question = Memo::new(move |_| service.route.get().question);
    let (stage, again, serial) = (RwSignal::new(Stage::Unasked), Trigger::new(), StoredValue::new(0_u32));
    let is_whole = StoredValue::new(true);
    // An answer is dropped if the view has closed, or another question has been asked.
    let is_current = move |number: u32| serial.try_get_value() == Some(number);
    Effect::new(move || {
        again.track();
        let (question, number) = (question.get(), serial.get_value() + 1);
        serial.set_value(number);
        if question.stream.is_empty() {
            return stage.set(Stage::Unasked);
        }
        stage.set(Stage::Fetching);
        spawn_local(async move {
            match api::get("replay", &question.parameters()).await {
                _ if !is_current(number) => {}
                Ok(Replay { key, time_us, is_whole: whole, experiment }) => {
                    is_whole.set_value(whole);
                    session.open(&experiment);
                    stage.set(Stage::Replaying { key: key.unwrap_or_default(), at_us: time_us });
                }
                Err(failure) => stage.set(Stage::Failed(failure.sentence())),
            }
        });
    });
    Effect::new(move || {
        let (notice, progress, opened) = (session.notice.get(), session.progress.get(), session.opened.get());
        let Stage::Replaying { key, at_us } = stage.get() else { return };
        let error = opened.problems.iter().find(|problem| !problem.warning).map(|problem| problem.message.clone());
        let failure = error.or(progress.failure).filter(|_| !session.is_behind());
        if let Some(text) = notice.map(|notice| notice.text).or(failure) {
            return stage.set(Stage::Failed(format!("This history cannot be replayed. {text}")));
        }
        if session.is_behind() || !progress.done {
            return;
        }
        let (Question { stream, row, .. }, cells) = (question.get_untracked(), service.asked_cells.get_value());
        // With a key and no row in mind, a row of that time could be another key's.
        let (number, wants_row) = (serial.get_value(), !cells.is_empty() || !row.is_empty());
        session.ask(FindRow { stream: stream.clone(), at_us, cells }, move |found| {
            if is_current(number) {
                playback.ask(Asked { stream, at_us, row: found.flatten().filter(|_| wants_row), key: key.clone() });
                stage.set(Stage::Shown { key });
            }
        });
    });
    on_cleanup(move || service.asked_cells.set_value(Vec::new()));
    let ask = move |asked: Question| {
        service.ask_why(asked.clone(), Vec::new());
        if asked == question.get_untracked() {
            again.notify();
        }
    };
    let found_key = Memo::new(move |_| if let Stage::Shown { key } = stage.get() { Some(key) } else { None });
    let news = move || match stage.get() {
        Stage::Unasked => "Name a key to see why it has a row or an alert, or why it has none.",
        Stage::Fetching | Stage::Replaying { .. } => "Replaying the key's history…",
        _ => "",
    };
    let failure = move || {
        let Stage::Failed(text) = stage.get() else { return None };
        Some(view! { <p class="problem bad">{prose(&text)}</p> })
    };
    let answer = move |key: String| {
        let (asked, opened) = (question.get_untracked(), session.opened.get_untracked());
        // A rule is tuned on all that is kept of the key, and not only on what came before the row.
        let whole = if key.is_empty() { asked } else { Question::new(&asked.stream, &key) };
        view! {
            <div class="row about">
                <h2 class="grow">{opened.title.clone()}</h2>
                {tune_link(whole, "Tune in the playground", "Tune in the playground".into())}
            </div>
            // A replay that lacks the first events can contradict the run.
            <p class=if is_whole.get_value() { "muted" } else { "problem" }>{prose(&opened.look_for)}</p>
            <TimelineView />
        }
    };
    view! {
        {form(question, found_key, ask)}
        <p class="muted" role="status">{news}</p>
        <div role="alert">{failure}</div>
        {move || found_key.get().map(answer)}
    }
}

fn form(question: Memo<Question>, found_key: Memo<Option<String>>, ask: impl Fn(Question) + 'static) -> AnyView {
    let service = Service::get();
    let [stream, key, at] = [(); 3].map(|()| RwSignal::new(String::new()));
    Effect::new(move || {
        let asked = question.get();
        let first = || service.health.read_untracked().outputs.first().cloned().unwrap_or_default();
        stream.set(Some(asked.stream).filter(|name| !name.is_empty()).unwrap_or_else(first));
        key.set(asked.key);
        at.set(asked.at);
    });
    Effect::new(move || found_key.get().into_iter().for_each(|found| key.set(found)));
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        ask(Question { at: at.get().trim().into(), ..Question::new(&stream.get(), key.get().trim()) });
    };
    view! {
        <form class="card question" aria-label="Question" on:submit=submit>
            <label class="field">"Stream"
                <select on:change=move |event| stream.set(event_target_value(&event))>{service.stream_options(stream)}</select>
            </label>
            {text_field("Key", "A value of GROUP BY".into(), key)}
            {text_field("At", "Now, or as 2026-03-02 14:05".into(), at)}
            <button class="primary">"Explain"</button>
        </form>
    }
    .into_any()
}

/// Fetches the history, and leaves for the playground. It goes by the browser's storage, since a link may not hold it.
#[component]
pub fn TuneView() -> impl IntoView {
    let (question, failure) = (Service::get().route.get_untracked().question, RwSignal::new(None::<String>));
    let open = async move {
        let Replay { key, experiment, .. } =
            api::get("replay", &question.parameters()).await.map_err(|failure| failure.sentence())?;
        let fragment = hand_over(format!("{} from the console", key.unwrap_or(question.stream)), experiment).await;
        let fragment = fragment.ok_or("This browser could not store the history for the playground.")?;
        _ = window().location().replace(&format!("index.html{fragment}"));
        Ok(())
    };
    spawn_local(async move { _ = failure.try_set(open.await.err()) });
    move || match failure.get() {
        Some(text) => view! { <p class="problem bad" role="alert">{prose(&text)}</p> }.into_any(),
        None => view! { <p class="starting" role="status">"Opening the playground…"</p> }.into_any(),
    }
}
