//! An e-mail's URL, `smtp://[USER@]HOST[:PORT]?from=ADDRESS&to=ADDRESS,…`, and the sending of its messages.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use eddyline_types::wording::printable;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Mailboxes};
use lettre::transport::smtp::client::SmtpConnection;
use lettre::transport::smtp::{self, commands};
use lettre::{Address, Message};

use super::server::{Server, explain};
use crate::Error;
use crate::message::{Groups, HeaderOptions, Headers, Limit, Place, Wording, WordingOptions, group_id, take_group};
use crate::query::Query;
use crate::sink::{Destination, Opening, Outcome, Row, SendError, Sink};

const SUBJECT: Limit = Limit::Characters(200);
/// Gmail shows no more than about 100 kB of a message.
const TEXT: Limit = Limit::Bytes(90_000);

const BACKOFF: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);

/// How long a server may keep failing on one message before later rows are tried.
const SUSPECT_AFTER: Duration = Duration::from_secs(60);

/// How often a message is tried for a recipient that the server puts off while it takes others. Later rows wait meanwhile.
const DEFERRED_TRIES: u32 = 5;

/// "Exceeded storage allocation", which is the answer to a message that is too large.
const TOO_LARGE: u16 = 552;

/// The headers that say who gets a message, or how it is encoded.
const RESERVED_HEADERS: [&str; 9] =
    ["From", "To", "Cc", "Bcc", "Subject", "Date", "Message-ID", "Content-Type", "Content-Transfer-Encoding"];

#[derive(Clone)]
pub struct Mail {
    server: Server,
    from: Mailbox,
    to: Vec<Mailbox>,
    wording: WordingOptions,
    headers: HeaderOptions,
    group: Option<Duration>,
}

impl Mail {
    pub fn parse(text: &str) -> Result<Mail, Error> {
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (authority, options) = rest.split_once('?').unwrap_or((rest, ""));
        let read = |mut query: Query| {
            let server =
                Server::parse(scheme.eq_ignore_ascii_case("smtps"), authority.trim_end_matches('/'), &mut query)?;
            let (from, to) = (take_mailboxes(&mut query, "from")?, take_mailboxes(&mut query, "to")?);
            let (Ok([from]), false) = (<[Mailbox; 1]>::try_from(from), to.is_empty()) else {
                return Err(Error::invalid("add `?from=ADDRESS&to=ADDRESS`; only `to` may list several"));
            };
            let (wording, group) = (WordingOptions::take(&mut query)?, take_group(&mut query, true)?);
            let headers = HeaderOptions::take(&mut query, &RESERVED_HEADERS)?;
            query.finish_unquoted().map(|()| Mail { server, from, to, wording, headers, group })
        };
        Query::parse(options).and_then(read).map_err(|failure| failure.context("in the e-mail's URL"))
    }
}

fn take_mailboxes(query: &mut Query, option: &'static str) -> Result<Vec<Mailbox>, Error> {
    let wrong = || Error::invalid(format!("`{option}` takes addresses in ASCII, such as night@example.org"));
    let lists = query.all(option).into_iter().map(|list| list.parse::<Mailboxes>().map_err(|_| wrong()));
    let all: Vec<Mailbox> = lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
    if all.iter().all(|mailbox| mailbox.email.to_string().is_ascii()) { Ok(all) } else { Err(wrong()) }
}

impl fmt::Display for Mail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let to: Vec<_> = self.to.iter().map(|mailbox| mailbox.email.to_string()).collect();
        write!(f, "{}?to={}", self.server, to.join(","))
    }
}

impl Destination for Mail {
    fn open(&self, opening: Opening<'_>) -> Result<Box<dyn Sink>, Error> {
        let wording = Wording::compile(&self.wording, &opening).map_err(|failure| failure.context(self))?;
        let headers = self.headers.compile(&opening).map_err(|failure| failure.context(self))?;
        let mailer = Mailer { mail: self.clone(), wording, headers, deferred: None };
        Ok(Box::new(MailSink { mailer, groups: Groups::new(self.group) }))
    }
}

struct Mailer {
    mail: Mail,
    wording: Wording,
    headers: Headers,
    deferred: Option<Deferred>,
}

/// The recipients that are still owed a message which the others have had.
struct Deferred {
    id: String,
    recipients: Vec<Address>,
    tries: u32,
}

