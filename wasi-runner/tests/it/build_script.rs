//! What `cargo install` makes of the real build script, in a workspace with nothing else to compile.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::shell::{Ran, Shell};

const MANIFEST: &str = "
[package]
name = 'host'
edition = '2024'
[workspace]
members = ['guest']
[profile.guest]
inherits = 'release'";

const HOST: &str = r#"fn main() { print!("{:?}", &include_bytes!(concat!(env!("OUT_DIR"), "/guest.wasm"))[..4]) }"#;

/// The real rustc, but for where it says that the guest's standard library is.
const RUSTC: &str = r#"#!/bin/sh
case $* in *target-libdir*) echo "$(dirname "$0")/wasm" ;; *) exec rustc "$@" ;; esac"#;

fn workspace(guest: &str) -> Shell {
    let shell = Shell::new();
    ["src", "guest/src"].into_iter().for_each(|folder| fs::create_dir_all(shell.path(folder)).unwrap());
    shell
        .write("Cargo.toml", MANIFEST)
        .write("src/main.rs", HOST)
        .write("build.rs", include_str!("../../host/build.rs"));
    shell.write("guest/Cargo.toml", "[package]\nname = 'eddyline-guest'\nedition = '2024'");
    shell.write("guest/src/main.rs", guest).write("rustc", RUSTC);
    fs::set_permissions(shell.path("rustc"), fs::Permissions::from_mode(0o755)).unwrap();
    Ran::from(cargo(&shell, "generate-lockfile").output().unwrap()).ok();
    shell
}

fn cargo(shell: &Shell, arguments: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(arguments.split(' ')).arg("--offline").current_dir(shell.path(""));
    cargo
}

const INSTALL: &str = "install --path . --root root --target-dir target";

#[test]
fn a_missing_target_is_told_with_the_command_that_adds_it() {
    let shell = workspace("fn main() {}");
    let install = || Ran::from(cargo(&shell, INSTALL).env("RUSTC", shell.path("rustc")).output().unwrap());
    install().exits(101, "Run `rustup target add wasm32-wasip1`");
    fs::create_dir(shell.path("wasm")).unwrap();
    install().exits(101, "Run `rustup target add wasm32-wasip1`");
    shell.write("wasm/libstd-0.rlib", "");
    install().ok();
}

#[test]
fn the_guest_is_embedded_or_its_errors_are_shown() {
    let shell = workspace("compile_error!(\"the guest's own error\");");
    let install = || Ran::from(cargo(&shell, INSTALL).output().unwrap());
    install().exits(101, "the WASI guest did not build").exits(101, "the guest's own error");
    shell.write("guest/src/main.rs", "fn main() {}");
    install().ok();
    let printed = Ran::from(Command::new(shell.path("root/bin/host")).output().unwrap()).ok();
    assert_eq!(printed, format!("{:?}", b"\0asm"));
}
