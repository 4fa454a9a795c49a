//! `eddyline learn`: from a log and its incidents to a rule.

use std::io::Write;
use std::path::{Path, PathBuf};

use eddyline_connectors::files::read_events;
use eddyline_connectors::output::OutputFile;
use eddyline_connectors::overwrite;
use eddyline_core::learn::{History, LearnOptions, Learned, Verdict, learn};
use eddyline_types::wording::counted;

use crate::failure::Failure;
use crate::flags::{Form, InputFlags, LabelFlags};
use crate::searching::search;

const EXAMPLES: &str = "\
Examples:
  eddyline learn log.csv --labels incidents.csv -o rule.ccl
  eddyline learn log.csv --label-column failed --ignore ticket

The exit status is 1 if no rule holds up.";

/// Learn a rule from a log and its incidents
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    labels: LabelFlags,

    /// Fields that the rule may not read, with commas
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    ignore: Vec<String>,

    /// The only fields that it may read [default: all but those that seem derived from the labels]
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    only: Vec<String>,

    /// Write to FILE [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// `text` is the rules file, and `json` also has the verdict and the scores
    #[arg(long, value_enum, default_value_t = Form::Text)]
    format: Form,

    #[command(flatten)]
    input: InputFlags,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let inputs = args.input.data.iter().chain(&args.labels.labels).map(PathBuf::as_path);
    overwrite::refuse(inputs, &[("--output", &args.output), ("--rejects", &args.input.rejects)])?;
    let mut out = OutputFile::create(args.output.as_deref().unwrap_or(Path::new("-")))?;
    let data = args.input.data()?;
    let history = args.labels.history(read_events(&data)?, &data.read)?;
    let mut options = LearnOptions::default();
    (options.zone, options.only, options.ignore) = (data.read.zone, args.only, args.ignore);
    let (learned, ending) = search(learn(&history, &options), &format!("learning from {}", size(&history)))?;
    learned.notes.iter().for_each(|note| log::warn!("{note}"));

    let holds = learned.verdict != Verdict::Fails;
    let written = match args.format {
        Form::Text if !holds => return ending.and(Err(no_rule(&learned))).inspect_err(|_| show_attempt(&learned)),
        Form::Text => out.write_all(learned.rules.as_bytes()),
        Form::Json => serde_json::to_writer(&mut out, &learned).map_err(Into::into).and_then(|()| writeln!(out)),
    };
    written.map_err(|error| out.failure(error))?;
    out.commit()?;
    if args.output.is_some() {
        log::info!("{}", learned.summary);
    }
    ending.and(if holds { Ok(()) } else { Err(no_rule(&learned)) })
}

/// Such as `8640 events with 12 incidents`.
pub fn size(history: &History) -> String {
    format!(
        "{} with {}",
        counted(history.events().len() as u64, "event"),
        counted(history.incidents().len() as u64, "incident")
    )
}

/// It goes to stderr, so that nothing takes it for a result.
fn show_attempt(learned: &Learned) {
    log::info!("\n{}", learned.rules);
}

fn no_rule(learned: &Learned) -> Failure {
    let fitted = learned.training.f1().max(learned.training.events.f1()) >= 0.7 && learned.held_out.is_some();
    Failure::data(match fitted {
        true => "no rule holds up: the best one fits the earlier incidents, but not the later ones that were held out",
        false => "no rule holds up: none that was tried tells the incidents from the other times",
    })
}
