//! The examples, each with what to look for.

use eddyline_messages::{Catalogue, Example};
use leptos::prelude::*;

use crate::state::State;

/// The examples under their headings, in the catalogue's order.
pub fn sections(catalogue: &Catalogue) -> Vec<(String, Vec<Example>)> {
    let sections = catalogue.examples.chunk_by(|one, next| one.section == next.section);
    sections.map(|examples| (examples[0].section.clone(), examples.to_vec())).collect()
}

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
    move || sections(&session.catalogue.read()).into_iter().map(section).collect_view()
}
