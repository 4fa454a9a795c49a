//! `eddyline explain`: why rules gave a row at some time, or why they did not.

use std::io::Write;
use std::path::{Path, PathBuf};

use eddyline_connectors::files::Replay;
use eddyline_connectors::files::{Inputs, Next, Stream, Unnamed, tell_warnings};
use eddyline_connectors::output::OutputFile;
use eddyline_connectors::overwrite;
use eddyline_core::Rules;
use eddyline_explain::{Explainer, Explanation, Focus, Question};
use eddyline_formats::parse_instant;
use eddyline_lab::experiment::Experiment;

use crate::experiment_arg;
use crate::failure::Failure;
use crate::flags::InputFlags;
use crate::flags::{Form, Settings};

const EXAMPLES: &str = "\
Examples:
  eddyline explain rules.ccl log.csv --at '2026-03-02 14:05' --key cellar
  eddyline explain rules.ccl log.csv --at 2026-03-02T14:05:00Z --format json
  eddyline explain rules.ccl log.csv --at '2026-03-02 14:05' --row 2
  eddyline explain day.jsonl --at '2026-03-02 14:05'
  eddyline explain base --at 30

To learn why a row came out, give its `_time`.";

/// Show why rules fired at some time, or why they did not
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file of rules, a recording, or an experiment with its own events: a preset, a TOML file or a link
    rules: PathBuf,

    /// The time to explain, once all its events and deadlines have run
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    at: String,

    /// The group to explain: a value of GROUP BY or of a pattern's ON, or several with commas
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,

    /// The one row to explain: the Nth that a run gives at that time, with its stream if there are several
    #[arg(long, value_name = "[STREAM:]N", value_parser = parse_row, conflicts_with_all = ["key", "event"])]
    row: Option<(Option<String>, u64)>,

    /// The one event to explain, by its number, of several at that time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    event: Option<u64>,

    /// The --until of the run to explain
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,

    /// How many rows of a window or a group, or attempts of a pattern, to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    rows: u32,

    /// How to print the explanation
    #[arg(long, value_enum, default_value_t = Form::Text)]
    format: Form,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten)]
    input: InputFlags,
}

fn parse_row(text: &str) -> Result<(Option<String>, u64), &'static str> {
    let (stream, number) = text.rsplit_once(':').map_or((None, text), |(stream, number)| (Some(stream.into()), number));
    let number = number.parse().ok().filter(|&number| number > 0);
    Ok((stream, number.ok_or("give a number from 1, as in `2` or `too_warm:2`")?))
}

fn instant(flag: &'static str, text: &str, settings: &eddyline_formats::Settings) -> Result<i64, Failure> {
    parse_instant(text, settings).map_err(|error| Failure::usage(error).context(flag))
}

pub fn run(args: Args) -> Result<(), Failure> {
    overwrite::refuse(
        args.input.data.iter().chain([&args.rules]).map(PathBuf::as_path),
        &[("--rejects", &args.input.rejects)],
    )?;
    let explanation = if let Some(replay) = Replay::open(&args.rules, &args.input.data()?, &args.settings.options())? {
        args.of_experiment(experiment_arg::of_recording(replay)?, &args.rules.to_string_lossy())?
    } else if let Some(argument) = experiment_arg::in_place_of_rules(&args.rules) {
        experiment_arg::refuse_data(&args.input.data)?;
        args.of_experiment(experiment_arg::changed(argument, &args.settings.set, None)?, argument)?
    } else {
        args.of_data()?
    };
    let mut out = OutputFile::create(Path::new("-"))?;
    let written = match args.format {
        Form::Text => write!(out, "{explanation}"),
        Form::Json => serde_json::to_writer(&mut out, &explanation).map_err(Into::into).and_then(|()| writeln!(out)),
    };
    written.map_err(|error| out.failure(error))?;
    Ok(out.commit()?)
}

impl Args {
    fn question(&self, time_us: i64, rules: &Rules) -> Result<Question, Failure> {
        let focus = match (&self.row, rules.outputs()) {
            (None, _) => self.event.map_or(Focus::Instant, Focus::Event),
            (Some((Some(stream), number)), _) => Focus::Row { stream: stream.clone(), number: *number },
            (Some((None, number)), [only]) => Focus::Row { stream: only.name.clone(), number: *number },
            (Some((None, number)), _) => {
                let stream = rules.queries().last().map_or("STREAM", |query| &query.target);
                return Err(Failure::usage(format!("say which stream's row, as in `--row {stream}:{number}`")));
            }
        };
        Ok(Question { time_us, key: self.key.clone(), focus, most_rows: self.rows as usize })
    }

    fn of_data(&self) -> Result<Explanation, Failure> {
        let settings = self.input.read.settings()?;
        let time_us = instant("--at", &self.at, &settings)?;
        let until_us = self.until.as_deref().map(|text| instant("--until", text, &settings)).transpose()?;
        let mut inputs = Inputs::open(&self.rules, &self.input.data()?, self.settings.options(), Unnamed::ReadStdin)?;
        tell_warnings(&inputs.rules, &inputs.name, Stream::Finite);
        let unfed = inputs
            .unfed()
            .into_iter()
            .map(|name| format!("No data is given for `{name}`; name it with `{name}=PATH`."));
        let unfed: Vec<String> = unfed.collect();
        let mut explainer = Explainer::new(&inputs.rules, self.question(time_us, &inputs.rules)?)?;
        until_us.into_iter().for_each(|until_us| explainer.run_until(until_us));
        inputs.read_tables()?.iter().try_for_each(|(table, rows)| explainer.load_table(table, rows))?;
        let mut feed = inputs.start()?;
        loop {
            match feed.step()? {
                // A file of rejects is whole only if the data is read to its end.
                Next::Events if !explainer.push(feed.batch())? && self.input.rejects.is_none() => break,
                Next::Events | Next::Idle => {}
                Next::End => break,
            }
        }
        let tally = feed.finish()?;
        let mut explanation = explainer.finish()?;
        explanation.notes.extend(unfed);
        explanation.notes.extend(tally.losses().map(|loss| format!("Of the rows read: {loss}.")));
        Ok(explanation)
    }

    fn of_experiment(&self, mut experiment: Experiment, argument: &str) -> Result<Explanation, Failure> {
        if self.until.is_some() {
            return Err(Failure::usage(
                "`--until` is for rules and data; an experiment or a recording has its own end",
            ));
        }
        let mut settings = self.input.read.settings()?;
        experiment.zone = settings.zone.or(experiment.zone);
        settings.zone = experiment.zone.clone();
        let time_us = instant("--at", &self.at, &settings)?;
        let setup = experiment_arg::setup(&experiment, self.settings.limits(), argument)?;
        let question = self.question(time_us, setup.rules())?;
        eddyline_lab::sim::explain(&setup, question)
            .map_err(|error| experiment_arg::failure(error, &experiment, argument))
    }
}
