//! What a new row met on the other sides of a join: its partners, or the nearest thing to one.

use eddyline_lang::diagnostic::Span;
use eddyline_lang::expr::{Comparison, Expr};
use eddyline_lang::plan::{Condition, Join, Side, StreamKind};
use eddyline_types::data::Stamp;

use crate::answer::Check;
use crate::builder::{AnswerBuilder, Finding, because_not};
use crate::context::timeless;
use crate::row::TracedRow;
use crate::trace::JoinLog;

fn conditions(join: &Join) -> impl Iterator<Item = &Condition> {
    join.conditions.iter().chain(join.sides.iter().flat_map(|side| side.optional.iter().flatten()))
}

impl AnswerBuilder<'_> {
    pub fn join(&self, stage: usize, join: &Join, log: &JoinLog) -> Option<Finding> {
        // A joined row, or a newer one that joined nothing.
        let row = [stage, stage + 1].into_iter().filter_map(|tap| self.at_tap(tap)).max_by_key(|row| row.stamp)?;
        let is_joined = row.tap > stage;
        let held = if self.is_detailed || !is_joined { log.held(row) } else { Vec::new() };
        let trigger = (0..join.sides.len()).find(|&side| log.came(side, row) == Some(row.stamp))?;
        let others: Vec<usize> = (0..join.sides.len()).filter(|&side| side != trigger).collect();
        let (what, checks) = if is_joined {
            let partner = |&side: &usize| match log.came(side, row) {
                Some(stamp) => self.partner(side, stamp),
                None => format!("nulls for `{}`, which has no partner for it", self.stream(side)),
            };
            let partners: Vec<String> = others.iter().map(partner).collect();
            (format!("joined {}", partners.join(" and ")), self.join_checks(join, row))
        } else {
            self.unjoined(join, row, &others, &held)
        };
        let summary = format!("{} of `{}` {what}", self.query.row_at(row.stamp), self.stream(trigger));
        let mut finding = Finding::new("JOIN", Some(row.stamp), &summary).with(checks);
        for (position, (side, rows)) in join.sides.iter().zip(&held).enumerate() {
            let entry = |other: &&TracedRow| {
                self.query.entry(stage, self.shown_at(position, other.stamp), &other.values, |column| {
                    side.columns.contains(&column)
                })
            };
            finding.report.listings.push(self.listing(self.stream(position).into(), rows, entry));
        }
        Some(finding)
    }

    fn stream(&self, side: usize) -> &str {
        self.query.written.sources[side].stream.text()
    }

    fn shown_at(&self, side: usize, came: Stamp) -> Stamp {
        if self.query.rules.plan().stream(self.stream(side), StreamKind::Table).is_some() { timeless() } else { came }
    }

    fn partner(&self, side: usize, came: Stamp) -> String {
        match self.shown_at(side, came).event_number() {
            Some(event) => format!("event {event} of `{}`", self.stream(side)),
            None => format!("a row of `{}`", self.stream(side)),
        }
    }

    fn join_checks(&self, join: &Join, row: &TracedRow) -> Vec<Check> {
        self.query.checks(conditions(join).map(|condition| condition.span), row)
    }

    /// Why a new row is in no joined row, in the words that follow its name.
    fn unjoined(
        &self,
        join: &Join,
        row: &TracedRow,
        others: &[usize],
        held: &[Vec<&TracedRow>],
    ) -> (String, Vec<Check>) {
        if let Some(&empty) = others.iter().find(|&&side| held[side].is_empty() && join.sides[side].optional.is_none())
        {
            let why =
                if join.sides[empty].retention.is_some() { "held no rows" } else { "has no KEEP, so it holds nothing" };
            return (format!("had no partner: `{}` {why}", self.stream(empty)), Vec::new());
        }
        let (mut nearest, mut tried) = (row.clone(), Vec::new());
        for &side in others {
            let best = self.nearest(&mut nearest, &join.sides[side], &held[side], join);
            tried.extend(best.map(|other| self.partner(side, other.stamp)));
        }
        let checks = self.join_checks(join, &nearest);
        // Under `LEFT JOIN` a row can be dropped for the very reason that it has a partner.
        let is_outer = join.sides.iter().any(|side| side.optional.is_some());
        let what = if is_outer { "gave no joined row" } else { "had no partner" };
        let with = if tried.is_empty() { String::new() } else { format!(". The nearest is {}", tried.join(" with ")) };
        // What a subquery held is known only for the rows that were there. If all else holds, that is what failed.
        let is_unknown = |span: &Span| checks.iter().all(|check| check.span != (span.start..span.end));
        let unknown = conditions(join).map(|condition| condition.span).filter(is_unknown);
        let unknown: Vec<String> = unknown.map(|span| format!("`{}`", self.query.text(span))).collect();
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
        row: &mut TracedRow,
        side: &Side,
        held: &[&'k TracedRow],
        join: &Join,
    ) -> Option<&'k TracedRow> {
        let mut fill = |other: &TracedRow| {
            side.columns.iter().for_each(|&column| row.values[column] = other.values[column].clone());
            let holds =
                |condition: &&Condition| row.value(&condition.test, &self.query.rules.plan().zone) == Some(true.into());
            let met: Vec<_> = conditions(join).filter(holds).collect();
            (met.iter().filter(|it| matches!(it.test, Expr::Compare(Comparison::Equal, ..))).count(), met.len())
        };
        let best = held.iter().max_by_key(|other| fill(other))?;
        fill(best);
        Some(best)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Explainer, Question};
    use eddyline_lang::Rules;
    use eddyline_types::Batch;

    #[test]
    fn a_replaced_table_is_listed_as_each_event_met_it() {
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
