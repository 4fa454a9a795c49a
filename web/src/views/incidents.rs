//! The incidents that the user has marked, how the rules fare against them, and the search for better rules.

use eddyline_messages::{Edit, Export, Exported, Incident, Incidents, LoadMode, Seek, Sought, Stretch, Suggestion};
use leptos::ev::SubmitEvent;
use leptos::prelude::*;

use crate::files::FileButton;
use crate::format::{count, counted};
use crate::parts::prose;
use crate::state::{Session, State};

const PUT_BACK: &str = "Put my rules back";

/// What outlasts the view, so that a search goes on while another view is on show.
#[derive(Clone, Copy)]
pub struct Marking {
    session: Session,
    /// Whether a drag across the chart marks an incident, and does not zoom.
    pub by_dragging: RwSignal<bool>,
    /// The key that new marks are for. Empty for any.
    key: RwSignal<String>,
    /// From 0 to 1, while a search is running.
    progress: RwSignal<Option<f64>>,
    /// Counts the searches that were started or cancelled, so that a late answer about an earlier one is dropped.
    searches: StoredValue<u32>,
    /// What the last search said.
    lines: RwSignal<Vec<String>>,
    /// Rules that are on offer in place of those on show, and the label of their button.
    offer: RwSignal<Option<(&'static str, String)>>,
}

impl Marking {
    pub fn provide() {
        let session = State::get().session;
        let marking = Marking {
            session,
            by_dragging: RwSignal::new(false),
            key: RwSignal::default(),
            progress: RwSignal::default(),
            searches: StoredValue::new(0),
            lines: RwSignal::default(),
            offer: RwSignal::default(),
        };
        Effect::watch(move || session.stopping.track(), move |_, _, _| marking.cancel(), false);
        let arrive = move |_: &(), _: Option<&()>, _| {
            marking.cancel();
            marking.forget_suggestion();
            marking.key.set(String::new());
        };
        Effect::watch(move || session.arrivals.track(), arrive, false);
        provide_context(marking);
    }

    pub fn get() -> Marking {
        expect_context()
    }

    pub fn mark(self, from: String, to: String) {
        self.relabel(Edit::Mark(Stretch { from, to, key: self.key.get_untracked() }));
    }

    fn relabel(self, edit: Edit) {
        self.cancel();
        self.lines.set(Vec::new());
        self.session.edit(edit);
    }

    fn forget_suggestion(self) {
        self.lines.set(Vec::new());
        self.offer.set(None);
    }

    fn start(self, seek: Seek) {
        self.session.finish_typing();
        self.forget_suggestion();
        *self.searches.write_value() += 1;
        self.progress.set(Some(0.0));
        self.ask(seek);
    }

    fn cancel(self) {
        if self.progress.get_untracked().is_some() {
            *self.searches.write_value() += 1;
            self.progress.set(None);
            self.session.ask(Seek::Cancel, |_| {});
        }
    }

    fn ask(self, seek: Seek) {
        let search = self.searches.get_value();
        self.session.ask(seek, move |answer| match answer {
            _ if search != self.searches.get_value() => {}
            Some(Sought { progress, suggestion: None }) => {
                self.progress.set(Some(progress));
                self.ask(Seek::More);
            }
            ended => {
                self.progress.set(None);
                ended.and_then(|sought| sought.suggestion).into_iter().for_each(|it| self.take(it));
            }
        });
    }

    fn take(self, Suggestion { rules, is_sound, lines }: Suggestion) {
        self.lines.set(lines);
        match is_sound {
            _ if rules.is_empty() => {}
            true => self.swap_rules(rules, PUT_BACK),
            false => self.offer.set(Some(("Use it anyway", rules))),
        }
    }

    /// Puts these rules on show, and offers those that they replace.
    fn swap_rules(self, rules: String, label: &'static str) {
        self.offer.set(Some((label, self.session.rules())));
        self.session.edit(Edit::Rules(rules));
    }

