//! The flags of `eddyline bench`.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use eddyline_bench::sweep::{self, Resume};
use eddyline_core::Strategy;
use eddyline_host::{Allowance, Runtime};
use eddyline_lab::protocol::trials::Method;
use eddyline_lab::results::{Named, study};
use eddyline_types::{names, time};

use crate::experiment_arg;
use crate::failure::Failure;
use crate::flags::{BaseUrl, Settings, parse_count, parse_size};

/// Under overload some thousands of messages wait in memory.
const MAX_PAYLOAD_BYTES: usize = 64 << 10;

const AFTER_HELP: &str = "\
Sweeps, of any parameter or of `seed`:
  n=1,5,20           a list
  n=1..8             a range; n=0..100:25 has a step
  n=10..10000:x10    each value ten times the last
  n=10..10000:log7   seven values on a logarithmic scale

Examples:
  eddyline bench base
  eddyline bench --study
  eddyline bench mean --sweep window=10..10000:x10 --runtime wasi,native --html report.html
  eddyline bench base --fuel --json before.json
  eddyline bench base --baseline before.json
  eddyline bench --transport zmq --transport amqp://localhost --transport mqtt://localhost";

/// Race reactive against iterative evaluation, and check that their rows agree
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[arg(value_name = "EXPERIMENT", help = experiment_arg::HELP, required_unless_present_any = ["study", "resume", "transport"])]
    pub experiments: Vec<String>,

    /// Run the CEPSwift study's four settings, and print our figures beside its table
    #[arg(long, conflicts_with_all = ["set", "strategy"])]
    pub study: bool,

    /// Try each of some values for a parameter; several sweeps make a grid
    #[arg(long, value_name = "NAME=A,B,C")]
    pub sweep: Vec<String>,

    #[command(flatten)]
    pub settings: Settings,

    /// The seed of the network or the generator
    #[arg(long, value_name = "N", value_parser = parse_count)]
    pub seed: Option<u64>,

    /// reactive, iterative, or both with a comma [default: both]
    #[arg(long, value_delimiter = ',')]
    pub strategy: Vec<Strategy>,

    /// wasi, native, or both with a comma [default: wasi]
    #[arg(long, value_parser = crate::flags::runtime(), value_delimiter = ',', hide_possible_values = true)]
    pub runtime: Vec<Runtime>,

    /// Timed trials for each cell, after a warm-up; 1 gives no interval [default: 9, or 3 with --transport]
    #[arg(long, value_name = "N", help_heading = "How to measure")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: Option<u32>,

    /// Also count WebAssembly instructions: a cost that repeats exactly
    #[arg(long, help_heading = "How to measure")]
    pub fuel: bool,

    /// Also measure response time, with this many events arriving each second
    #[arg(long, value_name = "N", value_parser = parse_rate, help_heading = "How to measure")]
    rate: Option<f64>,

    /// Stop iterative once it has touched this many rows in a replay
    #[arg(long, value_name = "ROWS", value_parser = parse_count, help_heading = "How to measure")]
    #[arg(default_value_t = Method::default().budget)]
    budget: u64,

    /// Measure this many points at once; faster, but the times are noisier
    #[arg(long, short, value_name = "N", default_value = "1", help_heading = "Long runs")]
    pub jobs: NonZero<u8>,

    /// Give up on a cell after this long, such as 30s or 5m
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout, help_heading = "Long runs")]
    timeout: Option<Duration>,

    /// Give up on a cell that needs more memory than this, such as 512M [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Long runs")]
    memory: Option<u64>,

    /// Go on from the cells that an interrupted run kept, or from those in a result file
    #[arg(long, value_name = "FILE", help_heading = "Long runs")]
    pub resume: Option<Option<PathBuf>>,

    /// Write every figure and raw trial as JSON; - is stdout
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub json: Option<PathBuf>,

    /// Write a row for each cell as CSV; - is stdout
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub csv: Option<PathBuf>,

    /// Write a self-contained report with charts; - is stdout
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub html: Option<PathBuf>,

    /// Compare with an earlier --json file, and fail on a regression
    #[arg(long, value_name = "FILE", help_heading = "Results")]
    pub baseline: Option<PathBuf>,

    /// How much more than the baseline a cell may cost [default: 2 for fuel, 10 for time]
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, requires = "baseline", help_heading = "Results")]
    pub tolerance: Option<f64>,

    #[command(flatten, next_help_heading = "Results")]
    pub page: BaseUrl,

    #[command(flatten)]
    pub transports: TransportFlags,
}

impl Args {
    pub fn sweep_settings(&self) -> Result<sweep::Settings, Failure> {
        let runs = self.runs.unwrap_or(Method::default().runs);
        // Nothing can be kept beside stdout, a device or a pipe.
        let is_regular_file = |path: &PathBuf| path != Path::new("-") && (path.is_file() || !path.exists());
        Ok(sweep::Settings {
            experiments: self.load_experiments()?,
            strategies: self.strategy.clone(),
            runtimes: self.runtime.clone(),
            method: Method { runs, budget: self.budget, rate: self.rate, limits: self.settings.limits() },
            allowance: Allowance {
                memory_bytes: self.memory.unwrap_or(Allowance::DEFAULT_MEMORY_BYTES),
                time: self.timeout,
            },
            fuel: self.fuel,
            jobs: self.jobs,
            result_file: self.json.clone().filter(is_regular_file),
            resume: match &self.resume {
                None => Resume::No,
                Some(None) => Resume::FromLastRun,
                Some(Some(path)) => Resume::From(path.clone()),
            },
            baseline: self.baseline.clone(),
            tolerance: self.tolerance,
        })
    }

