//! How a command fails: what it says on stderr, and its exit status.

use std::fmt::{self, Display};
use std::io;
use std::process::ExitCode;

use eddyline_core::{Diagnostic, Error, learn};
use eddyline_lab::experiment;

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
macro_rules! note {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($message)*);
    }};
}

/// Why a command stopped early.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The data or the environment is at fault.
    Data(String),
    /// The command line or an experiment is at fault.
    Usage(String),
    /// The rules are at fault. The text is a rendered diagnostic.
    Rules(String),
    /// Whoever reads the results has had enough, as `head` does. That is no error.
    ClosedPipe,
    /// The user pressed Ctrl-C. The text says what was kept.
    Interrupted(String),
}

impl Failure {
    pub fn data(message: impl Display) -> Failure {
        Failure::Data(message.to_string())
    }

    pub fn usage(message: impl Display) -> Failure {
        Failure::Usage(message.to_string())
    }

    /// Shows `diagnostic` under its line of `rules`, which came from `path`.
    pub fn rules(diagnostic: &Diagnostic, rules: &str, path: &str) -> Failure {
        Failure::Rules(diagnostic.render(rules, path))
    }

    /// A failed read or write. `attempt` is such as "cannot read log.csv".
    pub fn io(attempt: impl Display, error: io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
            _ => Failure::Data(format!("{attempt}: {error}")),
        }
    }

    /// Says where it happened, such as in which file.
    pub fn context(self, place: impl Display) -> Failure {
        match self {
            Failure::Data(message) => Failure::Data(format!("{place}: {message}")),
            Failure::Usage(message) => Failure::Usage(format!("{place}: {message}")),
            other => other,
        }
    }

    /// Tells the user, and gives the exit status.
    pub fn report(self) -> ExitCode {
        let (label, status) = match self {
            Failure::ClosedPipe => return ExitCode::SUCCESS,
            Failure::Data(_) => ("error: ", 1),
            Failure::Usage(_) => ("error: ", 2),
            Failure::Rules(_) => ("", 2),
            Failure::Interrupted(_) => ("interrupted: ", 130),
        };
        note!("{label}{self}");
        ExitCode::from(status)
    }
}

/// Messages quote files and links, so their control characters are replaced before they reach a terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Data(text) | Failure::Usage(text) | Failure::Rules(text) | Failure::Interrupted(text) => {
                f.write_str(&harmless(text))
            }
            Failure::ClosedPipe => f.write_str("the pipe is closed"),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Rules(diagnostic) => Failure::usage(diagnostic),
            other => Failure::data(other),
        }
    }
}

impl From<experiment::Error> for Failure {
    fn from(error: experiment::Error) -> Failure {
        match error {
            experiment::Error::Run(error) => error.into(),
            other => Failure::usage(other),
        }
    }
}

impl From<learn::Error> for Failure {
    fn from(error: learn::Error) -> Failure {
        match error {
            learn::Error::Run(error) => error.into(),
            learn::Error::Invalid(message) => Failure::Usage(message),
            other => Failure::data(other),
        }
    }
}

impl From<eddyline_bench::Error> for Failure {
    fn from(error: eddyline_bench::Error) -> Failure {
        use eddyline_bench::Error;
        match error {
            Error::Invalid(message) => Failure::Usage(message),
            Error::Failed(message) => Failure::Data(message),
            Error::Rules(rendered) => Failure::Rules(rendered),
        }
    }
}

impl From<eddyline_connectors::Error> for Failure {
    fn from(error: eddyline_connectors::Error) -> Failure {
        use eddyline_connectors::Error;
        match error {
            Error::Invalid(message) => Failure::Usage(message),
            Error::Failed(message) => Failure::Data(message),
            Error::Rules(rendered) => Failure::Rules(rendered),
            Error::ClosedPipe => Failure::ClosedPipe,
        }
    }
}

impl From<eddyline_host::Error> for Failure {
    fn from(error: eddyline_host::Error) -> Failure {
        match error {
            eddyline_host::Error::Refused(error) => error.into(),
            eddyline_host::Error::Failed(message) => Failure::Data(message),
        }
    }
}

impl From<eddyline_service::Error> for Failure {
    fn from(error: eddyline_service::Error) -> Failure {
        use eddyline_service::Error;
        match error {
            Error::Connector(error) => error.into(),
            Error::Driver(eddyline_driver::Error::Engine(error)) => error.into(),
            Error::Invalid(message) => Failure::Usage(message),
            Error::Driver(_) | Error::Failed(_) => Failure::data(error),
            Error::Interrupted => Failure::Interrupted(error.to_string()),
        }
    }
}
