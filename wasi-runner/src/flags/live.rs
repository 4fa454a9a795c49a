//! The flags of a run that is a service.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use eddyline_formats::Timing;
use eddyline_service::Retention;
use eddyline_types::time::parse_duration;

use super::parse_size;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Live")]
pub struct LiveFlags {
    /// Send a stream's rows to mqtt://, amqp://, zmq://, kafka://, http(s)://, smtp(s):// or sqlite:FILE, in place of
    /// printing them; slack:, discord:, ntfy:, alertmanager: or homeassistant: before a URL sends that service's form;
    /// may be repeated
    #[arg(long, value_name = "STREAM=URL")]
    pub to: Vec<String>,

    /// Keep the run in DIR, so that the same command goes on after a stop or a crash
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,

    /// Keep the inputs and the clock's steps in a new FILE, which `eddyline run FILE` replays
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,

    /// Serve Prometheus metrics at /metrics: on a PORT of loopback, or on ADDRESS:PORT
    #[arg(long, value_name = "PORT", value_parser = parse_listener)]
    pub metrics: Option<SocketAddr>,

    /// Serve what is firing, its reasons, and silences, for `eddyline status` and at /api: on a PORT of loopback, or on
    /// ADDRESS:PORT with a token in EDDYLINE_CONSOLE_TOKEN
    #[arg(long, value_name = "PORT", value_parser = parse_listener)]
    pub console: Option<SocketAddr>,

    /// Open the console in the browser
    #[arg(long, requires = "console")]
    pub open: bool,

    /// Where the time of a broker's messages comes from [default: running]
    #[arg(long, value_enum)]
    pub clock: Option<Clock>,

    /// How far back a late event on a broker or a pipe is put in its place, and changed rules are rebuilt from [default: 1d]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub history: Option<i64>,

    /// The most that those events may take; the busiest keys lose their oldest first [default: 128MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub history_size: Option<u64>,

    /// Take the messages that an MQTT broker has retained from before the subscription
    #[arg(long)]
    pub retained: bool,

    /// How often a run on brokers looks for changes in its tables; 0 for only on SIGHUP [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub refresh: Option<i64>,

    /// The rows that may wait on disk for each sink, before the input is held back [default: while the disk has room]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_queue: Option<u64>,

    /// How long a run on files waits for a sink that is down; one on brokers waits for ever [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub give_up_after: Option<i64>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub enum Clock {
    /// A message's own time, or else its arrival; between messages each key's clock runs on
    Running,
    /// Always its arrival
    Arrival,
    /// Any time is taken as it is, and time passes only with the newest message, as it does in a file
    Events,
}

impl LiveFlags {
    pub fn timing(&self) -> Timing {
        match self.clock {
            None | Some(Clock::Running) => Timing::Running,
            Some(Clock::Arrival) => Timing::Arrival,
            Some(Clock::Events) => Timing::Events,
        }
    }

    pub fn retention(&self) -> Retention {
        let Retention { age_us, bytes } = Retention::default();
        Retention { age_us: self.history.unwrap_or(age_us), bytes: self.history_size.unwrap_or(bytes) }
    }

    /// The first that is given and that only brokers have a use for.
    pub fn for_brokers(&self) -> Option<&'static str> {
        let given =
            [("--clock", self.clock.is_some()), ("--retained", self.retained), ("--refresh", self.refresh.is_some())];
        given.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

pub fn parse_listener(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let address = port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "write a port such as 9464, or an address such as 0.0.0.0:9464".into())
}
