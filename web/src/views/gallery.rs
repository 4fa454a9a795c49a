//! The examples, each with what to look for.

use eddyline_messages::Example;
use leptos::prelude::*;

use crate::format;
use crate::state::kept::{self, Work};
use crate::state::{Address, State};

#[component]
pub fn GalleryView() -> impl IntoView {
    let session = State::get().session;
    let card = move |Example { name, title, look_for, .. }| {
        let open = move |_| {
            session.open(&name);
            window().scroll_to_with_x_and_y(0.0, 0.0);
        };
        view! { <li class="card"><h3><button class="link" on:click=open>{title}</button></h3> <p>{look_for}</p></li> }
    };
    let section = move |(heading, examples): (String, Vec<Example>)| {
        view! { <h2>{heading}</h2> <ul class="gallery">{examples.into_iter().map(card).collect_view()}</ul> }
    };
    view! { <Recent /> {move || session.catalogue.read().sections().into_iter().map(section).collect_view()} }
}

/// The user's own experiments, which this browser keeps.
#[component]
fn Recent() -> impl IntoView {
    let (address, recent) = (Address::get(), RwSignal::new(Vec::new()));
    Effect::new(move || {
        address.kept.changed.track();
        kept::recent(move |list| _ = recent.try_set(list));
    });
    let entry = move |Work { id, title, saved_ms, .. }| {
        let title = if title.is_empty() { "Experiment".into() } else { title };
        let age = format::age(js_sys::Date::now() - saved_ms);
        view! { <li><button class="link" on:click=move |_| address.open_kept(&id)>{title}</button> <span class="muted">" " {age} " ago"</span></li> }
    };
    view! {
        <section class="card stack recent" hidden=move || recent.read().is_empty()>
            <div class="row">
                <h2>"Your recent experiments"</h2>
                <span class="grow muted">"They are kept in this browser only, with their data."</span>
                <button on:click=move |_| address.kept.clear()>"Clear them all"</button>
            </div>
            <ul class="notes">{move || recent.get().into_iter().map(entry).collect_view()}</ul>
        </section>
    }
}
