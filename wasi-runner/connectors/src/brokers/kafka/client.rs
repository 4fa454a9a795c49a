//! What every Kafka client of ours shares: its settings, and the means to learn why a request has failed.
//!
//! librdkafka connects in threads of its own, and a request merely times out while they fail. The cause, such as a wrong
//! password, comes separately as an event. A [`Context`] collects those events.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};

use super::options::KafkaOptions;
use crate::brokers::address::Address;
use crate::brokers::fault::Fault;
use crate::brokers::timeouts::HANDSHAKE_TIMEOUT;

/// A request's first try has this long, and each further one twice as long as the last.
const FIRST_TRY: Duration = Duration::from_millis(500);

/// The pause after a try that has failed at once.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A host's first address may refuse where its second does not, so no broker is given up sooner than this.
const LEAST_PATIENCE: Duration = Duration::from_millis(1500);

/// The most reasons that are kept until they are looked at.
const MAX_REASONS: usize = 16;

/// It reads the password and the certificates anew.
pub fn config(address: &Address, options: &KafkaOptions) -> Result<ClientConfig, Fault> {
    let (mut config, login) = (ClientConfig::new(), address.login()?);
    let servers = [&[address.place()], &options.other_servers[..]].concat().join(",");
    let protocol = match (&login, &address.tls) {
        (None, None) => "plaintext",
        (None, Some(_)) => "ssl",
        (Some(_), None) => "sasl_plaintext",
        (Some(_), Some(_)) => "sasl_ssl",
    };
    config
        .set_log_level(RDKafkaLogLevel::Info)
        .set("log.thread.name", "false")
        .set("bootstrap.servers", servers)
        .set("client.id", "eddyline")
        .set("security.protocol", protocol)
        .set("enable.metrics.push", "false")
        .set("socket.keepalive.enable", "true")
        .set("socket.connection.setup.timeout.ms", HANDSHAKE_TIMEOUT.as_millis().to_string())
        .set("reconnect.backoff.max.ms", "1000");
    if let Some((user, password)) = login {
        if password.is_empty() {
            return Err(Fault::Refused(address.login_refused()));
        }
        config.set("sasl.mechanism", options.mechanism).set("sasl.username", user).set("sasl.password", password);
    }
    if let Some(tls) = &address.tls {
        // The OpenSSL that is linked in does not know where this system keeps its authorities.
        config.set("ssl.ca.pem", tls.authorities()?.iter().map(|der| pem(der)).collect::<String>());
        config.set("ssl.endpoint.identification.algorithm", "https");
        if let Some((chain, key)) = &tls.identity {
            config.set("ssl.certificate.location", chain.to_string_lossy());
            config.set("ssl.key.location", key.to_string_lossy());
        }
    }
    Ok(config)
}

