//! What a new row met on the other sides of a join: its partners, or the nearest thing to one.

use std::collections::BTreeSet;
use std::sync::Arc;

use eddyline_lang::diagnostic::Span;
use eddyline_lang::expr::{Comparison, Expr};
use eddyline_lang::plan::{Condition, Join, Side, StreamKind};
use eddyline_types::data::{Frame, Stamp};

use super::answer::Check;
use super::case::{Case, Finding, because_not, timeless};
use super::group::Group;
use super::ledger::{Kept, Ledger, Moment};
use super::sight::Sight;
use super::trail::Grouped;
use crate::state::Keyed;

/// What each side has held.
pub(super) struct Sides(Vec<Held>);

struct Held {
    side: Side,
    /// The column that identifies the side's row, before the join and after it.
    identity: usize,
    ledger: Ledger,
}

impl Held {
    fn has(&self, row: &Sight) -> bool {
        !row.row[self.identity].is_null()
    }

    /// The step at which the side's part of a row came, unless that part is null.
    fn came(&self, row: &Sight) -> Option<Stamp> {
        Stamp::from_value(&row.row[self.identity])
    }
}

/// All of a step's rows take part in it, whatever their side keeps.
fn takes_part(side: &Side, ledger: &Ledger, kept: &Kept, step: Stamp) -> bool {
    kept.came == Moment::end_of(step) || (side.retention.is_some() && ledger.holds(kept, Moment::end_of(step)))
}

fn conditions(join: &Join) -> impl Iterator<Item = &Condition> {
    join.conditions.iter().chain(join.sides.iter().flat_map(|side| side.optional.iter().flatten()))
}

impl Sides {
    pub fn new(join: &Join, identities: Vec<Option<usize>>) -> Sides {
        let held = |(side, identity): (&Side, Option<usize>)| Held {
            side: side.clone(),
            identity: identity.expect("the rules were compiled to be explained"),
            ledger: Ledger::new(side.retention.clone().unwrap_or_default()),
        };
        Sides(join.sides.iter().zip(identities).map(held).collect())
    }

    fn keep(&mut self, row: Sight, came: Moment) {
        let row = Arc::new(row);
        self.0.iter_mut().filter(|held| held.has(&row)).for_each(|held| held.ledger.add(row.clone(), came, 0));
    }

    /// Takes new rows, and gives back those that were in none of the `joined` rows of their own step.
    pub fn add(&mut self, rows: Vec<Sight>, joined: &Grouped) -> Vec<Sight> {
        let mut paired = BTreeSet::new();
        for (_, row) in joined {
            let new = self.0.iter().enumerate().filter(|(_, held)| held.came(row) == Some(row.stamp));
            paired.extend(new.map(|(side, held)| (side, &row.row[held.identity])));
        }
        let is_paired =
            |row: &&Sight| (0..).zip(&self.0).any(|(side, held)| paired.contains(&(side, &row.row[held.identity])));
        let alone = rows.iter().filter(|row| !is_paired(row)).cloned().collect();
        for row in rows {
            let came = Moment::end_of(row.stamp);
            self.keep(row, came);
        }
        alone
    }

    /// Takes rows that set nothing off: a table's, or the query's own.
    pub fn add_late(&mut self, step: usize, frame: &Frame<'_>) {
        for (row, &stamp) in frame.stamps.iter().enumerate() {
            self.keep(Sight::of(step, stamp, frame.row(row).collect()), Moment::after(stamp));
        }
    }

    pub fn vacate(&mut self, side: usize, now: Stamp) {
        self.0[side].ledger.vacate(now);
    }

    /// Keeps the rows that are still held, and those that were met by a row that can still be asked about.
    pub fn prune(&mut self, groups: &Keyed<Group>, step: usize, now: Stamp) {
        let is_worth_it = |ledger: &Ledger| ledger.wants_pruning() && ledger.rows.len() >= groups.len();
        for Held { side, ledger, .. } in self.0.iter_mut().filter(|held| is_worth_it(&held.ledger)) {
            let rows =
                groups.iter().flat_map(|(_, group)| group.sight(step).into_iter().chain(group.recallable(step + 1)));
            let mut steps: Vec<Stamp> = rows.map(|row| row.stamp).chain([now]).collect();
            steps.sort_unstable();
            ledger.prune(|ledger, kept| {
                let next = steps.get(steps.partition_point(|&step| Moment::end_of(step) < kept.came));
                next.is_none_or(|&step| takes_part(side, ledger, kept, step))
            });
        }
    }

    /// By side, the rows that take part in a step.
    fn at(&self, step: Stamp) -> Vec<Vec<&Sight>> {
        let rows = self.0.iter().map(|Held { side, ledger, .. }| {
            ledger.rows.iter().filter(|kept| takes_part(side, ledger, kept, step)).map(|kept| &*kept.sight).collect()
        });
        rows.collect()
    }
}

