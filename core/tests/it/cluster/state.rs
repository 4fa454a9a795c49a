//! Savepoints that are foreign, damaged or from tasks with different clocks, and events that are late.

use eddyline_cluster::Job;
use eddyline_core::{Batch, Options, Rules, Value};

use super::simulated::{Cluster, KEY_GROUPS};
use super::{by_instant, of_one_engine};
use crate::harness::{Run, SECOND};

const RULES: &str = "CREATE PARAMETER p = 1; SELECT k, sum(x) * $p AS total FROM r KEEP EVERY 10 SECONDS GROUP BY k;";

fn job(text: &str, change: impl FnOnce(&mut Options)) -> Job {
    let mut options = Options::default();
    change(&mut options);
    Job::new(&Rules::compile_with(text, &options).unwrap()).unwrap()
}

/// An event of each of 20 keys in each of these seconds.
fn events(seconds: &[i64]) -> Batch {
    let mut batch = Batch::new();
    for (second, k) in seconds.iter().flat_map(|second| (0..20).map(move |k| (second, k))) {
        batch.event(second * SECOND).set("k", k).set("x", *second);
    }
    batch
}

#[test]
fn a_savepoint_of_other_rules_is_refused_and_a_limit_may_change() {
    let own = job(RULES, |_| {});
    let mut cluster = Cluster::new(&own, 2);
    cluster.push(&events(&[1, 2]));
    cluster.advance(2 * SECOND);
    let saved = cluster.save();
    for other in [
        job(&RULES.replace("10 SECONDS", "20 SECONDS"), |_| {}),
        job(RULES, |options| options.parameters.push(("p".into(), 2.into()))),
        job(RULES, |options| options.zone = Some("+02:00".into())),
    ] {
        let refusal = Cluster::restore(&other, 2, &saved).err().unwrap().to_string();
        assert!(refusal.contains("it is of other rules, parameters or fields"), "{refusal}");
    }
    assert!(Cluster::restore(&job(RULES, |options| options.limits.keys *= 2), 3, &saved).is_ok());
}

#[test]
fn a_key_group_that_is_damaged_or_newer_is_refused() {
    let job = job(RULES, |_| {});
    let mut cluster = Cluster::new(&job, 1);
    cluster.push(&events(&[1, 2]));
    cluster.advance(2 * SECOND);
    let mut saved = cluster.save();
    for place in 0..saved.key_groups[0][0].len() {
        saved.key_groups[0][0][place] ^= 2;
        let refusal = Cluster::restore(&job, 1, &saved).err().unwrap().to_string();
        assert_eq!(refusal.contains("has version"), (8..12).contains(&place), "{place}: {refusal}");
        saved.key_groups[0][0][place] ^= 2;
    }
}

/// A change here would give the keys of an old savepoint to the wrong tasks, or refuse it.
#[test]
fn the_bytes_of_a_savepoint_are_pinned() {
    let job = job(RULES, |_| {});
    let mut cluster = Cluster::new(&job, 1);
    cluster.push(&events(&[1, 2]));
    cluster.advance(2 * SECOND);
    let key_groups = cluster.save().key_groups.remove(0);
    assert_eq!(
        (key_groups.len() as u32, xxhash_rust::xxh3::xxh3_64(&key_groups.concat())),
        (KEY_GROUPS, 2575428780958735964)
    );
}

#[test]
fn tasks_that_saved_at_different_times_merge() {
    let job = job(RULES, |_| {});
    let mut cluster = Cluster::new(&job, 4);
    cluster.push(&events(&[1, 12, 23, 34]));
    cluster.each_worker(|task, worker| worker.advance([25, 0, 15, 5][task] * SECOND));
    cluster.rescale(1);
    cluster.push(&events(&[35]));
    let run = Run { rules: job.rules.clone(), tables: Vec::new(), events: events(&[1, 12, 23, 34, 35]), until: None };
    assert_eq!(by_instant(&cluster.finish()), by_instant(&of_one_engine(&run)));
}

#[test]
fn an_event_behind_a_task_s_clock_is_given_back_even_after_a_restore() {
    let job = job(RULES, |_| {});
    let mut cluster = Cluster::new(&job, 2);
    cluster.advance(5 * SECOND);
    cluster.rescale(3);
    let mut events = Batch::new();
    events.event(5 * SECOND).set("k", "a").set("x", 2).event(5 * SECOND - 1).set("k", "a").set("x", 1);
    cluster.push(&events);
    let [late] = &std::mem::take(&mut cluster.late)[..] else { panic!("one task has a late event") };
    assert_eq!((late.times(), late.stream(0)), (&[5 * SECOND - 1][..], "r"));
    assert_eq!(late.column("x").map(|x| x.get(0)), Some(Value::Int(1)));
    assert_eq!(cluster.finish()[0].2, r#"{"_stream":"result","_time":"1970-01-01T00:00:10Z","k":"a","total":2}"#);
}

#[test]
#[should_panic(expected = "over 262144 rows wait for a watermark")]
fn rows_that_no_watermark_releases_pass_a_limit() {
    let job = job(RULES, |options| options.limits.rows = 1000);
    let (mut cluster, events) = (Cluster::new(&job, 1), events(&[1; 500]));
    (0..27).for_each(|_| cluster.push(&events));
}
