//! `eddyline tune`: the values of rules' parameters that best catch some incidents.

use std::io::Write;
use std::path::{Path, PathBuf};

use eddyline_connectors::files::Whole;
use eddyline_connectors::output::OutputFile;
use eddyline_connectors::overwrite;
use eddyline_core::Value;
use eddyline_core::learn::{Candidate, Score, TuneOptions, Tuned, tune};
use eddyline_lab::results::table::Table;
use eddyline_types::time::{parse_duration, seconds};
use eddyline_types::wording::{counted, printable};

use super::learn::size;
use crate::failure::Failure;
use crate::flags::{Form, InputFlags, LabelFlags, Settings, assignment};
use crate::searching::search;

const EXAMPLES: &str = "\
Examples:
  eddyline tune rules.ccl log.csv --labels incidents.csv
  eddyline tune rules.ccl log.csv --labels incidents.csv --range limit_c=5..10 --set minutes=15

Each parameter that has a RANGE is searched, unless --set gives it a value.";

/// Find the parameters with which rules best catch some incidents
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file of rules, or a recording
    rules: PathBuf,

    #[command(flatten)]
    labels: LabelFlags,

    /// Search a parameter over this range, in place of its RANGE; may be repeated
    #[arg(long, value_name = "NAME=LOW..HIGH", value_parser = parse_range)]
    range: Vec<(String, (f64, f64))>,

    /// An output whose rows are alarms; may be repeated [default: those with alerts, or else all]
    #[arg(long, value_name = "NAME")]
    stream: Vec<String>,

    /// How many settings to try, at most
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u32).range(1..=20_000))]
    trials: u32,

    /// How to print the result
    #[arg(long, value_enum, default_value_t = Form::Text)]
    format: Form,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    input: InputFlags,
}

fn parse_range(text: &str) -> Result<(String, (f64, f64)), String> {
    let (name, range) = assignment(text, "limit_c=5..10")?;
    let end = |text: &str| text.trim().parse().ok().or_else(|| parse_duration(text).ok().map(seconds));
    let ends = range.split_once("..").and_then(|(low, high)| end(low).zip(end(high))).filter(|(low, high)| low < high);
    Ok((name.into(), ends.ok_or("write two numbers or durations, the lower first, as in `5..10` or `1m..1h`")?))
}

pub fn run(args: Args) -> Result<(), Failure> {
    let inputs = args.input.data.iter().chain(&args.labels.labels).chain([&args.rules]).map(PathBuf::as_path);
    overwrite::refuse(inputs, &[("--rejects", &args.input.rejects)])?;
    let data = args.input.data()?;
    let Whole { rules, tables, events } =
        Whole::read(&args.rules, &data, args.settings.options(), &args.labels.fields())?;
    let history = args.labels.history(events, &data.read)?;
    let mut options = TuneOptions::default();
    (options.ranges, options.streams, options.trials) = (args.range, args.stream, args.trials as usize);
    let (tuned, ending) = search(tune(&history, &rules, &tables, &options), &format!("tuning on {}", size(&history)))?;
    tuned.notes.iter().for_each(|note| log::warn!("{note}"));

    let mut out = OutputFile::create(Path::new("-"))?;
    let written = match args.format {
        Form::Text => out.write_all(report(&tuned).as_bytes()),
        Form::Json => serde_json::to_writer(&mut out, &tuned).map_err(Into::into).and_then(|()| writeln!(out)),
    };
    written.map_err(|error| out.failure(error))?;
    out.commit()?;
    ending
}

fn report(tuned: &Tuned) -> String {
    let tried = counted(tuned.trials as u64, "setting");
    let tables = match tuned.held_out_from_us.map(Value::Time) {
        Some(from) => {
            table(&format!("Tuned on the events before {from}, by trying {tried}"), tuned, |it| Some(&it.training))
                + &table("Judged on the events from then on, which the search did not see", tuned, |it| {
                    it.held_out.as_ref()
                })
        }
        None => table(
            &format!("Tuned on all events, by trying {tried}. With one incident, none can be held out to judge by"),
            tuned,
            |it| Some(&it.training),
        ),
    };
    let flags: String =
        tuned.best.parameters.iter().map(|(name, value)| format!(" --set {name}={}", Value::float(*value))).collect();
    format!("{tables}Best:{}\n", printable(&flags))
}

fn table(title: &str, tuned: &Tuned, score_of: impl Fn(&Candidate) -> Option<&Score>) -> String {
    let names = tuned.best.parameters.iter().map(|(name, _)| name.as_str());
    let headings: Vec<&str> = names.chain(["caught", "false alarms", "median delay", "F1", "events right"]).collect();
    let mut table = Table::new(title, &[""], &headings);
    let others = tuned.trade_offs.iter().map(|candidate| ("trade-off", candidate));
    for (name, candidate) in [("best", &tuned.best), ("current", &tuned.current)].into_iter().chain(others) {
        let Some(score) = score_of(candidate) else { continue };
        let values = candidate.parameters.iter().map(|(_, value)| Value::float(*value).to_string());
        table.row([name.into()].into_iter().chain(values).chain([
            format!("{} of {}", score.caught(), score.delays_us.len()),
            score.false_alarms.len().to_string(),
            score.delay_text(),
            format!("{:.2}", score.f1()),
            format!("{:.1}%", 100.0 * score.events.accuracy()),
        ]));
    }
    table.to_string()
}
