//! An SMTP server, and how to get a session with it: TLS, and the login.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use eddyline_types::wording::printable;
use lettre::transport::smtp;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{Certificate, CertificateStore, SmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;

use crate::Error;
use crate::brokers::host_and_port;
use crate::query::{Query, decode};
use crate::secret::Secret;
use crate::sink::SendError;
use crate::tls::{self, Tls};

/// For connecting, and for each answer.
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
enum Security {
    /// TLS from the first byte.
    Implicit,
    /// STARTTLS, without which nothing is sent.
    Upgraded,
    Off,
}

#[derive(Clone)]
pub struct Server {
    host: String,
    port: u16,
    login: Option<(String, Secret)>,
    security: Security,
    tls: Tls,
}

impl Server {
    /// `authority` is `[USER@]HOST[:PORT]`. No error quotes it, since it may hold a password by mistake.
    pub fn parse(is_implicit_tls: bool, authority: &str, query: &mut Query) -> Result<Server, Error> {
        let (user, place) = authority.rsplit_once('@').map_or((None, authority), |(user, place)| (Some(user), place));
        if user.is_some_and(|user| user.contains(':')) {
            return Err(Error::invalid(
                "other users of a machine can read a command line, so it may hold no password; write only USER@, and \
                 add `password-env=NAME` or `password-file=FILE`",
            ));
        }
        let login = match (user, Secret::take(query, "password-env", "password-file")?) {
            (None, None) => None,
            (Some(user), Some(password)) => Some((decode(user)?, password)),
            _ => return Err(Error::invalid("USER@ and `password-env=NAME` or `password-file=FILE` go together")),
        };
        let usual_port = if is_implicit_tls { 465 } else { login.as_ref().map_or(25, |_| 587) };
        let (host, port) = host_and_port(place, Some(usual_port))?;
        let is_loopback = host.parse().map_or(host == "localhost", |address: IpAddr| address.is_loopback());
        let tls = Tls { ca: query.text("ca")?.map(Into::into), identity: None };
        let security = match (is_implicit_tls, query.choice("starttls", &[("true", true), ("false", false)])?) {
            (true, None) => Security::Implicit,
            (true, Some(_)) => return Err(Error::invalid("`starttls` is for smtp://")),
            (false, Some(false)) if login.is_some() && !is_loopback => {
                return Err(Error::invalid("a password is not sent to another machine without TLS"));
            }
            (false, chosen) if chosen.unwrap_or(!is_loopback || tls.ca.is_some()) => Security::Upgraded,
            (false, _) => Security::Off,
        };
        let server = Server { host, port, login, security, tls };
        server.credentials()?;
        (security != Security::Off).then(|| server.tls_parameters()).transpose()?;
        Ok(server)
    }

    fn credentials(&self) -> Result<Option<Credentials>, Error> {
        self.login.as_ref().map(|(user, password)| Ok(Credentials::new(user.clone(), password.read()?))).transpose()
    }

    fn tls_parameters(&self) -> Result<TlsParameters, Error> {
        let mut builder = TlsParameters::builder(self.host.clone());
        if self.tls.ca.is_some() {
            builder = builder.certificate_store(CertificateStore::None);
            for authority in self.tls.authorities()? {
                builder =
                    builder.add_root_certificate(Certificate::from_der(authority.to_vec()).map_err(Error::failed)?);
            }
        }
        builder.build().map_err(Error::failed)
    }

    /// No row is the cause of a failure here.
    pub fn connect(&self) -> Result<SmtpConnection, SendError> {
        let tls =
            (self.security != Security::Off).then(|| self.tls_parameters()).transpose().map_err(SendError::down)?;
        let (place, name, down) =
            ((&*self.host, self.port), ClientId::default(), |error| SendError::down(explain(&error)));
        let implicit = tls.as_ref().filter(|_| self.security == Security::Implicit);
        let mut connection = SmtpConnection::connect(place, Some(TIMEOUT), &name, implicit, None).map_err(down)?;
        if let Some(tls) = tls.filter(|_| self.security == Security::Upgraded) {
            if !connection.can_starttls() {
                return Err(SendError::down("it offers no STARTTLS; to send in the clear, add `starttls=false`"));
            }
            connection.starttls(&tls, &name).map_err(down)?;
        }
        if let Some(credentials) = self.credentials().map_err(SendError::down)? {
            // The server's own words might repeat what it was sent.
            let refused = |error: smtp::Error| match error.status() {
                Some(code) => SendError::down(format!("the login was refused with {code}")),
                None => down(error),
            };
            connection.auth(&[Mechanism::Plain, Mechanism::Login], &credentials).map_err(refused)?;
        }
        Ok(connection)
    }
}

pub fn explain(error: &smtp::Error) -> String {
    let source = std::error::Error::source(error);
    let io = source.and_then(|source| source.downcast_ref::<std::io::Error>());
    match (io.and_then(|io| io.get_ref()?.downcast_ref()), error.status(), source) {
        (Some(failure), ..) => tls::explain(failure),
        (_, Some(code), Some(text)) => format!("it answered {code}: {text}"),
        (.., Some(cause)) => cause.to_string(),
        _ => error.to_string(),
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.security == Security::Implicit { "smtps" } else { "smtp" };
        let user = self.login.as_ref().map(|(user, _)| format!("{}@", printable(user))).unwrap_or_default();
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        write!(f, "{scheme}://{user}{open}{}{close}:{}", self.host, self.port)
    }
}
