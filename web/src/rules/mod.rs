//! The panel beside every view: the rules, their parameters and their dataflow.

mod dataflow;
mod editor;
mod form;
mod sliders;

use leptos::prelude::*;

pub use sliders::{Sliders, beside_race};

use crate::state::{State, View};

#[component]
pub fn RulesPanel() -> impl IntoView {
    let State { session, playback, .. } = State::get();
    let in_view = Memo::new(move |_| {
        playback.view.get() == View::Race && !session.abandoned.get() && beside_race(&session.plan.read())
    });
    let editor = editor::Editor::new();
    let none_of = move |of_rules| {
        (of_rules && in_view.get()) || !session.plan.read().sliders.iter().any(|slider| slider.of_rules == of_rules)
    };
    view! {
        <section class="card stack">
            <h2>"Rules"</h2>
            {editor.draw()}
            <details>
                <summary>"Write a rule from a form"</summary>
                <form::RuleForm editor=editor />
            </details>
        </section>
        <section class="card stack" hidden=move || none_of(true) && none_of(false)>
            <h2>"Parameters"</h2>
            {move || (!in_view.get()).then(|| view! { <Sliders of_rules=true /> })}
            <details hidden=move || none_of(false) open=move || none_of(true) && !in_view.get()>
                <summary>"The source of events"</summary>
                <Sliders of_rules=false />
            </details>
        </section>
        <section class="card stack" hidden=move || session.plan.read().streams.is_empty()>
            <h2>"Dataflow"</h2>
            <dataflow::Dataflow />
        </section>
    }
}