impl Case<'_> {
    pub fn join(&self, step: usize, join: &Join, sides: &Sides) -> Option<Finding> {
        // A joined row, or a newer one that joined nothing.
        let row = [step, step + 1].into_iter().filter_map(|post| self.sight(post)).max_by_key(|row| row.stamp)?;
        let is_joined = row.post > step;
        let held = if self.is_detailed || !is_joined { sides.at(row.stamp) } else { Vec::new() };
        let trigger = sides.0.iter().position(|side| side.came(row) == Some(row.stamp))?;
        let others: Vec<usize> = (0..sides.0.len()).filter(|&side| side != trigger).collect();
        let (what, checks) = if is_joined {
            let partner = |&side: &usize| match sides.0[side].came(row) {
                Some(stamp) => self.partner(side, stamp),
                None => format!("nulls for `{}`, which has no partner for it", self.stream(side)),
            };
            let partners: Vec<String> = others.iter().map(partner).collect();
            (format!("joined {}", partners.join(" and ")), self.join_checks(join, row))
        } else {
            self.unjoined(join, row, &others, &held)
        };
        let summary = format!("{} of `{}` {what}", self.of.row_at(row.stamp), self.stream(trigger));
        let mut finding = Finding::new("JOIN", Some(row.stamp), &summary).with(checks);
        for (position, (side, rows)) in join.sides.iter().zip(&held).enumerate() {
            let entry = |kept: &&Sight| {
                self.of.entry(step, self.shown_at(position, kept.stamp), &kept.row, |column| {
                    side.columns.contains(&column)
                })
            };
            finding.step.listings.push(self.listing(self.stream(position).into(), rows, entry));
        }
        Some(finding)
    }

    fn stream(&self, side: usize) -> &str {
        self.of.written.sources[side].stream.text()
    }

    fn shown_at(&self, side: usize, came: Stamp) -> Stamp {
        if self.of.rules.plan().stream(self.stream(side), StreamKind::Table).is_some() { timeless() } else { came }
    }

    fn partner(&self, side: usize, came: Stamp) -> String {
        match self.shown_at(side, came).event_number() {
            Some(event) => format!("event {event} of `{}`", self.stream(side)),
            None => format!("a row of `{}`", self.stream(side)),
        }
    }

    fn join_checks(&self, join: &Join, row: &Sight) -> Vec<Check> {
        self.of.checks(conditions(join).map(|condition| condition.span), row)
    }

    /// Why a new row is in no joined row, in the words that follow its name.
    fn unjoined(&self, join: &Join, row: &Sight, others: &[usize], held: &[Vec<&Sight>]) -> (String, Vec<Check>) {
        if let Some(&empty) = others.iter().find(|&&side| held[side].is_empty() && join.sides[side].optional.is_none())
        {
            let why =
                if join.sides[empty].retention.is_some() { "held no rows" } else { "has no KEEP, so it holds nothing" };
            return (format!("had no partner: `{}` {why}", self.stream(empty)), Vec::new());
        }
        let (mut nearest, mut tried) = (row.clone(), Vec::new());
        for &side in others {
            let best =
                self.nearest(&mut nearest, &join.sides[side], &held[side], &conditions(join).collect::<Vec<_>>());
            tried.extend(best.map(|kept| self.partner(side, kept.stamp)));
        }
        let checks = self.join_checks(join, &nearest);
        // Under `LEFT JOIN` a row can be dropped for the very reason that it has a partner.
        let is_outer = join.sides.iter().any(|side| side.optional.is_some());
        let what = if is_outer { "gave no joined row" } else { "had no partner" };
        let with = if tried.is_empty() { String::new() } else { format!(". The nearest is {}", tried.join(" with ")) };
        // What a subquery held is known only for the rows that were there. If all else holds, that is what failed.
        let is_unknown = |span: &Span| checks.iter().all(|check| check.span != (span.start..span.end));
        let unknown = conditions(join).map(|condition| condition.span).filter(is_unknown);
        let unknown: Vec<String> = unknown.map(|span| format!("`{}`", self.of.text(span))).collect();
        let why = match because_not(&checks) {
            why if why.is_empty() && !unknown.is_empty() => format!(": {} did not hold", unknown.join(" or ")),
            why => why,
        };
        (format!("{what}{with}{why}"), checks)
    }

    /// Fills a side's columns with the newest of the rows that meet the most conditions. Equalities count first, since a
    /// row with the right key is nearer than any with another.
    fn nearest<'k>(
        &self,
        row: &mut Sight,
        side: &Side,
        held: &[&'k Sight],
        conditions: &[&Condition],
    ) -> Option<&'k Sight> {
        let mut fill = |kept: &Sight| {
            side.columns.iter().for_each(|&column| row.row[column] = kept.row[column].clone());
            let holds =
                |condition: &&&Condition| row.value(&condition.test, &self.of.rules.plan().zone) == Some(true.into());
            let met: Vec<_> = conditions.iter().filter(holds).collect();
            (met.iter().filter(|it| matches!(it.test, Expr::Compare(Comparison::Equal, ..))).count(), met.len())
        };
        let best = held.iter().max_by_key(|kept| fill(kept))?;
        fill(best);
        Some(best)
    }
}

#[cfg(test)]
mod tests {
    use crate::explain::{Explainer, Question};
    use eddyline_lang::Rules;
    use eddyline_types::Batch;

    #[test]
    fn a_replaced_table_is_told_of_as_each_event_met_it() {
        let rules = Rules::compile("CREATE TABLE t; SELECT t.x FROM r JOIN t ON r.k = t.k GROUP BY r.k;").unwrap();
        let mut explainer = Explainer::new(&rules, Question::at(2)).unwrap();
        explainer.load_table("t", Batch::new().event(0).set("k", "a").set("x", 1.0)).unwrap();
        explainer.push(Batch::new().event(1).set("k", "a")).unwrap();
        explainer.engine.replace_table("t", Batch::new().event(0).set("k", "b").set("x", 2.0)).unwrap();
        explainer.push(Batch::new().event(2).set("k", "b")).unwrap();
        let answers = explainer.finish().unwrap().answers;
        assert_eq!(answers.len(), 2);
        for (answer, x) in answers.iter().zip(["x = 2", "x = 1"]) {
            let join = &answer.steps[0];
            let [only] = &join.listings[1].rows[..] else { panic!("{join:?}") };
            assert!(join.summary.ends_with("joined a row of `t`."), "{}", join.summary);
            assert!(only.fields.iter().any(|field| field.to_string() == x), "{only:?}");
            assert_eq!((only.event, only.time_us), (None, None));
        }
    }
}
