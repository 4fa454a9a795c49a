//! The search of a rule's parameters.

use eddyline_lang::{Options, Rules};
use eddyline_learn::{History, TuneOptions, Tuned, tune};

use crate::logs::{firings, history, readings, score};

const RULES: &str = "
    CREATE PARAMETER most = 30 RANGE 10 TO 35;
    CREATE PARAMETER rows = 2 RANGE 1 TO 20;
    CREATE PARAMETER unused = 'text';
    SELECT sensor FROM reading KEEP $rows ROWS GROUP BY sensor ALERT WHEN avg(temp) > $most;";

fn planted() -> History {
    let events = readings(1, 3000);
    history(
        &events,
        &firings("SELECT sensor FROM reading KEEP 6 ROWS GROUP BY sensor ALERT WHEN avg(temp) > 24", &events),
    )
}

fn with(parameters: &[(String, f64)]) -> Rules {
    let mut options = Options::default();
    options.parameters = parameters.iter().map(|(name, value)| (name.clone(), (*value).into())).collect();
    Rules::compile_with(RULES, &options).unwrap()
}

fn tuned(rules: &Rules, options: &TuneOptions) -> Result<Tuned, String> {
    tune(&planted(), rules, &[], options).run().map_err(|error| error.to_string())
}

#[test]
fn it_finds_planted_values_and_its_scores_are_those_of_a_run() {
    let tuned = tuned(&with(&[]), &TuneOptions::default()).unwrap();
    assert_eq!(tuned.best.parameters, [("most".into(), 24.0), ("rows".into(), 6.0)]);
    assert_eq!(tuned.best.held_out.as_ref().unwrap().f1(), 1.0);
    for candidate in tuned.trade_offs.iter().chain([&tuned.best, &tuned.current]) {
        let (run, later) = (score(&with(&candidate.parameters), &planted()), candidate.held_out.as_ref().unwrap());
        assert_eq!(run.delays_us, [&candidate.training.delays_us[..], &later.delays_us].concat());
        assert_eq!(run.false_alarms, [&candidate.training.false_alarms[..], &later.false_alarms].concat());
    }
}

#[test]
fn a_given_value_is_kept_and_a_given_range_is_searched() {
    let mut options = TuneOptions::default();
    (options.ranges, options.trials) = (vec![("MOST".into(), (26.0, 30.0))], 30);
    let tuned = tuned(&with(&[("rows".into(), 6.0)]), &options).unwrap();
    assert_eq!(tuned.best.parameters, [("most".into(), 26.0)]);
    assert_eq!(tuned.notes[0], "`most` is at an end of its range, so a wider range may do better");
    assert!(tuned.trials <= 30);
}

#[test]
fn it_says_when_there_is_nothing_to_search() {
    let fixed = with(&[("rows".into(), 6.0), ("most".into(), 1.0)]);
    assert!(tuned(&fixed, &TuneOptions::default()).unwrap_err().starts_with("there is no parameter to search"));
    let mut options = TuneOptions::default();
    options.ranges.push(("mots".into(), (0.0, 1.0)));
    assert_eq!(tuned(&fixed, &options).unwrap_err(), "the rules have no parameter `mots`; did you mean `most`?");
}

#[test]
fn a_search_that_is_ended_at_once_still_has_a_result() {
    assert_eq!(tune(&planted(), &with(&[]), &[], &TuneOptions::default()).finish().unwrap().trials, 1);
}
