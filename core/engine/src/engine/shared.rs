//! One window run for many queries. Each row is tagged by the literal that it equals, the tag is made the last part of
//! every key, and each query is then given the reports with its own tag.

use eddyline_lang::expr::{Env, Expr};
use eddyline_lang::plan::{self, Feed, Keep, Operation, Query};
use eddyline_types::data::{Cells, Column, Frame, Rows};
use eddyline_types::sets::distinct;

use super::equality::{Equality, Literals};
use super::input::{Producers, QueryInput};
use super::node::operator;
use super::sharing::{Member, Shape, SharedWindowSlot, front_window};
use crate::Strategy;
use crate::operator::{Context, LimitExceeded, Operator, Select};

/// With more different screens than this, rounding every report is quicker than trying them all.
const MOST_SCREENS: usize = 4;

pub(super) struct Shared {
    /// The first of its queries to run. It runs the window, and its counts include the window's.
    pub leader: usize,
    /// Each of its queries, with its tag.
    pub members: Vec<(usize, u32)>,
    /// How many rows the last run was given.
    pub rows_in: u64,
    input: QueryInput,
    tagger: Option<Tagger>,
    front: Front,
    pub window: Box<dyn Operator>,
    reports: Rows,
}

/// What turns the input's rows into the window's.
enum Front {
    Columns(Vec<usize>),
    Select(Box<Select>, Rows),
}

struct Tagger {
    column: usize,
    literals: Literals,
    /// Each row that equals a literal, and that literal's tag.
    rows: Vec<u32>,
    tags: Vec<f64>,
    picked: Rows,
    /// The column of the reports that has their tags.
    carried: usize,
    /// The reports, tag after tag, and where each tag's begin. The last of these is the end.
    sorted: Vec<u32>,
    starts: Vec<u32>,
}

impl Shared {
    /// `members` are in the order that they run, and have one [`Shape`].
    pub fn new(queries: &[Query], members: &[Member<'_>], strategy: Strategy) -> Shared {
        let Member { query: leader, equality, .. } = members[0];
        let shape = Shape::of(&queries[leader], equality).expect("a member has a shape");
        let tagger = equality.map(|equality| Tagger::new(&shape, equality, members));
        let Shape { input, mut select, mut window, .. } = shape;
        window.screen = any_screen(members.iter().map(|member| &queries[member.query]));
        if tagger.is_some() {
            group_by(&mut window, select.columns.len());
            select.columns.push(Expr::Column(input.columns.len()));
        }
        let copied =
            select.columns.iter().map(|expr| if let Expr::Column(column) = expr { Some(*column) } else { None });
        let front = match copied.collect::<Option<_>>() {
            Some(columns) if select.filter.is_empty() => Front::Columns(columns),
            _ => Front::Select(Select::new(&select).into(), Rows::new(select.columns.len())),
        };
        let (_, stages) = front_window(&queries[leader]).expect("a member has a window");
        Shared {
            leader,
            members: members.iter().map(|member| (member.query, member.tag)).collect(),
            rows_in: 0,
            input: QueryInput::new(&input),
            front,
            window: operator(&Operation::Window(window), strategy),
            reports: Rows::new(queries[leader].stages[stages - 1].width + usize::from(tagger.is_some())),
            tagger,
        }
    }

    /// Whether the window's keys end in a tag.
    pub fn is_tagged(&self) -> bool {
        self.tagger.is_some()
    }

    /// Runs the window over the rows of its queries' source.
    pub fn run(&mut self, feeds: &[Feed], producers: &Producers<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        // A limit is on what one query holds, and this window holds the rows of one query for each tag.
        let (tags, most) = (self.tagger.as_ref().map_or(1, |tagger| tagger.starts.len() as u64 - 1), cx.limits);
        let mut limits = *most;
        (limits.keys, limits.rows) = (most.keys.saturating_mul(tags), most.rows.saturating_mul(tags));
        let wider = Context { limits: &limits, env: Env::new(cx.env.zone), ..*cx };
        self.rows_in = producers.count(feeds) as u64;
        self.report(feeds, producers, &wider)?;
        cx.env.touched.set(wider.env.touched.get());
        cx.env.overflows.set(wider.env.overflows.get());
        self.sort_reports();
        Ok(())
    }

    fn report(&mut self, feeds: &[Feed], producers: &Producers<'_>, cx: &Context<'_>) -> Result<(), LimitExceeded> {
        let Shared { input, tagger, front, window, reports, .. } = self;
        reports.clear();
        let input = input.gather(feeds, producers);
        let input = match tagger {
            Some(tagger) => tagger.tag(&input, cx),
            None => input.clone(),
        };
        let input = match front {
            Front::Columns(columns) => Frame::new(input.stamps, columns.iter().map(|&column| input.columns[column])),
            Front::Select(select, selected) => {
                selected.clear();
                select.run(&input, cx, selected)?;
                selected.frame()
            }
        };
        window.run(&input, cx, reports)
    }

    /// Sorts the reports of the last run by tag.
    fn sort_reports(&mut self) {
        let Some(Tagger { carried, sorted, starts, .. }) = &mut self.tagger else { return };
        starts.fill(0);
        let tags = self.reports.columns[*carried].cells();
        let tag = |row: usize| match tags {
            Cells::Float(tags) => tags[row] as u32 as usize,
            other => other.get(row).as_f64().map_or(0, |tag| tag as usize),
        };
        (0..tags.len()).for_each(|row| starts[tag(row)] += 1);
        starts.iter_mut().fold(0, |before, count| {
            *count += before;
            *count
        });
        sorted.resize(tags.len(), 0);
        for row in (0..tags.len()).rev() {
            let start = &mut starts[tag(row)];
            *start -= 1;
            sorted[*start as usize] = row as u32;
        }
    }

    #[inline]
    pub fn count_reports(&self, slot: SharedWindowSlot) -> usize {
        self.tagger.as_ref().map_or(self.reports.len(), |tagger| tagger.reports(slot).len())
    }

    /// One query's reports of the last run. They are copied to `own`, unless every report is that query's.
    #[inline]
    pub fn reports<'a>(&'a self, slot: SharedWindowSlot, own: &'a mut Rows) -> &'a Rows {
        if self.tagger.is_none() {
            return &self.reports;
        }
        self.copy_reports(slot, own);
        own
    }

    /// Sets `out` to one query's reports of the last run.
    #[inline]
    pub fn copy_reports(&self, slot: SharedWindowSlot, out: &mut Rows) {
        let Rows { stamps, columns } = &self.reports;
        out.clear();
        out.set_width(columns.len() - usize::from(self.tagger.is_some()));
        let Some(tagger) = &self.tagger else {
            return out.extend(&self.reports.frame(), 0..stamps.len());
        };
        let (rows, carried) = (tagger.reports(slot), tagger.carried);
        if !rows.is_empty() {
            let own = (0..out.columns.len()).map(|column| columns[column + usize::from(column >= carried)].cells());
            out.gather(stamps, own, rows);
        }
    }
}

impl Tagger {
    fn new(shape: &Shape, equality: Equality<'_>, members: &[Member<'_>]) -> Tagger {
        let mut literals = Literals::new(equality.numeric);
        members.iter().for_each(|member| _ = member.equality.map(|it| literals.add(it.value, member.tag)));
        Tagger {
            column: equality.column,
            starts: vec![0; literals.len() + 1],
            literals,
            rows: Vec::new(),
            tags: Vec::new(),
            picked: Rows::new(shape.input.columns.len()),
            carried: shape.window.carried.len(),
            sorted: Vec::new(),
        }
    }

