//! Over generated rules and events, every value and verdict in an explanation agrees with what the engine did.
//!
//! Nothing here trusts the explainer's own records. Each claim is turned back into a query, such as one that selects the
//! text of a condition, and a plain run of the iterative strategy has to bear it out.

mod alerts;
mod clauses;
mod joins;
mod patterns;
mod probe;

use eddyline_explain::{Answer, Explanation, Focus, Outcome, Question};

use self::clauses::Claim;
use self::probe::{Query, Witness, has_fields};
use crate::harness::{Case, Dice, Run, SECOND, check_each};
use crate::{explain, generated};

type Checked = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($fault:tt)*) => {
        if !$holds {
            return Err(format!($($fault)*));
        }
    };
}
use ensure;

/// Gives whether any row was explained.
fn is_truthful(case: &Case, seed: u64) -> Result<bool, String> {
    let (run, mut dice) = (numbered(case).run()?, Dice::new(seed));
    let times = run.events.times();
    if times.is_empty() {
        return Ok(false);
    }
    let at = |time_us, focus| Question { focus, most_rows: 10_000, ..Question::at(time_us) };
    let event = dice.below(times.len());
    let mut questions = vec![
        at(dice.pick(times), Focus::Instant),
        at(dice.pick(times) + dice.below(8) as i64 * SECOND, Focus::Instant),
        at(times[event], Focus::Event(event as u64 + 1)),
    ];
    let stream = &run.rules.queries()[dice.below(run.rules.queries().len())].target;
    let whole_run = at(i64::MAX, Focus::Row { stream: stream.clone(), number: 1 });
    let rows = Witness::new(&run, &whole_run).stream(stream)?;
    for _ in 0..rows.len().min(2) {
        let row = dice.below(rows.len());
        let number = rows[..=row].iter().filter(|earlier| earlier.time_us == rows[row].time_us).count() as u64;
        questions.push(at(rows[row].time_us, Focus::Row { stream: stream.clone(), number }));
    }
    for question in &questions {
        let explanation = explain::ask(&run, question, 1 + dice.below(20));
        check(&run, question, &explanation).map_err(|fault| format!("{:?}: {fault}\n{explanation}", question.focus))?;
    }
    Ok(!rows.is_empty())
}

/// The case with each event's number in its field `n`, so that a query can say which event it means.
fn numbered(case: &Case) -> Case {
    let mut case = case.clone();
    let place = case.fields.iter().position(|field| *field == "n").unwrap_or(case.fields.len());
    case.fields.extend((place == case.fields.len()).then_some("n"));
    for (number, (.., cells)) in (1..).zip(&mut case.events) {
        cells.resize(case.fields.len(), String::new());
        cells[place] = format!("{number}");
    }
    case
}

fn check(run: &Run, question: &Question, explanation: &Explanation) -> Checked {
    let witness = Witness::new(run, question);
    for info in run.rules.queries() {
        let answers: Vec<&Answer> = explanation.answers.iter().filter(|answer| answer.query == info.name).collect();
        let rows = witness.stream(&info.target)?;
        let rows: Vec<_> = rows.iter().filter(|row| row.time_us == question.time_us).collect();
        for answer in &answers {
            ensure!(answer.row.is_some() == (answer.outcome == Outcome::Gave), "only an answer with a row gave one");
            let Some(number) = answer.row else { continue };
            let (told, row) = (&answer.rows.rows[0], rows.get(number as usize - 1));
            let is_it = row.is_some_and(|row| row.event == told.event && has_fields(row, &told.fields));
            ensure!(is_it, "row {number} of {} is {row:?}", info.target);
        }
        let writers = run.rules.queries().iter().filter(|other| other.target == info.target);
        let all = explanation.answers.iter().filter(|answer| writers.clone().any(|it| it.name == answer.query));
        let mut told: Vec<u64> = all.filter_map(|answer| answer.row).collect();
        told.sort_unstable();
        let numbered = (1..).zip(&rows);
        let wanted: Vec<u64> = match &question.focus {
            Focus::Instant => numbered.map(|(number, _)| number).collect(),
            Focus::Event(event) => numbered.filter(|(_, row)| row.event == Some(*event)).map(|it| it.0).collect(),
            // Rows that led to it are told of too.
            Focus::Row { stream, number } if *stream == info.target && !told.contains(number) => vec![*number],
            Focus::Row { .. } => told.clone(),
        };
        ensure!(told == wanted, "it tells of the rows {told:?} of {}, and not of {wanted:?}", info.target);

        // A copy of a query that reads its own rows would see them sooner than the query does.
        if info.sources.contains(&info.target) {
            continue;
        }
        let query = Query::parse(&run.rules.text()[info.span.clone()]);
        alerts::check_firing(&witness, &query, &answers)?;
        for answer in answers {
            let claim = Claim { witness: &witness, query: &query, answer, casts: info.target == "w" };
            claim.check().map_err(|fault| format!("{} for {:?}: {fault}", answer.query, answer.key))?;
        }
    }
    Ok(())
}

