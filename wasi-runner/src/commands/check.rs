//! `eddyline check`: what is wrong with rules, and with their data, without running them.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;

use eddyline_core::formats::{counted, printable};
use eddyline_core::names::{Name, near_miss};
use eddyline_core::value::Json;
use eddyline_core::{Rules, StreamInfo, Type};

use crate::failure::Failure;
use crate::flags::Settings;
use crate::input::{InputFlags, Inputs, Step, Tally, Unnamed, listed};

const EXAMPLES: &str = "\
Examples:
  eddyline check rules.ccl            syntax, names and types, as far as the rules declare them
  eddyline check rules.ccl log.csv    also that the log has each field, and that its rows can be read";

/// Check rules, and their fields against data, without running them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file of rules
    rules: PathBuf,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    input: InputFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let inputs = Inputs::open(&args.rules, &args.input, args.settings.options(), Unnamed::ReadNothing)?;
    let rules = inputs.rules.clone();
    inputs.rules_file.tell_warnings(&rules);
    let unfed: Vec<String> = inputs.unfed().into_iter().map(String::from).collect();
    let mut feed = inputs.start(|_, _| Ok(()))?;
    while feed.step()? != Step::End {}
    let tally = feed.finish()?;
    io::stdout().write_all(outline(&rules).as_bytes()).map_err(|error| Failure::io("cannot write stdout", error))?;
    for stream in
        rules.inputs().iter().chain(rules.tables()).filter(|stream| !stream.checked && !stream.fields.is_empty())
    {
        if unfed.contains(&stream.name) {
            let fields = listed(stream.fields.iter().map(|field| field.name.as_str()));
            let note = format!(
                "the fields of `{}` are not checked, since it has no schema and no data: {fields}",
                stream.name
            );
            note!("note: {}", printable(&note));
        } else {
            warn_of_missing_fields(stream, &tally);
        }
    }
    let mut parts = vec![format!("the rules are sound, with {}", counted(rules.warnings().len() as u64, "warning"))];
    if !args.input.data.is_empty() {
        parts.push(format!("{} read", counted(tally.events, "event")));
        parts.extend(tally.losses());
    }
    note!("{}", parts.join("; "));
    Ok(())
}

/// JSON has no header, so a field is missing only if no row has it.
fn warn_of_missing_fields(stream: &StreamInfo, tally: &Tally) {
    let columns = || tally.columns.iter().map(String::as_str);
    for field in &stream.fields {
        if (Name { text: field.name.clone(), quoted: field.quoted }).find(columns()).is_none() {
            let help =
                near_miss(&field.name, columns()).map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
            note!(
                "warning: {}",
                printable(&format!("`{}` never appears in the data, and would be null throughout{help}", field.name))
            );
        }
    }
}

/// A line for each parameter, input, table and output.
fn outline(rules: &Rules) -> String {
    let mut text = String::new();
    for parameter in rules.parameters() {
        let _ = writeln!(text, "parameter  {} = {}", printable(&parameter.name), Json(&parameter.value));
    }
    for (role, streams) in [("input", rules.inputs()), ("table", rules.tables()), ("output", rules.outputs())] {
        for stream in streams {
            let fields = stream.fields.iter().map(|field| match field.kind {
                Type::Any => field.name.to_string(),
                kind => format!("{} {kind}", field.name),
            });
            let fields: Vec<String> = fields.chain(stream.open.then(|| "…".into())).collect();
            let _ = writeln!(text, "{role:<9}  {}", printable(&format!("{} ({})", stream.name, fields.join(", "))));
        }
    }
    text
}
