//! Silences and acknowledgements, where they meet reminders and late events.

use super::Run;
use crate::ActionKind::{Acknowledge, Silence};

const REMINDING: &str =
    "INSERT INTO warm SELECT unit FROM r GROUP BY unit ALERT WHEN temp > 8 REPEAT EVERY 10 SECONDS;";
const SUMMING: &str =
    "INSERT INTO warm SELECT unit, sum(temp) AS total FROM r KEEP 1 HOUR GROUP BY unit ALERT WHEN sum(temp) > 8;";

const NONE: [&str; 0] = [];

#[test]
fn a_reminder_neither_starts_an_alert_again_nor_ends_its_acknowledgement() {
    let mut run = Run::new(REMINDING);
    run.send(1, "a", 9);
    run.act(2, Acknowledge, "a", None);
    assert_eq!((run.wait(25).len(), run.states()), (3, vec!["a since 1 acked".into()]));
}

#[test]
fn a_silence_drops_reminders_and_never_the_end_of_an_alert_that_went_out() {
    let mut run = Run::new(REMINDING);
    ["ends", "lasts"].into_iter().for_each(|unit| run.send(1, unit, 9));
    run.wait(2);
    ["ends", "lasts", "brief", "begins"].into_iter().for_each(|key| run.act(2, Silence, key, Some(55)));
    ["brief", "begins"].into_iter().for_each(|unit| run.send(3, unit, 9));
    assert_eq!(run.wait(40), NONE);
    ["ends", "brief"].into_iter().for_each(|unit| run.send(40, unit, 1));
    assert_eq!(run.wait(56), ["40 warm ends resolved"]);
    assert_eq!(run.wait(65), ["3 warm begins firing", "61 warm lasts firing", "63 warm begins firing"]);
}

/// An alert that fires at 10 and resolves at 100, with `between` readings that change nothing. It is silenced until
/// 200, from before it fired or from after it resolved.
fn episode(is_muted: bool, between: i64) -> Run {
    let mut run = Run::new(SUMMING);
    // This gives the key a lane, which is rewound only as far as a late event needs.
    run.send(5, "a", 0);
    run.send_of(5, 4, "a", 0);
    if is_muted {
        run.act(6, Silence, "a", Some(194));
    }
    run.send(10, "a", 10);
    (0..between).for_each(|count| run.send(11 + count, "a", 0));
    run.send(100, "a", -5);
    if !is_muted {
        run.act(101, Silence, "a", Some(99));
    }
    assert_eq!(run.wait(110).len(), if is_muted { 0 } else { 2 });
    run
}

#[test]
fn a_late_event_that_changes_a_muted_episode_sends_none_of_it() {
    for (time_s, temp) in [(8, 1), (99, 1), (8, 9), (99, -5)] {
        for between in [0, 80] {
            let mut run = episode(true, between);
            run.send_of(111, time_s, "a", temp);
            run.send(120, "a", -100);
            assert_eq!((run.wait(300), run.states()), (vec![], vec![]), "{temp} at {time_s}, with {between}");
        }
    }
}

#[test]
fn an_alert_that_turns_out_not_to_have_resolved_waits_for_the_end_of_the_silence() {
    for (is_muted, between) in [(true, 0), (true, 80), (false, 0), (false, 80)] {
        for resolves in [false, true] {
            let (mut run, case) = (episode(is_muted, between), format!("{is_muted} {between} {resolves}"));
            run.send_of(111, 99, "a", 20);
            let mut during = run.wait(120);
            assert_eq!(run.states(), ["a since 10 held silenced"], "{case}");
            run.restart();
            run.send(130, "a", if resolves { -100 } else { 0 });
            during.extend(run.wait(199));
            assert!(during.iter().all(|row| row.contains("resolved")), "{case}: {during:?}");
            let after = run.wait(300);
            assert_eq!(after.last().is_some_and(|row| row.contains("firing")), !resolves, "{case}: {after:?}");
            assert_eq!(run.states().len(), usize::from(!resolves), "{case}");
            assert!(!(is_muted && resolves) || during.len() + after.len() == 0, "{case}: {during:?} {after:?}");
        }
    }
}

#[test]
fn the_correction_of_a_firing_row_that_went_out_comes_after_the_silence() {
    let mut run = episode(false, 0);
    run.send_of(111, 8, "a", 1);
    assert_eq!(run.wait(120), NONE);
    run.send_of(121, 7, "a", 1);
    assert_eq!(run.wait(199), NONE);
    assert_eq!(run.wait(300), ["10 warm a firing replaces", "100 warm a resolved replaces"]);
    assert_eq!(run.states(), NONE);
}
