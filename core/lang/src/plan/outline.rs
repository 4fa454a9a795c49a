//! What saved state relies on in a plan, as a hash.
//!
//! State names steps, columns and accumulators by position, and restoring compiles the rules again. A compiler that
//! put them elsewhere would read one's state as another's, so the outline is saved too, and must come out the same.
//! Conditions, and what an expression does with the columns that it reads, are left out: they are free to be optimised.
//!
//! Every word and number here is part of the checkpoint's format.

use xxhash_rust::xxh3::Xxh3Default;

use super::pattern::Pattern;
use super::{Keep, Origin, PaceRule, Query, QueryInput, Retention, Select, Step, Watch};
use crate::aggregates::Accumulation;

#[derive(Default)]
struct Outline(Xxh3Default);

impl Query {
    pub fn outline(&self) -> u64 {
        let mut outline = Outline::default();
        outline.intake(&self.intake);
        self.subqueries.iter().for_each(|watch| outline.watch(watch));
        self.steps.iter().for_each(|stage| outline.step(&stage.step));
        outline.0.digest()
    }
}

impl Watch {
    pub fn outline(&self) -> u64 {
        let mut outline = Outline::default();
        outline.watch(self);
        outline.0.digest()
    }
}

impl Outline {
    fn add(&mut self, word: &str, places: &[usize]) {
        self.0.update(word.as_bytes());
        places.iter().for_each(|&place| self.0.update(&(place as u64).to_le_bytes()));
        self.0.update(b";");
    }

    fn intake(&mut self, intake: &QueryInput) {
        intake.sources.iter().for_each(|stream| self.add(stream, &[]));
        for (source, origin) in &intake.columns {
            let name = match origin {
                Origin::Field(name) => name.text.as_str(),
                Origin::Time => "(time)",
                Origin::Present => "(present)",
                Origin::Stamp => "(stamp)",
            };
            self.add(name, &[*source]);
        }
    }

    fn watch(&mut self, watch: &Watch) {
        self.intake(&watch.intake);
        self.select(&watch.select);
        self.retention(&watch.retention);
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Select(select) => self.select(select),
            Step::Prev(prev) => {
                self.add("prev", &prev.group);
                prev.lags.iter().for_each(|&(column, _)| self.add("lag", &[column]));
            }
            Step::Window(window) => {
                self.add("window", &window.group);
                self.add("carried", &window.carried);
                if let Keep::Sliding(retention) = &window.keep {
                    self.retention(retention);
                }
                window.accumulations.iter().for_each(|accumulation| self.accumulation(accumulation));
            }
            Step::Join(join) => {
                for side in &join.sides {
                    self.add("side", &side.columns);
                    side.retention.iter().for_each(|retention| self.retention(retention));
                }
            }
            Step::Pattern(pattern) => self.pattern(pattern),
            Step::Alert(alert) => self.add("alert", &alert.group),
            Step::Pace(pace) => {
                self.add("pace", &pace.group);
                if let PaceRule::OnChange(columns) = &pace.rule {
                    self.add("change", columns);
                }
            }
        }
    }

    fn select(&mut self, select: &Select) {
        self.add("select", &[]);
        select.columns.iter().for_each(|column| self.add("reads", &column.columns()));
    }

    fn retention(&mut self, retention: &Retention) {
        retention.caps.iter().for_each(|cap| self.add("cap", &cap.key));
    }

    fn accumulation(&mut self, accumulation: &Accumulation) {
        self.add(accumulation.family.saved_name(), &accumulation.args);
    }

    fn pattern(&mut self, pattern: &Pattern) {
        self.add("pattern", &pattern.kept);
        pattern.lanes.iter().for_each(|lane| self.add("key", &lane.key));
        pattern.roles.iter().for_each(|role| self.add("role", &[role.source]));
        pattern.paths.iter().for_each(|path| self.add("path", &path.steps));
    }
}
