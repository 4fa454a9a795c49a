//! The commands, one to a file. Each has its `Args` and its `run`.

mod act;
pub mod bench;
mod check;
mod completions;
mod explain;
mod flink;
mod guest;
mod inspect;
mod learn;
mod link;
mod run;
mod serve;
mod simulate;
mod status;
mod test;
mod tune;
mod worker;

use eddyline_driver::ActionKind;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Simulate(simulate::Args),
    Bench(Box<bench::Args>),
    Explain(explain::Args),
    Status(status::Args),
    /// Acknowledge the firing alerts of a key, in a running service
    #[command(after_help = act::ACK_EXAMPLES)]
    Ack(act::Args),
    /// Hold back the alerts of a key for a time, in a running service
    #[command(after_help = act::SILENCE_EXAMPLES)]
    Silence(act::Args),
    Flink(flink::Args),
    Check(check::Args),
    Test(test::Args),
    Tune(tune::Args),
    Learn(learn::Args),
    Inspect(inspect::Args),
    Link(link::Args),
    Serve(serve::Args),
    Guest(guest::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Worker(worker::Args),
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Command::Run(args) => run::run(args),
            Command::Simulate(args) => simulate::run(args),
            Command::Bench(args) => bench::run(*args),
            Command::Explain(args) => explain::run(args),
            Command::Status(args) => status::run(args),
            Command::Ack(args) => act::run(args, ActionKind::Acknowledge),
            Command::Silence(args) => act::run(args, ActionKind::Silence),
            Command::Flink(args) => flink::run(args),
            Command::Check(args) => check::run(args),
            Command::Test(args) => test::run(args),
            Command::Tune(args) => tune::run(args),
            Command::Learn(args) => learn::run(args),
            Command::Inspect(args) => inspect::run(args),
            Command::Link(args) => link::run(args),
            Command::Serve(args) => serve::run(args),
            Command::Guest(args) => guest::run(args),
            Command::Completions(args) => completions::run(args),
            Command::Worker(args) => worker::run(args),
        }
    }
}
