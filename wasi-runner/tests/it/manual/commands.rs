//! The manual's commands work.

use super::help::COMMANDS;
use super::page::{Page, Step, uncommented};
use super::reader::follow;
use super::treatment::{FLAGS_ONLY, stages};

const TUTORIAL: &str = "docs/tutorial.md";

fn typed(page: &Page) -> Vec<String> {
    let command = |step| if let Step::Type { command, .. } = step { Some(command) } else { None };
    page.steps().into_iter().filter_map(command).collect()
}

#[test]
fn the_tutorial_leads_from_a_log_to_a_live_alert() {
    let page = Page::named(TUTORIAL);
    let run = follow(&page).unwrap_or_else(|error| panic!("{error}"));
    // `live::cold_chain` runs the commands that have a console, on a port that is free.
    let is_run =
        |it: &&String| !it.starts_with("cd ") && !it.starts_with("mosquitto ") && !it.contains("--console 8090");
    assert_eq!(run, typed(&page).iter().filter(is_run).count(), "a command of the tutorial was passed over");
}

#[test]
fn the_other_pages_commands_run_and_print_what_is_shown() {
    let pages = Page::manual().into_iter().filter(|page| page.name != TUTORIAL && !typed(page).is_empty());
    let (mut run, mut failures) = (0, Vec::new());
    for page in pages {
        follow(&page).map_or_else(|failure| failures.push(failure), |commands| run += commands);
    }
    assert!(run > 0 && failures.is_empty(), "{}", failures.join("\n\n"));
}

/// This covers what is not run: commands in sentences, in a service's unit, and in `FLAGS_ONLY`.
#[test]
fn every_command_that_is_named_exists_and_has_its_flags() {
    let (mut checked, mut unknown) = (0, Vec::new());
    for page in Page::all() {
        for line in page.code() {
            for words in stages(uncommented(line.trim_start_matches("$ "))) {
                let [program, command, rest @ ..] = &words[..] else { continue };
                let is_named = command.chars().all(|c| c.is_ascii_lowercase()) && *command != "help";
                if program.rsplit('/').next() != Some("eddyline") || !is_named {
                    continue;
                }
                let flags = rest.iter().filter(|word| word.starts_with('-') && word.ends_with(char::is_alphabetic));
                let mut flags = flags.map(|word| word.split('=').next().unwrap());
                let help = COMMANDS.iter().find(|help| help.command == *command);
                if !help.is_some_and(|help| flags.all(|flag| help.has_flag(flag))) {
                    unknown.push(format!("{}: {line}", page.name));
                }
                checked += 1;
            }
        }
    }
    assert!(checked > 0 && unknown.is_empty(), "there is no such command or flag: {unknown:#?}");
}

#[test]
fn every_flag_that_is_named_alone_exists() {
    /// Cargo's.
    const OF_OTHERS: [&str; 2] = ["--locked", "--release"];
    let exists = |flag| ["--help", "--version"].contains(&flag) || COMMANDS.iter().any(|help| help.has_flag(flag));
    let mut unknown = Vec::new();
    let pages = Page::manual();
    let lines: Vec<_> = pages.iter().flat_map(|page| page.code().into_iter().map(|line| (&page.name, line))).collect();
    for (page, line) in &lines {
        let flag = line.split([' ', '=']).next().unwrap();
        let is_flag = flag.starts_with("--") && flag.ends_with(char::is_alphabetic);
        if is_flag && !OF_OTHERS.contains(&flag) && !exists(flag) {
            unknown.push(format!("{page}: {flag}"));
        }
    }
    assert!(unknown.is_empty(), "no command has these: {unknown:#?}");
}

#[test]
fn every_exception_is_still_needed() {
    let commands: Vec<String> = Page::manual().iter().flat_map(typed).collect();
    for (part, reason) in FLAGS_ONLY {
        assert!(commands.iter().any(|command| command.contains(part)), "no page has `{part}` ({reason})");
    }
}
