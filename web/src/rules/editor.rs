//! The rule editor, and the errors under it.

use eddyline_messages::{GetWarnings, Plan, Problem};
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;

use crate::glue::{self, to_js};
use crate::parts::prose;
use crate::state::State;

#[derive(Clone, Copy)]
pub struct Editor {
    parent: NodeRef<Div>,
    editor: RwSignal<Option<glue::Editor>, LocalStorage>,
}

impl Editor {
    pub fn new() -> Editor {
        let session = State::get().session;
        let this = Editor { parent: NodeRef::new(), editor: RwSignal::new_local(None) };
        Effect::new(move || {
            let Some(parent) = this.parent.get() else { return };
            let changed = Closure::<dyn Fn(String)>::new(move |text: String| session.type_rules(text));
            this.editor.set(Some(glue::Editor::new(&parent, changed.into_js_value())));
        });
        Effect::new(move || _ = this.with(|editor| editor.set_words(to_js(&session.catalogue.read().words))));
        Effect::new(move || _ = this.with(|editor| editor.set_names(to_js(&names(&session.plan.read())))));
        Effect::new(move |earlier: Option<u32>| {
            let (arrival, opened) = (session.arrivals.get(), session.opened.get());
            this.with(|editor| {
                if !session.is_typing() {
                    editor.load(&opened.rules, earlier == Some(arrival));
                    editor.set_problems(to_js(&opened.problems));
                }
            });
            arrival
        });
        this
    }

    fn with<T>(self, act: impl FnOnce(&glue::Editor) -> T) -> Option<T> {
        self.editor.read().as_ref().map(act)
    }

    pub fn text(self) -> String {
        self.with(glue::Editor::text).unwrap_or_default()
    }

    /// Replaces the rules as typing would.
    pub fn write(self, text: &str) {
        self.with(|editor| editor.write(text));
    }

    pub fn draw(self) -> impl IntoView {
        let session = State::get().session;
        let warnings = session.watch(|| GetWarnings {});
        let problems = Memo::new(move |_| {
            let opened = session.opened.read();
            // The run's warnings are about other rules while these have an error.
            let of_run = warnings.get().into_iter().filter(|_| opened.plan.is_some());
            let of_run = of_run.map(|message| Problem { message, warning: true, ..Problem::default() });
            opened.problems.iter().cloned().chain(of_run).collect::<Vec<_>>()
        });
        let problem = move |Problem { message, warning, span, line }| {
            let place = span.zip(line).map(|((start, _), line)| {
                let go = move |_| _ = self.with(|editor| editor.go_to(start));
                view! { <button class="link" on:click=go>{format!("Line {line}")}</button> ": " }
            });
            let kind = if warning { "Warning" } else { "Error" };
            view! { <p class="problem" class:bad=!warning><b>{kind}</b> " " {place} {prose(&message)}</p> }
        };
        view! {
            <div class="editor" node_ref=self.parent></div>
            <div class="problems" aria-live="polite">{move || problems.get().into_iter().map(problem).collect_view()}</div>
        }
    }
}

/// What can be completed, and what each is.
fn names(plan: &Plan) -> Vec<(String, String)> {
    let parameters = plan.sliders.iter().filter(|slider| slider.of_rules);
    let mut names: Vec<_> = parameters.map(|slider| (format!("${}", slider.name), "parameter".into())).collect();
    for stream in &plan.streams {
        names.push((stream.name.spelt.clone(), "stream".into()));
        for field in stream.fields.iter().map(|field| field.spelt.clone()) {
            if !names.iter().any(|(known, _)| *known == field) {
                names.push((field, format!("field of {}", stream.name.text)));
            }
        }
    }
    names
}
