//! Listening to a broker. The page holds the connection; the worker makes a recording of what comes, and runs it.

use crate::Progress;

/// The name under which the recording of a subscription travels as a file.
pub const SUBSCRIPTION_FILE: &str = "subscription.jsonl";

crate::messages! {
    /// What a link holds of a subscription.
    pub struct Broker {
        pub url: String,
        /// Each stream, and the topic filter that feeds it.
        pub topics: Vec<(String, String)>,
        /// Whether to take the messages that the broker has kept from before.
        pub retained: bool,
        /// Whether to ignore the messages' own times.
        pub stamp_all: bool,
    }

    /// Processes the messages posted with the request, as `Subscription.take` packs them, and advances the clock.
    pub struct Hear {
        /// Whether the subscription has ended.
        pub last: bool,
    }

    pub struct Heard {
        /// What the recording has grown by.
        pub lines: String,
        pub tally: Tally,
        /// Whether there are fields that the plan does not know yet.
        pub new_fields: bool,
        /// Whether the recording is as large as the page keeps.
        pub full: bool,
        pub progress: Progress,
    }

    /// Messages so far.
    pub struct Tally {
        pub received: f64,
        pub retained_skipped: f64,
        pub late: f64,
        pub rejected: f64,
        pub last_reject: String,
        /// Events that were stamped on arrival, because their own time could not be true.
        pub restamped: f64,
        /// The latest few.
        pub warnings: Vec<String>,
    }
}
