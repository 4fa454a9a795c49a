//! Experiments from end to end: the network, the generator and inline data, played and replayed.

use std::collections::{BTreeMap, BTreeSet};

use eddyline_core::{Limits, Strategy};
use eddyline_lab::experiment::{Error, Experiment, Intervention, PRESETS};
use eddyline_lab::sim::{DEFAULT_BUDGET, MIN_SAMPLE_NS, Player, Setup, StepResult, Ticket, TimedProfile, Trace};

fn preset(name: &str, settings: &[(&str, f64)]) -> Experiment {
    let mut experiment = Experiment::preset(name).unwrap();
    settings.iter().for_each(|&(name, value)| experiment.set(name, value).unwrap());
    experiment
}

fn play(experiment: &Experiment) -> StepResult {
    Player::new(experiment, Strategy::Reactive).unwrap().with_charts().unwrap().step(usize::MAX).unwrap()
}

fn rows(experiment: &Experiment) -> Vec<String> {
    play(experiment).outputs.iter().flat_map(|output| output.rows()).map(|row| row.to_string()).collect()
}

fn counts(tickets: &[Ticket]) -> BTreeMap<&str, usize> {
    tickets.iter().fold(BTreeMap::new(), |mut counts, ticket| {
        *counts.entry(ticket.kind.as_str()).or_default() += 1;
        counts
    })
}

fn series(step: &StepResult, name: &str) -> Vec<f64> {
    step.points.iter().filter(|point| point.series == name).map(|point| point.value).collect()
}

/// A clock that moves on by a fixed step each time that it is read.
fn ticking(step_ns: u64) -> impl FnMut() -> u64 {
    let mut now_ns = 0;
    move || {
        now_ns += step_ns;
        now_ns
    }
}

/// Shared links must give these rows in every release.
#[test]
fn the_presets_digests_are_pinned() {
    let digests = PRESETS.iter().map(|name| format!("{name} {}", Trace::record(&preset(name, &[])).unwrap().digest()));
    let pinned = [
        "base 62f413131b25afe5",
        "variance 906d3c730c50fcc6",
        "burst c863fcf6ecaa6252",
        "mcu 9e8ce226a3156e6f",
        "mean cf51ec43732088eb",
        "expectation 0a8a3fcd582457ff",
        "variance-operator 4773306c8125a95e",
    ];
    assert_eq!(digests.collect::<Vec<_>>(), pinned);
}

#[test]
fn both_strategies_close_the_loop_alike_and_replay_to_the_same_rows() {
    for name in PRESETS {
        let experiment = preset(name, if PRESETS[..4].contains(name) { &[] } else { &[("events", 400.0)] });
        let trace = Trace::record(&experiment).unwrap();
        for strategy in Strategy::ALL {
            let status = Player::new(&experiment, strategy).unwrap().step(usize::MAX).unwrap().status;
            let profile = trace.profile(strategy, DEFAULT_BUDGET).unwrap();
            assert_eq!((status.digest, profile.digest), (trace.digest(), trace.digest()), "{name} {strategy}");
            assert_eq!((profile.events, profile.produced), (status.consumed, status.produced), "{name} {strategy}");
        }
    }
}

#[test]
fn the_digest_is_the_hash_of_the_printed_rows() {
    let (base, printed) = (preset("base", &[]), rows(&preset("base", &[])).join("\n") + "\n");
    let hash = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(printed.as_bytes()));
    assert_eq!(play(&base).status.digest.to_string(), hash);
    assert_ne!(play(&preset("base", &[("seed", 2.0)])).status.digest.to_string(), hash);
}

#[test]
fn where_steps_end_changes_nothing_even_when_deadlines_act_on_the_network() {
    let mut batched = preset("base", &[]);
    batched.rules = batched.rules.replace("KEEP ($read_period + 1) SECONDS", "KEEP EVERY 700 MILLISECONDS");
    for experiment in [preset("base", &[]), batched, preset("mean", &[("events", 300.0), ("period_ms", 300.0)])] {
        let whole = play(&experiment);
        assert!(Trace::record(&experiment).unwrap().profile(Strategy::Iterative, DEFAULT_BUDGET).unwrap().agrees());
        for max_events in [1, 7, 100] {
            let (mut player, mut tickets) = (Player::new(&experiment, Strategy::Reactive).unwrap(), Vec::new());
            while !player.status().done {
                tickets.extend(player.step(max_events).unwrap().tickets);
            }
            assert_eq!((player.status().digest, &tickets), (whole.status.digest, &whole.tickets), "{max_events}");
        }
    }
}