    /// The experiments that the arguments name, with `--set`, `--seed` and `--sweep` applied.
    fn load_experiments(&self) -> Result<Vec<Named>, Failure> {
        let study = study::FIGURES.iter().map(|figures| figures.preset).filter(|_| self.study);
        let mut arguments: Vec<&str> = study.chain(self.experiments.iter().map(String::as_str)).collect();
        let mut seen = BTreeSet::new();
        arguments.retain(|&argument| seen.insert(argument));
        if arguments.is_empty() {
            return Err(Failure::usage("name the experiments too: repeat the interrupted command, and add `--resume`"));
        }
        let set = || self.settings.set.iter().map(|(name, _)| name.as_str()).chain(self.seed.map(|_| "seed"));
        let swept =
            || self.sweep.iter().filter_map(|axis| Some(axis.split_once('=')?.0.trim().trim_start_matches('$')));
        if let Some(name) = swept().find(|swept| set().any(|set| names::same(set, swept))) {
            return Err(Failure::usage(format!("`{name}` is both set and swept; choose one")));
        }
        if let Some(name) = swept().find(|name| swept().filter(|other| names::same(name, other)).count() > 1) {
            return Err(Failure::usage(format!("`{name}` is swept twice; list all its values at once, with commas")));
        }

        let mut experiments: Vec<Named> = Vec::new();
        for argument in arguments {
            let mut experiment = experiment_arg::changed(argument, &self.settings.set, self.seed)?;
            self.sweep.iter().try_for_each(|axis| experiment.sweep.add(axis))?;
            let (mut name, mut copies) = (experiment_arg::name(argument), 1);
            while experiments.iter().any(|named| named.name == name) {
                copies += 1;
                name = format!("{}-{copies}", experiment_arg::name(argument));
            }
            experiments.push(Named { name, experiment });
        }
        Ok(experiments)
    }

    /// In `--resume base`, the word after the flag is the first experiment and no result file.
    pub fn disambiguated(mut self) -> Args {
        let word = self.resume.as_ref().and_then(|file| file.as_ref()?.to_str());
        if let Some(word) = word.filter(|word| experiment_arg::is_plainly_one(word)) {
            self.experiments.insert(0, word.to_owned());
            self.resume = Some(None);
        }
        self
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "The transport experiment")]
pub struct TransportFlags {
    /// Measure a transport in place of the strategies: `zmq`, or a broker such as amqp://localhost; may be repeated
    #[arg(long, value_name = "BROKER")]
    #[arg(conflicts_with_all = [
        "experiments", "study", "strategy", "runtime", "fuel", "rate", "budget", "jobs", "timeout", "memory", "resume",
        "baseline",
    ])]
    pub transport: Vec<String>,

    /// How long the feeder sends in each trial [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,

    /// The size of a message to the archivers, in bytes [default: 256]
    #[arg(long, value_name = "SIZE", value_parser = parse_payload)]
    payload: Option<usize>,
}

impl TransportFlags {
    /// Whether the transport experiment is asked for. clap's `requires` lapses beside a flag that conflicts.
    pub fn are_given(&self) -> Result<bool, Failure> {
        if self.transport.is_empty() && (self.duration.is_some() || self.payload.is_some()) {
            return Err(Failure::usage("`--duration` and `--payload` go with `--transport`"));
        }
        Ok(!self.transport.is_empty())
    }

    pub fn duration(&self) -> Duration {
        self.duration.unwrap_or(Duration::from_secs(1))
    }

    pub fn payload_bytes(&self) -> usize {
        self.payload.unwrap_or(256)
    }
}

fn parse_duration(text: &str) -> Result<Duration, String> {
    let micros = Some(time::parse_duration(text)?).filter(|micros| (10_000..=600_000_000).contains(micros));
    micros.map(|micros| Duration::from_micros(micros as u64)).ok_or_else(|| "a trial lasts from 10ms to 10m".into())
}

fn parse_payload(text: &str) -> Result<usize, String> {
    let bytes = parse_size(text)? as usize;
    (16..=MAX_PAYLOAD_BYTES)
        .contains(&bytes)
        .then_some(bytes)
        .ok_or_else(|| "a message has from 16 bytes to 64K".into())
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim_end_matches("/s").replace('_', "").parse().ok();
    rate.filter(|rate| (1e-6..=1e12).contains(rate)).ok_or("write the events in a second, such as 50000 or 1e6")
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok().filter(|x| x.is_finite() && *x >= 0.0);
    percent.map(|percent| percent / 100.0).ok_or("write a percentage such as 5")
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let micros = u64::try_from(time::parse_duration(text)?).ok().filter(|&micros| micros > 0);
    micros.map(Duration::from_micros).ok_or_else(|| "a cell needs some time; leave the flag out for no limit".into())
}
