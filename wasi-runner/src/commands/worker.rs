//! `eddyline worker`: the native core behind stdin and stdout. `bench` starts it; people have no use for it.

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Args {
    memory_bytes: u64,
}

pub fn run(args: Args) -> Result<(), Failure> {
    eddyline_host::serve_parent(args.memory_bytes)
        .map_err(|error| Failure::io("cannot serve the parent process", error))
}
