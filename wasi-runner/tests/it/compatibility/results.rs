//! The result files of a race and of a transport. A benchmark's journal is a result file too.

use eddyline_lab::results::Report;
use eddyline_types::version::RESULT;
use serde_json::Value as Json;

use super::set::{newest, refuses, sets};

/// These flags fill every part of a result file.
pub const RACE: &str = "bench race.toml --runs 2 --fuel --rate 1000";
pub const TRANSPORT: &str =
    "bench --transport zmq --duration 50ms --runs 1 --sweep consumers=1 --sweep rate=1000 --set sensors=2";

/// The path of every value in some JSON but for `about`, whose facts come and go, with the value.
fn leaves(text: &str) -> Vec<(String, Json)> {
    fn walk(path: String, json: Json) -> Vec<(String, Json)> {
        match json {
            Json::Object(keys) => {
                keys.into_iter().flat_map(|(key, json)| walk(format!("{path}/{key}"), json)).collect()
            }
            Json::Array(items) => items.into_iter().flat_map(|json| walk(path.clone(), json)).collect(),
            leaf => vec![(path, leaf)],
        }
    }
    let mut leaves = walk(String::new(), serde_json::from_str(text).unwrap());
    leaves.retain(|(path, _)| !path.starts_with("/about/") && !path.ends_with("/version"));
    leaves.sort_by(|(a, _), (b, _)| a.cmp(b));
    leaves
}

#[test]
fn every_figure_of_a_result_is_read() {
    for shell in sets() {
        let (old, report) =
            (leaves(&shell.read("result.json")), Report::from_json(&shell.read("result.json")).unwrap());
        let mut read = leaves(&report.to_json());
        read.retain(|(path, _)| old.iter().any(|(known, _)| known == path));
        assert_eq!(read, old);
        assert!(!report.models.is_empty() && report.comparisons.iter().all(|it| it.digests_agree));
    }
}

#[test]
fn a_result_serves_as_a_baseline_for_the_same_rows() {
    for shell in sets() {
        // Fuel decides, and it is not what is tested.
        let judged = shell.run("bench race.toml --runs 1 --baseline result.json --tolerance 100000").ok();
        assert_eq!(judged.lines().filter(|line| line.contains(" fuel ") && line.contains("no significant")).count(), 4);

        let mut other: Json = serde_json::from_str(&shell.read("result.json")).unwrap();
        other["results"][0]["profile"]["recorded"] = "0000000000000000".into();
        let command = "bench race.toml --runs 1 --baseline other.json --tolerance 100000";
        shell.write("other.json", other.to_string()).run(command).exits(1, "the digest differs from the baseline's");
    }
}

/// Nothing reads this file back, so what is kept is its keys.
#[test]
fn a_transport_s_result_still_has_every_key() {
    for shell in sets() {
        let written = leaves(&shell.run(&format!("{TRANSPORT} --json -")).ok());
        let old = leaves(&shell.read("transport.json"));
        assert_eq!(old.iter().find(|(path, _)| written.iter().all(|(other, _)| other != path)), None);
    }
}

#[test]
fn a_newer_result_is_neither_compared_nor_resumed_nor_replaced_as_a_journal() {
    let (shell, version) = (newest(), u64::from(RESULT.version));
    let mut newer: Json = serde_json::from_str(&shell.read("result.json")).unwrap();
    assert_eq!(newer["version"], version);
    newer["version"] = (version + 1).into();
    shell.write("r.partial.json", newer.to_string());
    for flags in ["--baseline r.partial.json", "--resume r.partial.json", "--json r.json --resume", "--json r.json"] {
        refuses(&shell, &format!("bench race.toml {flags}"), "result file", version);
    }
}
