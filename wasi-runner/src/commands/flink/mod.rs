//! `eddyline flink`: rules over files, on an Apache Flink cluster.
//!
//! The command decodes and sorts the files as `run` does, into a folder that the cluster can reach. It submits the job
//! through Flink's REST API, so it needs no Java itself, and merges the rows that the tasks write there.

mod folder;
mod rest;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use eddyline_cluster::Job;
use eddyline_connectors::files::{Inputs, Unnamed};
use eddyline_connectors::output::RowWriter;
use eddyline_connectors::overwrite;
use eddyline_formats::parse_instant;
use eddyline_types::wording::{counted, printable};

use self::folder::JobFolder;
use self::rest::Cluster;
use crate::failure::Failure;
use crate::flags::{InputFlags, RowFlags, Settings};
use crate::signals::Signals;

const JAR: &str = "eddyline-flink.jar";
const JAR_VARIABLE: &str = "EDDYLINE_FLINK_JAR";

const EXAMPLES: &str = "\
Examples:
  eddyline flink rules.ccl --stages                  how the rules would be shared out
  eddyline flink rules.ccl log.csv                   on a cluster on this machine
  eddyline flink rules.ccl log.csv --cluster flink.example:8081 --shared /mnt/jobs -o rows.jsonl

It needs eddyline-flink.jar, beside the program or where EDDYLINE_FLINK_JAR says. docs/cluster.md has the rest.";

/// Run rules over files on an Apache Flink cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file of rules
    rules: PathBuf,

    /// The address of the cluster's REST API
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:8081", value_parser = Cluster::parse)]
    cluster: Cluster,

    /// Run each stage that has a key in N tasks [default: the cluster's free slots]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1 << 15))]
    parallelism: Option<u16>,

    /// A folder that the cluster's machines have under the same path, for the job's files [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    shared: Option<PathBuf>,

    /// Only list the stages that the rules are cut into
    #[arg(long, conflicts_with_all = ["package", "output"])]
    stages: bool,

    /// Only write the job into a new folder, for `flink run DIR/job.jar DIR`, which puts JSON Lines into DIR/rows
    #[arg(long, value_name = "DIR", conflicts_with_all = ["cluster", "parallelism", "shared", "output", "format"])]
    package: Option<PathBuf>,

    /// The most events between two watermarks
    #[arg(long, hide = true, default_value_t = 16_384, value_parser = clap::value_parser!(u32).range(1..))]
    batch: u32,

    #[command(flatten)]
    rows: RowFlags,

    #[command(flatten)]
    settings: Settings,

    /// After the last event, run the clock on to TIME, so that holds and absences can complete
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    until: Option<String>,

    #[command(flatten)]
    input: InputFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let data = args.input.data()?;
    if args.input.data.iter().any(|source| source.to_string_lossy().contains("://")) {
        return Err(Failure::usage("`flink` reads files; for a broker, use Flink's connector and the Java API"));
    }
    overwrite::refuse(
        args.input.data.iter().chain([&args.rules]).map(PathBuf::as_path),
        &[("-o", &args.rows.output), ("--rejects", &args.input.rejects)],
    )?;
    let until_us = args.until.as_ref().map(|text| parse_instant(text, &data.read)).transpose();
    let until_us = until_us.map_err(|error| Failure::usage(error).context("--until"))?;
    let unnamed = if args.stages { Unnamed::ReadNothing } else { Unnamed::ReadStdin };
    let mut inputs = Inputs::open(&args.rules, &data, args.settings.options(), unnamed)?;
    let mut job = Job { until_us, ..Job::new(&inputs.rules)? };
    if args.stages {
        return io::stdout()
            .write_all(stages(&job).as_bytes())
            .map_err(|error| Failure::io("cannot write stdout", error));
    }
    inputs.warn();
    if job.stages.is_empty() {
        return Err(Failure::usage("the rules have no output, so there is no job to run"));
    }
    job.stages.iter().filter_map(|stage| stage.note()).for_each(|note| note!("note: {}", printable(&note)));
    let jar = find_jar()?;
    job.tables = inputs.read_tables()?;
    match &args.package {
        Some(path) => package(&job, inputs, &jar, path, args.batch),
        None => submit(&job, inputs, &jar, &args),
    }
}

fn stages(job: &Job) -> String {
    let line = |(number, stage): (usize, &eddyline_cluster::Stage)| {
        let after = stage.upstream().map(|upstream| format!("after stage {}, ", upstream + 1)).unwrap_or_default();
        format!("stage {number}  {after}{}\n", printable(&stage.describe()))
    };
    (1..).zip(&job.stages).map(line).collect()
}

fn package(job: &Job, inputs: Inputs, jar: &Path, path: &Path, batch: u32) -> Result<(), Failure> {
    let folder = JobFolder::create(path)?;
    let written = folder.write(job, inputs.start()?, batch, &Default::default())?;
    let copy = folder.path().join("job.jar");
    fs::copy(jar, &copy).map_err(|error| Failure::io(format!("cannot write {}", copy.display()), error))?;
    let (parts, path) =
        ([counted(written.tally.events, "event")].into_iter().chain(written.tally.losses()), folder.keep());
    note!("{}; submit them with `flink run {} {}`", Vec::from_iter(parts).join(", "), copy.display(), path.display());
    Ok(())
}

fn submit(job: &Job, inputs: Inputs, jar: &Path, args: &Args) -> Result<(), Failure> {
    // Both can fail, and should do so before the files have been read.
    let free_slots = args.cluster.free_slots()?;
    let mut rows = RowWriter::create(&args.rows.options())?;
    let parallelism = args.parallelism.map_or(free_slots.max(1), u64::from);
    if parallelism > free_slots {
        note!("warning: the job needs {}, and the cluster has {free_slots} free", counted(parallelism, "slot"));
    }
    let signals = Signals::catch(false)?;
    let folder = JobFolder::temporary(args.shared.as_deref())?;
    let written = folder.write(job, inputs.start()?, args.batch, signals.stop_flag())?;
    args.cluster.run(jar, folder.path(), parallelism, signals.stop_flag())?;

    rows.adopt(&job.rules, &|_| true);
    let mut count = 0;
    folder.merge_rows(job, written.last_us, signals.stop_flag(), |output| {
        count += output.len() as u64;
        rows.write(output);
        Ok(rows.send(false)?)
    })?;
    rows.finish()?;
    let parts =
        [counted(written.tally.events, "event"), counted(count, "row")].into_iter().chain(written.tally.losses());
    note!("{}", Vec::from_iter(parts).join(", "));
    Ok(())
}

fn find_jar() -> Result<PathBuf, Failure> {
    if let Some(path) = env::var_os(JAR_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        let missing = || Failure::data(format!("{JAR_VARIABLE} names {}, which is no file", path.display()));
        return if path.is_file() { Ok(path) } else { Err(missing()) };
    }
    let [beside, shared] = crate::site::places(JAR)?;
    [&beside, &shared].into_iter().find(|path| path.is_file()).cloned().ok_or_else(|| {
        Failure::data(format!(
            "{JAR} is not installed. Run `scripts/flink jar` in a clone of Eddyline's repository, which builds it.\n\
             Then name it in {JAR_VARIABLE}, or copy it to either of\n  {}\n  {}",
            shared.display(),
            beside.display(),
        ))
    })
}

fn interrupted() -> Failure {
    Failure::Interrupted("the job and its files are gone".into())
}
