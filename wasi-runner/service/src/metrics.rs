//! Metrics in Prometheus's text format. They are worked out only when they are asked for, since that walks every key.
//!
//! A client library would keep counters of its own, and here every figure is read from the run.

use std::fmt::{Display, Write};
use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use eddyline_engine::{QueryStats, Stats};
use eddyline_types::time::seconds;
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
                let kind = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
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

struct Page(String);

impl Page {
    /// A name that ends in `_total` is a counter.
    fn family<T: Display>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, T)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP eddyline_{name} {help}\n# TYPE eddyline_{name} {kind}");
        samples.into_iter().for_each(|(labels, value)| _ = writeln!(self.0, "eddyline_{name}{labels} {value}"));
    }

    fn one(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, help, [(String::new(), value)]);
    }
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let pairs: Vec<String> = pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
    format!("{{{}}}", pairs.join(","))
}

pub fn page(status: &Status, stats: &Stats) -> String {
    let (Status { received, progress, .. }, mut page) = (status, Page(String::new()));
    // Two sources or sinks may be shown alike, so each also has its place on the command line.
    let sources = || {
        let sources = (1..).zip(&received.sources);
        sources
            .map(|(place, source): (u32, _)| (labels(&[("source", &place.to_string()), ("url", &source.name)]), source))
    };
    page.family("source_up", "Whether it is subscribed to.", sources().map(|(labels, it)| (labels, u8::from(it.up))));
    page.family("messages_total", "Messages received.", sources().map(|(labels, it)| (labels, it.messages)));
    let losses = sources().map(|(labels, it)| (labels, it.losses));
    page.family("source_losses_total", "Warnings that its broker has lost messages.", losses);
    page.one("messages_spooled", "Messages that wait on disk to be read.", received.spooled);
    let Skipped { rejected, retained, repeats } = received.skipped;
    let skipped = [("rejected", rejected), ("retained", retained), ("repeated", repeats)];
    let skipped = skipped.map(|(reason, count)| (labels(&[("reason", reason)]), count));
    page.family("messages_skipped_total", "Messages that gave no event.", skipped);
    page.one("events_total", "Events taken in.", progress.events);
    page.one("events_late_total", "Events that were behind the clock.", progress.late);
    page.one("events_held", "Events that wait out --max-delay.", status.held);
    page.one("rows_total", "Rows given.", progress.rows);
    page.family("clock_seconds", "The engine's clock.", progress.clock_us.map(|us| (String::new(), seconds(us))));
    page.one("reloads_total", "Changes of rules that took effect.", status.reloads);
    page.one("rules_current", "Whether the rules that run are those in the file.", u8::from(!status.is_behind));
    page.one("input_held_back", "Whether a full queue holds the input back.", u8::from(status.held_back));

    let mut sinks = |name: &str, help: &str, value: fn(&SinkStatus) -> u64| {
        let sample = |(place, sink): (u32, &SinkStatus)| {
            let stream = sink.stream.as_deref().unwrap_or_default();
            (labels(&[("sink", &place.to_string()), ("stream", stream), ("url", &sink.name)]), value(sink))
        };
        page.family(name, help, (1..).zip(&status.sinks).map(sample));
    };
    sinks("sink_up", "Whether its last try succeeded.", |sink| sink.health.down.is_none().into());
    sinks("sink_sent_total", "Rows that it has taken.", |sink| sink.health.sent);
    sinks("sink_refused_total", "Rows that it will never take.", |sink| sink.health.refused);
    sinks("sink_queue_rows", "Rows that wait for it.", |sink| sink.waiting.items);
    sinks("sink_queue_bytes", "The size of those rows.", |sink| sink.waiting.bytes);

    let mut queries = |name: &str, help: &str, value: fn(&QueryStats) -> u64| {
        page.family(name, help, stats.queries.iter().map(|query| (labels(&[("query", &query.name)]), value(query))));
    };
    queries("query_rows_in_total", "Rows that have reached it.", |query| query.rows_in);
    queries("query_rows_out_total", "Rows that it has given.", |query| query.rows_out);
    queries("query_keys", "Keys that it has state for.", |query| query.keys);
    queries("query_state_bytes", "The size of its state.", |query| query.bytes_held);
    queries("query_pending", "Its holds, absences and debounces that are waiting.", |query| query.pending);
    page.0
}
