//! The JSON of the console's answers. Its keys are public, and its values print as those of rows do.

use eddyline_driver::{Action, AlertCount, AlertList, FiringAlert, PendingAlert};
use eddyline_lang::Rules;
use eddyline_types::Value;
use eddyline_types::typed_key::TypedKey;

use crate::sinks::SinkStatus;
use crate::sources::SourceStatus;
use crate::status::Status;

fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Record(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

fn list<T>(items: &[T], view: impl Fn(&T) -> Value) -> Value {
    Value::List(items.iter().map(view).collect())
}

fn count(count: u64) -> Value {
    Value::Int(count.try_into().unwrap_or(i64::MAX))
}

pub fn alerts(AlertList { firing, pending, counts, silences }: &AlertList) -> Value {
    let total = |of: fn(&AlertCount) -> u64| count(counts.iter().map(of).sum());
    record([
        ("firing", list(firing, firing_alert)),
        ("pending", list(pending, pending_alert)),
        ("silences", list(silences, action)),
        ("total", record([("firing", total(|it| it.firing)), ("pending", total(|it| it.pending))])),
    ])
}

fn firing_alert(alert: &FiringAlert) -> Value {
    record([
        ("stream", alert.stream.as_str().into()),
        ("query", alert.query.as_str().into()),
        ("key", alert.key.as_str().into()),
        ("since", Value::Time(alert.since_us)),
        ("values", Value::Record(alert.values.iter().cloned().collect())),
        ("sent", alert.is_sent.into()),
        ("acknowledgement", alert.acknowledgement.as_ref().map(action).into()),
        ("silence", alert.silence.as_ref().map(action).into()),
    ])
}

fn pending_alert(alert: &PendingAlert) -> Value {
    record([
        ("stream", alert.stream.as_str().into()),
        ("query", alert.query.as_str().into()),
        ("key", alert.key.as_str().into()),
        ("since", Value::Time(alert.since_us)),
        ("due", Value::Time(alert.due_us)),
    ])
}

pub fn action(action: &Action) -> Value {
    record([
        ("kind", action.kind.as_str().into()),
        ("stream", action.selector.stream.as_deref().into()),
        ("key", action.selector.key.as_ref().map(TypedKey::text).into()),
        ("time", Value::Time(action.time_us)),
        ("ends", action.ends_us().map(Value::Time).into()),
        ("author", action.author.as_deref().into()),
        ("note", action.note.as_deref().into()),
    ])
}

pub fn health((status, rules): &(Status, Rules)) -> Value {
    let Status { received, progress, sinks, counts, .. } = status;
    let are_up = received.sources.iter().all(|it| it.up) && sinks.iter().all(|it| it.health.down.is_none());
    record([
        ("ok", (are_up && !status.is_behind && !status.held_back).into()),
        ("rules_current", (!status.is_behind).into()),
        ("input_held_back", status.held_back.into()),
        ("clock", progress.clock_us.map(Value::Time).into()),
        ("events", count(progress.events)),
        ("late", count(progress.late)),
        ("rejected", count(received.skipped.rejected)),
        ("spooled", count(received.spooled)),
        ("rows", count(progress.rows)),
        ("corrections", count(counts.corrections)),
        ("limits_passed", count(counts.troubles.values().sum())),
        ("history_bytes", count(counts.history_bytes)),
        ("zone", rules.options().zone.as_deref().into()),
        ("outputs", list(rules.outputs(), |output| output.name.as_str().into())),
        ("sources", list(&received.sources, source)),
        ("sinks", list(sinks, sink)),
    ])
}

fn source(SourceStatus { name, up, messages, losses, lag }: &SourceStatus) -> Value {
    record([
        ("url", name.as_str().into()),
        ("up", (*up).into()),
        ("messages", count(*messages)),
        ("losses", count(*losses)),
        ("lag", lag.map(count).into()),
    ])
}

fn sink(SinkStatus { name, stream, waiting, health }: &SinkStatus) -> Value {
    record([
        ("url", name.as_str().into()),
        ("stream", stream.as_deref().into()),
        ("up", health.down.is_none().into()),
        ("failure", health.down.as_ref().map(|(_, reason)| reason.as_str()).into()),
        ("sent", count(health.sent)),
        ("refused", count(health.refused)),
        ("waiting", count(waiting.items)),
    ])
}
