//! `eddyline completions`, with the bash script run by bash.

use std::fs;
use std::process::Command;

use crate::shell::{Ran, Shell};

fn folder() -> Shell {
    let shell = Shell::new();
    fs::create_dir(shell.path("logs")).unwrap();
    shell.write("bad rules.ccl", "").write("logs/bash", shell.run("completions bash").ok());
    shell
}

/// What the script offers at the end of `eddyline LINE`, sorted. Where that is nothing, bash itself offers files.
fn offers(shell: &Shell, line: &str) -> Vec<String> {
    let tab = r#"
        source logs/bash
        [[ $(complete -p eddyline) =~ -o\ default.*-F\ ([a-z_]+) ]] || exit 1
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "${BASH_REMATCH[1]}" eddyline "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        printf '%s\n' "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    bash.args(["-c", tab, "bash", "eddyline"]).args(line.split(' ')).current_dir(shell.path(""));
    let printed = Ran::from(bash.output().unwrap()).ok();
    let mut words: Vec<String> = printed.lines().filter(|word| !word.is_empty()).map(String::from).collect();
    words.sort();
    words
}

#[test]
fn the_commands_are_those_of_the_help() {
    let shell = folder();
    let help = shell.run("--help").ok();
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let mut commands: Vec<&str> = lines.filter_map(|line| line[2..].split(' ').next()).collect();
    commands.retain(|command| !command.is_empty());
    commands.sort();
    assert_eq!(offers(&shell, ""), commands);
    assert_eq!(offers(&shell, "s"), ["serve", "silence", "simulate", "status"]);
}

#[test]
fn flags_wait_for_a_dash_so_that_files_come_first() {
    let shell = folder();
    assert_eq!(offers(&shell, "run --stra"), ["--strategy"]);
    for line in ["run ", "run ba", "run rules.ccl ", "serve ", "run --state "] {
        assert_eq!(offers(&shell, line), [""; 0], "{line}");
    }
    assert_eq!(offers(&shell, "bench base --json "), ["bad rules.ccl", "logs"]);
}

#[test]
fn an_experiment_is_a_preset_or_a_file() {
    let shell = folder();
    for command in ["simulate", "bench", "link", "bench mcu"] {
        assert_eq!(offers(&shell, &format!("{command} b")), ["bad rules.ccl", "base", "burst"], "{command}");
    }
}

#[test]
fn the_choices_of_a_flag_are_all_accepted_and_are_all_that_its_error_names() {
    let shell = folder();
    for flag in ["--strategy", "--runtime", "--format", "--time-unit", "--date-order", "--decimal"] {
        let words = offers(&shell, &format!("run {flag} "));
        assert!(words.len() > 1, "{flag}");
        for word in &words {
            shell.run(&format!("run {flag} {word} --help")).ok();
        }
        let refusal = shell.run(&format!("run rules.ccl {flag} x")).exits(2, "invalid value").stderr;
        if let Some((_, named)) = refusal.lines().next().unwrap().split_once("is not one of ") {
            let mut named: Vec<&str> = named.split(", ").collect();
            named.sort();
            assert_eq!(words, named);
        }
    }
}

#[test]
fn every_shell_gets_a_script_without_the_hidden_command() {
    let shell = Shell::new();
    for name in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = shell.run(&format!("completions {name}")).ok();
        assert!(script.contains("no-open"), "{name}");
        let hidden = ["__worker", "'worker'", "\"worker\"", "(worker)"];
        assert_eq!(hidden.iter().find(|text| script.contains(*text)), None, "{name}");
    }
    let zsh = shell.run("completions zsh").ok();
    assert!(zsh.lines().any(|line| line.starts_with("':rules ") && line.contains(":_files'")), "{zsh}");
    shell.run("completions csh").exits(2, "bash, elvish, fish, powershell, zsh");
}
