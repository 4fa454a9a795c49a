//! Metrics in Prometheus's text format. They are worked out only when they are asked for, since that walks every key.

use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use eddyline_driver::AlertCount;
use eddyline_engine::{QueryStats, Stats};
use eddyline_types::time::seconds;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::NoLabelSet;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, prometheus_text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::registry::Registry;
use tiny_http::{Header, Response, Server};

use super::sinks::SinkStatus;
use super::sources::Skipped;
use super::status::Status;
use crate::error::Error;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Metrics {
    pub address: SocketAddr,
    /// For each request, where its answer goes.
    requests: Receiver<Sender<String>>,
}

impl Metrics {
    pub fn listen(address: SocketAddr) -> Result<Metrics, Error> {
        let failed = |error: &dyn Display| Error::failed(format!("cannot serve metrics on {address}: {error}"));
        let server = Server::http(address).map_err(|error| failed(&error))?;
        let (address, (asking, requests)) = (server.server_addr().to_ip().unwrap_or(address), mpsc::channel());
        let serve = move || {
            for request in server.incoming_requests() {
                let (answering, answer) = mpsc::channel();
                let (code, text) = match request.url().split('?').next() {
                    Some("/metrics") if asking.send(answering).is_ok() => answer
                        .recv_timeout(ANSWER_TIMEOUT)
                        .map_or((503, "the run is busy\n".into()), |text| (200, text)),
                    _ => (404, "the metrics are at /metrics\n".into()),
                };
                let kind = Header::from_bytes("Content-Type", prometheus_text::CONTENT_TYPE);
                let response = Response::from_data(text).with_status_code(code);
                let _ = request.respond(response.with_header(kind.expect("the header is ASCII")));
            }
        };
        thread::Builder::new().name("metrics".into()).spawn(serve).map_err(|error| failed(&error))?;
        Ok(Metrics { address, requests })
    }

    pub fn request(&self) -> Option<Sender<String>> {
        self.requests.try_recv().ok()
    }
}

