//! Corrections, applied to real databases.

use std::sync::Arc;

use eddyline_formats::RunIds;
use eddyline_lang::Rules;
use eddyline_types::Correction::{self, Late, Replaces, Withdraws};
use eddyline_types::data::{Layout, Stamp};
use eddyline_types::time::DAY;
use eddyline_types::{Output, Value};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::Target;
use crate::sink::{Outcome, Row, SinkId};

/// Ours, and the kinds that a user may have made.
const TABLES: [&str; 7] = [
    "",
    "CREATE TABLE t (_id, k, x)",
    "CREATE TABLE t (k, x)",
    "CREATE TABLE t (n INTEGER PRIMARY KEY, _time TEXT, k TEXT, x REAL, seen DEFAULT 0)",
    "CREATE TABLE t (k TEXT, x INTEGER, rowid TEXT) STRICT",
    "CREATE TABLE t (n DEFAULT (random()) PRIMARY KEY, k, x) WITHOUT ROWID",
    "CREATE TABLE t (_id TEXT PRIMARY KEY, k, x) WITHOUT ROWID",
];

/// Rows of `k` and `x`, a day apart. The run is restarted after the second.
fn rows(all: &[(&str, i64, Option<Correction>)]) -> Vec<Row> {
    let fields = vec![("k".into(), Some(0)), ("x".into(), Some(1))];
    let mut output = Output::new([Arc::new(Layout { stream: "t".into(), fields, ..Layout::default() })]);
    for (day, &(k, x, correction)) in (0..).zip(all) {
        let x = if matches!(correction, Some(Withdraws(_))) { Value::Null } else { Value::Int(x) };
        output.push_row(0, Stamp::deadline(day * DAY), [k.into(), x], correction);
    }
    let mut ids = RunIds::new(1);
    ids.restart(2, 2);
    (1..).zip(output.rows()).map(|(number, row)| Row::new(&ids, number, row)).collect()
}

struct Database {
    folder: TempDir,
    connection: Connection,
}

impl Database {
    fn new(schema: &str) -> Database {
        let folder = TempDir::new().unwrap();
        let connection = Connection::open(folder.path().join("a.db")).unwrap();
        connection.execute_batch(schema).unwrap();
        Database { folder, connection }
    }

    /// Sends rows as a process of its own would.
    fn send(&self, rows: &[Row]) -> Vec<Outcome> {
        let rules = Rules::compile("INSERT INTO t SELECT k, x FROM r;").unwrap();
        let url = format!("sqlite:{}", self.folder.path().join("a.db").display());
        let target = Target::parse_all(&[url]).unwrap().remove(0);
        let id = SinkId { sink: "s".into(), first_run: format!("{:016x}", 1), alerts_file: "unused".into() };
        let (mut sink, mut all) = (target.open(&rules, rules.outputs(), Some(id)).unwrap(), Vec::new());
        while all.len() < rows.len() {
            let mut outcomes = Vec::new();
            sink.send(&rows[all.len()..], &mut outcomes).unwrap();
            all.extend(outcomes);
        }
        all
    }

    fn text(&self, query: &str) -> String {
        self.connection.query_row(query, [], |row| row.get::<_, Option<String>>(0)).unwrap().unwrap_or_default()
    }

    fn held(&self) -> String {
        self.text("SELECT group_concat(k || CAST(x AS INTEGER), ' ') FROM (SELECT * FROM t ORDER BY k, x)")
    }
}

#[test]
fn marks_follow_the_id_and_name_the_run_of_the_old_row() {
    let rows = rows(&[("a", 1, None), ("b", 2, Some(Late)), ("a", 3, Some(Replaces(1))), ("a", 0, Some(Withdraws(3)))]);
    let short = |row: &Row| row.json().replace("000000000000000", "").replace("T00:00:00Z", "").replace('"', "");
    assert_eq!(
        rows.iter().map(short).collect::<Vec<_>>(),
        [
            "{_id:1-1,_stream:t,_time:1970-01-01,k:a,x:1}",
            "{_id:1-2,_late:true,_stream:t,_time:1970-01-02,k:b,x:2}",
            "{_id:2-3,_replaces:1-1,_stream:t,_time:1970-01-03,k:a,x:3}",
            "{_id:2-4,_replaces:2-3,_withdrawn:true,_stream:t,_time:1970-01-04,k:a}",
        ]
    );
}

