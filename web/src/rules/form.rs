//! Writes the common rules for someone who has never seen the language.

use eddyline_messages::Name;
use leptos::prelude::*;

use super::editor::Editor;
use crate::format;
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
    let inputs = Memo::new(move |_| {
        session.plan.read().streams.iter().filter(|stream| stream.input).cloned().collect::<Vec<_>>()
    });
    let fields =
        Memo::new(move |_| inputs.read().get(stream.get()).map(|stream| stream.fields.clone()).unwrap_or_default());
    Effect::new(move || {
        inputs.track();
        stream.set(0);
    });
    Effect::new(move || {
        // The last field is the default, since a measurement usually comes after the fields that identify it.
        field.set(fields.read().len().saturating_sub(1));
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
            <pre>{rule}</pre>
            <div class="row">
                <button class="primary" on:click=add>"Add to the rules"</button>
                <button on:click=move |_| editor.write(&rule.get())>"Replace the rules"</button>
            </div>
        </div>
    }
}
