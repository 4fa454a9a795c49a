//! The flags of `eddyline bench`.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use eddyline_core::Strategy;
use eddyline_host::{Allowance, Runtime};
use eddyline_lab::protocol::trials::Method;
use eddyline_types::time;

use super::transports;
use crate::experiment_arg;
use crate::flags::{BaseUrl, Settings, parse_count, parse_size};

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
    pub transports: transports::Flags,
}

impl Args {
    pub fn method(&self) -> Method {
        let runs = self.runs.unwrap_or(Method::default().runs);
        Method { runs, budget: self.budget, rate: self.rate, limits: self.settings.limits() }
    }

    pub fn allowance(&self) -> Allowance {
        Allowance { memory_bytes: self.memory.unwrap_or(Allowance::DEFAULT_MEMORY_BYTES), time: self.timeout }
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