impl Mailer {
    /// Its `Message-ID` comes from the rows' ids, so a mailbox can drop a message that is sent twice.
    fn compose(&self, rows: &[Row]) -> Result<Message, SendError> {
        let (fields, Mail { from, to, .. }) = (self.wording.fields(rows), &self.mail);
        let mut builder = to.iter().cloned().fold(Message::builder().from(from.clone()), |builder, to| builder.to(to));
        // RFC 3834's mark keeps replies such as "out of office" away.
        let automatic = ("Auto-Submitted".into(), "auto-generated".into());
        for (name, value) in
            [automatic].into_iter().chain(self.headers.render(&fields)).chain(self.headers.read_secrets()?)
        {
            builder =
                builder.raw_header(HeaderValue::new(HeaderName::new_from_ascii(name).map_err(SendError::down)?, value));
        }
        // Two sinks may send one row to the same mailbox, in different words.
        let sink = xxhash_rust::xxh3::xxh3_64(self.mail.to_string().as_bytes()) as u32;
        builder
            .subject(self.wording.title(&fields).within(Place::Header, SUBJECT))
            .message_id(Some(format!("<{}.{sink:08x}@{}>", group_id(rows), from.email.domain())))
            .header(ContentType::TEXT_PLAIN)
            .body(self.wording.text(&fields, Place::Lines, TEXT) + "\n")
            .map_err(SendError::down)
    }

    fn deliver(&mut self, rows: &[Row]) -> Result<Outcome, SendError> {
        let (message, mut connection) = (self.compose(rows)?, self.mail.server.connect()?);
        let outcome = self.transact(&mut connection, group_id(rows), &message);
        connection.abort();
        outcome
    }

    /// One mailbox that is gone or full must not keep an alert from the others.
    fn transact(
        &mut self,
        connection: &mut SmtpConnection,
        id: String,
        message: &Message,
    ) -> Result<Outcome, SendError> {
        let down = |error: smtp::Error| SendError::down(explain(&error));
        let suspect = |error| SendError { suspect_after: Some(SUSPECT_AFTER), ..down(error) };
        let earlier = self.deferred.as_ref().filter(|deferred| deferred.id == id);
        let (recipients, tries) = earlier.map_or((message.envelope().to(), 0), |it| (&it.recipients, it.tries));
        connection.command(commands::Mail::new(Some(self.mail.from.email.clone()), Vec::new())).map_err(down)?;
        let mut failures = Vec::new();
        for recipient in recipients {
            match connection.command(commands::Rcpt::new(recipient.clone(), Vec::new())) {
                Err(error) if error.status().is_none() => return Err(down(error)),
                answer => failures.extend(answer.err().map(|error| (recipient.clone(), error))),
            }
        }
        if failures.len() < recipients.len() {
            match connection.command(commands::Data).and_then(|_| connection.message(&message.formatted())) {
                Err(error) if error.status().map(u16::from) == Some(TOO_LARGE) => {
                    return Ok(Outcome::Refused(explain(&error)));
                }
                sent => _ = sent.map_err(suspect)?,
            }
        } else if let Some((_, error)) = failures.pop_if(|_| tries == 0) {
            // No one has had it, so the rows wait for the URL or the server to be put right.
            return Err(down(error));
        }
        let (mut deferred, lost): (Vec<_>, Vec<_>) =
            failures.into_iter().partition(|(_, error)| error.is_transient() && tries + 1 < DEFERRED_TRIES);
        for (recipient, error) in lost {
            log::warn!("{}: {recipient} did not get a message: {}", self.mail, printable(&explain(&error)));
        }
        let recipients = deferred.iter().map(|(recipient, _)| recipient.clone()).collect();
        self.deferred = (!deferred.is_empty()).then_some(Deferred { id, recipients, tries: tries + 1 });
        deferred.pop().map_or(Ok(Outcome::Accepted), |(_, error)| Err(suspect(error)))
    }
}

struct MailSink {
    mailer: Mailer,
    groups: Groups,
}

impl Sink for MailSink {
    fn send(&mut self, rows: &[Row], outcomes: &mut Vec<Outcome>) -> Result<(), SendError> {
        self.groups.send(rows, outcomes, |rows| self.mailer.deliver(rows))
    }

    fn group_wait(&self) -> Option<Duration> {
        self.groups.wait
    }

    fn backoff(&self) -> RangeInclusive<Duration> {
        BACKOFF
    }
}
