//! The guest's own command line, for any WASI runtime: `bench` and `simulate`, with no host to help.

use std::io::{self, BufWriter, IsTerminal, Read, Write};

use eddyline_engine::Strategy;
use eddyline_formats::decode_text;
use eddyline_lab::experiment::{self, Experiment};
use eddyline_lab::protocol::Client;
use eddyline_lab::protocol::trials::{Method, shuffled};
use eddyline_lab::results::text::Tables;
use eddyline_lab::results::{Cell, Named, Report};
use eddyline_lab::sim::{Player, Setup};
use eddyline_types::Value;
use eddyline_types::wording::printable;
use lexopt::prelude::{Long, Short, ValueExt};

use crate::{Failure, server};

const HELP: &str = "\
Eddyline's engine as a WASI command.

Usage: wasmtime run eddyline.wasm [bench | simulate] [EXPERIMENT] [OPTIONS]

  bench       Race reactive against iterative over the experiment's sweep (the default)
  simulate    Print the experiment's complex events as JSON Lines

EXPERIMENT is a preset or a link. Without one, a TOML file or a link is read from stdin.

Options:
  --set NAME=VALUE      Give a parameter, or `seed`, a value
  --strategy STRATEGY   Run only reactive, or only iterative
  --sweep NAME=VALUES   bench: try a list (1,5,20) or a range (10..1000:x10)
  --runs N              bench: timed trials for each cell
  --budget ROWS         bench: the rows that iterative may touch in one replay
  --rate N              bench: measure response time at N arrivals a second
  --json                bench: print the result file in place of the tables
";

#[derive(Default)]
struct Arguments {
    help: bool,
    simulate: bool,
    experiment: Option<String>,
    set: Vec<(String, Value)>,
    sweep: Vec<String>,
    strategy: Option<Strategy>,
    method: Method,
    json: bool,
}

impl Arguments {
    fn parse() -> Result<Arguments, lexopt::Error> {
        let (mut parser, mut arguments) = (lexopt::Parser::from_env(), Arguments::default());
        while let Some(argument) = parser.next()? {
            match argument {
                Short('h') | Long("help") => arguments.help = true,
                Long("set") => arguments.set.push(parser.value()?.parse_with(setting)?),
                Long("sweep") => arguments.sweep.push(parser.value()?.string()?),
                Long("strategy") => arguments.strategy = Some(parser.value()?.parse()?),
                Long("runs") => arguments.method.runs = parser.value()?.parse::<std::num::NonZeroU32>()?.get(),
                Long("budget") => arguments.method.budget = parser.value()?.parse_with(positive)? as u64,
                Long("rate") => arguments.method.rate = Some(parser.value()?.parse_with(positive)?),
                Long("json") => arguments.json = true,
                lexopt::Arg::Value(word) if word == "bench" || word == "simulate" => {
                    arguments.simulate = word == "simulate"
                }
                lexopt::Arg::Value(word) if arguments.experiment.is_none() => {
                    arguments.experiment = Some(word.string()?)
                }
                other => return Err(other.unexpected()),
            }
        }
        Ok(arguments)
    }

    fn experiment(&self) -> Result<Experiment, Failure> {
        let text = match self.experiment.as_deref() {
            Some(file) if file.ends_with(".toml") => {
                return Err(Failure::Usage(format!("the guest opens no files; give it as `< {}`", printable(file))));
            }
            None | Some("-") => {
                let mut bytes = Vec::new();
                io::stdin().read_to_end(&mut bytes)?;
                decode_text(&bytes).map_err(|error| Failure::Data(error.to_string()))?
            }
            Some(text) => text.to_owned(),
        };
        let mut experiment = Experiment::parse(&text)?;
        self.set.iter().try_for_each(|(name, value)| experiment.set(name, value.clone()))?;
        self.sweep.iter().try_for_each(|axis| experiment.sweep.add(axis))?;
        Ok(experiment)
    }
}

fn setting(text: &str) -> Result<(String, Value), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), Value::infer(value))).ok_or("write NAME=VALUE")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x: &f64| x.is_finite() && *x > 0.0).ok_or("write a number above 0")
}

pub fn run() -> Result<(), Failure> {
    let arguments = Arguments::parse().map_err(|error| Failure::Usage(format!("{error}; see --help")))?;
    let mut stdout = BufWriter::new(io::stdout().lock());
    let outcome = if arguments.help || (arguments.experiment.is_none() && io::stdin().is_terminal()) {
        Ok(stdout.write_all(HELP.as_bytes())?)
    } else if arguments.simulate {
        simulate(&arguments.experiment()?, arguments.strategy.unwrap_or_default(), &mut stdout)
    } else {
        bench(arguments.experiment()?, &arguments, &mut stdout)
    };
    stdout.flush()?;
    outcome
}

/// Compiles an experiment and reads its data. A fault in the rules is shown under its line.
fn set_up(experiment: &Experiment) -> Result<Setup, Failure> {
    Setup::new(experiment).map_err(|error| match error {
        experiment::Error::Rules(diagnostic) => Failure::Usage(diagnostic.render(&experiment.rules, "rules")),
        other => other.into(),
    })
}

fn warn(setup: &Setup) -> io::Result<()> {
    setup.warnings().iter().try_for_each(|warning| writeln!(io::stderr(), "warning: {}", printable(warning)))
}

fn simulate(experiment: &Experiment, strategy: Strategy, out: &mut impl Write) -> Result<(), Failure> {
    let setup = set_up(experiment)?;
    warn(&setup)?;
    let mut player = Player::start(&setup, strategy)?;
    while !player.status().done {
        for output in player.step(4096)?.outputs {
            output.rows().filter(|row| experiment.counts(row.stream())).try_for_each(|row| writeln!(out, "{row}"))?;
        }
    }
    let status = player.status();
    out.flush()?;
    Ok(writeln!(io::stderr(), "{} consumed, {} produced, digest {}", status.consumed, status.produced, status.digest)?)
}

fn bench(experiment: Experiment, arguments: &Arguments, out: &mut impl Write) -> Result<(), Failure> {
    let preset = arguments.experiment.as_deref().filter(|name| Experiment::preset(name).is_some());
    let name = preset.unwrap_or("experiment");
    let strategies = arguments.strategy.map(|strategy| vec![strategy]).or_else(|| experiment.sweep.strategies());
    let strategies = strategies.unwrap_or(Strategy::ALL.into());
    let mut groups: Vec<Vec<Cell>> = Vec::new();
    for point in experiment.points()? {
        let fixed = experiment.at(&point)?;
        let setup = set_up(&fixed)?;
        if groups.is_empty() {
            warn(&setup)?;
        }
        groups.push(
            strategies.iter().map(|&strategy| Cell::new(name, &fixed, point.clone(), strategy, "wasi")).collect(),
        );
    }
    for index in shuffled(groups.len(), 0) {
        let fixed = experiment.at(&groups[index][0].point)?;
        arguments.method.measure(&fixed, &mut groups[index], index as u64, |_| Ok(Client::new(server())), || ());
    }

    let mut report = Report::new(arguments.method.about());
    report.about.insert("host".into(), "the guest alone, under a WASI runtime".into());
    (report.experiments, report.results) = (vec![Named { name: name.into(), experiment }], groups.concat());
    report.analyse();
    out.write_all(if arguments.json { report.to_json() } else { Tables(&report).to_string() }.as_bytes())?;
    let faults = [report.failures(), report.disagreements()].concat();
    let faults: Vec<_> = faults.iter().map(|fault| printable(fault)).collect();
    if faults.is_empty() { Ok(()) } else { Err(Failure::Data(faults.join("\n"))) }
}
