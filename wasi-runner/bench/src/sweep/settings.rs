//! What a sweep measures, and how.

use std::num::NonZero;
use std::path::PathBuf;

use eddyline_engine::Strategy;
use eddyline_host::{Allowance, Runtime};
use eddyline_lab::protocol::trials::Method;
use eddyline_lab::results::Named;

pub struct Settings {
    /// Each with its own sweep, and with a name that no other has.
    pub experiments: Vec<Named>,
    /// If this is empty, each experiment's sweep chooses, and the default is both.
    pub strategies: Vec<Strategy>,
    /// If this is empty, each experiment's sweep chooses, and the default is WASI. A native cell runs in a child
    /// process: see [`eddyline_host::in_child`].
    pub runtimes: Vec<Runtime>,
    pub method: Method,
    /// The time and memory that one cell may use.
    pub allowance: Allowance,
    /// Whether to count WebAssembly instructions too. They are also counted if the baseline has them.
    pub fuel: bool,
    /// How many points are measured at once.
    pub jobs: NonZero<u8>,
    /// The regular file in which the caller will store the result as JSON, if any. The journal is kept beside it.
    pub result_file: Option<PathBuf>,
    pub resume: Resume,
    /// An earlier result file to compare with.
    pub baseline: Option<PathBuf>,
    /// How much more than the baseline a cell may cost, such as 0.05. The default is 2% for fuel and 10% for time.
    pub tolerance: Option<f64>,
}

/// Where to find cells that need not be measured again.
pub enum Resume {
    No,
    /// In the journal of an interrupted run, or else in [`Settings::result_file`].
    FromLastRun,
    From(PathBuf),
}
