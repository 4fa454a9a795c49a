//! Sweeps a parameter, draws the model over the measurements, and sets a `bench` result beside them.

use eddyline_messages::{Findings, GetFindings, Sweep, Swept};
use leptos::prelude::*;
use web_sys::File;

use crate::files::{FileButton, download};
use crate::format;
use crate::parts::{ChartView, table};
use crate::state::{Build, Session, State, Unanswered, Worker};

/// Parameters that set how many rows are held, which is where the strategies differ, with values to try for each.
const SUGGESTIONS: [(&str, &str); 4] =
    [("n", "4..4096:x4"), ("window", "4..4096:x4"), ("iterations", "10..640:x2"), ("events", "100..10000:log5")];

/// It outlives the view, so that a sweep goes on while the user looks elsewhere.
#[derive(Clone, Copy)]
pub struct LabState {
    /// One worker measures and another draws, so that opening a result and cancelling a sweep leave each other alone.
    measurer: Worker,
    presenter: Worker,
    swept: RwSignal<Swept>,
    /// The experiment as it was when the sweep began.
    subject: RwSignal<String>,
    result_file: StoredValue<Option<File>, LocalStorage>,
    findings: RwSignal<Findings>,
    running: RwSignal<bool>,
    error: RwSignal<Option<String>>,
}

impl LabState {
    pub fn provide() {
        let lab = LabState {
            measurer: Worker::new(Build::Whole),
            presenter: Worker::new(Build::Whole),
            swept: RwSignal::default(),
            subject: RwSignal::default(),
            result_file: StoredValue::new_local(None),
            findings: RwSignal::default(),
            running: RwSignal::new(false),
            error: RwSignal::new(None),
        };
        let session = State::get().session;
        Effect::watch(move || session.stopping.track(), move |_, _, _| lab.measurer.end(), false);
        // Going back to another view of the same experiment is an arrival too.
        let subject = Memo::new(move |_| (session.arrivals.get(), session.opened.read_untracked().document.clone()).1);
        let leave = move |document: &String, _: Option<&_>, _| {
            if *document != *lab.subject.read_untracked() {
                lab.clear();
            }
        };
        Effect::watch(move || subject.get(), leave, false);
        provide_context(lab);
    }

    fn clear(self) {
        self.measurer.end();
        self.presenter.end();
        self.result_file.set_value(None);
        self.swept.set(Swept::default());
        self.findings.set(Findings::default());
        self.error.set(None);
    }

    /// Asks, and goes on asking until every cell has been tried.
    fn ask(self, sweep: Sweep, files: &[File]) {
        self.running.set(true);
        self.measurer.ask(sweep, files, move |answer: Result<Swept, Unanswered>| {
            let more = answer.as_ref().is_ok_and(|swept| swept.measured + swept.failed < swept.cells);
            match answer {
                Ok(swept) => {
                    self.swept.set(swept);
                    self.present(None);
                }
                Err(why) => self.error.set(why.message()),
            }
            if more { self.ask(Sweep::Measure, &[]) } else { self.running.set(false) }
        });
    }

    /// Draws what has been measured beside the result file. `chosen` takes the place of that file, unless it is refused.
    fn present(self, chosen: Option<File>) {
        let earlier = self.result_file.get_value();
        let file = chosen.or(earlier.clone());
        self.result_file.set_value(file.clone());
        let get = GetFindings { measured: self.swept.read_untracked().json.clone(), has_file: file.is_some() };
        self.presenter.ask(get, file.clone().as_slice(), move |answer| match answer {
            Ok(findings) => self.findings.set(findings),
            Err(Unanswered::Ended) => {}
            Err(why) => {
                self.error.set(why.message());
                if file.is_some() && *self.result_file.read_value() == file {
                    self.result_file.set_value(earlier.filter(|earlier| Some(earlier) != file.as_ref()));
                    self.present(None);
                }
            }
        });
    }

    fn start(self, session: Session, parameter: String, values: String) {
        let (open, files) = session.copy();
        self.error.set(None);
        self.subject.set(open.text.clone());
        self.ask(Sweep::Plan { open, parameter, values }, &files);
    }

    pub fn compare(self, file: File) {
        self.error.set(None);
        self.present(Some(file));
    }
}

