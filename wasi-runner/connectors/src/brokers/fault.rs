//! Why a connection to a broker ended, or never began.

use std::io;
use std::time::Duration;

use crate::sink::SendError;
use crate::{Error, tls};

/// How long a broker must keep hanging up on one message before the message itself is suspected.
const SUSPECT_AFTER: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// Waiting may be enough, as when the host does not answer.
    Down(String),
    /// Someone has to change something, such as a password, a certificate or a permission.
    Refused(String),
}

impl Fault {
    pub fn down(reason: impl ToString) -> Fault {
        Fault::Down(reason.to_string())
    }

    pub fn io(error: &io::Error) -> Fault {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => Fault::Refused(tls::explain(error)),
            None => Fault::down(error),
        }
    }

    /// For a connection that broke while a message was on its way, which is how some brokers refuse one.
    pub fn into_suspect_error(self) -> SendError {
        SendError { suspect_after: Some(SUSPECT_AFTER), ..self.into() }
    }

    pub fn into_reason(self) -> String {
        let (Fault::Down(reason) | Fault::Refused(reason)) = self;
        reason
    }
}

impl From<Fault> for SendError {
    fn from(fault: Fault) -> SendError {
        SendError::down(fault.into_reason())
    }
}

/// A secret or a certificate that could be read at the start, and now cannot.
impl From<Error> for Fault {
    fn from(failure: Error) -> Fault {
        Fault::Refused(failure.to_string())
    }
}

impl From<zmq::Error> for Fault {
    fn from(error: zmq::Error) -> Fault {
        Fault::down(error)
    }
}
