//! Writes the common rules for someone who has never seen the language.

use eddyline_messages::{Name, Stream};
use leptos::prelude::*;

use super::editor::Editor;
use crate::format;
use crate::parts::prose;
use crate::state::State;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Threshold,
    Hold,
    Silence,
    Sequence,
}

const KINDS: [(Kind, &str); 4] = [
    (Kind::Threshold, "a value crosses a limit"),
    (Kind::Hold, "a value stays past a limit"),
    (Kind::Silence, "a source falls silent"),
    (Kind::Sequence, "one thing follows another"),
];
const TESTS: [(&str, &str); 3] = [(">", "is above"), ("<", "is below"), ("=", "equals")];
const UNITS: [&str; 4] = ["seconds", "minutes", "hours", "days"];

/// What the form says, with names as the rules spell them.
struct Answers {
    kind: Kind,
    stream: String,
    field: String,
    key: Option<String>,
    /// A comparison and a value, for the first event and for a sequence's second.
    tests: [(&'static str, String); 2],
    duration: String,
}

impl Answers {
    /// The rule, under names that `existing` does not use.
    fn rule(&self, existing: &str) -> String {
        let Answers { stream, field, duration, tests: [(test, value), (next_test, next_value)], .. } = self;
        let stem = ["crossed", "held", "silent", "followed"][self.kind as usize];
        let mut names = (1..).map(|n| if n == 1 { stem.into() } else { format!("{stem}{n}") });
        let name: String = names.find(|name| !existing.contains(name.as_str())).unwrap_or_default();
        let with_key = |before: &str, after: &str| {
            self.key.as_ref().map(|key| format!("{before}{key}{after}")).unwrap_or_default()
        };
        let (key, group) = (with_key("", ", "), with_key("GROUP BY ", "\n"));
        // A number becomes a parameter, so that it gets a slider.
        let (parameter, limit) = match is_number(value) && self.kind != Kind::Silence {
            true => (format!("CREATE PARAMETER {name}_limit = {value};\n"), format!("${name}_limit")),
            false => (String::new(), literal(value)),
        };
        let alert = format!("SELECT {key}{field}\nFROM {stream}\n{group}ALERT WHEN {field} {test} {limit}");
        let query = match self.kind {
            Kind::Threshold => alert,
            Kind::Hold => format!("{alert} FOR {duration}"),
            Kind::Silence => {
                format!("SELECT {key}count(*) AS events\nFROM {stream} KEEP {duration}\n{group}ALERT WHEN count(*) = 0")
            }
            Kind::Sequence => format!(
                "SELECT {}A.{field} AS earlier, B.{field} AS later\nFROM {stream} A, {stream} B\n\
                 MATCHING [{duration}: A, B]{}\nWHERE A.{field} {test} {limit} AND B.{field} {next_test} {}",
                with_key("A.", ", "),
                self.key.as_ref().map(|key| format!(" ON A.{key} = B.{key}")).unwrap_or_default(),
                literal(next_value),
            ),
        };
        format!("{parameter}INSERT INTO {name}\n{query};\n")
    }
}

fn is_number(text: &str) -> bool {
    format::number(text).is_some()
}

fn literal(text: &str) -> String {
    if is_number(text) { text.into() } else { format!("'{}'", text.replace('\'', "''")) }
}

/// What is wrong with a limit for a field, if anything.
fn limit_fault(test: &str, limit: &str, field: Option<&Name>) -> Option<String> {
    let (name, holds_words) = field.map_or(("", false), |field| (field.text.as_str(), field.holds_words));
    Some(match test {
        _ if limit.is_empty() => "Give a limit.".into(),
        _ if !holds_words && !is_number(limit) && is_number(&limit.replace(',', ".")) => {
            format!("Write `{limit}` with a point for its fraction, and nothing between its thousands.")
        }
        "=" if holds_words && is_number(limit) => format!("`{name}` holds text, which never equals a number."),
        "=" => return None,
        _ if holds_words => format!("`{name}` holds text, so it is never above or below a limit. Choose “equals”."),
        _ if !is_number(limit) => format!("`{limit}` is not a number."),
        _ => return None,
    })
}

fn choice(label: &'static str, options: impl Fn() -> Vec<String> + Send + 'static, chosen: RwSignal<usize>) -> AnyView {
    let option = move |(index, text): (usize, String)| {
        view! { <option value=index prop:selected=move || chosen.get() == index>{text}</option> }
    };
    let choose = move |event| chosen.set(event_target_value(&event).parse().unwrap_or(0));
    let options = move || options().into_iter().enumerate().map(option).collect_view();
    view! { <label class="field">{label} <select on:change=choose>{options}</select></label> }.into_any()
}

fn entry(label: &'static str, text: RwSignal<String>) -> AnyView {
    let typed = move |event| text.set(event_target_value(&event));
    view! { <label class="field">{label} <input prop:value=text on:input=typed /></label> }.into_any()
}

#[component]
pub fn RuleForm(editor: Editor) -> impl IntoView {
    let session = State::get().session;
    let [kind, stream, field, key, test, next_test, unit] = [0, 0, 0, 0, 0, 1, 1].map(RwSignal::new);
    let [value, next_value, length] = ["30", "20", "5"].map(|text| RwSignal::new(text.to_string()));
    // The data tells its own streams and fields, even while the rules have an error. A simulation's come from the plan.
    let inputs = Memo::new(move |_| {
        let (mut inputs, plan) = (session.opened.read().inputs.clone(), session.plan.read());
        let planned: Vec<Stream> = plan.streams.iter().filter(|stream| stream.input).cloned().collect();
        for unnamed in inputs.iter_mut().filter(|stream| stream.name.text.is_empty()) {
            let log = Name { text: "log".into(), spelt: "log".into(), holds_words: false };
            unnamed.name = planned.first().map_or(log, |stream| stream.name.clone());
        }
        if inputs.is_empty() { planned } else { inputs }
    });
    let fields =
        Memo::new(move |_| inputs.read().get(stream.get()).map(|stream| stream.fields.clone()).unwrap_or_default());
    Effect::new(move || {
        inputs.track();
        stream.set(0);
    });
    Effect::new(move || {
        // The last numeric field is the default, since a measurement usually comes after the fields that identify it.
        field.set(fields.read().iter().rposition(|field| !field.holds_words).unwrap_or(0));
        key.set(0);
    });
    let chosen = Memo::new(move |_| KINDS[kind.get()].0);
    let rule = Memo::new(move |_| {
        let named = |name: Option<&Name>, otherwise: &str| name.map_or(otherwise.into(), |name| name.spelt.clone());
        let answers = Answers {
            kind: chosen.get(),
            stream: named(inputs.read().get(stream.get()).map(|stream| &stream.name), "reading"),
            field: named(fields.read().get(field.get()), "value"),
            key: key.get().checked_sub(1).map(|key| named(fields.read().get(key), "")),
            tests: [(test, value), (next_test, next_value)]
                .map(|(test, value)| (TESTS[test.get()].0, value.get().trim().into())),
            duration: format!("{} {}", length.get().trim(), UNITS[unit.get()].to_ascii_uppercase()),
        };
        answers.rule(&session.opened.read().rules)
    });
    let fault = Memo::new(move |_| {
        let (fields, kind) = (fields.read(), chosen.get());
        let of_limit = |test: RwSignal<usize>, limit: RwSignal<String>| {
            limit_fault(TESTS[test.get()].0, limit.get().trim(), fields.get(field.get()))
        };
        let is_length = format::number(length.get().trim()).is_some_and(|length| length > 0.0);
        let faults = [
            of_limit(test, value).filter(|_| kind != Kind::Silence),
            of_limit(next_test, next_value).filter(|_| kind == Kind::Sequence),
            (kind != Kind::Threshold && !is_length)
                .then(|| "The length of time must be a number above zero, such as 2.5.".into()),
        ];
        faults.into_iter().flatten().next()
    });
    let faulty = move || fault.read().is_some();
    let add = move |_| {
        let text = editor.text();
        let text = text.trim_end();
        let unended = text.lines().last().is_some_and(|line| !line.contains(';') && !line.contains("--"));
        editor.write(format!("{text}{}\n\n{}", if unended { ";" } else { "" }, rule.get()).trim_start());
    };
    let field_names = move || fields.read().iter().map(|field| field.text.clone()).collect::<Vec<_>>();
    let tests = || TESTS.map(|(_, words)| words.to_string()).to_vec();
    let unless = move |kinds: &'static [Kind]| move || kinds.contains(&chosen.get());
    view! {
        <div class="stack form">
            {choice("Tell me when", || KINDS.map(|(_, words)| words.to_string()).to_vec(), kind)}
            <div class="fields">
                {choice("In stream", move || inputs.read().iter().map(|stream| stream.name.text.clone()).collect(), stream)}
                {choice("For each", move || [vec!["(all together)".into()], field_names()].concat(), key)}
            </div>
            <div class="fields" hidden=unless(&[Kind::Silence])>
                {choice("Field", field_names, field)} {choice("Test", tests, test)} {entry("Limit", value)}
            </div>
            <div class="fields" hidden=unless(&[Kind::Threshold, Kind::Hold, Kind::Silence])>
                {choice("And later", tests, next_test)} {entry("Later limit", next_value)}
            </div>
            <div class="fields" hidden=unless(&[Kind::Threshold])>
                {entry("Length of time", length)} {choice("Unit", || UNITS.map(String::from).to_vec(), unit)}
            </div>
            <div class="problems" aria-live="polite">{move || fault.get().map(|text| view! { <p class="problem bad">{prose(&text)}</p> })}</div>
            <pre hidden=faulty>{rule}</pre>
            <div class="row">
                <button class="primary" disabled=faulty on:click=add>"Add to the rules"</button>
                <button disabled=faulty on:click=move |_| editor.write(&rule.get())>"Replace the rules"</button>
            </div>
        </div>
    }
}