type Labels = Vec<(&'static str, String)>;

/// The figures of one scrape. The run keeps its own counts, so they reach the library through a collector, and not
/// through counters of the library's.
#[derive(Debug, Default)]
struct Scrape(Vec<Family>);

#[derive(Debug)]
struct Family {
    /// Without `eddyline_` before it, or a counter's `_total` after it.
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    samples: Vec<(Labels, Sample)>,
}

#[derive(Clone, Copy, Debug)]
enum Sample {
    Count(u64),
    Seconds(f64),
}

impl Scrape {
    fn family(
        &mut self,
        kind: MetricType,
        name: &'static str,
        help: &'static str,
        samples: impl IntoIterator<Item = (Labels, u64)>,
    ) {
        let samples = samples.into_iter().map(|(labels, count)| (labels, Sample::Count(count))).collect();
        self.0.push(Family { name, help, kind, samples });
    }

    fn one(&mut self, kind: MetricType, name: &'static str, help: &'static str, value: u64) {
        self.family(kind, name, help, [(Labels::new(), value)]);
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Family { name, help, kind, samples } in &self.0 {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            samples.iter().try_for_each(|(labels, sample)| sample.encode(*kind, family.encode_family(labels)?))?;
        }
        Ok(())
    }
}

impl Sample {
    fn encode(self, kind: MetricType, mut encoder: MetricEncoder) -> fmt::Result {
        match (self, kind) {
            (Sample::Count(count), Counter) => encoder.encode_counter::<NoLabelSet, _, u64>(&count, None),
            (Sample::Count(count), _) => encoder.encode_gauge(&count),
            (Sample::Seconds(seconds), _) => encoder.encode_gauge(&seconds),
        }
    }
}

pub fn page(status: &Status, stats: &Stats, alerts: &[AlertCount]) -> String {
    let (mut registry, mut page) = (Registry::with_prefix("eddyline"), String::new());
    registry.register_collector(Box::new(collect(status, stats, alerts)));
    prometheus_text::encode(&mut page, &registry).expect("a string takes any text");
    page
}

fn collect(status: &Status, stats: &Stats, alerts: &[AlertCount]) -> Scrape {
    let (Status { received, progress, .. }, mut scrape) = (status, Scrape::default());
    // Two sources or sinks may be shown alike, so each also has its place on the command line.
    let sources = || {
        let sources = (1..).zip(&received.sources);
        sources.map(|(place, source): (u32, _)| {
            (vec![("source", place.to_string()), ("url", source.name.clone())], source)
        })
    };
    scrape.family(
        Gauge,
        "source_up",
        "Whether it is subscribed to.",
        sources().map(|(labels, it)| (labels, u64::from(it.up))),
    );
    scrape.family(Counter, "messages", "Messages received.", sources().map(|(labels, it)| (labels, it.messages)));
    let losses = sources().map(|(labels, it)| (labels, it.losses));
    scrape.family(Counter, "source_losses", "Warnings that its broker has lost messages.", losses);
    let lags = sources().filter_map(|(labels, it)| Some((labels, it.lag?)));
    scrape.family(Gauge, "source_lag", "Records of a Kafka topic that have yet to be read.", lags);
    scrape.one(Gauge, "messages_spooled", "Messages that wait on disk to be read.", received.spooled);
    let Skipped { rejected, retained, repeats } = received.skipped;
    let skipped = [("rejected", rejected), ("retained", retained), ("repeated", repeats)];
    let skipped = skipped.map(|(reason, count)| (vec![("reason", reason.into())], count));
    scrape.family(Counter, "messages_skipped", "Messages that gave no event.", skipped);
    scrape.one(Counter, "events", "Events taken in.", progress.events);
    scrape.one(Counter, "events_late", "Events that came late, and were put in their place.", progress.late);
    scrape.one(Counter, "events_restamped", "Events whose own time could not be true.", received.restamped);
    scrape.one(Counter, "corrections", "Rows that were late, changed or withdrawn.", status.counts.corrections);
    scrape.one(
        Gauge,
        "history_bytes",
        "The size of the history, as --history-size counts it.",
        status.counts.history_bytes,
    );
    let troubles = status.counts.troubles.iter();
    let by_query = troubles
        .clone()
        .map(|((query, limit), count)| (vec![("query", query.clone()), ("limit", limit.clone())], *count));
    scrape.one(
        Counter,
        "limits_passed",
        "Times that a query has passed a limit, and started afresh.",
        troubles.map(|(_, count)| count).sum(),
    );
    scrape.family(Counter, "query_limits_passed", "The same for each query and limit.", by_query);
    scrape.one(
        Gauge,
        "events_held",
        "Events that wait out --max-delay, or another source's backlog.",
        status.held as u64,
    );
    scrape.one(Counter, "rows", "Rows given.", progress.rows);
    let samples = progress.clock_us.map(|us| (Labels::new(), Sample::Seconds(seconds(us)))).into_iter().collect();
    scrape.0.push(Family { name: "clock_seconds", help: "The time of the newest event.", kind: Gauge, samples });
    scrape.one(Counter, "reloads", "Changes of rules that took effect.", status.reloads);
    scrape.one(
        Gauge,
        "rules_current",
        "Whether the rules that run are those in the file.",
        u64::from(!status.is_behind),
    );
    scrape.one(Gauge, "input_held_back", "Whether a full queue holds the input back.", u64::from(status.held_back));

    let mut sinks = |kind, name, help, value: fn(&SinkStatus) -> u64| {
        let sample = |(place, sink): (u32, &SinkStatus)| {
            let stream = sink.stream.clone().unwrap_or_default();
            (vec![("sink", place.to_string()), ("stream", stream), ("url", sink.name.clone())], value(sink))
        };
        scrape.family(kind, name, help, (1..).zip(&status.sinks).map(sample));
    };
    sinks(Gauge, "sink_up", "Whether its last try succeeded.", |sink| sink.health.down.is_none().into());
    sinks(Counter, "sink_sent", "Rows that it has taken.", |sink| sink.health.sent);
    sinks(Counter, "sink_refused", "Rows that it will never take.", |sink| sink.health.refused);
    sinks(Gauge, "sink_queue_rows", "Rows that wait for it.", |sink| sink.waiting.items);
    sinks(Gauge, "sink_queue_bytes", "The size of those rows.", |sink| sink.waiting.bytes);

    let mut queries = |kind, name, help, value: fn(&QueryStats) -> u64| {
        scrape.family(
            kind,
            name,
            help,
            stats.queries.iter().map(|query| (vec![("query", query.name.clone())], value(query))),
        );
    };
    queries(Counter, "query_rows_in", "Rows that have reached it.", |query| query.rows_in);
    queries(Counter, "query_rows_out", "Rows that it has given.", |query| query.rows_out);
    queries(Gauge, "query_keys", "Keys that it has state for.", |query| query.keys);
    queries(Gauge, "query_state_bytes", "The size of its state.", |query| query.bytes_held);
    queries(Gauge, "query_pending", "Its holds, absences and debounces that are waiting.", |query| query.pending);
    let firing = alerts.iter().map(|count| (vec![("query", count.query.to_string())], count.firing));
    scrape.family(Gauge, "alerts_firing", "Its alerts that are firing, silenced ones too.", firing);
    scrape
}

#[cfg(test)]
mod tests {
    use eddyline_driver::Progress;
    use eddyline_engine::{Engine, Strategy};
    use eddyline_lang::Rules;

    use super::*;
    use crate::sources::Received;

    #[test]
    fn counters_and_gauges_keep_their_names_and_labels_are_escaped() {
        let rules = Rules::compile("INSERT INTO hot SELECT * FROM reading;").unwrap();
        let stats = Engine::new(&rules, Strategy::Reactive).stats();
        let name = "sqlite:a\"b\\c".into();
        let sink = SinkStatus { name, stream: None, waiting: Default::default(), health: Default::default() };
        let status = Status {
            counts: Default::default(),
            received: Received::default(),
            progress: Progress { events: 7, clock_us: Some(1_767_225_600_250_000), ..Progress::default() },
            held: 2,
            sinks: vec![sink],
            reloads: 0,
            is_behind: false,
            held_back: false,
        };
        let page =
            page(&status, &stats, &[AlertCount { stream: "hot".into(), query: "hot".into(), firing: 3, pending: 0 }]);
        for line in [
            "# TYPE eddyline_events_total counter",
            "eddyline_events_total 7",
            "# TYPE eddyline_events_held gauge",
            "eddyline_events_held 2",
            r#"eddyline_alerts_firing{query="hot"} 3"#,
            "eddyline_clock_seconds 1767225600.25",
            r#"eddyline_sink_up{sink="1",stream="",url="sqlite:a\"b\\c"} 1"#,
            r#"eddyline_query_rows_in_total{query="hot"} 0"#,
        ] {
            assert!(page.lines().any(|found| found == line), "{line} in {page}");
        }
    }
}
