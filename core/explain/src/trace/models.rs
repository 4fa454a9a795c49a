//! What the models of `anomaly` and `forecast` made of each row. The engine keeps only their results, so a trace has
//! models of its own, and gives them the same rows.

use std::slice;

use eddyline_engine::internals::{Detector, Expired, Forecaster, KeyColumns, Keyed, Novelty, Reliance, model_sample};
use eddyline_lang::aggregates::{Accumulation, Family};
use eddyline_lang::plan::Window;
use eddyline_types::data::{Cells, Frame};
use eddyline_types::value::Value;

use crate::row::TracedRow;

/// What lay behind a model's result.
#[derive(Clone, Copy)]
pub(crate) enum Account {
    /// The number of values so far, and what was unusual about the newest.
    Anomaly(u64, Option<Novelty>),
    Forecast(Option<Reliance>),
}

enum Model {
    Anomaly(Box<Detector>, Option<Novelty>),
    Forecast(Box<Forecaster>),
}

impl Model {
    fn new(plan: &Accumulation) -> Model {
        if plan.family == Family::Anomaly {
            Model::Anomaly(Box::default(), None)
        } else {
            Model::Forecast(Box::default())
        }
    }

    fn add<'a>(&mut self, plan: &'a Accumulation, column: impl Fn(usize) -> Cells<'a>, row: usize) {
        let Some(sample) = model_sample(plan, column, row) else { return };
        match self {
            Model::Anomaly(detector, novelty) => *novelty = detector.add(sample),
            Model::Forecast(forecaster) => forecaster.add(sample, plan.duration_us()),
        }
    }

    fn account(&self) -> Account {
        match self {
            Model::Anomaly(detector, novelty) => Account::Anomaly(detector.count(), *novelty),
            Model::Forecast(forecaster) => Account::Forecast(forecaster.reliance()),
        }
    }
}

pub(crate) struct ModelLog {
    /// Each accumulation that has a model, and the column of the window's reports that has its result.
    plans: Vec<(Accumulation, usize)>,
    /// For a window that holds every row for ever, and whose rows are therefore not logged: each key's models.
    models: Keyed<Vec<Model>>,
    /// Their accounts after each row of the last run, one row after another.
    accounts: Vec<Account>,
}

impl ModelLog {
    pub fn new(window: &Window) -> ModelLog {
        let (mut plans, mut column) = (Vec::new(), window.carried.len());
        for plan in &window.accumulations {
            if plan.family.learns() {
                plans.push((plan.clone(), column));
            }
            column += plan.readings.len();
        }
        ModelLog { plans, models: Keyed::default(), accounts: Vec::new() }
    }

    /// The columns of the results, in the order of the accounts.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.plans.iter().map(|&(_, column)| column)
    }

    /// Takes a run's input, and the groups that expired during it.
    pub fn add(&mut self, input: &Frame<'_>, key: &[usize], expired: &[Expired]) {
        if self.plans.is_empty() {
            return;
        }
        let ModelLog { plans, models, accounts } = self;
        let forget =
            |models: &mut Keyed<Vec<Model>>, group: &[Value]| drop(models.find(group).map(|id| models.remove(id)));
        let (keys, mut expired) = (KeyColumns::new(input, key), expired.iter().peekable());
        accounts.clear();
        for (row, stamp) in input.stamps.iter().enumerate() {
            while let Some((_, group)) = expired.next_if(|(at, _)| at < stamp) {
                forget(models, group);
            }
            let id = models.intern(&keys.at(row));
            if models[id].is_empty() {
                models[id] = plans.iter().map(|(plan, _)| Model::new(plan)).collect();
            }
            for (model, (plan, _)) in models[id].iter_mut().zip(&*plans) {
                model.add(plan, |column| input.columns[column], row);
                accounts.push(model.account());
            }
        }
        expired.for_each(|(_, group)| forget(models, group));
    }

    /// The accounts just after a row of the last run.
    pub fn after(&self, row: usize) -> Vec<Account> {
        self.accounts.iter().skip(row * self.plans.len()).take(self.plans.len()).copied().collect()
    }

    /// The accounts of models that have learnt from these rows alone.
    pub fn over(&self, rows: &[&TracedRow]) -> Vec<Account> {
        let account = |(plan, _): &(Accumulation, usize)| {
            let mut model = Model::new(plan);
            rows.iter().for_each(|row| model.add(plan, |column| Cells::Any(slice::from_ref(&row.values[column])), 0));
            model.account()
        };
        self.plans.iter().map(account).collect()
    }
}
