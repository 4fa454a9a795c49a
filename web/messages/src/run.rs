//! The run of the open experiment. The worker computes and records it ahead of playback. The page then asks for its
//! state at a *moment*, which is the playback position.

use crate::{Chart, Place, Table};

/// Rows in a page of a table.
pub const PAGE_ROWS: usize = 12;

/// Whether a time belongs to a simulated run, which starts in 1970 and is best read as seconds.
pub fn is_simulated(us: f64) -> bool {
    const DAY_US: f64 = 86_400e6;
    (-DAY_US..30.0 * DAY_US).contains(&us)
}

crate::messages! {
    /// Records a little more of the run.
    pub struct Advance {}

    pub struct Progress {
        pub start_us: f64,
        pub end_us: f64,
        pub events: f64,
        /// From 0 to 1.
        pub recorded: f64,
        pub done: bool,
        /// Why the run ended early.
        pub failure: Option<String>,
    }

    /// The time of the next or the previous event or row.
    pub struct GetNeighbour {
        pub from_us: f64,
        pub forward: bool,
    }

    pub struct GetRace {
        pub moment_us: f64,
    }

    pub struct Race {
        /// Reactive, then iterative.
        pub runners: [Runner; 2],
        /// The rows in the rules' windows, now and at their fullest.
        pub window: f64,
        pub widest: f64,
        /// Whether rows are leaving them.
        pub sliding: bool,
        /// Whether the digests agree, as far as both have got.
        pub identical: bool,
        /// If iterative is behind, reactive as it was at iterative's last event.
        pub compared: Option<Runner>,
        /// When the windows are first at their fullest, unless they grow to the end of the run.
        pub full_us: Option<f64>,
        pub cost: Chart,
    }

    pub struct Runner {
        pub events: f64,
        pub rows: f64,
        /// Rows touched by the latest event, and by all so far.
        pub touched_now: f64,
        pub touched: f64,
        pub bytes_held: f64,
        pub digest: String,
        /// Whether it used up its budget before this moment.
        pub stopped: bool,
    }

    /// How many events or rows each of the plan's streams has carried.
    pub struct GetCounts {
        pub moment_us: f64,
    }

    pub struct GetNetwork {
        pub moment_us: f64,
    }

    pub struct Network {
        /// The first few.
        pub sensors: Vec<Sensor>,
        pub sensor_count: u32,
        /// TRE, KTE, TCU, KTU and MCU.
        pub tickets: [TicketCount; 5],
        /// The room's temperature, the keepalive period and the margin, on which the last three act.
        pub state: [Option<f64>; 3],
        pub charts: Vec<Chart>,
    }

    pub struct Sensor {
        pub temp: Option<f64>,
        pub timeouts: u32,
        pub timed_out: bool,
        pub silenced: bool,
        pub spiked: bool,
    }

    pub struct TicketCount {
        pub count: f64,
        /// Whether one was issued in the last simulated second.
        pub fresh: bool,
    }

    pub struct GetPlot {
        pub column: Option<String>,
        pub range_us: (f64, f64),
    }

    pub struct Plot {
        pub columns: Vec<String>,
        pub column: Option<String>,
        pub chart: Chart,
    }

    #[derive(Copy)]
    pub enum Listing {
        #[default]
        Rows,
        Tickets,
    }

    /// A page of what had come by a moment, newest first.
    pub struct GetTable {
        pub listing: Listing,
        pub filter: String,
        pub moment_us: f64,
        pub page: u32,
    }

    /// How the rows differ from those of the rules that the data was recorded with, if it is a recording.
    pub struct GetChanges {}

    pub struct Changes {
        pub is_edited: bool,
        pub gained: f64,
        pub lost: f64,
        pub same: f64,
        /// The first of those gained and lost, in time order.
        pub rows: Table,
    }

    pub struct Export {
        pub file: Exported,
        pub filter: String,
        pub place: Place,
    }

    #[derive(Copy)]
    pub enum Exported {
        #[default]
        Experiment,
        Csv(Listing),
        JsonLines(Listing),
        /// The arrivals of a live run, with the rules on show.
        Recording,
        /// The marked incidents, as a table.
        Labels,
        /// A file for `eddyline test`, which expects the rows on show.
        Test,
    }
}
