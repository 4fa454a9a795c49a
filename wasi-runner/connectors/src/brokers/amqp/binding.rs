//! Binds a source's queue to its exchange, and tells which messages came by some other binding.
//!
//! A queue keeps every binding that it was ever given. Those that a state remembers are removed. Others cannot be
//! listed, so their messages are told apart by the routing key.

use amq_protocol::protocol::{AMQPClass as Class, queue};

use super::connection::{Connection, PRECONDITION_FAILED, declare_exchange};
use crate::brokers::fault::Fault;
use crate::brokers::session::Session;
use crate::brokers::session::Subject;

pub struct Bindings {
    queue: String,
    /// This source's own, and then those of the run's other sources on the same queue.
    wanted: Vec<Subject>,
    former: Vec<Subject>,
    /// Whether the queue can have bindings that are not wanted.
    may_have_others: bool,
    /// Whether the exchange routes by key, as far as is known. Fanout and headers exchanges do not.
    routes_by_key: bool,
}

impl Bindings {
    pub fn new(session: &Session, other_sessions: &[Session]) -> Bindings {
        let sharers = other_sessions.iter().filter(|other| other.is_same(session));
        let wanted: Vec<_> = [session].into_iter().chain(sharers).map(|one| one.subject.clone()).collect();
        let is_wanted = |old: &Subject| wanted.iter().any(|new| new.exchange == old.exchange && key(new) == key(old));
        // A URL that names only the queue takes it as it is.
        let takes_all = wanted.iter().any(|subject| subject.exchange.is_none());
        let former: Vec<_> = session.former.iter().filter(|old| !takes_all && !is_wanted(old)).cloned().collect();
        let is_untouched = session.is_generated && former.is_empty();
        let may_have_others = !takes_all && !is_untouched;
        Bindings { queue: session.name.clone(), wanted, former, may_have_others, routes_by_key: false }
    }

    /// The new binding comes before the old ones go, so that no message falls between them.
    pub async fn establish(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        let Some(exchange) = &self.wanted[0].exchange else { return Ok(()) };
        connection.ensure_exchange(exchange).await?;
        connection.bind(&self.queue, exchange, key(&self.wanted[0])).await?;
        for (old, exchange) in self.former.iter().filter_map(|old| Some((old, old.exchange.as_deref()?))) {
            let (queue, exchange, routing_key) = (self.queue.as_str().into(), exchange.into(), key(old).into());
            let unbind = queue::Unbind { queue, exchange, routing_key, ..Default::default() };
            connection.ask(Class::Queue(queue::AMQPMethod::Unbind(unbind))).await?;
        }
        if self.may_have_others {
            // Only a declaration that differs gets an exchange's type out of RabbitMQ, which compares the type first.
            self.routes_by_key = connection.ask(declare_exchange(exchange, false)).await?.is_none_or(|denial| {
                denial.code == PRECONDITION_FAILED
                    && (!denial.text.contains("arg 'type'") || denial.text.ends_with("'direct'"))
            });
        }
        Ok(())
    }

    pub fn is_foreign(&self, exchange: &str, routing_key: &str) -> bool {
        let is_from = |subject: &&Subject| subject.exchange.as_deref() == Some(exchange);
        match self.wanted.iter().find(is_from) {
            _ if !self.may_have_others => false,
            Some(first) if *first == self.wanted[0] => {
                self.routes_by_key && !self.wanted.iter().filter(is_from).any(|it| matches(key(it), routing_key))
            }
            Some(_) => false,
            None => self.former.iter().filter(is_from).any(|old| matches(key(old), routing_key)),
        }
    }
}

fn key(subject: &Subject) -> &str {
    if subject.topic.is_empty() { "#" } else { &subject.topic }
}

/// Whether a binding's key matches a routing key, where `*` is one word and `#` any number.
fn matches(pattern: &str, routing_key: &str) -> bool {
    let words: Vec<&str> = routing_key.split('.').filter(|_| !routing_key.is_empty()).collect();
    // For each n, whether the pattern so far matches the first n words.
    let mut reached = vec![false; words.len() + 1];
    reached[0] = true;
    for part in pattern.split('.') {
        if part == "#" {
            (1..reached.len()).for_each(|n| reached[n] |= reached[n - 1]);
        } else {
            (1..reached.len()).rev().for_each(|n| reached[n] = reached[n - 1] && (part == "*" || part == words[n - 1]));
            reached[0] = false;
        }
    }
    reached[words.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_match_as_in_a_topic_exchange() {
        for (pattern, key, want) in [
            ("#", "", true),
            ("*", "", false),
            ("a.*", "a.b", true),
            ("a.*", "a.b.c", false),
            ("a.#", "a", true),
            ("#.c", "a.b.c", true),
            ("a.#.b.#.c", "a.b.x.b.c", true),
            ("a.#.b", "a.b.c", false),
        ] {
            assert_eq!(matches(pattern, key), want, "{pattern} {key}");
        }
    }
}