/// A predicate in one of its spellings, of which the negated ones have no `NOT` in front.
fn predicate(dice: &mut Dice, operands: &[&str]) -> String {
    let (x, not) = (dice.pick(operands), dice.pick(&["NOT ", "NOT ", ""]));
    match dice.below(8) {
        0 => format!("{x} IS {not}NULL"),
        1 => format!("{x} {not}IN (1, 2.5, {})", dice.pick(&["3", "'on'", "NULL", "$p"])),
        2 => format!("{x} {not}BETWEEN 1 AND {}", dice.pick(&["3", "$p"])),
        3 => format!("{x} {not}LIKE '{}'", dice.pick(&["1%", "%.5", "_"])),
        4 => format!("{x} {not}IN (SELECT y FROM t)"),
        5 => format!("{not}({})", predicate(dice, operands)),
        6 => format!("({} OR {})", predicate(dice, operands), predicate(dice, operands)),
        _ => format!("CASE WHEN {} THEN {x} ELSE 2 END > 1", predicate(dice, operands)),
    }
}

/// A generated query with further predicates in its conditions.
fn with_predicates(dice: &mut Dice, text: &str, fields: &[&str], judged: &[&str]) -> String {
    let mut query = Query::parse(text);
    let mut add = |clause: &mut String, operands: &[&str]| {
        if dice.one_in(2) {
            *clause = format!("{}{}{clause}", predicate(dice, operands), if clause.is_empty() { "" } else { " AND " });
        }
    };
    add(&mut query.filter, fields);
    add(if query.alert.is_empty() { &mut query.having } else { &mut query.alert }, judged);
    format!("{query};\n")
}

fn query(dice: &mut Dice, from: &str) -> String {
    let text = generated::query(dice, from, from == "w");
    let judged: &[&str] = if dice.one_in(2) { &["x", "y"] } else { &["count(*)", "max(x)", "avg(y)"] };
    with_predicates(dice, &text, &["x", "y", "x + y", "prev(x)"], judged)
}

fn join(dice: &mut Dice, streams: &[&str]) -> String {
    let text = generated::join(dice, streams);
    with_predicates(dice, &text, &["a.x", "b.y", "a.x - b.x"], &["a.y", "b.x"])
}

/// The inputs are declared, so that a name means the field wherever it is selected, and never an alias.
fn case(dice: &mut Dice, rules: String) -> Case {
    let declared = ["r", "s"].map(|name| format!("CREATE INPUT STREAM {name} (k ANY, j ANY, x ANY, y ANY, n ANY);\n"));
    Case { members: false, ..generated::case(dice, declared.concat() + &rules, &["r", "r", "r", "s"]) }
}

/// A query that gives several rows in one step, for its readers to tell apart.
fn burst(dice: &mut Dice, into: &str) -> String {
    let query = match dice.below(3) {
        0 => format!("SELECT k, j, x, y FROM r KEEP EVERY {} SECONDS GROUP BY k, j;\n", 2 + dice.below(4)),
        1 => "SELECT b.k, b.j, a.x, b.y FROM r a, r b KEEP 3 ROWS;\n".into(),
        _ => query(dice, "r"),
    };
    format!("INSERT INTO {into} {query}")
}

