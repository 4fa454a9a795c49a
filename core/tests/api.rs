//! Names every public item, with its types written out. A change that needs an edit here breaks other people's programs:
//! add to this file, and change nothing in it.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{Deref, Range};
use std::sync::Arc;

use eddyline_core::experiment::{
    self, Digest, Digester, Experiment, Inline, Intervention, PRESETS, Setting, Settings, Source, Sweep,
};
use eddyline_core::{
    Alert, Batch, Diagnostic, Engine, Error, FieldId, FieldInfo, Header, Limits, Options, Output, Parameter, QueryInfo,
    QueryStats, Row, Rules, Stats, Strategy, StreamInfo, Text, Type, Value,
};
use eddyline_core::{Chunk, ColumnError, ColumnView, Values};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

type Outcome = Result<(), Box<dyn std::error::Error>>;

const SECOND: i64 = 1_000_000;

const RULES: &str = "CREATE PARAMETER slack = 1 RANGE 0 TO 5;
CREATE TABLE unit (sensor STRING, limit_c FLOAT);
INSERT INTO warm SELECT r.sensor, r.temp FROM reading r JOIN unit ON r.sensor = unit.sensor
GROUP BY r.sensor ALERT WHEN r.temp > unit.limit_c + $slack FOR 10 SECONDS;";

macro_rules! implement {
    ($($kind:ty),+: $($bounds:tt)+) => {
        const _: fn() = || {
            fn check<T: $($bounds)+>(_: Option<T>) {}
            let _ = ($(check(None::<$kind>),)+);
        };
    };
}

