//! A search for a rule, or for values of its parameters, a slice at a time so that the page's other questions get through.

use std::rc::Rc;

use eddyline_core::Value;
use eddyline_core::learn::{History, LearnOptions, Learned, Search, TuneOptions, Tuned, Verdict, learn, tune};
use eddyline_lab::experiment::Experiment;
use eddyline_lang::catalogue::spelt;
use eddyline_messages::{Seek, Sought, Suggestion};

use crate::run::SLICE_NS;
use crate::workspace::Workspace;
use crate::{Refusal, clock, parameters};

enum Goal {
    Rule(Search<Learned>),
    Parameters(Search<Tuned>),
}

struct Running {
    goal: Goal,
    history: Rc<History>,
    /// The experiment as it was at the start, without large data.
    experiment: Experiment,
}

#[derive(Default)]
pub struct Seeker(Option<Running>);

impl Seeker {
    /// A search that cannot go on ends with a suggestion that says why.
    pub fn seek(&mut self, seek: Seek, workspace: &Workspace) -> Sought {
        self.slice(seek, workspace).unwrap_or_else(|why| {
            let lines = vec![format!("The search did not work: {why}.")];
            Sought { progress: 1.0, suggestion: Some(Suggestion { lines, ..Suggestion::default() }) }
        })
    }

    fn slice(&mut self, seek: Seek, workspace: &Workspace) -> Result<Sought, Refusal> {
        let earlier = self.0.take();
        if seek == Seek::Cancel {
            return Ok(Sought::default());
        }
        let history = workspace.labelled.as_ref().ok_or("no incident is marked")?.history.clone()?;
        let mut running = match earlier {
            _ if seek != Seek::More => start(seek, history, workspace)?,
            Some(running) if Rc::ptr_eq(&running.history, &history) => running,
            // An edit of the incidents or the data has reached the worker since the search began.
            Some(Running { goal: Goal::Rule(_), .. }) => start(Seek::Rule, history, workspace)?,
            Some(_) => start(Seek::Parameters, history, workspace)?,
            None => return Err("the engine was started again".into()),
        };
        let progress = match &mut running.goal {
            Goal::Rule(search) => advance(search),
            Goal::Parameters(search) => advance(search),
        };
        if let Some(progress) = progress {
            self.0 = Some(running);
            return Ok(Sought { progress, suggestion: None });
        }
        let suggestion = match running.goal {
            Goal::Rule(search) => of_rule(search.finish().map_err(|error| error.to_string())?, &running.experiment),
            Goal::Parameters(search) => {
                of_parameters(search.finish().map_err(|error| error.to_string())?, running.experiment)?
            }
        };
        Ok(Sought { progress: 1.0, suggestion: Some(suggestion) })
    }
}

fn start(seek: Seek, history: Rc<History>, workspace: &Workspace) -> Result<Running, Refusal> {
    let mut experiment = workspace.document.bare();
    let goal = if seek == Seek::Rule {
        let mut options = LearnOptions::default();
        options.zone.clone_from(&experiment.zone);
        Goal::Rule(learn(&history, &options))
    } else {
        let run = workspace.run.as_ref().filter(|run| run.experiment.rules == experiment.rules);
        let tables = run.ok_or("the rules have an error")?.setup.tables();
        // The search leaves alone a parameter that has been given a value, and the rules' text has every value anyway.
        experiment.parameters.clear();
        let rules = experiment.compile().map_err(|error| error.to_string())?;
        Goal::Parameters(tune(&history, &rules, tables, &TuneOptions::default()))
    };
    Ok(Running { goal, history, experiment })
}

/// Its progress after one slice, or `None` once it has ended.
fn advance<T>(search: &mut Search<T>) -> Option<f64> {
    let mut now = clock();
    let deadline = now() + SLICE_NS;
    while search.step() {
        if now() >= deadline {
            return Some(search.progress());
        }
    }
    None
}

fn of_rule(Learned { mut rules, verdict, summary, notes, .. }: Learned, experiment: &Experiment) -> Suggestion {
    // A table that the rules lack is an error, and the user's own rules may still want it.
    for table in &experiment.tables {
        rules += &format!("\nCREATE TABLE {};\n", spelt(&table.name));
    }
    Suggestion {
        rules,
        is_sound: verdict != Verdict::Fails,
        lines: summary.lines().map(String::from).chain(notes).collect(),
    }
}

fn of_parameters(tuned: Tuned, mut experiment: Experiment) -> Result<Suggestion, Refusal> {
    let Tuned { best, current, trials, notes, .. } = tuned;
    let is_new = best.parameters != current.parameters;
    let lead = if is_new { "This is the best" } else { "The sliders are at the best" };
    let mut lines = vec![format!("{lead} of {trials} settings. Where it was tuned, it {}.", best.training)];
    lines.push(best.held_out.map_or("There are too few incidents to test it on others.".into(), |score| {
        format!("On the later stretch, which had no part in the choice, it {score}.")
    }));
    for (name, value) in best.parameters {
        parameters::set(&mut experiment, &name, Value::Float(value))?;
    }
    let rules = if is_new { experiment.rules } else { String::new() };
    Ok(Suggestion { rules, is_sound: true, lines: lines.into_iter().chain(notes).collect() })
}
