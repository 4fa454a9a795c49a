//! `eddyline guest`: writes out the embedded WASI command.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use eddyline_connectors::output::OutputFile;
use eddyline_host::WASM;

use crate::failure::Failure;

const AFTER_HELP: &str = "\
Examples:
  eddyline guest eddyline.wasm
  wasmtime run eddyline.wasm bench base --sweep iterations=50,500
  wasmtime run eddyline.wasm simulate < experiment.toml";

/// Write out the WebAssembly guest, which runs experiments under any WASI runtime
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Where to write it; - is stdout
    #[arg(default_value = "eddyline.wasm")]
    file: PathBuf,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let to_stdout = args.file == Path::new("-");
    if to_stdout && io::stdout().is_terminal() {
        return Err(Failure::usage("the guest is binary; name a file, or redirect stdout"));
    }
    let (mut file, path) = (OutputFile::create(&args.file)?, args.file.display());
    file.write_all(WASM).map_err(|error| file.failure(error))?;
    file.commit()?;
    if !to_stdout {
        note!("Wrote {path}. Try: wasmtime run {path} bench base");
    }
    Ok(())
}