#[component]
pub fn LabView() -> impl IntoView {
    let (session, lab) = (State::get().session, expect_context::<LabState>());
    let sweepable = Memo::new(move |_| {
        let plan = session.plan.read();
        plan.sliders
            .iter()
            .filter_map(|slider| Some((slider.name.clone(), slider.range?, slider.whole)))
            .collect::<Vec<_>>()
    });
    let (parameter, values) = (RwSignal::new(String::new()), RwSignal::new(String::new()));
    let choose = move |name: String| {
        let suggested = SUGGESTIONS.iter().find(|(known, _)| *known == name).map(|(_, values)| values.to_string());
        let spread =
            sweepable.get_untracked().into_iter().find(|(known, ..)| *known == name).map(|(_, (low, high), whole)| {
                let high = if low > 0.0 { high.min(low * 100.0) } else { high };
                let value = |step: u8| low + (high - low) * f64::from(step) / 4.0;
                let mut values = [0, 1, 2, 3, 4]
                    .map(|step| format::significant(if whole { value(step).round() } else { value(step) }, 3))
                    .to_vec();
                values.dedup();
                values.join(",")
            });
        values.set(suggested.or(spread).unwrap_or_default());
        parameter.set(name);
    };
    Effect::new(move || {
        let names: Vec<String> = sweepable.get().into_iter().map(|(name, ..)| name).collect();
        let best = SUGGESTIONS.iter().find_map(|(known, _)| names.iter().find(|name| name == known));
        choose(best.or(names.first()).cloned().unwrap_or_default());
    });
    let option = move |(name, ..): (String, (f64, f64), bool)| {
        let (value, label) = (name.clone(), name.clone());
        view! { <option value=value prop:selected=move || parameter.get() == name>{label}</option> }
    };
    let start = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        lab.start(session, parameter.get(), values.get());
    };
    let status = move || {
        let Swept { measured, failed, cells, .. } = *lab.swept.read();
        let cancelled = if !lab.running.get() && measured + failed < cells { "Ended early: " } else { "" };
        let failed = if failed > 0 { format!(", {failed} failed") } else { String::new() };
        let edited = *lab.subject.read() != session.opened.read().document;
        let edited = if edited { ", before you changed the experiment" } else { "" };
        (cells > 0).then(|| format!("{cancelled}{measured} of {cells} cells measured{failed}{edited}"))
    };
    let chart_count = Memo::new(move |_| lab.findings.read().charts.len());
    let chart = move |index: usize| {
        let chart = Signal::derive(move || lab.findings.read().charts.get(index).cloned().unwrap_or_default());
        view! { <div class="card"><ChartView chart=chart tall=true /></div> }
    };
    let notes = move || lab.findings.get().notes.into_iter().map(|note| view! { <li>{note}</li> }).collect_view();
    view! {
        <form class="card stack" on:submit=start>
            <h3>"Sweep a parameter"</h3>
            <p class="muted">
                {move || if sweepable.read().is_empty() { "This experiment has no numeric parameter. Add one with CREATE PARAMETER. " } else { "" }}
                "Both strategies are timed at each value, in this browser. Give a list (1,2,5), a range with a step (10..50:10) or one with a factor (10..1000:x10)."
            </p>
            <div class="row end">
                <label class="field">"Parameter" <select on:change=move |event| choose(event_target_value(&event))>{move || sweepable.get().into_iter().map(option).collect_view()}</select></label>
                <label class="field grow">"Values" <input required prop:value=values on:input=move |event| values.set(event_target_value(&event)) /></label>
                <button class="primary" disabled=move || lab.running.get() || sweepable.read().is_empty()>"Run sweep"</button>
                <button type="button" disabled=move || !lab.running.get() on:click=move |_| lab.measurer.end()>"Cancel"</button>
            </div>
            <div class="row">
                <progress aria-label="Sweep" hidden=move || !lab.running.get() max=move || lab.swept.read().cells.max(1) value=move || lab.swept.with(|swept| swept.measured + swept.failed)></progress>
                <span class="grow muted" role="status">{status}</span>
                <FileButton label="Open a bench result" chosen=move |mut files| lab.compare(files.remove(0)) />
            </div>
            <div class="problems" role="alert">{move || lab.error.get().map(|text| view! { <p class="problem bad"><b>"Error"</b> " " {text}</p> })}</div>
            <div class="outcome">{move || lab.findings.get().verdicts.into_iter().map(|text| view! { <p>{text}</p> }).collect_view()}</div>
        </form>
        {move || (0..chart_count.get()).map(chart).collect_view()}
        <section class="card stack results" hidden=move || lab.findings.with(|found| found.table.rows.is_empty() && found.notes.is_empty())>
            <h3>"Results"</h3>
            <ul class="notes">{notes}</ul>
            {table("Results", move || lab.findings.read().table.clone())}
            <div class="row">
                <span class="grow"></span>
                <button on:click=move |_| download("results.csv", &lab.findings.get().csv.into())>"Download CSV"</button>
                <button disabled=move || lab.swept.read().json.is_empty() on:click=move |_| download("results.json", &lab.swept.get().json.into())>"Download JSON"</button>
            </div>
        </section>
    }
}
