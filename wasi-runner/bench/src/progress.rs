//! How far a benchmark has come.

/// What a running benchmark passes to its callback, always on the thread that started it.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// Steps are the finest measure of the work: warm-ups, trials and counts of fuel. They differ widely in length.
    pub steps_done: u64,
    pub steps: u64,
    /// The cells of a sweep that have their results, or the finished trials of the transport experiment.
    pub finished: usize,
    pub planned: usize,
    /// What is being measured. It may hold a user's text, control characters included.
    pub label: &'a str,
}