#[test]
fn corrections_apply_once_to_any_table_wherever_the_run_is_killed() {
    let rows = rows(&[
        ("a", 1, None),
        ("a", 1, None),
        ("b", 2, None),
        ("a", 3, Some(Replaces(1))),
        ("c", 4, Some(Late)),
        ("b", 0, Some(Withdraws(3))),
        ("a", 5, Some(Replaces(4))),
    ]);
    let after = ["a1", "a1 a1", "a1 a1 b2", "a1 a3 b2", "a1 a3 b2 c4", "a1 a3 c4", "a1 a5 c4"];
    for schema in TABLES {
        let database = Database::new(schema);
        for (sent, want) in after.into_iter().enumerate() {
            assert_eq!(database.send(&rows[..sent]), vec![Outcome::Duplicate; sent], "{schema}");
            assert_eq!(database.send(&rows[sent..=sent]), [Outcome::Accepted], "{schema}");
            assert_eq!(database.held(), want, "{schema}");
        }
        let columns = database.text("SELECT group_concat(name) FROM pragma_table_info('t')");
        assert!(["_late", "_replaces", "_withdrawn"].iter().all(|mark| !columns.contains(mark)), "{columns}");

        let database = Database::new(schema);
        database.send(&rows);
        assert_eq!(database.held(), "a1 a5 c4", "{schema}");
    }
}

#[test]
fn a_refused_row_can_be_corrected_and_a_refused_correction_still_deletes() {
    let rows = rows(&[("a", -1, None), ("b", 2, None), ("a", 3, Some(Replaces(1))), ("b", -4, Some(Replaces(2)))]);
    for id in ["", "_id UNIQUE,"] {
        let database = Database::new(&format!("CREATE TABLE t ({id} k, x CHECK (x > 0))"));
        let refused: Vec<_> = database.send(&rows).iter().map(|one| matches!(one, Outcome::Refused(_))).collect();
        assert_eq!((refused, &*database.held()), (vec![true, false, false, true], "a3"));
    }
}

#[test]
fn no_other_row_is_deleted_for_one_that_is_gone_or_has_moved() {
    let rows = rows(&[("a", 1, None), ("b", 2, None), ("a", 1, None), ("c", 3, None), ("a", 0, Some(Withdraws(3)))]);
    for (meanwhile, want) in [
        ("DELETE FROM t WHERE rowid = 3", "a1 b2 c3"),
        ("DELETE FROM t WHERE rowid > 2; INSERT INTO t VALUES ('d', 4)", "a1 b2 d4"),
        ("DELETE FROM t WHERE rowid = 1; VACUUM", "b2 c3"),
    ] {
        let database = Database::new("CREATE TABLE t (k, x)");
        database.send(&rows[..4]);
        database.connection.execute_batch(meanwhile).unwrap();
        assert_eq!((database.send(&rows[4..]), &*database.held()), (vec![Outcome::Accepted], want));
    }
}

#[test]
fn a_correction_that_a_view_cannot_take_is_refused_and_holds_nothing_up() {
    for id in ["", "_id,"] {
        let database = Database::new(&format!(
            "CREATE TABLE kept ({id} k, x); CREATE VIEW t AS SELECT * FROM kept;
            CREATE TRIGGER put INSTEAD OF INSERT ON t BEGIN INSERT INTO kept (k, x) VALUES (new.k, new.x); END"
        ));
        let outcomes = database.send(&rows(&[("a", 1, None), ("a", 2, Some(Replaces(1))), ("b", 3, None)]));
        assert!(matches!(outcomes[..], [Outcome::Accepted, Outcome::Refused(_), Outcome::Accepted]), "{outcomes:?}");
    }
}

#[test]
fn ids_get_an_index() {
    let database = Database::new("CREATE TABLE t (_id, k, x)");
    database.send(&rows(&[("a", 1, None), ("a", 2, Some(Replaces(1)))]));
    assert_eq!(database.text("SELECT group_concat(name) FROM pragma_index_info('_eddyline_ids_of_t')"), "_id");
}

#[test]
fn the_places_of_old_rows_are_forgotten() {
    let database = Database::new("CREATE TABLE t (k, x)");
    rows(&[("a", 1, None); 30]).chunks(5).for_each(|rows| _ = database.send(rows));
    assert_eq!(
        database.text("SELECT count(*) || ' from ' || min(time) FROM _eddyline_rows"),
        "8 from 1970-01-23T00:00:00Z"
    );
}

#[test]
fn a_field_with_the_name_of_a_mark_is_data() {
    let first = rows(&[("a", 1, None)]).remove(0);
    let fields =
        [("_stream", "t"), ("_replaces", first.id()), ("_withdrawn", "yes"), ("_late", "no"), ("__late", "also")];
    let second = Row::of_fields(1, 2, fields.map(|(name, value)| (name.into(), value.into())).into());
    let database = Database::new("");
    database.send(&[first, second]);
    assert_eq!(database.held(), "a1");
    assert_eq!(database.text("SELECT max(__withdrawn || ___late || __late) FROM t"), "yesnoalso");
}