    #[inline]
    fn reports(&self, slot: SharedWindowSlot) -> &[u32] {
        let tag = slot.tag as usize;
        &self.sorted[self.starts[tag] as usize..self.starts[tag + 1] as usize]
    }

    /// The rows that equal some literal, with its tag in a further column.
    fn tag<'a>(&'a mut self, input: &Frame<'a>, cx: &Context<'_>) -> Frame<'a> {
        let Tagger { column, literals, rows, tags, picked, .. } = self;
        rows.clear();
        tags.clear();
        literals.find(input.columns[*column], cx.env.zone, |row, tag| {
            rows.push(row);
            tags.push(tag.into());
        });
        if rows.iter().copied().eq(0..input.len() as u32) {
            return Frame::new(input.stamps, input.columns.iter().copied().chain([Cells::Float(tags)]));
        }
        picked.clear();
        picked.gather(input.stamps, input.columns.iter().copied(), rows);
        Frame::new(&picked.stamps, picked.columns.iter().map(Column::cells).chain([Cells::Float(tags)]))
    }
}

/// A screen that lets through what any of the queries' own would.
fn any_screen<'a>(queries: impl Iterator<Item = &'a Query>) -> Option<Expr> {
    let mut screens = Vec::new();
    for query in queries {
        screens = distinct(screens.into_iter().chain([front_window(query)?.0.screen.as_ref()?]));
        if screens.len() > MOST_SCREENS {
            return None;
        }
    }
    Some(Expr::Or(screens.into_iter().cloned().collect()))
}

/// Makes a column the last part of every key, and the last that is carried. The order within each of its values stays.
pub(super) fn group_by(window: &mut plan::Window, column: usize) {
    let carried = window.carried.len();
    window.screen.iter_mut().for_each(|screen| screen.renumber(&|it| it + usize::from(it >= carried)));
    window.carried.push(column);
    window.group.push(column);
    if let Keep::Sliding(retention) = &mut window.keep {
        retention.caps.iter_mut().for_each(|cap| cap.key.push(column));
    }
}

#[cfg(test)]
mod tests {
    use crate::{Engine, Strategy};
    use eddyline_lang::Rules;
    use eddyline_types::Batch;
    use eddyline_types::time::SECOND;

    #[test]
    fn a_reader_that_comes_later_waits_only_for_its_own_source_at_the_end() {
        let keeps = [("SESSION 20 SECONDS", 21), ("EVERY 10 SECONDS", 15), ("EVERY 20 SECONDS", 20)];
        let hops = [
            ("20 SECONDS EVERY 10 SECONDS", 20),
            ("19 SECONDS EVERY 20 SECONDS", 20),
            ("15 SECONDS EVERY 10 SECONDS", 15),
        ];
        for (keep, second) in keeps.into_iter().chain(hops) {
            let rule = |key| format!("INSERT INTO {key} SELECT count(*) AS n FROM r KEEP {keep} WHERE k = '{key}';");
            let before: String = "abcd".chars().map(rule).collect();
            let after = format!("{before} SELECT sum(n) FROM a KEEP EVERY 9 ROWS;");
            for (strategy, first) in Strategy::ALL.into_iter().flat_map(|it| [(it, &before), (it, &after)]) {
                let mut engine = Engine::new(&Rules::compile(first).unwrap(), strategy);
                engine.update(&Rules::compile(&after).unwrap()).unwrap();
                assert!(engine.graph.slots[0].is_none());
                engine.push(Batch::new().event(SECOND).set("k", "a").event(15 * SECOND).set("k", "b")).unwrap();
                let read = engine.finish().unwrap().rows().filter(|row| row.stream() == "result");
                assert_eq!(read.map(|row| row.time()).collect::<Vec<_>>(), [second * SECOND], "{keep}, {strategy}");
            }
        }
    }
}