#[test]
fn of_one_query() {
    check_each(120, is_truthful, |dice| {
        let rules = query(dice, "r");
        case(dice, rules)
    });
}

/// The clauses whose rows come with the clock, which the general generator seldom puts together.
#[test]
fn of_what_time_alone_does() {
    check_each(50, is_truthful, |dice| {
        let keep = dice.pick(&[
            "KEEP 4 SECONDS",
            "KEEP EVERY 3 SECONDS",
            "KEEP 4 SECONDS EVERY 2 SECONDS",
            "KEEP 2 SECONDS EVERY 3 SECONDS",
        ]);
        let mut condition = || {
            dice.pick(&[
                "count(*) = 0",
                "count(*) > 1",
                "time_avg(x) > 2",
                "x > 2",
                "second(_time) % 6 < 3",
                "_time - last(_time) > 2 SECONDS",
            ])
        };
        let (raise, clear) = (condition(), condition());
        let hold = dice.pick(&["", "", " FOR 2 SECONDS", " FOR 3 SECONDS"]);
        let judge = match dice.below(5) {
            0 => format!("HAVING {raise}"),
            1 => format!("ALERT WHEN {raise}{hold} CLEAR WHEN {clear}"),
            _ => format!("ALERT WHEN {raise}{hold}"),
        };
        let output =
            dice.pick(&["", "OUTPUT ON CHANGE", "OUTPUT FIRST EVERY 3 SECONDS", "OUTPUT FIRST EVERY 3 SECONDS"]);
        let (first, from) = if dice.one_in(4) { (burst(dice, "m"), "m") } else { (String::new(), "r") };
        let rules =
            format!("{first}SELECT j, time_avg(x) AS x, count(*) AS y FROM {from} {keep} GROUP BY j {judge} {output};");
        case(dice, rules)
    });
}

#[test]
fn of_rows_that_share_a_step() {
    check_each(50, is_truthful, |dice| {
        let writers: String = (0..1 + dice.below(2)).map(|_| burst(dice, "m")).collect();
        let rules = writers + &query(dice, "m");
        case(dice, rules)
    });
}

#[test]
fn of_joins() {
    check_each(50, is_truthful, |dice| {
        let rules = match dice.one_in(3) {
            false => join(dice, &["r", "s", "s", "r", "t"]),
            true => burst(dice, "m") + &join(dice, &["m", "m", "s"]),
        };
        case(dice, rules)
    });
}

#[test]
fn of_named_windows() {
    check_each(50, is_truthful, |dice| {
        let window = format!(
            "CREATE WINDOW w SCHEMA (k ANY, j ANY, x ANY, y FLOAT) {} KEEP 6 ROWS;\n",
            generated::sliding(dice)
        );
        let machine =
            "INSERT INTO w SELECT s.k, s.j, coalesce(w.x, 0) + 1 AS x, s.y FROM s LEFT JOIN w ON w.k = s.k;\n";
        let writers = burst(dice, "w") + if dice.one_in(3) { machine } else { "" };
        let rules = window + &writers + &if dice.one_in(4) { join(dice, &["s", "w"]) } else { query(dice, "w") };
        case(dice, rules)
    });
}

#[test]
fn of_patterns() {
    check_each(50, is_truthful, |dice| {
        let streams = crate::patterns::streams(dice);
        let ((head, tail), policy) = (crate::patterns::query(dice, streams), dice.pick(&crate::patterns::POLICIES));
        let tail = tail.replace(" <> ", dice.pick(&[" <> ", " NOT BETWEEN 1 AND "]));
        let ending =
            dice.pick(&["", "", "", "HAVING A.x NOT IN (0, 2)", "ALERT WHEN A.x > 1", "OUTPUT LAST AFTER 2 SECONDS"]);
        let rules = format!("{head} POLICY {policy} {tail} {ending};");
        Case { members: false, ..crate::patterns::case(dice, rules, streams) }
    });
}
