//! Which stages rules are cut into. Rules that all ran in one task would give the right rows too.

use eddyline_cluster::Job;
use eddyline_core::Rules;

fn stages(rules: &str) -> Vec<String> {
    let job = Job::new(&Rules::compile(rules).unwrap()).unwrap();
    let after = |upstream: Option<usize>| upstream.map_or(String::new(), |it| format!("after {it}, "));
    job.stages.iter().map(|stage| after(stage.upstream()) + &stage.describe()).collect()
}

#[test]
fn queries_that_share_a_key_share_a_stage() {
    let rules = "INSERT INTO a SELECT avg(x) FROM r KEEP 9 ROWS GROUP BY k;
        INSERT INTO b SELECT x FROM r WHERE x > 1;
        INSERT INTO c SELECT k FROM s GROUP BY k ALERT WHEN x > 1;
        INSERT INTO d SELECT max(x) FROM r GROUP BY k, j;
        INSERT INTO e SELECT count(*) FROM r;";
    assert_eq!(stages(rules), ["by k: a, c", "without state: b", "by k, j: d", "in one task: e"]);
}

#[test]
fn a_change_of_key_is_a_shuffle() {
    let rules = "INSERT INTO a SELECT k, j, avg(x) AS x FROM r KEEP EVERY 1 MINUTE GROUP BY k;
        INSERT INTO b SELECT j, max(x) AS x FROM a KEEP EVERY 1 HOUR GROUP BY j;
        INSERT INTO c SELECT sum(x) FROM b KEEP EVERY 1 DAY;";
    assert_eq!(stages(rules), ["by k: a", "after 0, by j: b", "after 1, in one task: c"]);
}

#[test]
fn a_join_on_equal_keys_is_partitioned_by_them() {
    let join = |on: &str| format!("INSERT INTO m SELECT a.j, b.x FROM a KEEP 5 SECONDS JOIN b KEEP 5 SECONDS ON {on};");
    assert_eq!(stages(&join("a.k = b.k AND a.x < b.x")), ["joined by k: m"]);
    assert_eq!(stages(&join("a.id = b.sale")), ["joined by id: m"]);
    assert_eq!(stages(&join("lower(a.k) = lower(b.name)")), ["joined by lower(k): m"]);
    assert_eq!(
        stages(&(join("a.k = b.k") + "SELECT sum(x) FROM m GROUP BY j;")),
        ["joined by k: m", "after 0, by j: result"]
    );
    assert_eq!(stages(&join("a.x < b.x")), ["in one task: m"]);
}

#[test]
fn a_join_whose_keys_affect_each_other_runs_in_one_task_with_a_note() {
    for rules in [
        "SELECT a.x FROM a KEEP 3 ROWS JOIN b KEEP 5 SECONDS ON a.k = b.k;",
        "SELECT count(*) FROM a LEFT JOIN b KEEP 5 SECONDS ON a.k = b.k GROUP BY b.k;",
        "SELECT a.x FROM a KEEP 1 HOUR, c KEEP 1 HOUR LEFT JOIN b KEEP 1 HOUR ON b.k = a.k AND b.k = c.k;",
    ] {
        let job = Job::new(&Rules::compile(rules).unwrap()).unwrap();
        let notes: Vec<_> = job.stages.iter().map(|stage| stage.note()).collect();
        assert_eq!(notes, [Some("one task runs all of `result`, since no key shares out that work".into())], "{rules}");
    }
}
