//! An experiment's inline text, read into batches.

use std::sync::Arc;

use crate::experiment::{Error, Experiment};
use crate::{Batch, Header, Rules};

#[derive(Debug, Default)]
pub(super) struct Data {
    pub headers: Vec<Header>,
    pub events: Arc<Batch>,
    pub tables: Vec<(String, Batch)>,
    pub warnings: Vec<String>,
}

impl Data {
    pub fn read(experiment: &Experiment, _: &Rules) -> Result<Data, Error> {
        if experiment.inputs.is_empty() && experiment.tables.is_empty() {
            return Ok(Data::default());
        }
        Err(Error::invalid("this build has no reader for inline data"))
    }

    pub fn serves(&self, _: &Experiment) -> bool {
        false
    }
}
