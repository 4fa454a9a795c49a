//! `eddyline ack` and `eddyline silence`, which differ only in the action that they send.

use eddyline_driver::ActionKind;
use serde_json::json;

use super::status::particulars;
use crate::console_client::ConsoleClient;
use crate::failure::Failure;

pub const ACK_EXAMPLES: &str = "\
Examples:
  eddyline ack --console 8090 cellar --note 'on my way'
  eddyline ack --console 8090 cellar --for 30m";

pub const SILENCE_EXAMPLES: &str = "\
Examples:
  eddyline silence --console 8090 cellar --for 2h --note defrosting
  eddyline silence --console 8090 --stream too_warm --for 1d
  eddyline silence --console 8090 cellar --cancel";

#[derive(clap::Args)]
pub struct Args {
    /// The alerts' key, one part of it, or a value that names it in their rows
    #[arg(required_unless_present = "stream")]
    key: Option<String>,

    #[command(flatten)]
    console: ConsoleClient,

    /// Only the alerts of this output stream
    #[arg(long)]
    stream: Option<String>,

    /// How long it lasts; a silence needs this
    #[arg(long = "for", value_name = "DURATION")]
    lasts: Option<String>,

    /// Why, for whoever looks next
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,

    /// Who does it [default: the variable USER]
    #[arg(long, value_name = "NAME")]
    author: Option<String>,

    /// End the key's silence and its acknowledgements instead
    #[arg(long, conflicts_with = "lasts")]
    cancel: bool,
}

pub fn run(Args { key, console, stream, lasts, note, author, cancel }: Args, kind: ActionKind) -> Result<(), Failure> {
    let (kind, done) = match kind {
        _ if cancel => (ActionKind::Cancel, "cancelled"),
        ActionKind::Silence if lasts.is_none() => return Err(Failure::usage("say how long, as in `--for 2h`")),
        ActionKind::Silence => (kind, "silenced"),
        _ => (kind, "acknowledged"),
    };
    let author = author.or_else(|| std::env::var("USER").ok());
    let action =
        json!({ "kind": kind.as_str(), "stream": stream, "key": key, "for": lasts, "author": author, "note": note });
    note!("{done}{}", particulars(&console.parse(&console.post("actions", &action)?)?));
    Ok(())
}