fn pem(certificate: &[u8]) -> String {
    let lines: Vec<String> = certificate.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

/// For a client that cannot be made. The error of a setting quotes its value, which may be the password.
pub fn unusable(error: KafkaError) -> Fault {
    Fault::Refused(match error {
        KafkaError::ClientCreation(reason) => reason,
        KafkaError::ClientConfig(_, _, name, _) => format!("librdkafka does not accept its setting `{name}`"),
        _ => "the user or the password holds a zero byte".into(),
    })
}

/// What a failed request means.
pub fn fault(error: &KafkaError) -> Fault {
    let reason = match (error, error.rdkafka_error_code()) {
        (KafkaError::Transaction(error), _) => error.string(),
        (_, Some(code)) => code.to_string(),
        (_, None) => error.to_string(),
    };
    match error.rdkafka_error_code() {
        Some(Code::TopicAuthorizationFailed) => Fault::Refused("the cluster's ACLs deny access to the topic".into()),
        Some(Code::GroupAuthorizationFailed | Code::TransactionalIdAuthorizationFailed) => Fault::Refused(
            "the cluster's ACLs deny transactions; allow the groups and transactional ids that start with `eddyline-`"
                .into(),
        ),
        Some(Code::ClusterAuthorizationFailed) => {
            Fault::Refused("the cluster's ACLs deny idempotent writes; allow IdempotentWrite on the cluster".into())
        }
        Some(Code::InvalidTopic | Code::UnsupportedFeature) => Fault::Refused(reason),
        _ => Fault::Down(reason),
    }
}

/// Takes a client's events, whenever that client is polled.
pub struct Context {
    login_refused: String,
    trouble: Mutex<Trouble>,
    /// What has become of each message that a producer has sent, by its index.
    pub reports: Mutex<Vec<(usize, KafkaResult<()>)>>,
}

#[derive(Default)]
struct Trouble {
    refusal: Option<String>,
    /// Why connections have failed. They are sorted, so that an outage is given the same reason each time.
    reasons: BTreeSet<String>,
    are_all_down: bool,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Context {
    pub fn new(address: &Address) -> Context {
        Context { login_refused: address.login_refused(), trouble: Mutex::default(), reports: Mutex::default() }
    }

    /// Forgets the failures so far, which the client has got over.
    pub fn clear(&self) {
        *lock(&self.trouble) = Trouble::default();
    }

    /// Why it is of no use to go on with what has been under way for this long, if that is so.
    pub fn hopeless(&self, waited: Duration) -> Option<Fault> {
        let trouble = lock(&self.trouble);
        let reason = trouble.reasons.first().filter(|_| trouble.are_all_down && waited >= LEAST_PATIENCE);
        trouble.refusal.clone().map(Fault::Refused).or(reason.cloned().map(Fault::Down))
    }

    /// The failure of a connection says more than the timeout that it causes.
    pub fn explain(&self, error: &KafkaError) -> Fault {
        match (fault(error), self.hopeless(Duration::ZERO)) {
            (refused @ Fault::Refused(_), _) | (_, Some(refused)) => refused,
            (down, None) => lock(&self.trouble).reasons.first().cloned().map_or(down, Fault::Down),
        }
    }

    /// Tries a request, which is given its timeout, for about as long as `limit`. `poll` serves the client's events.
    pub fn retry<T>(
        &self,
        limit: Duration,
        poll: impl Fn(),
        mut request: impl FnMut(Duration) -> KafkaResult<T>,
    ) -> Result<T, Fault> {
        let (start, mut timeout) = (Instant::now(), FIRST_TRY);
        loop {
            let outcome = request(timeout);
            poll();
            let error = match outcome {
                Ok(answer) => {
                    self.clear();
                    return Ok(answer);
                }
                Err(error) => error,
            };
            self.hopeless(start.elapsed()).map_or(Ok(()), Err)?;
            let left = limit.saturating_sub(start.elapsed());
            if left.is_zero() || matches!(fault(&error), Fault::Refused(_)) {
                return Err(self.explain(&error));
            }
            thread::sleep(RETRY_PAUSE);
            timeout = (2 * timeout).min(left).max(FIRST_TRY);
        }
    }

    fn note(&self, reason: &str) {
        let reasons = &mut lock(&self.trouble).reasons;
        if reasons.len() < MAX_REASONS {
            // A broker hangs up on a client that speaks the wrong protocol.
            let hint =
                if reason.contains("Disconnected") { " (if that goes on, check the port's TLS and login)" } else { "" };
            reasons.insert(format!("{}{hint}", shortened(reason)));
        }
    }
}

/// A reason without its end, which has a time and a count and so is new each time.
fn shortened(reason: &str) -> &str {
    reason.split(" (after ").next().unwrap_or(reason)
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "FAIL" {
            self.note(message);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let reason = shortened(reason);
        // A broker that shuts down in the middle of a handshake causes the same errors as one that refuses it.
        let is_cut_off = ["Disconnected", "Connection reset", "transport failure"].iter().any(|it| reason.contains(it));
        let refusal = match error.rdkafka_error_code() {
            Some(Code::Authentication) if !is_cut_off => format!("{} ({reason})", self.login_refused),
            Some(Code::SSL) if !is_cut_off => format!("TLS failed: {}", tls_cause(reason)),
            Some(Code::AllBrokersDown) => return lock(&self.trouble).are_all_down = true,
            _ => return,
        };
        lock(&self.trouble).refusal.get_or_insert(refusal);
    }
}

/// librdkafka's advice names its own settings, which a URL does not have.
fn tls_cause(reason: &str) -> String {
    match reason.split_once("certificate verify failed") {
        Some(_) => "the broker's certificate does not name its host, or is not signed by a trusted authority; \
                    to trust one of your own, add `ca=FILE`"
            .into(),
        None => reason.into(),
    }
}

impl ConsumerContext for Context {}

impl ProducerContext for Context {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        lock(&self.reports).push((index, result.as_ref().map(drop).map_err(|(error, _)| error.clone())));
    }
}