#[test]
fn all_five_tickets_keep_coming_in_small_large_and_long_runs() {
    for (sensors, iterations) in [(1.0, 300.0), (4.0, 300.0), (40.0, 70.0)] {
        let run = play(&preset("base", &[("sensors", sensors), ("iterations", iterations)]));
        assert_eq!(counts(&run.tickets)["TRE"], (sensors * iterations) as usize);
        let later = counts(&run.tickets[run.tickets.len() / 2..]);
        assert_eq!(later.keys().copied().collect::<Vec<_>>(), ["KTE", "KTU", "MCU", "TCU", "TRE"], "{sensors}");
        assert!(series(&run, "room").iter().all(|room| (10.0..35.0).contains(room)), "{sensors}");
    }
}

#[test]
fn with_no_updates_the_network_follows_its_definition() {
    let open = [("max_temperature", 1e6), ("max_timeout", 1e6), ("max_margin", 1e6), ("iterations", 300.0)];
    let run = play(&preset("base", &open));
    let (mut errors, mut timeouts) = (BTreeSet::new(), BTreeSet::new());
    for ticket in &run.tickets {
        let (second, value) = (ticket.time_us / 1_000_000, ticket.value.unwrap() as i64);
        let since_start = second - 1 - ticket.sensor.as_ref().unwrap().parse::<i64>().unwrap();
        let (period, seen, value) = match ticket.kind.as_str() {
            "TRE" => (2, &mut errors, value - (30 + 2 * (second / 5))),
            _ => (3, &mut timeouts, value),
        };
        assert!(since_start >= 0 && since_start % period == 0, "{ticket:?}");
        seen.insert(value);
    }
    assert_eq!((run.status.produced, errors), (0, (-5..=5).collect()));
    assert_eq!((timeouts.first(), timeouts.last()), (Some(&1), Some(&49)));
}

#[test]
fn each_update_has_its_effect() {
    let run = play(&preset("burst", &[("temp_growth", 0.0), ("iterations", 2.0), ("qos", 0.0), ("max_margin", -1.0)]));
    let (counts, last) = (counts(&run.tickets), |name| series(&run, name).pop().unwrap());
    assert_eq!(last("room"), 25.0 - counts["TCU"] as f64);
    assert!((last("keepalive") - (1.0 + counts["KTU"] as f64 / 3.0)).abs() < 1e-9);
    assert_eq!((counts["MCU"], last("margin")), (6, 2.0));
}

#[test]
fn charts_have_a_point_for_every_reading_and_expectation_is_not_produced() {
    let run = play(&preset("mcu", &[]));
    let counts = counts(&run.tickets);
    assert_eq!(run.status.produced as usize, counts["TCU"] + counts["KTU"] + counts["MCU"]);
    assert_eq!(series(&run, "expectation"), [0.0; 150]);
    assert_eq!((series(&run, "mean").len(), series(&run, "variance").len()), (150, 150));
    assert_eq!(series(&run, "mean").iter().filter(|&&mean| mean > 60.0).count(), counts["TCU"]);
}

#[test]
fn a_spike_raises_one_reading_and_a_silence_drops_a_sensors_events() {
    let mut experiment = preset("base", &[]);
    experiment.interventions = vec![Intervention::spike(20.5, 1, 500.0), Intervention::silence(31.0, 2, 40.0)];
    let run = play(&experiment);

    let spikes = run.tickets.iter().filter(|ticket| ticket.kind == "TRE" && ticket.value > Some(400.0));
    assert_eq!(
        spikes.map(|ticket| (ticket.time_us, ticket.sensor.as_deref())).collect::<Vec<_>>(),
        [(22_000_000, Some("1"))]
    );
    let mut silent = run.tickets.iter().filter(|ticket| (31_000_000..71_000_000).contains(&ticket.time_us));
    assert!(silent.all(|ticket| ticket.sensor.as_deref() != Some("2")));
    assert_eq!(counts(&run.tickets)["TRE"], 180);
}

#[test]
fn the_generator_makes_named_sensors_and_values_of_two_decimals_each_millisecond() {
    let text = "source = 'generator'\nrules = 'SELECT sensor FROM reading WHERE value < 0'\nparameters.events = 20000";
    let tickets = play(&Experiment::parse(text).unwrap()).tickets;
    let sensors: BTreeSet<String> = tickets.iter().map(|ticket| ticket.sensor.as_deref().unwrap().into()).collect();
    assert_eq!(sensors, (0..100).map(|n| format!("sensor-{n}")).collect());
    assert!(tickets.iter().zip(0..).all(|(ticket, n)| ticket.time_us == n * 1000 && ticket.kind == "reading"));
    let values: Vec<f64> = tickets.iter().filter_map(|ticket| ticket.value).collect();
    assert!(values.iter().all(|x| (0.0..=99.99).contains(x) && format!("{x:.2}").parse() == Ok(*x)));
    assert!((values.iter().sum::<f64>() / 20_000.0 - 49.995).abs() < 0.7);
}

