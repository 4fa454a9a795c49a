//! `eddyline simulate`: runs an experiment once and prints its complex events.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::slice;

use eddyline_connectors::output::{OutputFile, RowWriter};
use eddyline_connectors::overwrite;
use eddyline_core::{Text, Value};
use eddyline_lab::sim::Status;
use eddyline_service::Load;
use eddyline_types::value::Json;

use crate::experiment_arg;
use crate::failure::Failure;
use crate::flags::LoadFlags;
use crate::flags::{EngineFlags, Settings, parse_count};
use crate::flags::{RowFlags, text_file};

const EVENTS_PER_STEP: usize = 4096;

const EXAMPLES: &str = "\
Parameters (`eddyline link EXPERIMENT --toml` shows the values and the rules):
  the network     sensors, iterations, read_period, qos, keepalive, room_temp, temp_growth, margin
  its rules       max_temperature, max_timeout, max_margin, ideal_temperature
  the generator   sensors, events, period_ms, min_value, max_value, decimals

Examples:
  eddyline simulate base
  eddyline simulate mcu --set sensors=100 --seed 7 --tickets tickets.csv
  eddyline simulate base --events - | eddyline run rules.ccl -     the network's events, for other rules
  eddyline simulate base --to mqtt://localhost/sim --rate 1000     the network as a load generator
  eddyline simulate 'http://localhost:8080/#v1.…' --runtime wasi   a link from the playground";

/// Run an experiment in virtual time and print its complex events
///
/// In the sensor network the loop is closed: the rules' rows cool the room, stretch the keepalive and narrow the
/// margin. The summary on stderr ends with the digest of the rows, which is the same for both strategies, on both
/// runtimes and in the playground.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("output", |it| it.help("Write the rows to FILE, which is replaced only if the run succeeds")))]
pub struct Args {
    #[arg(help = experiment_arg::HELP)]
    experiment: String,

    #[command(flatten)]
    settings: Settings,

    /// The seed of the network or the generator
    #[arg(long, value_name = "N", value_parser = parse_count)]
    seed: Option<u64>,

    /// Write the input events, for `eddyline run`: JSON Lines, or CSV if FILE ends in .csv; - prints them in place of the rows
    #[arg(long, value_name = "FILE", value_parser = text_file())]
    events: Option<PathBuf>,

    /// Write a ticket for each input and complex event, in the same way
    #[arg(long, value_name = "FILE", value_parser = text_file())]
    tickets: Option<PathBuf>,

    /// Also print the rows of streams that the experiment only charts, such as `expectation`
    #[arg(long)]
    charted: bool,

    #[command(flatten)]
    rows: RowFlags,

    #[command(flatten)]
    engine: EngineFlags,

    #[command(flatten)]
    load: LoadFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let logs = [("--events", &args.events), ("--tickets", &args.tickets), ("--output", &args.rows.output)];
    let experiment_file = experiment_arg::files(slice::from_ref(&args.experiment));
    overwrite::refuse(experiment_file.chain(args.load.to.iter().map(Path::new)), &logs)?;
    let experiment = experiment_arg::changed(&args.experiment, &args.settings.set, args.seed)?;
    let limits = args.settings.limits();
    let setup = experiment_arg::setup(&experiment, limits, &args.experiment)?;

    let printed = |stream: &str| args.charted || experiment.counts(stream);
    let displaced = args.rows.output.is_none() && logs.iter().any(|(_, path)| path.as_deref() == Some(Path::new("-")));
    let mut rows = (!displaced).then(|| RowWriter::create(&args.rows.options())).transpose()?;
    rows.iter_mut().for_each(|rows| rows.adopt(setup.rules(), &printed));
    let mut events = args.events.as_deref().map(Log::create).transpose()?;
    let mut tickets = args.tickets.as_deref().map(Log::create).transpose()?;
    let mut load = Load::open(&args.load.to, args.load.pace(), setup.rules())?;

    let mut session = args.engine.start()?;
    session.play(&experiment, limits, args.engine.strategy)?;
    let mut counts = BTreeMap::<(bool, Text), u64>::new();
    let status = loop {
        let step = session.step(EVENTS_PER_STEP)?;
        step.tickets.iter().for_each(|ticket| *counts.entry((ticket.complex, ticket.kind.clone())).or_default() += 1);
        if let Some(log) = &mut events {
            step.event_records(setup.rules()).try_for_each(|record| log.write(record))?;
        }
        if let Some(load) = &mut load {
            step.event_records(setup.rules()).try_for_each(|record| load.add(record))?;
            load.flush()?;
        }
        if let Some(log) = &mut tickets {
            step.tickets.iter().try_for_each(|ticket| log.write(ticket.record()))?;
        }
        if let Some(rows) = &mut rows {
            step.outputs.iter().for_each(|output| rows.write(output));
            rows.send(false)?;
        }
        if step.status.done {
            break step.status;
        }
    };
    rows.map(|rows| rows.finish()).transpose()?;
    [events, tickets].into_iter().flatten().try_for_each(|log| log.file.commit())?;
    note!("{}", eddyline_types::wording::printable(&summary(status, setup.span().0, &counts)));
    Ok(())
}

fn summary(status: Status, start_us: i64, counts: &BTreeMap<(bool, Text), u64>) -> String {
    let kinds = |complex: bool| {
        let kinds = counts.iter().filter(|((is_complex, _), _)| *is_complex == complex);
        let kinds: Vec<String> = kinds.map(|((_, kind), count)| format!("{count} {kind}")).collect();
        if kinds.len() > 1 { format!(" ({})", kinds.join(", ")) } else { String::new() }
    };
    let Status { consumed, produced, digest, .. } = status;
    let seconds = Value::Interval(status.time_us - start_us);
    format!(
        "consumed {consumed}{}, produced {produced}{} in {seconds} s of virtual time; digest {digest}",
        kinds(false),
        kinds(true)
    )
}

/// A file of records that all have the same fields.
struct Log {
    file: OutputFile,
    csv: bool,
    started: bool,
}

impl Log {
    fn create(path: &Path) -> Result<Log, Failure> {
        let csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        Ok(Log { file: OutputFile::create(path)?, csv, started: false })
    }

    fn write(&mut self, mut record: Vec<(Text, Value)>) -> Result<(), Failure> {
        let mut line = String::new();
        if !self.csv {
            record.retain(|(_, value)| !value.is_null());
            line = format!("{}\n", Json(&Value::Record(record.into())));
        } else {
            if !std::mem::replace(&mut self.started, true) {
                eddyline_formats::write_csv_record(&mut line, record.iter().map(|(name, _)| Value::Text(name.clone())));
            }
            eddyline_formats::write_csv_record(&mut line, record.into_iter().map(|(_, value)| value));
        }
        Ok(self.file.write_all(line.as_bytes()).map_err(|error| self.file.failure(error))?)
    }
}
