//! Events and rows along time, and the reasons for them.

use crate::Cell;

/// The tag of a row that the sorted events give, and that receivers have not had.
pub const NOT_SENT: &str = "not sent";

crate::messages! {
    pub struct GetTimeline {
        pub range_us: (f64, f64),
        /// How many marks fit side by side.
        pub room: u32,
    }

    /// What a stream carried in the range: each mark, or if they are too many, their density.
    pub struct Lane {
        pub stream: String,
        pub input: bool,
        /// Whether its rows go only to other queries.
        pub intermediate: bool,
        /// Where its rows stop being kept, if they are too many.
        pub cut_us: Option<f64>,
        pub count: f64,
        pub marks: Vec<Mark>,
        /// Counts in equal parts of the range.
        pub density: Vec<u32>,
        /// The periods in which an alert was firing.
        pub firing_us: Vec<(f64, f64)>,
        /// An input's arrivals, or an output's corrections.
        pub deliveries: Option<Deliveries>,
    }

    /// Each mark starts at the time of its event or row, and stands where that arrived or was sent.
    pub struct Deliveries {
        pub count: f64,
        pub marks: Vec<Mark>,
    }

    /// An event or a row.
    pub struct Mark {
        /// An event's number from 1, or a row's from 0.
        pub id: u32,
        /// An event's identity. Its number changes when events are rearranged, and this does not.
        pub key: u32,
        pub time_us: f64,
        /// When its match began.
        pub start_us: Option<f64>,
        /// The key of the event that caused a row, unless the clock did.
        pub cause: Option<u32>,
        /// A few characters.
        pub label: String,
        /// Its fields as a JSON object.
        pub fields: String,
        pub firing: Option<bool>,
        /// How a row reached receivers, unless that was on time: `late`, `changed` or [`NOT_SENT`].
        pub tag: String,
        /// The times of a match's events, in a small run.
        pub members_us: Vec<f64>,
    }

    pub struct GetEvent {
        pub key: u32,
    }

    pub struct Found {
        pub key: u32,
        /// `None` if the event is gone.
        pub event: Option<Mark>,
    }

    /// Of a stream's rows at a time, the one that has most of these cells.
    pub struct FindRow {
        pub stream: String,
        pub at_us: f64,
        pub cells: Vec<Cell>,
    }

    /// Why a row came, or why none did.
    pub struct GetWhy {
        pub stream: String,
        pub at_us: f64,
        pub row: Option<u32>,
        /// Without a row, the key of the event that is asked about, of all those at the time.
        pub event: Option<u32>,
        pub key: String,
    }

    pub struct Why {
        /// The question that this answers.
        pub about: GetWhy,
        /// Whether the stream has a row there.
        pub gave: bool,
        /// The first of the stream's rows in which the event that is asked about took part.
        pub sequels: Vec<Mark>,
        /// The numbers of the events that took part, ascending.
        pub members: Vec<u32>,
        /// The numbers of the events that blocked a match.
        pub blockers: Vec<u32>,
        /// Under `MATCH_RECOGNIZE`, the variable that took each member or that refused a blocker, by the event's number.
        pub variables: Vec<(u32, String)>,
        /// Windows and scopes.
        pub bands: Vec<Band>,
        pub reasons: Vec<Reason>,
    }

    pub struct Band {
        pub label: String,
        pub range_us: (f64, f64),
    }

    pub struct Reason {
        pub subject: String,
        /// What [`GetWhy::key`] takes to ask about this group alone, where there are others.
        pub key: Option<String>,
        pub verdict: String,
        pub details: Vec<String>,
    }
}
