//! The silences that are in force.

use leptos::html::Button;
use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::action_form::{ActionForm, Kind};
use crate::api::{self, Action};
use crate::service::Service;

#[component]
pub fn SilencesView() -> impl IntoView {
    let (service, form) = (Service::get(), ActionForm::get());
    let silences = Memo::new(move |_| service.alerts.read().silences.clone());
    let (failure, new) = (RwSignal::new(None::<String>), NodeRef::<Button>::new());
    let end = move |stream: String, key: String| {
        // The button that has the focus is about to go.
        new.get_untracked().map(|button| button.focus());
        spawn_local(async move {
            let ended = api::act(&[("kind", "cancel"), ("stream", &stream), ("key", &key)]).await;
            failure.try_set(ended.err().map(|failure| failure.sentence()));
            service.refresh();
        });
    };
    let entry = move |Action { stream, key, time, ends, author, note }| {
        let (whose, place) =
            (key.clone().unwrap_or("Every key".into()), stream.clone().unwrap_or("every stream".into()));
        let label = format!("End the silence of {whose} in {place}");
        let end = move |_| end(stream.clone().unwrap_or_default(), key.clone().unwrap_or_default());
        view! {
            <li class="entry">
                <div><b>{whose}</b> <p class="muted">{place}</p></div>
                <div>
                    "until " {move || ends.as_ref().map(|ends| service.second(ends))}
                    <p class="muted">"since " {move || service.second(&time)}</p>
                </div>
                <div>{note} <p class="muted">{author.map(|name| format!("by {name}"))}</p></div>
                <div class="row"><button aria-label=label on:click=end>"End"</button></div>
            </li>
        }
    };
    let summary = move || match silences.read().is_empty() {
        true => "Nothing is silenced.",
        false => "Ending one sends what it holds back, and ends its key's acknowledgements too.",
    };
    view! {
        <section class="card stack" aria-label="Silences">
            <div class="row">
                <h2 class="grow">"Silences"</h2>
                <button node_ref=new on:click=move |_| form.open(Kind::Silence, "", "")>"New silence"</button>
            </div>
            <p class="muted">{summary}</p>
            <div role="alert">{move || failure.get().map(|text| view! { <p class="problem bad">{text}</p> })}</div>
            <ul class="entries" hidden=move || silences.read().is_empty()>
                <For each=move || silences.get() key=Action::clone children=entry />
            </ul>
        </section>
    }
}
