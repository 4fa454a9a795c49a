//! The dialog that acknowledges or silences.

use eddyline_web::prose;
use leptos::ev::SubmitEvent;
use leptos::html::Dialog;
use leptos::prelude::*;
use leptos::task::spawn_local;

use crate::api;
use crate::service::Service;

const LENGTHS: [&str; 4] = ["30m", "2h", "8h", "1d"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Acknowledge,
    Silence,
}

impl Kind {
    pub fn label(self) -> &'static str {
        ["Acknowledge", "Silence"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub struct ActionForm {
    dialog: NodeRef<Dialog>,
    kind: RwSignal<Kind>,
    stream: RwSignal<String>,
    key: RwSignal<String>,
    lasts: RwSignal<String>,
    note: RwSignal<String>,
    /// It stays for the next action.
    author: RwSignal<String>,
    failure: RwSignal<Option<String>>,
    is_sending: RwSignal<bool>,
}

pub fn text_field(label: &'static str, hint: Signal<&'static str>, text: RwSignal<String>) -> AnyView {
    let input = move |event| text.set(event_target_value(&event));
    view! { <label class="field">{label} <input autocapitalize="none" placeholder=hint prop:value=text on:input=input /></label> }
        .into_any()
}

impl ActionForm {
    pub fn provide() -> ActionForm {
        let form = ActionForm {
            dialog: NodeRef::new(),
            kind: RwSignal::new(Kind::Silence),
            stream: RwSignal::default(),
            key: RwSignal::default(),
            lasts: RwSignal::default(),
            note: RwSignal::default(),
            author: RwSignal::default(),
            failure: RwSignal::default(),
            is_sending: RwSignal::default(),
        };
        provide_context(form);
        form
    }

    pub fn get() -> ActionForm {
        expect_context()
    }

    pub fn open(self, kind: Kind, stream: &str, key: &str) {
        let lasts = if kind == Kind::Silence { LENGTHS[1] } else { "" };
        for (field, text) in [(self.stream, stream), (self.key, key), (self.lasts, lasts), (self.note, "")] {
            field.set(text.into());
        }
        self.kind.set(kind);
        self.failure.set(None);
        self.dialog.get_untracked().map(|dialog| dialog.show_modal());
    }

    fn close(self) {
        self.dialog.get_untracked().inspect(|dialog| dialog.close());
    }

    async fn send(self, service: Service) {
        let kind = self.kind.get_untracked().label().to_ascii_lowercase();
        let [stream, key, lasts, note, author] =
            [self.stream, self.key, self.lasts, self.note, self.author].map(|field| field.get_untracked());
        let fields = [
            ("kind", &*kind),
            ("stream", &stream),
            ("key", &key),
            ("for", lasts.trim()),
            ("note", &note),
            ("author", &author),
        ];
        match api::act(&fields).await {
            Ok(()) => self.close(),
            Err(failure) => self.failure.set(Some(failure.sentence())),
        }
        self.is_sending.set(false);
        service.refresh();
    }

    pub fn draw(self) -> AnyView {
        let service = Service::get();
        let submit = move |event: SubmitEvent| {
            event.prevent_default();
            if !self.is_sending.get() {
                self.is_sending.set(true);
                spawn_local(self.send(service));
            }
        };
        let by_kind = move |words: [&'static str; 2]| Signal::derive(move || words[self.kind.get() as usize]);
        let effect = by_kind([
            "This marks the alert as seen. It changes no row, but rules can read it.",
            "An alert that begins to fire in this time is held back from every sink. One that has fired already still resolves.",
        ]);
        let length = move |text: &'static str| {
            let pressed = move || (self.lasts.get() == text).to_string();
            view! { <button type="button" aria-pressed=pressed on:click=move |_| self.lasts.set(text.into())>{text}</button> }
        };
        let label = move || self.kind.get().label();
        view! {
            <dialog node_ref=self.dialog aria-label=label>
                <form class="stack" on:submit=submit>
                    <h2>{label}</h2>
                    <p class="muted">{effect}</p>
                    {text_field("Note", "".into(), self.note)}
                    <div class="fields">
                        {text_field("Key", "Every key".into(), self.key)}
                        <label class="field">"Stream"
                            <select on:change=move |event| self.stream.set(event_target_value(&event))>
                                <option value="" prop:selected=move || self.stream.read().is_empty()>"Every stream"</option>
                                {service.stream_options(self.stream)}
                            </select>
                        </label>
                    </div>
                    <div class="fields">
                        {text_field("For", by_kind(["Until it resolves", "Such as 1h30m"]), self.lasts)}
                        {text_field("Your name", "".into(), self.author)}
                    </div>
                    <div class="chips" role="group" aria-label="Usual lengths">{LENGTHS.map(length).collect_view()}</div>
                    <div role="alert">{move || self.failure.get().map(|text| view! { <p class="problem bad">{prose(&text)}</p> })}</div>
                    <div class="row">
                        <button class="primary" aria-busy=move || self.is_sending.get().to_string()>{label}</button>
                        <button type="button" on:click=move |_| self.close()>"Cancel"</button>
                    </div>
                </form>
            </dialog>
        }
        .into_any()
    }
}
