//! A worker's copy of the tables that its stage reads.

use eddyline_engine::{Engine, Error};
use eddyline_types::{Batch, names};

use crate::job::{Job, Stage};
use crate::saved::Table;

pub(crate) struct Tables {
    /// Those that came with the job, and so need not be saved.
    given: Vec<(String, Batch)>,
    /// Those that are broadcast.
    pub sent: Vec<Table>,
    /// Whether the engines lack some of the rows.
    pub has_changed: bool,
}

impl Tables {
    pub fn new(job: &Job, stage: &Stage) -> Tables {
        let given = job.tables.iter().filter(|(name, _)| stage.reads_table(name)).cloned().collect();
        Tables { given, sent: Vec::new(), has_changed: true }
    }

    /// The rows of a table, for more to be added. One that was complete in a savepoint and is sent again starts afresh.
    pub fn growing(&mut self, name: &str) -> &mut Batch {
        self.has_changed = true;
        self.sent.retain(|table| !table.is_complete || !names::same(&table.name, name));
        let position = self.sent.iter().position(|table| names::same(&table.name, name)).unwrap_or_else(|| {
            self.sent.push(Table { name: name.into(), rows: Batch::new(), is_complete: false });
            self.sent.len() - 1
        });
        &mut self.sent[position].rows
    }

    pub fn complete(&mut self) {
        self.sent.iter_mut().for_each(|table| table.is_complete = true);
    }

    pub fn load_into(&self, engine: &mut Engine) -> Result<(), Error> {
        let given = self.given.iter().map(|(name, rows)| (name, rows));
        let mut all = given.chain(self.sent.iter().map(|table| (&table.name, &table.rows)));
        all.try_for_each(|(name, rows)| engine.replace_table(name, rows))
    }
}
