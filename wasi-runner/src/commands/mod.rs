//! The commands, one to a file. Each has its `Args` and its `run`.

mod worker;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(hide = true)]
    Worker(worker::Args),
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Command::Worker(args) => worker::run(args),
        }
    }
}
