//! Timing. It blocks, so the page gives it a worker of its own, which it can end.

use crate::{Chart, Open, Table};

crate::messages! {
    /// Times both strategies on an experiment.
    pub struct Time {
        pub open: Open,
    }

    pub struct Timing {
        /// Reactive, then iterative.
        pub speeds: [Speed; 2],
        /// The events a second at which response times are modelled.
        pub rate: f64,
    }

    pub struct Speed {
        /// Events consumed and produced, a second.
        pub throughput: f64,
        pub p50_ns: f64,
        pub p99_ns: f64,
        /// The events that were timed, if the budget ended before the run did.
        pub only_events: Option<f64>,
    }

    pub enum Sweep {
        /// Plans a cell for each strategy and each of `values`, which is written as for `eddyline bench --sweep`.
        Plan { open: Open, parameter: String, values: String },
        /// Measures the next cell.
        #[default]
        Measure,
    }

    /// A sweep so far.
    pub struct Swept {
        pub measured: u32,
        pub failed: u32,
        pub cells: u32,
        /// The results, as `eddyline bench --json` writes them.
        pub json: String,
    }

    /// Sets a [`Swept::json`], unless it is empty, beside the result file that is posted with the request, if `has_file`.
    pub struct GetFindings {
        pub measured: String,
        pub has_file: bool,
    }

    pub struct Findings {
        /// The outcome in a sentence, for each curve.
        pub verdicts: Vec<String>,
        pub charts: Vec<Chart>,
        pub table: Table,
        /// What the model predicts, and how far out it is.
        pub notes: Vec<String>,
        /// All the results, as `--csv` writes them.
        pub csv: String,
    }
}
