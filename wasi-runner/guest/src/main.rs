//! Eddyline's core as a WASI command. It needs its arguments, stdin, stdout, stderr and a monotonic clock.
//!
//! Inside `eddyline` it serves the core's protocol on its pipes. Alone, it runs an experiment and prints the results.

mod alone;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::time::Instant;

use eddyline_lab::experiment;
use eddyline_lab::protocol::Server;
use eddyline_lab::protocol::frames::Frames;

/// Why the command failed. The exit statuses are those of `eddyline`.
enum Failure {
    Io(io::Error),
    Data(String),
    Usage(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Io(error)
    }
}

impl From<experiment::Error> for Failure {
    fn from(error: experiment::Error) -> Failure {
        match error {
            experiment::Error::Run(error) => Failure::Data(error.to_string()),
            other => Failure::Usage(other.to_string()),
        }
    }
}

fn main() -> ExitCode {
    let outcome = match std::env::args_os().nth(1) {
        Some(command) if command == "worker" => {
            Frames::new(io::stdin().lock(), io::stdout().lock()).serve(server()).map_err(Failure::Io)
        }
        _ => alone::run(),
    };
    let (message, status) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Io(error)) if error.kind() == ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(Failure::Io(error)) => (error.to_string(), 1),
        Err(Failure::Data(message)) => (message, 1),
        Err(Failure::Usage(message)) => (message, 2),
    };
    let _ = writeln!(io::stderr(), "error: {}", message.trim_start_matches("error: "));
    ExitCode::from(status)
}

fn server() -> Server {
    let start = Instant::now();
    Server::new(Box::new(move || start.elapsed().as_nanos() as u64))
}