implement!(Engine: Debug + Send + 'static);
implement!(Rules, Row<'static>: Clone + Debug + Send + Sync);
implement!(Row<'static>: Copy + Display);
implement!(Batch, Output, Digester: Clone + Debug + Default + Send + Sync);
implement!(Parameter, StreamInfo, FieldInfo, QueryInfo: Clone + Debug + PartialEq + Send + Sync);
implement!(Diagnostic, Error, experiment::Error: std::error::Error + Clone + PartialEq + Send + Sync + 'static);
implement!(Error: From<Diagnostic>);
implement!(experiment::Error: From<Diagnostic> + From<Error>);
implement!(FieldId, Alert, Type, Strategy, Limits, Source, Digest: Copy + Debug + Eq + Send + Sync);
implement!(Value, Text, Strategy: Clone + Debug + Default + Display + Ord + Hash + Send + Sync);
implement!(Type, Digest, Setting: Display);
implement!(Digest: Hash);
implement!(Stats, QueryStats: Eq);
implement!(Intervention: Copy);
implement!(Options, Header, Limits, Stats, QueryStats, Experiment, Inline, Sweep, Source: Default);
implement!(
    Options, Header, Limits, Stats, QueryStats, Strategy, Value, Text, Type, Experiment, Inline, Intervention, Source,
    Sweep, Setting, Digest: Clone + Debug + PartialEq + Send + Sync + Serialize + DeserializeOwned
);
implement!(Value: From<bool> + From<i64> + From<f64> + From<&'static str> + From<String> + From<Text> + From<Option<f64>>);
implement!(Setting: From<Value> + From<f64> + From<bool> + From<&'static str>);
implement!(Text: Deref<Target = str> + AsRef<str> + Borrow<str> + FromIterator<char>);
implement!(Text: From<&'static str> + From<String> + From<&'static String> + From<Cow<'static, str>>);
implement!(Text: PartialEq<str> + PartialEq<&'static str> + PartialEq<String>);
implement!(String: From<Text> + From<&'static Text> + PartialEq<Text>);
implement!(&'static str: PartialEq<Text>);
implement!(Chunk<'static>, ColumnView<'static>, Values<'static>: Copy + Debug + Send + Sync);
implement!(ColumnError: std::error::Error + Clone + Eq + Send + Sync + 'static);

fn lines(output: &Output) -> Vec<String> {
    output.rows().map(|row: Row<'_>| row.to_string()).collect()
}

fn limits_of(limit_c: f64) -> Batch {
    let mut table = Batch::new();
    table.event(0).set("sensor", "cellar").set("limit_c", limit_c);
    table
}

#[test]
fn rules_say_what_they_take_and_give() -> Outcome {
    let mut header = Header::default();
    header.stream = Some(String::from("reading"));
    header.fields = ["at", "sensor", "temp"].map(String::from).to_vec();
    (header.complete, header.time_field) = (true, Some(String::from("at")));
    let mut options = Options::default();
    options.parameters = vec![(String::from("slack"), Value::Float(2.0))];
    (options.zone, options.members, options.headers) = (Some(String::from("Europe/Berlin")), false, vec![header]);
    let Limits { rule_bytes, nesting, keys, rows, partial_matches, .. } = options.limits;
    assert!([rule_bytes, nesting, keys, rows, partial_matches].iter().all(|limit: &u64| *limit > 0));

    let rules: Rules = Rules::compile_with(RULES, &options)?;
    assert_eq!((rules.text(), rules.options()), (RULES, &options));
    let names = |streams: &[StreamInfo]| streams.iter().map(|stream| stream.name.clone()).collect::<Vec<String>>();
    assert_eq!([rules.inputs(), rules.tables(), rules.outputs()].map(names), [["reading"], ["unit"], ["warm"]]);
    let StreamInfo { fields, open, checked, .. } = &rules.tables()[0];
    let FieldInfo { name, quoted, kind, .. } = fields[1].clone();
    assert_eq!((name, quoted, kind, *open, *checked), (Text::from("limit_c"), false, Type::Float, false, true));
    let [Parameter { name, value, default, range, .. }] = rules.parameters() else { panic!("one parameter") };
    assert_eq!((name, value, default), (&String::from("slack"), &Value::Int(2), &Value::Int(1)));
    assert_eq!(*range, Some((0.0_f64, 5.0_f64)));
    let [QueryInfo { name, sources, target, span, .. }] = rules.queries() else { panic!("one query") };
    assert_eq!((String::as_str(name), String::as_str(target)), ("warm", "warm"));
    assert_eq!(*sources, ["reading", "unit"].map(String::from).to_vec());
    assert!(RULES[Range::clone(span)].starts_with("INSERT INTO warm"));
    Ok(())
}

#[test]
fn a_diagnostic_has_its_place_and_its_help() -> Outcome {
    let text = "SELECT avgg(temp) FROM reading;";
    let error: Diagnostic = Rules::compile(text).unwrap_err();
    assert_eq!(
        (error.span(), error.help(), error.is_warning()),
        (Some(7_usize..11), Some("did you mean `avg`?"), false)
    );
    let rendered: String = error.render(text, "rules.ccl");
    assert!(rendered.contains(error.message()) && rendered.contains("rules.ccl:1:8"));
    let endless = Rules::compile("SELECT median(x) FROM r;")?;
    assert_eq!(endless.warnings().iter().map(Diagnostic::is_warning).collect::<Vec<_>>(), [true]);
    Ok(())
}

#[test]
fn an_engine_is_pushed_advanced_saved_changed_and_finished() -> Outcome {
    for strategy in [Strategy::Reactive, "iterative".parse::<Strategy>()?] {
        let mut engine = Engine::new(&Rules::compile(RULES)?, strategy);
        let () = engine.load_table("unit", &limits_of(20.0))?;
        let () = engine.replace_table("unit", &limits_of(7.0))?;

        let mut batch = Batch::default();
        let temp: FieldId = batch.field("temp");
        batch.event_in("reading", SECOND).set("sensor", "cellar").put(temp, 9.5);
        assert_eq!((batch.len(), batch.times()), (1_usize, &[SECOND][..]));
        assert!(engine.push(&batch)?.is_empty());
        batch.clear();
        assert!(batch.is_empty());
        assert_eq!((engine.clock(), engine.next_deadline()), (Some(SECOND), Some(11 * SECOND)));

        let saved: Vec<u8> = engine.save();
        let mut engine: Engine = Engine::restore(&saved)?;
        assert_eq!((engine.strategy(), engine.rules().text()), (strategy, RULES));
        assert_eq!(
            lines(engine.advance(20 * SECOND)?),
            [r#"{"_stream":"warm","_time":"1970-01-01T00:00:11Z","_alert":"firing","sensor":"cellar","temp":9.5}"#]
        );

        let () = engine.set_parameter("slack", 3.0)?;
        let output: &Output = engine.push_event("reading", 21 * SECOND, &json!({ "sensor": "cellar", "temp": 9.5 }))?;
        assert_eq!(output.rows().map(|row| row.alert()).collect::<Vec<_>>(), [Some(Alert::Resolved)]);

        let () = engine.update(&Rules::compile("SELECT count(*) AS n FROM reading KEEP EVERY 1 MINUTE;")?)?;
        engine.push_event("", 22 * SECOND, &json!({}))?;
        let Stats { events, rows_touched, rows_held, bytes_held, pending, overflows, unrouted, .. } = engine.stats();
        assert_eq!([events, pending, overflows, unrouted], [3_u64, 0, 0, 0]);
        let Stats { unseen_fields, queries, .. } = engine.stats();
        assert_eq!(unseen_fields, Vec::<String>::new());
        let [query @ QueryStats { rows_in, rows_out, keys, .. }] = &Vec::as_slice(&queries) else {
            panic!("one query")
        };
        assert_eq!((String::as_str(&query.name), [*rows_in, *rows_out, *keys]), ("result", [1_u64, 0, 1]));
        assert_eq!(
            [query.rows_touched, query.rows_held, query.bytes_held, query.pending],
            [rows_touched, rows_held, bytes_held, 0_u64]
        );
        assert_eq!(lines(engine.finish()?), [r#"{"_stream":"result","_time":"1970-01-01T00:01:00Z","n":1}"#]);
    }
    Ok(())
}

#[test]
fn a_row_is_read_field_by_field() -> Outcome {
    let mut options = Options::default();
    options.members = true;
    let rules = Rules::compile_with("SELECT B.x FROM r A, r B MATCHING [1 MINUTE: A, B];", &options)?;
    let (mut engine, mut batch) = (Engine::new(&rules, Strategy::default()), Batch::new());
    batch.event(1).set("x", "first").event(2).set("x", "second");
    let output = engine.push(&batch)?;
    assert_eq!((output.len(), ExactSizeIterator::len(&output.rows())), (1_usize, 1));
    let row = output.rows().next().ok_or("no row")?;
    assert_eq!((row.stream(), row.start(), row.time(), row.cause()), ("result", Some(1_i64), 2_i64, Some(2_u64)));
    assert_eq!((row.get("X"), row.alert()), (Value::from("second"), None::<Alert>));
    assert_eq!(row.fields().collect::<Vec<(Text, Value)>>(), [("x".into(), "second".into())]);
    let names: Vec<Text> = row.columns().map(|(name, _): (Text, Value)| name).collect();
    assert_eq!(names, ["_stream", "_time", "_start", "x", "_members"]);
    assert!(matches!(row.members(), Some(Value::List(members)) if members.len() == 2));
    assert_eq!([Alert::Firing, Alert::Resolved].map(Alert::as_str), ["firing", "resolved"]);
    Ok(())
}

#[test]
fn values_print_and_serialise_as_they_always_have() -> Outcome {
    let values = [
        Value::Null,
        Value::Bool(true),
        Value::Int(2_i64),
        Value::Float(1.5_f64),
        Value::Text(Text::new()),
        Value::Time(SECOND),
        Value::Interval(SECOND),
        Value::List(Arc::<[Value]>::from([])),
        Value::Record(Arc::<[(Text, Value)]>::from([])),
    ];
    let all = Value::List(values.clone().into());
    assert_eq!(all.to_string(), r#"[null,true,2,1.5,"","1970-01-01T00:00:01Z",1,[],{}]"#);
    let named = json!(["Null", { "Bool": true }, { "Int": 2 }, { "Float": 1.5 }, { "Text": "" }, { "Time": SECOND },
        { "Interval": SECOND }, { "List": [] }, { "Record": [] }]);
    assert_eq!(serde_json::to_value(&values)?, named);
    assert_eq!((values[1].as_bool(), values[2].as_f64(), values[4].as_str()), (Some(true), Some(2.0_f64), Some("")));
    assert!(Value::float(f64::NAN).is_null() && Text::new().as_str().is_empty());

    use Type::{Any, Boolean, Float, Integer, Interval, List, String, Timestamp};
    let types = [Boolean, Integer, Float, String, Timestamp, Interval, List, Any].map(|kind| kind.to_string());
    assert_eq!(types.join(" "), "BOOLEAN INTEGER FLOAT STRING TIMESTAMP INTERVAL LIST ANY");
    let options: Options = serde_json::from_value(json!({ "members": true, "limits": { "keys": 5 } }))?;
    assert_eq!((options.members, options.limits.keys, options.limits.rows), (true, 5, Limits::default().rows));
    Ok(())
}

#[test]
fn each_failure_has_its_variant() -> Outcome {
    let mut options = Options::default();
    options.limits.keys = 1;
    let rules = Rules::compile_with("SELECT count(*) AS n FROM r GROUP BY k;", &options)?;
    let mut engine = Engine::new(&rules, Strategy::Iterative);
    engine.push_event("r", 5, &json!({ "k": 1 }))?;
    assert!(matches!(engine.push_event("r", 3, &json!({})), Err(Error::Late { time_us: 3_i64, clock_us: 5_i64, .. })));
    assert!(matches!(engine.push_event("r", 5, &1), Err(Error::Input(why)) if String::as_str(&why).contains("a map")));
    assert!(matches!(engine.set_parameter("n", 1), Err(Error::Rules(why)) if !Diagnostic::is_warning(&why)));
    assert!(matches!(Engine::restore(b"?"), Err(Error::State(why)) if String::as_str(&why).contains("not saved")));
    assert!(matches!("lazy".parse::<Strategy>(), Err(Error::Input(_))));
    let failure = engine.push_event("r", 6, &json!({ "k": 2 })).unwrap_err();
    assert_eq!(Engine::restore(&engine.save())?.finish().unwrap_err(), failure);
    let Error::Limit { query, limit, value, advice, .. } = failure else { panic!("{failure}") };
    assert_eq!(([query, limit], value), (["result", "keys"].map(String::from), 1_u64));
    assert!(!String::is_empty(&advice));
    Ok(())
}

#[test]
fn an_experiment_is_built_spelt_and_run() -> Outcome {
    let mut experiment = Experiment::default();
    (experiment.title, experiment.look_for) = (String::from("A cellar"), String::from("It warms."));
    (experiment.source, experiment.seed, experiment.rules) = (Source::Inline, 7_u64, String::from(RULES));
    (experiment.zone, experiment.until) = (Some(String::from("UTC")), Some(String::from("20")));
    experiment.charted = Vec::<String>::new();
    experiment.inputs = vec![Inline::new("reading", "_time,sensor,temp\n1,cellar,9.5\n")];
    let mut table = Inline::default();
    (table.name, table.text) = (String::from("unit"), String::from("sensor,limit_c\ncellar,7\n"));
    experiment.tables = vec![table];
    experiment.view = BTreeMap::from([(String::from("view"), Setting(Value::from("timeline")))]);
    let () = experiment.set("slack", 2.0)?;
    assert_eq!(experiment.parameters, Settings::from([("slack".into(), 2.0.into())]));

    let (link, toml): (String, String) = (experiment.to_link()?, experiment.to_toml());
    for read in [Experiment::from_link(&link)?, Experiment::from_toml(&toml)?, Experiment::parse(&link)?] {
        assert_eq!(read, experiment);
    }

    let mut times = Vec::new();
    let digest: Digest = experiment.run(Strategy::Reactive, |row: Row<'_>| times.push(row.time()))?;
    assert_eq!((times, serde_json::to_value(digest)?), (vec![11 * SECOND], json!(digest.to_string())));
    let (mut engine, mut digester) = (Engine::new(&experiment.compile()?, Strategy::Iterative), Digester::default());
    engine.load_table("unit", &limits_of(7.0))?;
    engine.push_event("reading", SECOND, &json!({ "sensor": "cellar", "temp": 9.5 }))?;
    digester.add(engine.advance(20 * SECOND)?);
    assert_eq!(digester.digest(), digest);

    experiment.rules = String::from("SELECT");
    assert!(matches!(experiment.compile(), Err(experiment::Error::Rules(why)) if !Diagnostic::is_warning(&why)));
    let unknown = Experiment::parse("bass").unwrap_err();
    assert!(matches!(unknown, experiment::Error::Invalid(why) if String::as_str(&why).contains("`base`")));
    let stopped = Error::Input("stopped".into());
    assert_eq!(experiment::Error::from(stopped.clone()), experiment::Error::Run(stopped));
    Ok(())
}

#[test]
fn a_preset_is_swept_and_disturbed() -> Outcome {
    let presets: &[&str] = PRESETS;
    for name in ["base", "variance", "burst", "mcu", "mean", "expectation", "variance-operator"] {
        assert!(presets.contains(&name), "{name}");
    }
    assert_eq!(Experiment::preset("mean").map(|mean| mean.source), Some(Source::Generator));
    let mut base = Experiment::preset("base").ok_or("no preset")?;
    assert_eq!(base.source, Source::Network);
    base.interventions = vec![Intervention::spike(4.0, 1, 60.0), Intervention::silence(5.0, 2, 20.0)];
    let Intervention { at, sensor, spike, silence, .. } = base.interventions[0];
    assert_eq!((at, sensor, spike, silence), (4.0_f64, 1_u32, Some(60.0_f64), None::<f64>));

    base.sweep = Sweep::default();
    let () = base.sweep.add("seed=1..3")?;
    let () = base.sweep.add("qos=10,20")?;
    base.sweep.remove("qos");
    assert_eq!(base.sweep.names().collect::<Vec<&str>>(), ["seed"]);
    let points: Vec<Settings> = base.points()?;
    let last: Experiment = base.at(&points[2])?;
    assert_eq!((last.seed, last.sweep.is_empty()), (3, true));
    Ok(())
}

#[test]
fn a_batch_is_filled_and_read_by_column() -> Outcome {
    let (names, boxed): ([Text; 2], [Value; 2]) = (["a".into(), "b".into()], [1.into(), "one".into()]);
    let all: [Values<'_>; 8] = [
        Values::Null(2_usize),
        Values::Bool(&[Some(true), None]),
        Values::Int(&[i64::MIN, 0]),
        Values::Float(&[1.5_f64, f64::NAN]),
        Values::Text(&names),
        Values::Time(&[0_i64, SECOND]),
        Values::Interval(&[0_i64, SECOND]),
        Values::Mixed(&boxed),
    ];
    for values in all {
        let (mut batch, column): (Batch, ColumnView<'_>) = (Batch::new(), ColumnView::new(values));
        let () = batch.append_columns("reading", &[0_i64, SECOND], &[("x", column)])?;
        let read: ColumnView<'_> = batch.column("x").ok_or("no column")?;
        assert_eq!(std::mem::discriminant(&read.values()), std::mem::discriminant(&values));
        assert_eq!((read.len(), read.is_empty(), read.get(0_usize)), (2_usize, false, column.get(0)));
        assert_eq!(read.nulls().collect::<Vec<bool>>(), [column.is_null(0_usize), column.is_null(1)]);
        assert_eq!(batch.columns().map(|(name, _): (&str, ColumnView<'_>)| name).collect::<Vec<_>>(), ["x"]);
        assert_eq!(batch.stream(1_usize), "reading");
    }

    let two = ColumnView::new(Values::Int(&[1, 2]));
    let refusal = |times: &[i64], columns: &[(&str, ColumnView<'_>)]| Batch::new().append_columns("", times, columns);
    let Err(ColumnError::Length { field, rows, times, .. }) = refusal(&[0], &[("x", two)]) else { panic!() };
    assert_eq!((field, rows, times), (String::from("x"), 2_usize, 1_usize));
    let masked = ColumnView::with_nulls(two.values(), &[true]);
    let Err(ColumnError::NullsLength { field, nulls, values, .. }) = refusal(&[0, 0], &[("x", masked)]) else {
        panic!()
    };
    assert_eq!((field, nulls, values), (String::from("x"), 1_usize, 2_usize));
    let Err(ColumnError::Duplicate { field, .. }) = refusal(&[0, 0], &[("x", two), ("x", two)]) else { panic!() };
    assert_eq!(field, String::from("x"));
    Ok(())
}

#[test]
fn an_output_is_read_by_column() -> Outcome {
    let mut options = Options::default();
    options.members = true;
    let text = "INSERT INTO seen SELECT n + 1 AS next FROM reading;
        INSERT INTO seen SELECT n AS next, 'big' AS size FROM reading WHERE n > 1;
        INSERT INTO high SELECT n FROM reading ALERT WHEN n > 1;
        INSERT INTO copy SELECT * FROM reading;
        INSERT INTO never SELECT n FROM reading WHERE n < 0;";
    let mut engine = Engine::new(&Rules::compile_with(text, &options)?, Strategy::Reactive);
    let (mut batch, n) = (Batch::new(), ColumnView::with_nulls(Values::Int(&[1, 9, 3]), &[false, true, false]));
    batch.append_columns("reading", &[0, SECOND, 2 * SECOND], &[("n", n)])?;
    let output: &Output = engine.push(&batch)?;

    let chunks: Vec<Chunk<'_>> = output.chunks().collect();
    let of = |stream: &str| chunks.iter().copied().filter(|chunk| chunk.stream() == stream).collect::<Vec<_>>();
    let seen = of("seen");
    assert_eq!(seen.iter().map(Chunk::len).collect::<Vec<usize>>(), [3, 1]);
    assert_eq!(seen[0].times().collect::<Vec<i64>>(), [0, SECOND, 2 * SECOND]);
    let next: ColumnView<'_> = seen[0].column("NEXT").ok_or("no column")?;
    assert!(matches!(next.values(), Values::Int([2, _, 4])) && next.nulls().eq([false, true, false]));
    assert!(matches!(seen[0].column("size").map(|size| size.values()), Some(Values::Null(3))));
    assert!(of("never")[0].is_empty() && of("never")[0].column("n").is_some_and(|n| n.is_empty()));

    assert_eq!(output.positions().len(), output.len());
    for ((chunk, at), row) in output.positions().zip(output.rows()) {
        let chunk: Chunk<'_> = chunks[chunk];
        let mut cells: Vec<(Text, Value)> = match chunk.undeclared_fields().map(|rest: ColumnView<'_>| rest.get(at)) {
            Some(Value::Record(fields)) => fields.to_vec(),
            _ => Vec::new(),
        };
        cells.extend(chunk.columns().map(|(name, column): (&str, ColumnView<'_>)| (name.into(), column.get(at))));
        assert_eq!((chunk.stream(), chunk.times().nth(at)), (row.stream(), Some(row.time())));
        assert_eq!(cells, row.columns().skip(2).collect::<Vec<_>>());
    }
    Ok(())
}

#[test]
fn builder() -> Outcome {
    use std::time::Duration;

    use eddyline_core::builder::{Expr, Flow, Running, Selection, Sequence, Stream, Trigger, Window};
    use eddyline_core::builder::{apply, avg, call, count, field, max, min, sum, value};

    let (x, second): (Expr, Duration) = (field("x"), Duration::from_secs(1));
    let _: [fn(Expr) -> Expr; 5] = [sum, avg, min, max, Expr::is_null];
    let _: [fn(Expr, Expr) -> Expr; 9] =
        [Expr::eq, Expr::ne, Expr::lt, Expr::le, Expr::gt, Expr::ge, Expr::and, Expr::or, Expr::like];
    let _: [Expr; 7] =
        [true.into(), 1.into(), 1.5.into(), "a".into(), String::new().into(), Value::Null.into(), second.into()];
    let _: [Expr; 4] = [count(), call("abs", [value(1)]), Expr::parse("x"), !(-x.clone().get("y") + 1 - 2) * 4 / 5 % 6];
    let _: [fn(u64) -> Window; 2] = [Window::rows, Window::every_rows];
    let _: [fn(Duration) -> Window; 3] = [Window::time, Window::every, Window::session];
    let _: [Window; 2] = [Window::hopping(second, second), Window::all().per(x.clone())];
    let _: [Trigger; 2] = [x.clone().into(), Trigger::lasting(x.clone(), second)];

    let _: [fn(&str) -> Stream; 2] = [Stream::input, Stream::table];
    let _: [fn(&Stream, Expr) -> Stream; 4] = [Stream::filter, Stream::group_by, Stream::having, Stream::alert];
    let _: [fn(&Stream) -> Stream; 2] = [Stream::distinct, Stream::on_change];
    let _: [fn(&Stream, Duration) -> Stream; 3] = [Stream::throttle, Stream::debounce, Stream::expire_after];
    let _: [fn(&Stream, &Stream, Expr) -> Stream; 2] = [Stream::join, Stream::left_join];
    let _: [fn(&Stream, &str) -> Stream; 2] = [Stream::alias, Stream::named];
    let _: [fn(&Stream, &Stream) -> Sequence; 2] = [Stream::followed_by, Stream::not_followed_by];
    let _: [fn(Sequence, &Stream) -> Sequence; 2] = [Sequence::followed_by, Sequence::not_followed_by];
    let _: fn(&Stream, Trigger, Expr) -> Stream = Stream::alert_until;
    let input = Stream::input("r");
    let _: Stream = input.window(Window::all()).merge(&input).at_least(2).at_least(3).on("k").within(second);
    let _: [Sequence; 5] =
        [Selection::Chronological, Selection::Recent, Selection::Strict, Selection::Next, Selection::Unrestricted]
            .map(|selection| input.at_least(1).policy(selection));

    let doubled = input.map([("y", apply([x], |[x]: &[Value; 1]| x.as_f64().map(|x| 2.0 * x)))]);
    let mut seen: Vec<Value> = Vec::new();
    let flow: Flow<'_> = doubled.subscribe(|row: Row<'_>| seen.push(row.get("y")));
    let rules: Rules = flow.rules(&Options::default())?;
    assert_eq!(rules.text(), flow.text());
    let mut running: Running<'_> = flow.attach(Engine::new(&rules, Strategy::Reactive));
    running.push_event("r", 0, &json!({ "x": 2 }))?;
    running.push(&Batch::new())?;
    running.advance(SECOND)?;
    let _: &mut Engine = running.engine();
    running.finish()?;
    assert_eq!(seen, [4.0.into()]);
    let _: Running<'_> = Flow::default().subscribe(&doubled, |_| {}).start(Strategy::Iterative)?;
    Ok(())
}

#[test]
fn events_in_any_order() -> Outcome {
    use eddyline_core::{Correction, LiveEngine, Rejected, Trouble};

    let mut live: LiveEngine = LiveEngine::new(&Engine::new(&Rules::compile(RULES)?, Strategy::Reactive))?;
    live.keep_history(60 * SECOND, 1_u64 << 20);
    live.replace_table("unit", Batch::new().event(0).set("sensor", "a").set("limit_c", 5.0))?;
    let reading =
        |second: i64, temp: f64| Batch::new().event(second * SECOND).set("sensor", "a").set("temp", temp).clone();
    let _: &Output = live.push(&reading(100, 9.0))?;
    assert_eq!(live.advance(120 * SECOND)?.len(), 1);
    let corrections: Vec<Option<Correction>> =
        live.push(&reading(105, 1.0))?.rows().map(|row| row.correction()).collect();
    assert_eq!((corrections, live.rows()), (vec![Some(Correction::Withdraws(1))], 2_u64));

    let saved: Vec<u8> = live.save()?;
    let mut live = LiveEngine::restore(&saved)?;
    assert!(live.push_at(&reading(1, 9.0), 120 * SECOND)?.is_empty());
    let [rejected @ Rejected { stream, time_us, fields, reason, .. }] = live.rejected() else { panic!("one reject") };
    let _: (&Text, &i64, &String, &String, String) = (stream, time_us, fields, reason, rejected.line());
    for Trouble { query, key, limit, message, .. } in live.troubles() {
        let _: (&String, &Option<String>, &String, &String) = (query, key, limit, message);
    }
    let _: (&Rules, Stats, String) = (live.rules(), live.stats(), format!("{live:?}"));
    assert!(live.finish()?.is_empty());
    Ok(())
}

#[test]
fn scoring_tuning_and_learning() -> Outcome {
    use eddyline_core::learn::{self, Alarms, Candidate, EventCounts, History, Label, Labels, Learned, Score, Search};

    let mut events = Batch::new();
    for second in 0..40 {
        events.event(second * SECOND).set("id", "a").set("x", second % 10).set("bad", second % 10 > 7);
    }
    let labels = Labels::new(vec![Label::new(8 * SECOND, 9 * SECOND, Some("a".into()))]).keyed_by("id");
    let labels: Result<Labels, learn::Error> = Labels::parse(labels.to_csv().as_bytes(), Some("UTC"), &events);
    let Label { start_us, end_us, key, .. } = labels?.incidents()[0].clone();
    assert_eq!((start_us, end_us, key), (8 * SECOND, 9 * SECOND, Some("a".into())));
    let history = History::new(events, &Labels::column("bad"))?;
    let _: (&[Label], &[String], &Batch) = (history.incidents(), history.warnings(), history.events());

    let rules = Rules::compile("CREATE PARAMETER most = 7 RANGE 0 TO 9; SELECT x FROM r ALERT WHEN x > $most;")?;
    let mut alarms = Alarms::new(&rules, history.key()).only(["result"]);
    alarms.add(Engine::new(&rules, Strategy::Reactive).push(history.events())?);
    let score: Score = history.score(&alarms);
    assert_eq!((score.caught(), score.f1(), score.median_delay_us()), (4, 1.0, Some(0)));
    let _: (&Vec<Option<i64>>, &Vec<Label>, f64, f64) =
        (&score.delays_us, &score.false_alarms, score.events.f1(), score.events.accuracy());
    let EventCounts { true_positives: 8, false_positives: 0, false_negatives: 0, true_negatives: 32, .. } =
        score.events
    else {
        panic!("{score}")
    };

    let mut options = learn::TuneOptions::default();
    (options.ranges, options.streams, options.trials) = (vec![("most".into(), (1.0, 8.0))], Vec::new(), 10);
    let learn::Tuned { best, current, trade_offs, held_out_from_us, trials, notes, .. } =
        learn::tune(&history, &rules, &[], &options).run()?;
    let _: (Candidate, Vec<Candidate>, Option<i64>, usize, Vec<String>) =
        (current, trade_offs, held_out_from_us, trials, notes);
    let _: (Vec<(String, f64)>, Score, Option<Score>) = (best.parameters, best.training, best.held_out);

    let mut options = learn::LearnOptions::default();
    (options.zone, options.only, options.ignore) = (None, vec!["x".into()], vec!["id".into()]);
    let mut search: Search<Learned> = learn::learn(&history, &options);
    let _: (bool, f64) = (search.step(), search.progress());
    let Learned { rules, verdict, summary, training, held_out, held_out_from_us, notes, .. } = search.finish()?;
    let _: (String, String, Score, Option<Score>, Option<i64>, Vec<String>) =
        (rules, summary, training, held_out, held_out_from_us, notes);
    assert_eq!(verdict, learn::Verdict::Holds);
    Ok(())
}