#[test]
fn inline_inputs_merge_by_time_beside_tables_and_the_clock_runs_on() {
    let experiment = Experiment::parse(
        r#"
        zone = "+01:00"
        until = "2024-01-01 10:00"
        rules = """
        CREATE TABLE rooms;
        INSERT INTO seen SELECT name FROM door D JOIN rooms R ON D.id = R.id;
        INSERT INTO quiet SELECT count(*) AS n FROM ping KEEP 1 MINUTE ALERT WHEN count(*) = 0;"""
        inputs = [
            { name = "door", text = "time,id\n2024-01-01 09:30,2\n2024-01-01 09:00,1\nnever,3" },
            { name = "ping", text = '{"at": "2024-01-01T08:40:00Z"}', read = { time = "at" } },
        ]
        tables = [{ name = "rooms", text = "id,name\n1,hall\n2,lab" }]"#,
    )
    .unwrap();
    let want = [
        r#"{"_stream":"seen","_time":"2024-01-01T08:00:00Z","name":"hall"}"#,
        r#"{"_stream":"seen","_time":"2024-01-01T08:30:00Z","name":"lab"}"#,
        r#"{"_stream":"quiet","_time":"2024-01-01T08:41:00Z","_alert":"firing","n":0}"#,
    ];
    assert_eq!(rows(&experiment), want);
    assert!(Setup::new(&experiment).unwrap().warnings().iter().any(|warning| warning.contains("line 4")));
    assert!(Trace::record(&experiment).unwrap().profile(Strategy::Iterative, DEFAULT_BUDGET).unwrap().agrees());
}