    fn accept_offer(self) {
        if let Some((label, rules)) = self.offer.get_untracked() {
            self.swap_rules(rules, if label == PUT_BACK { "Use the suggestion" } else { PUT_BACK });
        }
    }
}

/// The choice of a key for new marks, if the data has keys.
#[component]
fn KeyChoice(incidents: ReadSignal<Incidents>) -> impl IntoView {
    let chosen = Marking::get().key;
    let keys = Memo::new(move |_| incidents.read().keys.clone());
    let option = move |(value, label): (String, String)| {
        let selected = value == chosen.get_untracked();
        view! { <option value=value prop:selected=selected>{label}</option> }
    };
    let options = move || {
        let each = keys.get().into_iter().map(|key| (key.clone(), key));
        [(String::new(), "any".into())].into_iter().chain(each).map(option).collect_view()
    };
    view! {
        <label class="row" hidden=move || keys.read().is_empty()>
            {move || format!("Mark for {}", incidents.read().key_field)}
            <select on:change=move |event| chosen.set(event_target_value(&event))>{options}</select>
        </label>
    }
}

#[component]
pub fn IncidentsPanel(incidents: ReadSignal<Incidents>) -> impl IntoView {
    let (State { session, playback, .. }, marking) = (State::get(), Marking::get());
    let none_listed = move || incidents.read().listed.is_empty();
    let searching = Memo::new(move |_| marking.progress.get().is_some());
    // The last counts stay while the rules run again, so that they do not flicker under a slider.
    let tally = Memo::new(move |earlier: Option<&String>| match incidents.read().counts {
        _ if none_listed() => "Mark when things went wrong, and get a rule that catches it.".into(),
        Some([caught, missed, false_alarms]) => {
            format!("{} caught, {} missed, {}", count(caught), count(missed), counted(false_alarms, "false alarm"))
        }
        None => earlier.filter(|_| session.working.get()).cloned().unwrap_or_default(),
    });
    // A button keeps the focus only if it stays in the page, so there is one for both jobs.
    let suggest = move |_| if searching.get() { marking.cancel() } else { marking.start(Seek::Rule) };
    let has_sliders = move || session.plan.read().sliders.iter().any(|it| it.of_rules && it.range.is_some());
    let said = move || marking.lines.get().into_iter().map(|line| view! { <p>{prose(&line)}</p> }).collect_view();
    let note = |text: String| view! { <p class="problem"><b>"Note"</b> " " {prose(&text)}</p> };
    let notes = Memo::new(move |_| incidents.read().notes.clone());

    let listed = Memo::new(move |_| incidents.read().listed.len());
    let row = move |at: usize| {
        let this = move || incidents.read().listed.get(at).cloned().unwrap_or_default();
        let when = move || {
            let Incident { stretch, from_us, to_us, .. } = this();
            let (from, to) = (session.moment(from_us), session.moment(to_us));
            // The date is given once, unless it changes.
            let to = to
                .split_once(' ')
                .filter(|(date, _)| date.len() == 10 && from.starts_with(date))
                .map_or(&*to, |it| it.1);
            format!("{}{}{from} to {to}", stretch.key, if stretch.key.is_empty() { "" } else { ", " })
        };
        let show = move |_| {
            let Incident { from_us, to_us, .. } = this();
            let margin = (2.0 * (to_us - from_us)).max((playback.span_us.get().1 - playback.span_us.get().0) / 100.0);
            playback.zoom_to(from_us - margin, to_us + margin);
        };
        view! {
            <li class="row">
                <button class="link" title="Zoom to it" on:click=show>{when}</button>
                <span class="grow muted" class:missed=move || this().is_missed>{move || this().outcome}</span>
                <button aria-label=move || format!("Remove {}", when()) on:click=move |_| marking.relabel(Edit::Unmark(Some(this().stretch)))>"Remove"</button>
            </li>
        }
    };

    let (from, to) = (RwSignal::new(String::new()), RwSignal::new(String::new()));
    let example = move || session.moment(playback.span_us.get().0).rsplit_once(' ').map(|(time, _)| time.to_owned());
    let time_field = move |label: &'static str, text: RwSignal<String>| {
        view! { <label class="field grow">{label} <input placeholder=example on:input=move |event| text.set(event_target_value(&event)) /></label> }
    };
    let typed = move |event: SubmitEvent| {
        event.prevent_default();
        marking.mark(from.get(), to.get());
    };
    let no_labels = move || !incidents.read().has_labels;
    let save =
        move |_| session.export("labels.csv".into(), Export { file: Exported::Labels, ..Export::default() }, || {});
    view! {
        <div class="stack incidents">
            <div class="row">
                <h3>"Incidents"</h3>
                <span class="grow tally" role="status">{tally}</span>
                <KeyChoice incidents=incidents />
                <progress aria-label="Search" hidden=move || !searching.get() value=move || marking.progress.get()></progress>
                <button class="primary" disabled=none_listed on:click=suggest>{move || if searching.get() { "Cancel" } else { "Suggest a rule" }}</button>
                <button hidden=move || !has_sliders() disabled=move || none_listed() || searching.get() on:click=move |_| marking.start(Seek::Parameters)>"Tune the sliders"</button>
            </div>
            <div class="suggestion" aria-live="polite">{said}</div>
            <div hidden=move || marking.offer.read().is_none()>
                <button on:click=move |_| marking.accept_offer()>{move || marking.offer.get().map(|(label, _)| label)}</button>
            </div>
            <div class="problems" aria-live="polite">{move || notes.get().into_iter().map(note).collect_view()}</div>
            <ul hidden=none_listed>{move || (0..listed.get()).map(row).collect_view()}</ul>
            <details>
                <summary>"Type an incident, or use a file of labels"</summary>
                <form class="row end" on:submit=typed>
                    {time_field("Incident from", from)} {time_field("Incident to", to)} <button>"Mark"</button>
                </form>
                <div class="row">
                    <FileButton label="Open labels" chosen=move |files| session.load(files, LoadMode::Labels) />
                    <button disabled=no_labels on:click=save>"Download labels"</button>
                    <button disabled=no_labels on:click=move |_| marking.relabel(Edit::Unmark(None))>"Remove all"</button>
                </div>
            </details>
        </div>
    }
}
