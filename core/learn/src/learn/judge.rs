//! Runs the finalists in the engine, chooses among them, and says whether the winner holds up.

use std::collections::BTreeSet;
use std::ops::Range;

use eddyline_lang::{Options, Rules};

use super::Verdict;
use super::grow::{Grower, penalty};
use super::rule::{Rule, Test};
use super::write::{Setting, write};
use crate::fit::Fit;
use crate::numbers::ratio;
use crate::timeline::Timeline;
use crate::trial::Trials;
use crate::{Alarms, Error, History, Label};

const FINALISTS: usize = 10;
/// The searched stretch is cut into this many blocks of time.
const BLOCKS: usize = 8;
/// What a unit of cost must add to one of the two measures, however sure the gain is.
const LEAST_GAIN: f64 = 0.008;

pub(super) struct Judge {
    pub history: History,
    options: Options,
    trials: Trials,
    /// The start of the held-out stretch.
    until_us: i64,
    training: Timeline,
}

pub(super) struct Finalist {
    pub text: String,
    pub reads_calendar: bool,
    pub alarms: Vec<Label>,
    cost: f64,
    fit: Fit,
    blocks: Vec<Fit>,
}

impl Judge {
    pub fn new(history: History, options: Options, until_us: i64) -> Judge {
        let (trials, training) =
            (Trials::new(&history.events, Vec::new()), Timeline::new(&history, history.keys.clone(), until_us));
        Judge { history, options, trials, until_us, training }
    }

    /// The simplest finalist that no more complex one clearly beats. `None` if there is none.
    pub async fn choose(
        &self,
        grower: &mut Grower,
        setting: &Setting,
        progress: impl Fn(f64),
    ) -> Result<Option<Finalist>, Error> {
        let (mut finalists, mut failure) = (Vec::new(), None);
        for (done, scored) in grower.finalists(FINALISTS).into_iter().enumerate() {
            if !grower.model.goes_on().await && !finalists.is_empty() {
                break;
            }
            let rule = grower.model.round(scored).await.rule;
            let text = write(&rule, &mut grower.model, setting);
            // A rule can pass one of the engine's limits, and another may not.
            let cost = grower.cost(&rule);
            match self.run(text, &rule, cost, grower).await {
                Ok(finalist) => finalists.push(finalist),
                Err(error) => failure = failure.or(Some(error)),
            }
            progress(done as f64 / FINALISTS as f64);
        }
        finalists.sort_by(|a, b| a.cost.total_cmp(&b.cost).then(self.loss(&a.fit).total_cmp(&self.loss(&b.fit))));
        let winner =
            finalists.into_iter().reduce(|simpler, other| if self.beats(&other, &simpler) { other } else { simpler });
        failure.filter(|_| winner.is_none()).map_or(Ok(winner), Err)
    }

    async fn run(&self, text: String, rule: &Rule, cost: f64, grower: &Grower) -> Result<Finalist, Error> {
        let rules = Rules::compile_with(&text, &self.options)?;
        let alarms =
            self.trials.run(&rules, Alarms::new(&rules, self.history.key()), i64::MAX, &grower.model.pace).await?;
        let episodes = self.training.episodes(&alarms);
        let blocks =
            self.blocks().iter().map(|block| Fit::within(&self.training, &episodes, block, |_| true)).collect();
        let reads_calendar = rule.atoms.iter().any(|atom| matches!(atom.test, Test::During(..)));
        Ok(Finalist { text, reads_calendar, alarms, cost, fit: Fit::of(&self.training, &episodes), blocks })
    }

    fn loss(&self, fit: &Fit) -> f64 {
        fit.loss(self.training.incident_weight)
    }

    fn blocks(&self) -> Vec<Range<i64>> {
        let times = self.history.events.times();
        let events = times.partition_point(|&time_us| time_us < self.until_us);
        let edge = |block: usize| if block == BLOCKS { self.training.span.end } else { times[events * block / BLOCKS] };
        (0..BLOCKS).map(|block| edge(block)..edge(block + 1)).collect()
    }

    /// A rule must gain more than its extra cost, and most of that with any one block left out. So it cannot win by
    /// explaining one odd day, or a few wrong labels.
    fn beats(&self, rule: &Finalist, simpler: &Finalist) -> bool {
        let (extra, ours, theirs) = (rule.cost - simpler.cost, &rule.fit, &simpler.fit);
        let needed = extra * penalty(self.training.incidents.len());
        let gain = ratio(ours.correlation() - theirs.correlation(), ours.correlation())
            .max(ours.incident_f1() - theirs.incident_f1());
        let rests = rule.blocks.iter().zip(&simpler.blocks).map(|(a, b)| (ours.without(a), theirs.without(b)));
        let mut telling = rests.filter(|(rest, _)| rest.incidents >= 2.0 && 2.0 * rest.incidents >= ours.incidents);
        gain >= LEAST_GAIN * extra
            && self.loss(theirs) - self.loss(ours) > needed
            && telling.all(|(ours, theirs)| self.loss(&theirs) - self.loss(&ours) >= 0.7 * needed)
    }

    pub fn verdict(&self, alarms: &[Label]) -> Verdict {
        let whole = Timeline::new(&self.history, self.history.keys.clone(), i64::MAX);
        let episodes = whole.episodes(alarms);
        // If all incidents are one sensor's, an alert that is always on for that sensor would look good beside the others.
        let troubled: BTreeSet<Option<usize>> =
            whole.incidents.iter().map(|it| whole.keys.id(it.key.as_deref())).collect();
        let counts = |key: usize| {
            2 * troubled.len() > whole.incidents.len() || troubled.contains(&None) || troubled.contains(&Some(key))
        };
        let searched = Fit::within(&whole, &episodes, &self.training.span, counts);
        if self.until_us == i64::MAX {
            return if is_good(&searched) { Verdict::Untested } else { Verdict::Fails };
        }
        let later = Fit::within(&whole, &episodes, &(self.until_us..whole.span.end), counts);
        if is_good(&searched) && is_good(&later) && quality(&later) >= 0.6 * quality(&searched) {
            Verdict::Holds
        } else {
            Verdict::Fails
        }
    }
}

fn quality(fit: &Fit) -> f64 {
    fit.correlation().max(fit.incident_f1())
}

/// Where many labels are wrong or have other causes, a rule explains few of them, but is itself nearly always right.
fn is_good(fit: &Fit) -> bool {
    let share_inside = |[outside, inside]: [f64; 2]| ratio(inside, outside + inside);
    let precision = ratio(share_inside(fit.flagged) - share_inside(fit.samples), 1.0 - share_inside(fit.samples));
    // An alarm that is on a third of the time catches one incident or two by luck.
    let luck = libm::pow(ratio(fit.flagged[0], fit.samples[0]), fit.caught);
    let least_correlation = if fit.incidents < 3.0 { 0.7 } else { 0.5 };
    fit.correlation() >= least_correlation
        || (fit.incident_f1() >= 0.5 && luck < 0.05)
        || (precision >= 0.75 && fit.caught >= 8.0)
}
