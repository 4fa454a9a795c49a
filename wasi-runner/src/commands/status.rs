//! `eddyline status`: what a running service has firing, how it is doing, and why.

use serde_json::{Value, json};

use crate::console_client::{ConsoleClient, print, shown};
use crate::failure::Failure;
use crate::flags::Form;

const EXAMPLES: &str = "\
Examples:
  eddyline status --console 8090
  eddyline status --console 8090 cellar --why
  eddyline status --console 8090 cellar --why --at '2026-03-02 14:05'
  eddyline status --console 8090 cellar --recording > cellar.jsonl";

/// Show what a running service has firing, and why
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("history"))]
pub struct Args {
    /// Only this key: a value of GROUP BY, or several with commas
    key: Option<String>,

    #[command(flatten)]
    console: ConsoleClient,

    /// Only this output stream
    #[arg(long)]
    stream: Option<String>,

    /// Explain why the key's rules have fired, or why they have not
    #[arg(long, group = "history")]
    why: bool,

    /// Print the key's history as a recording
    #[arg(long, group = "history", conflicts_with = "format")]
    recording: bool,

    /// Print a link that opens the key's history in the playground
    #[arg(long, group = "history", conflicts_with = "format")]
    link: bool,

    /// Take the history only up to TIME [default: now]
    #[arg(long, value_name = "TIME", requires = "history")]
    at: Option<String>,

    /// How to print the status or the explanation
    #[arg(long, value_enum, default_value_t = Form::Text)]
    format: Form,
}

pub fn run(Args { key, console, stream, why, recording, link, at, format }: Args) -> Result<(), Failure> {
    let is_text = matches!(format, Form::Text);
    let format = (why && is_text).then_some("text");
    let query = [("key", key.as_deref()), ("stream", stream.as_deref()), ("at", at.as_deref()), ("format", format)];
    if why || recording {
        return print(&console.get(if why { "explain" } else { "recording" }, &query)?);
    }
    if link {
        return print(&(shown(&console.parse(&console.get("link", &query)?)?["link"]) + "\n"));
    }
    let alerts = console.parse(&console.get("alerts", &query)?)?;
    let health = console.parse(&console.get("health", &[])?)?;
    print(&if is_text {
        describe(&alerts, &health)
    } else {
        format!("{}\n", json!({ "alerts": alerts, "health": health }))
    })
}

fn describe(alerts: &Value, health: &Value) -> String {
    let total = &alerts["total"];
    let mut text = format!("{} firing, {} pending\n", shown(&total["firing"]), shown(&total["pending"]));
    let name = |it: &Value| format!("{} {}", shown(&it["stream"]), shown(&it["key"])).trim().to_owned();
    let mut section = |title: &str, items: &Value, total: Option<u64>, line: &dyn Fn(&Value) -> String| {
        let items = items.as_array().map_or(&[][..], Vec::as_slice);
        text.extend((!items.is_empty()).then(|| format!("\n{title}\n")));
        text.extend(items.iter().map(|item| format!("  {}\n", line(item))));
        let more = total.unwrap_or(0).saturating_sub(items.len() as u64);
        text.extend((more > 0).then(|| format!("  and {more} more\n")));
    };
    section("Firing", &alerts["firing"], total["firing"].as_u64(), &|alert| {
        let values = alert["values"].as_object().into_iter().flatten();
        let values: Vec<_> = values
            .map(|(name, value)| format!("{} = {}", shown(&json!(name)), shown(&json!(value.to_string()))))
            .collect();
        let mut line = format!("{}, since {}: {}", name(alert), shown(&alert["since"]), values.join(", "));
        for (verb, action) in [("acknowledged", &alert["acknowledgement"]), ("silenced", &alert["silence"])] {
            line.extend(action.is_object().then(|| format!("\n    {verb}{}", particulars(action))));
        }
        line
    });
    section("Pending", &alerts["pending"], total["pending"].as_u64(), &|alert| {
        format!("{}, since {}, fires at {}", name(alert), shown(&alert["since"]), shown(&alert["due"]))
    });
    section("Silences", &alerts["silences"], None, &|silence| name(silence) + &particulars(silence));
    let state = |it: &Value| format!("{} is {}", shown(&it["url"]), if it["up"] == true { "up" } else { "DOWN" });
    section("Sources", &health["sources"], None, &|source| {
        format!("{}; {}", state(source), counts(source, &["messages", "losses"]))
    });
    section("Sinks", &health["sinks"], None, &|sink| {
        format!("{}{}; {}", state(sink), part(": ", &sink["failure"]), counts(sink, &["sent", "waiting", "refused"]))
    });
    text += &format!("\n{}\n", counts(health, &["events", "late", "rejected", "spooled", "rows", "corrections"]));
    text.extend(
        (health["rules_current"] == false).then_some("The file of rules was refused, so old rules are running.\n"),
    );
    text.extend((health["input_held_back"] == true).then_some("A full queue holds the input back.\n"));
    text
}

fn counts(of: &Value, names: &[&str]) -> String {
    names.iter().map(|name| format!("{name} {}", shown(&of[name]))).collect::<Vec<_>>().join(", ")
}

/// Who took an action, until when and why, as far as that is known.
pub fn particulars(action: &Value) -> String {
    [(" by ", "author"), (" until ", "ends"), (": ", "note")].map(|(lead, name)| part(lead, &action[name])).concat()
}

fn part(lead: &str, value: &Value) -> String {
    if value.is_null() { String::new() } else { format!("{lead}{}", shown(value)) }
}
