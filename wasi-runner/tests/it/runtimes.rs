//! The two runtimes give the same rows, and the guest fails in words.

use std::fs;

use eddyline_lab::experiment::{Experiment, PRESETS};
use eddyline_lab::sim::Trace;

use crate::shell::{Ran, Shell};

#[test]
fn every_preset_has_one_digest_natively_and_under_wasmtime() {
    let shell = Shell::new();
    for preset in PRESETS {
        let digest = Trace::record(&Experiment::preset(preset).unwrap()).unwrap().digest().to_string();
        let rows = ["native", "wasi"].map(|runtime| {
            ["reactive", "iterative"].map(|strategy| {
                shell
                    .run(&format!("simulate {preset} --runtime {runtime} --strategy {strategy}"))
                    .exits(0, &digest)
                    .stdout
            })
        });
        assert!(rows.as_flattened().iter().all(|printed| !printed.is_empty() && *printed == rows[0][0]), "{preset}");
    }
}

#[test]
fn an_experiment_is_a_preset_a_file_a_link_or_stdin() {
    let shell = Shell::new();
    let (rows, toml, link) =
        (shell.run("simulate mcu").ok(), shell.run("link mcu --toml").ok(), shell.run("link mcu").ok());
    shell.write("mine.toml", toml.replace('\n', "\r\n")).write("rules.ccl", "SELECT temp\nFROM reading;");
    assert_eq!(shell.run("simulate mine.toml").ok(), rows);
    assert_eq!(shell.run(&format!("simulate {link}")).ok(), rows);
    assert_eq!(shell.pipe(toml, "simulate -").ok(), rows);
    shell.run("simulate bsae").exits(2, "did you mean `base`?");
    shell.run("simulate rules.ccl").exits(2, "holds rules, not an experiment");
    shell.run("simulate missing.toml").exits(1, "cannot read missing.toml");
}

#[test]
fn the_guest_runs_out_of_memory_in_words() {
    let shell = Shell::new();
    shell.run("simulate base --runtime wasi --memory 1M").exits(1, "out of memory at the cap of 1.00 MiB");
    let hoard = "simulate mean --set events=5e6 --set window=5e6 -o rows.jsonl --runtime wasi --memory 10M";
    shell.run(hoard).exits(1, "allow more with `--memory`");
    assert_eq!(shell.files(), [""; 0]);
    shell.run("simulate base --memory 1G").exits(2, "add `--runtime wasi`");
}

#[test]
fn an_error_of_the_engine_crosses_the_pipe() {
    let run = |runtime| {
        Shell::new().run(&format!("simulate mean --limit rows=5 --runtime {runtime}")).exits(1, "--limit rows=N")
    };
    assert_eq!(run("wasi").stderr, run("native").stderr);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let mut child =
        Shell::new().command("simulate mean --set events=1e6 --runtime wasi").current_dir("/").spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).exits(0, "").stderr, "");
}

#[test]
#[cfg(unix)]
fn the_guest_runs_without_a_cache_and_trusts_none_that_others_can_write() {
    use std::os::unix::fs::PermissionsExt;
    let shell = Shell::new();
    fs::create_dir_all(shell.path("open/guest")).unwrap();
    fs::set_permissions(shell.path("open/guest"), fs::Permissions::from_mode(0o777)).unwrap();
    let ran =
        Ran::from(shell.command("simulate base --runtime wasi").env("EDDYLINE_CACHE_DIR", "open").output().unwrap());
    assert_eq!(ran.exits(0, "others can write").stdout, shell.run("simulate base").ok());
    assert_eq!(fs::read_dir(shell.path("open/guest")).unwrap().count(), 0);
}
