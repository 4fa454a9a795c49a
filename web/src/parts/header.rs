//! The page's header: the name, the tagline, and the choice of experiment.

use leptos::prelude::*;

use super::Icon;
use super::share::Share;
use crate::state::State;

#[component]
pub fn Header() -> impl IntoView {
    let session = State::get().session;
    let example = Memo::new(move |_| session.opened.read().example.clone().unwrap_or_default());
    let option = move |name: String, title: String| {
        let value = name.clone();
        view! { <option value=value prop:selected=move || example.get() == name>{title}</option> }
    };
    let groups = move || {
        let groups = session.catalogue.read().sections().into_iter().map(|(section, examples)| {
            let options = examples.into_iter().map(|example| option(example.name, example.title)).collect_view();
            view! { <optgroup label=section>{options}</optgroup> }
        });
        groups.collect_view()
    };
    view! {
        <header>
            <h1>{Icon::Eddy.draw()} "Eddyline"</h1>
            <p>"Write rules over streams of events, watch them run, and see why each one fired."</p>
            <div class="row">
                <select aria-label="Example" on:change=move |event| session.open(&event_target_value(&event))>
                    <option value="" disabled hidden prop:selected=move || example.read().is_empty()>"Your own experiment"</option>
                    {groups}
                </select>
                <Share />
                <ThemeButton />
            </div>
        </header>
    }
}

#[component]
pub fn ThemeButton() -> impl IntoView {
    let theme = State::get().theme;
    let offer = move || if theme.dark.get() { "Use the light theme" } else { "Use the dark theme" };
    view! { <button aria-label=offer title=offer on:click=move |_| theme.switch()>{Icon::Theme.draw()}</button> }
}
