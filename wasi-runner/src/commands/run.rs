//! `eddyline run`: rules over files, a pipe or brokers.

use std::path::PathBuf;

use eddyline_connectors::files::{Inputs, Tally, Unnamed, listed, names};
use eddyline_core::{Rules, Stats};
use eddyline_formats::parse_instant;
use eddyline_host::Runtime;
use eddyline_types::names::near_miss;
use eddyline_types::wording::{counted, printable};

use crate::experiment_arg;
use crate::failure::Failure;
use crate::flags::InputFlags;
use crate::flags::RowFlags;
use crate::flags::{EngineFlags, Settings};
use crate::live::{self, Ending, LiveFlags};
use crate::parallel;
use crate::pump::{Engines, pump};

const EXAMPLES: &str = "\
Examples:
  eddyline run rules.ccl log.csv
  eddyline run rules.ccl reading=jan.csv reading=feb.csv.gz site=sites.csv --zone Europe/Berlin
  tail -f log.jsonl | eddyline run rules.ccl --max-delay 5s
  eddyline run rules.ccl log.csv unit=sqlite:plant.db --to hourly=sqlite:plant.db
  eddyline run rules.ccl 'reading=mqtt://localhost/sensors/+' --to sqlite:rows.db --state state

DATA may also be a broker (mqtt://, amqp://, zmq://), TABLE=sqlite:FILE, or a recording.
`eddyline inspect FILE` shows how a file is read.";

/// Run rules over CSV or JSON, from files, stdin or brokers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file of rules, or a recording to replay with its own
    rules: PathBuf,

    #[command(flatten)]
    rows: RowFlags,

    #[command(flatten)]
    settings: Settings,

    /// After the last event, run the clock on to TIME, so that holds and absences can complete
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,

    /// Name the input events behind each row, in `_members`
    #[arg(long)]
    members: bool,

    /// Share the keys out among N threads; the rows are the same
    #[arg(long, short, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,

    #[command(flatten)]
    engine: EngineFlags,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    live: LiveFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    if let Some(name) = experiment_arg::in_place_of_rules(&args.rules) {
        let name = if name.len() > 80 { "LINK" } else { name };
        return Err(Failure::usage(format!(
            "{name} is an experiment, which has its own events: use `eddyline simulate {name}`. `run` takes a file of rules"
        )));
    }
    let until = args.until.as_deref().map(|text| {
        parse_instant(text, &args.input.read.settings()?).map_err(|error| Failure::usage(error).context("--until"))
    });
    let until = until.transpose()?;
    let mut options = args.settings.options();
    options.members = args.members;
    let Args { rules, input, rows, engine, live, .. } = &args;
    let request = live::Request { rules, options, until_us: until, input, rows, engine, live };
    request.check_files()?;
    let is_live = request.is_live()?;
    if args.jobs > 1 && (is_live || engine.runtime == Runtime::Wasi) {
        return Err(Failure::usage(
            "`--jobs` is for a native run from files or stdin to printed rows, with no broker, sink, state or recording",
        ));
    }
    if is_live {
        return live::run(&request).and_then(conclude);
    }
    let mut inputs = Inputs::open(&args.rules, &args.input.data()?, request.options, Unnamed::ReadStdin)?;
    inputs.warn();
    let rules = inputs.rules.clone();
    let mut writer = args.rows.options().open(&rules)?;
    let (mut engines, mut feed): (Box<dyn Engines>, _) = if args.jobs > 1 {
        let (crew, feed) = parallel::start(inputs, args.engine.strategy, args.jobs, &mut writer)?;
        (Box::new(crew), feed)
    } else {
        let mut session = args.engine.start()?;
        session.open(&rules, args.engine.strategy)?;
        inputs.read_tables()?.iter().try_for_each(|(table, rows)| session.load_table(table, rows))?;
        let feed = inputs.start()?;
        (Box::new(session), feed)
    };
    pump(&mut feed, &mut *engines, &mut writer, until)?;
    let stats = engines.into_stats()?;
    let tally = feed.finish()?;
    note!("{}", summary(&rules, &stats, &tally, writer.finish()?).join(", "));
    Ok(())
}

fn conclude(Ending { rules, mut stats, status, tally, outcome }: Ending) -> Result<(), Failure> {
    let (events, rows) = (status.progress.events, status.progress.rows);
    // Only an input that has ended leaves anything pending.
    stats.pending = if status.progress.ended { stats.pending } else { 0 };
    let mut parts = summary(&rules, &stats, &Tally { events, ..tally.unwrap_or_default() }, rows);
    parts.extend(status.message_counts().chain(status.sink_counts()));
    note!("{}", parts.join(", "));
    outcome
}

/// Gives the last warnings, and the parts of the closing line.
fn summary(rules: &Rules, stats: &Stats, tally: &Tally, rows: u64) -> Vec<String> {
    for field in stats.unseen_fields.iter().filter(|_| tally.events > 0) {
        let meant = near_miss(field, tally.columns.iter().map(String::as_str)).filter(|meant| meant != field);
        let help = meant.map(|meant| format!("; did you mean `{}`?", printable(meant))).unwrap_or_default();
        note!("warning: `{}` never appeared in the data, and was null throughout{help}", printable(field));
    }
    if stats.unrouted > 0 {
        let (events, inputs) = (counted(stats.unrouted, "event"), listed(names(rules.inputs())));
        note!(
            "warning: the `_stream` of {events} is not among {}; `STREAM=PATH` sends a whole file to one stream",
            printable(&inputs)
        );
    }
    if stats.overflows > 0 {
        note!("warning: {} gave null", counted(stats.overflows, "INTEGER overflow"));
    }
    let mut parts = vec![counted(tally.events, "event"), counted(rows, "row")];
    parts.extend(tally.losses());
    if stats.pending > 0 {
        parts.push(format!("{} pending (`--until TIME` runs the clock on)", stats.pending));
    }
    parts
}