#[test]
fn texts_for_one_stream_may_have_different_columns() {
    let text = r#"rules = "SELECT a, b FROM r"
        inputs = [{ text = "time,a\n1,5" }, { name = "R", text = "time,b\n0,7" }]"#;
    let rows = rows(&Experiment::parse(text).unwrap());
    assert!(rows[0].ends_with(r#""a":null,"b":7}"#) && rows[1].ends_with(r#""a":5,"b":null}"#), "{rows:?}");
}

#[test]
fn every_way_to_a_setup_gives_the_same_rows() {
    let digest = |setup: Result<Setup, Error>| Trace::of(&setup.unwrap()).unwrap().digest();
    assert_eq!(digest(Setup::simulated(&preset("burst", &[]))), digest(Setup::new(&preset("burst", &[]))));
    let text = "rules = 'CREATE PARAMETER k = 1; SELECT x * $k FROM r'\ninputs = [{ text = \"time,x\\n1,5\" }]";
    let first = Setup::new(&Experiment::parse(text).unwrap()).unwrap();
    for changed in [format!("{text}\nparameters.k = 2"), text.replace("1,5", "1,6")] {
        let changed = Experiment::parse(&changed).unwrap();
        assert_eq!(digest(first.retuned(&changed)), digest(Setup::new(&changed)));
        assert_ne!(digest(first.retuned(&changed)), digest(Ok(first.clone())));
        assert!(Setup::simulated(&changed).is_err());
    }
}

#[test]
fn an_experiment_with_no_events_runs_and_races() {
    let trace = Trace::record(&preset("mean", &[("events", 0.0)])).unwrap();
    for strategy in Strategy::ALL {
        let profile = trace.profile(strategy, DEFAULT_BUDGET).unwrap();
        let timed =
            TimedProfile { trial: trace.time(&profile, MIN_SAMPLE_NS, &mut ticking(1_000_000)).unwrap(), profile };
        assert_eq!((timed.profile.agrees(), timed.events_per_second(), timed.trial.turnaround_ns), (true, 0.0, None));
    }
}

#[test]
fn a_wrong_experiment_is_refused_before_it_runs() {
    for (text, want) in [
        ("extends = 'base'\nparameters.sensor = 5", "no parameter `sensor`; did you mean `sensors`?"),
        ("extends = 'base'\nparameters.sensors = 2.5", "`sensors` must be a whole number from 1 to 1000000, not `2.5`"),
        ("extends = 'base'\nparameters.qos = 'high'", "`qos` must be a whole number from 0 to 100, not `high`"),
        ("extends = 'base'\nparameters = { sensors = 1e6, iterations = 1e6 }", "this network would make"),
        ("extends = 'base'\nparameters = { keepalive = 0.001, read_period = 3600 }", "this network would make"),
        ("extends = 'base'\nuntil = 'soon'", "`until` must be a time"),
        ("extends = 'mean'\nparameters.min_value = 100", "`max_value` is below `min_value`"),
        ("rules = 'SELECT temp FROM readings'", "the network does not send; did you mean `reading`?"),
        ("rules = 'SELECT tmep FROM reading'", "did you mean `temp`?"),
        ("rules = 'SELECT x FROM door'\ninputs = [{ name = 'dor', text = '' }]", "did you mean `door`?"),
    ] {
        let refusal = Experiment::parse(text).unwrap().compile().unwrap_err().to_string();
        assert!(refusal.contains(want), "{refusal}");
    }
}

#[test]
fn limits_come_from_whoever_runs_the_experiment() {
    let mut limits = Limits::default();
    limits.set("rows", 10).unwrap();
    let failure = Trace::of(&Setup::limited(&preset("mean", &[]), limits).unwrap()).unwrap_err();
    assert!(matches!(failure, Error::Run(eddyline_core::Error::Limit { .. })), "{failure}");
}

#[test]
fn the_parameter_list_joins_the_sources_and_the_rules() {
    let list = preset("mcu", &[("left_over", 1.0)]).parameter_list().unwrap();
    let list: Vec<String> = list.iter().map(|it| format!("{}={}", it.name, it.value)).collect();
    let want = "sensors=3 iterations=50 read_period=1 qos=50 keepalive=1 room_temp=60 temp_growth=5 margin=30 \
                max_temperature=60 max_timeout=25 max_margin=15 ideal_temperature=22";
    assert_eq!(list.join(" "), want);
}

#[test]
fn iterative_stops_at_its_budget_and_agrees_up_to_there() {
    let trace = Trace::record(&preset("base", &[("iterations", 200.0)])).unwrap();
    let [reactive, iterative] = Strategy::ALL.map(|strategy| trace.profile(strategy, 50_000).unwrap());
    assert_eq!((reactive.stopped, reactive.events), (false, trace.events()));
    assert!(iterative.stopped && iterative.events < trace.events() / 2);
    assert!((50_000..60_000).contains(&iterative.rows_touched), "{}", iterative.rows_touched);
    assert!(iterative.agrees() && iterative.digest != reactive.digest && iterative.recorded == reactive.digest);
}

#[test]
fn work_per_event_is_level_for_reactive_and_follows_the_history_for_iterative() {
    let trace = Trace::record(&preset("mean", &[("events", 1000.0), ("window", 500.0)])).unwrap();
    let [reactive, iterative] = Strategy::ALL.map(|strategy| trace.profile(strategy, DEFAULT_BUDGET).unwrap());
    assert!(reactive.rows_touched <= 3 * 1000);
    assert!((iterative.history - 375.25).abs() < 1.0 && iterative.peak_rows == 500, "{}", iterative.history);
    assert!((iterative.rows_touched as f64 / 1000.0 - 375.25).abs() < 4.0);
}

#[test]
fn a_sample_repeats_until_it_is_long_enough() {
    let trace = Trace::record(&preset("base", &[])).unwrap();
    let profile = trace.profile(Strategy::Reactive, DEFAULT_BUDGET).unwrap();
    let trial = trace.time(&profile, MIN_SAMPLE_NS, &mut ticking(1_500_000)).unwrap();
    assert_eq!((trial.replays, trial.replay_ns, trial.turnaround_ns), (7, 3e6, Some(1.5e6)));
    assert_eq!(trace.time(&profile, 0, &mut || 0).unwrap().replays, 1);
}

#[test]
fn a_stall_counts_against_every_event_behind_it() {
    let experiment = preset("base", &[]);
    let (trace, run) = (Trace::record(&experiment).unwrap(), play(&experiment));
    let profile = trace.profile(Strategy::Reactive, DEFAULT_BUDGET).unwrap();
    let calm = trace.respond(&profile, 1000.0, &mut ticking(100)).unwrap();
    assert_eq!((calm.all.p50_ns, calm.utilisation), (100.0, 1e-4));
    let answered = calm.tickets.iter().map(|(kind, latency)| (kind.as_str(), latency.count as usize));
    assert_eq!(answered.collect::<BTreeMap<_, _>>(), counts(&run.tickets));

    // The first event takes a second, in which all the others arrive.
    let mut clock = ticking(100);
    let stalled = trace
        .respond(&profile, 1000.0, &mut || Some(clock()).filter(|&ns| ns > 100).map_or(0, |ns| ns + 1_000_000_000));
    assert!(stalled.unwrap().tickets.values().all(|latency| latency.p50_ns > 7e8));
    assert!(trace.respond(&profile, 0.0, &mut || 0).is_err());

    let trial = trace.time(&profile, 0, &mut ticking(1000)).unwrap();
    let modelled = trace.model_response(&profile, 1000.0, &trial).unwrap();
    assert!(modelled.modelled && (modelled.service_ns * profile.events as f64 / 2000.0 - 1.0).abs() < 0.1);
}
